"""Search by meaning, erasing, the list of recordings, and a search for words that overlooks accents."""

from collections.abc import Callable
from typing import Any

from alembic import op
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Integer,
    LargeBinary,
    PrimaryKeyConstraint,
    Text,
    bindparam,
    column,
    table,
)

from keenwatch.store.words import folded
from keenwatch_client.v1 import keenwatch_pb2 as pb

revision = "0006"
down_revision = "0005"

_BATCH = 2000
_stored, _update = pb.StoredIncident.FromString, pb.Update.FromString


def upgrade() -> None:
    _create_tables()
    op.add_column("cameras", Column("added_s", Double))
    op.add_column("incidents", Column("real", Boolean))
    op.add_column("incidents", Column("embedded_by", Text))
    op.add_column("updates", Column("incident_id", Text))
    _fill("incidents", ["id", "words", "real"], lambda row: (folded(row.words), _stored(row.body).real))
    _fill("updates", ["cursor", "incident_id"], lambda row: (_update(row.body).incident.incident.incident.id or None,))
    op.create_index("ix_incidents_embedded_by", "incidents", ["embedded_by"])
    op.create_index("ix_updates_incident_id", "updates", ["incident_id"])


def _create_tables() -> None:
    row_id = BigInteger().with_variant(Integer, "sqlite")
    op.create_table(
        "embeddings",
        Column("id", row_id, nullable=False),
        Column("model", Text, nullable=False),
        Column("stream_id", BigInteger, nullable=False),
        *(Column(name, Double, nullable=False) for name in ("start_s", "end_s", "time_s")),
        Column("incident_id", Text),
        Column("bytes", BigInteger, nullable=False),
        Column("vector", LargeBinary, nullable=False),
        PrimaryKeyConstraint("id", name="pk_embeddings"),
        sqlite_autoincrement=True,
    )
    for columns in (["model", "id"], ["stream_id", "start_s"], ["incident_id", "time_s", "bytes"]):
        op.create_index(f"ix_embeddings_{'_'.join(columns)}", "embeddings", columns)
    op.create_table(
        "thumbnails",
        Column("id", row_id, nullable=False, autoincrement=False),
        Column("jpeg", LargeBinary, nullable=False),
        PrimaryKeyConstraint("id", name="pk_thumbnails"),
    )
    op.create_table(
        "erased",
        Column("incident_id", Text, nullable=False),
        Column("erased_s", Double, nullable=False),
        PrimaryKeyConstraint("incident_id", name="pk_erased"),
    )
    op.create_table(
        "recordings",
        Column("stream_id", BigInteger, nullable=False, autoincrement=False),
        Column("stored_s", Double, nullable=False),
        Column("duration_s", Double, nullable=False),
        Column("health", JSON, nullable=False),
        Column("summary", LargeBinary),
        Column("problem", Text, nullable=False),
        PrimaryKeyConstraint("stream_id", name="pk_recordings"),
    )
    op.create_index("ix_recordings_stored_s", "recordings", ["stored_s"])


def _fill(name: str, columns: list[str], values_of: Callable[[Any], tuple[Any, ...]]) -> None:
    """The first column is the key, and `values_of` gives the others for a row."""
    connection, rows = op.get_bind(), table(name, column("body", LargeBinary), *map(column, columns))
    key, first_ones = rows.c[columns[0]], rows.select().order_by(rows.c[columns[0]]).limit(_BATCH)
    batch = connection.execute(first_ones).all()
    while batch:
        changes = [{"key": row[1], **dict(zip(columns[1:], values_of(row), strict=True))} for row in batch]
        connection.execute(rows.update().where(key == bindparam("key")), changes)
        batch = connection.execute(first_ones.where(key > batch[-1][1])).all()
