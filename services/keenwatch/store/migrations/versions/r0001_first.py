"""The first schema. A released revision is never edited."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, LargeBinary, PrimaryKeyConstraint, Text

revision = "0001"
down_revision = None

_TABLES = {
    "cameras": {
        "name": Text,
        "url": Text,
        "configured_url": Text,
        "options": LargeBinary,
        "revision": Text,
        "state": Integer,
        "detail": Text,
        "since_s": Double,
    },
    "baselines": {"camera": Text, "model": Text, "learned": JSON},
    "streams": {"id": BigInteger, "name": Text, "origin": Integer},
    "decisions": {
        "stream_id": BigInteger,
        "start_s": Double,
        "end_s": Double,
        "stored_s": Double,
        "status": Integer,
        "score": Double,
        "probability": Double,
        "margins": JSON,
        "sequence": BigInteger,
        "caption": Text,
    },
    "incidents": {
        "id": Text,
        "stream_id": BigInteger,
        "stored_s": Double,
        "verdict": Integer,
        "open": Boolean,
        "false_alarm": Boolean,
        "words": Text,
        "body": LargeBinary,
    },
    "evidence": {"address": Text, "incident_id": Text, "stored_s": Double, "bytes": BigInteger},
    "updates": {"cursor": BigInteger, "id": Text, "stored_s": Double, "stream_id": BigInteger, "body": LargeBinary},
    "cursors": {"name": Text, "cursor": BigInteger},
    "members": {"id": Text, "expires_s": Double, "status": LargeBinary, "report": LargeBinary},
    "leases": {
        "name": Text,
        "stream_id": BigInteger,
        "member": Text,
        "fence": Text,
        "attempt": BigInteger,
        "freed_s": Double,
    },
    "checkpoints": {"stream_id": BigInteger, "state": LargeBinary},
    "pictures": {"camera": Text, "wanted_s": Double, "body": LargeBinary},
}
_NULLABLE = {
    "cameras": {"configured_url"},
    "decisions": {"score", "probability"},
    "leases": {"stream_id", "member", "fence", "freed_s"},
    "pictures": {"body"},
}
_TWO_COLUMN_KEYS = {"baselines", "decisions"}
_INDEXES = [
    ("decisions", "stored_s"),
    ("incidents", "stored_s", "id"),
    ("incidents", "stream_id", "stored_s", "id"),
    ("incidents", "verdict", "stored_s", "id"),
    ("incidents", "open", "stored_s", "id"),
    ("incidents", "false_alarm", "stored_s", "id"),
    ("evidence", "incident_id"),
    ("evidence", "stored_s"),
    ("updates", "stored_s"),
    ("updates", "stream_id", "cursor"),
]


def upgrade() -> None:
    for table, types in _TABLES.items():
        nullable = _NULLABLE.get(table, set())
        op.create_table(
            table,
            *(Column(name, kind, nullable=name in nullable, autoincrement=False) for name, kind in types.items()),
            PrimaryKeyConstraint(*list(types)[: 2 if table in _TWO_COLUMN_KEYS else 1], name=f"pk_{table}"),
            sqlite_with_rowid=table != "decisions",
        )
    for table, *columns in _INDEXES:
        op.create_index("_".join(["ix", table, *columns]), table, columns)
    op.create_index("ix_streams_name", "streams", ["name"], postgresql_using="hash")
    op.create_index("ix_updates_id", "updates", ["id"], unique=True)
    op.execute("INSERT INTO cursors VALUES ('head', 0), ('expired', 0)")
