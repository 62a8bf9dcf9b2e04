"""What the scorer remembers of each stream and each incident, and which decisions a mark has changed."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, LargeBinary, PrimaryKeyConstraint, Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "memories",
        Column("stream_id", BigInteger, nullable=False, autoincrement=False),
        Column("stored_s", Double, nullable=False),
        Column("body", LargeBinary, nullable=False),
        PrimaryKeyConstraint("stream_id", name="pk_memories"),
    )
    op.create_table(
        "moments",
        Column("incident_id", Text, nullable=False),
        Column("stored_s", Double, nullable=False),
        Column("marked_s", Double),
        Column("body", LargeBinary, nullable=False),
        PrimaryKeyConstraint("incident_id", name="pk_moments"),
    )
    for column in ("stored_s", "marked_s"):
        op.create_index(f"ix_moments_{column}", "moments", [column])
    op.add_column("decisions", Column("changed_by_mark", Boolean))
