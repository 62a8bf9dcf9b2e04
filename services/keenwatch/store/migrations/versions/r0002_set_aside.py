"""The updates that an alert target has refused for good."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, PrimaryKeyConstraint, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "set_aside",
        Column("target", Text, nullable=False),
        Column("cursor", BigInteger, nullable=False, autoincrement=False),
        Column("reason", Text, nullable=False),
        Column("queued", Boolean, nullable=False),
        PrimaryKeyConstraint("target", "cursor", name="pk_set_aside"),
    )
