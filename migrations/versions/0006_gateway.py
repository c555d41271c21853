"""The gateway's placeholders, and when a write's result reached its agent."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "placeholders",
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("seq", sa.Integer(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("payload", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("user_id", "seq"),
    )
    op.create_index("placeholders_by_run", "placeholders", ["run_id"])
    op.add_column("runs", sa.Column("handed_over_at", sa.Double(), nullable=True))


def downgrade() -> None:
    op.drop_column("runs", "handed_over_at")
    op.drop_table("placeholders")
