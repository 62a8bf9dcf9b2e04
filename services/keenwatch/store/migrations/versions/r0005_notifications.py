"""What each notify target remembers, and when a camera's notifications were paused."""

from alembic import op
from sqlalchemy import Column, Double, LargeBinary, PrimaryKeyConstraint, Text

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "outboxes",
        Column("target", Text, nullable=False),
        Column("state", LargeBinary, nullable=False),
        PrimaryKeyConstraint("target", name="pk_outboxes"),
    )
    for column in ("paused_s", "resumed_s"):
        op.add_column("cameras", Column(column, Double))
