"""On PostgreSQL, a running run with an alarm gets no new job when its worker hands it back."""

from alembic import op

revision = "0009"
down_revision = "0008"

HAND_BACK = """
CREATE OR REPLACE FUNCTION fleet_hand_back(worker bigint, run_ids text[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM runs WHERE id = ANY (run_ids) ORDER BY id FOR SHARE;
    PERFORM procrastinate_finish_job_v1(id, 'succeeded', true) FROM (
        SELECT id FROM procrastinate_jobs
        WHERE queueing_lock = ANY (run_ids) AND worker_id = worker AND status = 'doing' FOR UPDATE
    ) AS held;
    PERFORM fleet_enqueue(id) FROM runs
    WHERE id = ANY (run_ids) AND ({needs_a_driver} OR (status <> 'finished' AND cancel_requested));
END $$
"""


def upgrade() -> None:
    _hand_back("(status = 'running' AND wake_at IS NULL)")


def downgrade() -> None:
    _hand_back("status = 'running'")


def _hand_back(needs_a_driver: str) -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.get_bind().exec_driver_sql(HAND_BACK.format(needs_a_driver=needs_a_driver))
