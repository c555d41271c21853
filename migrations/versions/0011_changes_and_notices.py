"""The log of changes to runs, and the notices that are still to be delivered.

On PostgreSQL, concurrent commits would make numbered rows visible out of order, and a reader would
skip the late ones. So a commit adds its changes unnumbered, and they are numbered afterwards.
"""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

NEW_CHANGES = """
CREATE TABLE fleet_new_changes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run_id text NOT NULL,
    user_id text NOT NULL,
    seq integer NOT NULL,
    at double precision NOT NULL,
    approvers text NOT NULL
)
"""
NUMBER_CHANGES = """
CREATE FUNCTION fleet_number_changes() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock('changes'::regclass::oid::int, 0);
    WITH moved AS (DELETE FROM fleet_new_changes RETURNING *)
    INSERT INTO changes (position, run_id, user_id, seq, at, approvers)
    SELECT (SELECT coalesce(max(position), 0) FROM changes) + row_number() OVER (ORDER BY id),
        run_id, user_id, seq, at, approvers
    FROM moved;
END $$
"""


def upgrade() -> None:
    position = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "changes",
        sa.Column("position", position, nullable=False, autoincrement=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("seq", sa.Integer(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("approvers", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("position"),
    )
    op.create_index("changes_by_run", "changes", ["run_id"])
    op.create_table(
        "notices",
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("receiver", sa.LargeBinary(), nullable=False),
        sa.Column("seq", sa.Integer(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", "receiver", "seq", "event"),
    )
    op.create_index("notices_by_due", "notices", ["receiver", "due_at", "at"])
    if op.get_bind().dialect.name == "postgresql":
        op.get_bind().exec_driver_sql(NEW_CHANGES)
        op.get_bind().exec_driver_sql(NUMBER_CHANGES)


def downgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.execute("DROP FUNCTION fleet_number_changes")
        op.drop_table("fleet_new_changes")
    op.drop_table("notices")
    op.drop_table("changes")
