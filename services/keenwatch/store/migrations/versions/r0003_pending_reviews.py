"""The reviews that are still owed. Stored baselines lose their allowance for light, which had no end."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Double, Integer, PrimaryKeyConstraint, Text, column, select, table

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "pending_reviews",
        Column("incident_id", Text, nullable=False),
        *(Column(name, Double, nullable=False) for name in ("moment_s", "start_s", "end_s", "due_s")),
        Column("camera", Text, nullable=False),
        Column("member", Text),
        Column("is_promise", Boolean, nullable=False),
        Column("attempts", Integer, nullable=False),
        PrimaryKeyConstraint("incident_id", "moment_s", name="pk_pending_reviews"),
    )
    op.create_index("ix_pending_reviews_due_s", "pending_reviews", ["due_s"])
    baselines = table("baselines", column("camera"), column("model"), column("learned", JSON))
    for camera, model, learned in op.get_bind().execute(select(baselines)).all():
        unlit = {question: values | {"light": 0.0} for question, values in learned.items()}
        op.execute(
            baselines.update().where(baselines.c.camera == camera, baselines.c.model == model).values(learned=unlit)
        )
