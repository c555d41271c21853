"""The personal values that each run holds, so that the user's other runs can mask them."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "personal_values",
        sa.Column("added_ns", sa.BigInteger(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("payload", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("user_id", "added_ns", "run_id"),
    )
    op.create_index("personal_values_by_run", "personal_values", ["run_id"])
    # A migration cannot open journals. Each row is filled when its user's values are first needed.
    op.execute("INSERT INTO personal_values SELECT 1, user_id, id, NULL FROM runs")


def downgrade() -> None:
    op.drop_table("personal_values")
