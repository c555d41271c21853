"""What a cluster shares on PostgreSQL: Procrastinate's queue, write locks and request counters.

A trigger enqueues a run and notifies its subscribers. Both are therefore part of the commit that
changes the run, whichever process makes it, and cost no round trip.
"""

from hashlib import sha256
from importlib.metadata import distribution

from alembic import op

from sayso.store.errors import StoreError

revision = "0004"
down_revision = "0003"

# Released databases have this queue, so new ones must start from it too. To move to another
# Procrastinate, keep this version's schema.sql here, and apply its migrations in a new revision.
QUEUE_VERSION = "3.10.0"
QUEUE_SHA256 = "c70ec4b400a60ad9592787653aae5ae77ae41bf801d56b5bd2712751a07f2009"

SCHEMA = """
CREATE UNIQUE INDEX fleet_one_job_per_run ON procrastinate_jobs (queueing_lock);

CREATE FUNCTION fleet_enqueue(run text) RETURNS void LANGUAGE sql AS $$
    INSERT INTO procrastinate_jobs (queue_name, task_name, queueing_lock, args)
    VALUES ('runs', 'drive', run, jsonb_build_object('run_id', run))
    ON CONFLICT DO NOTHING
$$;

CREATE FUNCTION fleet_run_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        PERFORM fleet_enqueue(NEW.id);
        RETURN NULL;
    ELSIF TG_OP = 'DELETE' THEN
        DELETE FROM procrastinate_jobs WHERE queueing_lock = OLD.id;
        RETURN NULL;
    END IF;
    IF NEW.last_seq > OLD.last_seq THEN
        PERFORM pg_notify('sayso_grown', NEW.last_seq || ' ' || NEW.id);
    END IF;
    IF (OLD.status, NEW.status) = ('waiting', 'running')
        OR (NEW.cancel_requested > OLD.cancel_requested AND NEW.status <> 'finished')
    THEN
        PERFORM fleet_enqueue(NEW.id);
        PERFORM pg_notify('sayso_touched', NEW.id);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER fleet_run_changed AFTER INSERT OR UPDATE OR DELETE ON runs
    FOR EACH ROW EXECUTE FUNCTION fleet_run_changed();

-- The runs are locked first, so a concurrent decision is either seen here or finds the job gone.
CREATE FUNCTION fleet_hand_back(worker bigint, run_ids text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM runs WHERE id = ANY (run_ids) ORDER BY id FOR SHARE;
    PERFORM procrastinate_finish_job_v1(id, 'succeeded', true) FROM (
        SELECT id FROM procrastinate_jobs
        WHERE queueing_lock = ANY (run_ids) AND worker_id = worker AND status = 'doing' FOR UPDATE
    ) AS held;
    PERFORM fleet_enqueue(id) FROM runs
    WHERE id = ANY (run_ids) AND (status = 'running' OR (status = 'waiting' AND cancel_requested));
END $$;

CREATE TABLE fleet_turns (
    worker bigint REFERENCES procrastinate_workers ON DELETE CASCADE,
    number bigint,
    key text NOT NULL,
    fingerprint bytea NOT NULL,
    lock bytea UNIQUE,
    PRIMARY KEY (worker, number)
);
CREATE INDEX fleet_turns_by_fingerprint ON fleet_turns (fingerprint);

-- Returns NULL if the lock is busy, or else whether a duplicate write has a row too.
CREATE FUNCTION fleet_take_turn(
    _worker bigint, _number bigint, _key text, _print bytea, _lock bytea
) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    -- No wait for the disk: the commit before the write looks for this row, and flushes it.
    SET LOCAL synchronous_commit = off;
    PERFORM pg_advisory_xact_lock(hashtextextended(encode(_print, 'hex'), 0));
    INSERT INTO fleet_turns VALUES (_worker, _number, _key, _print, _lock) ON CONFLICT DO NOTHING;
    IF NOT EXISTS (SELECT FROM fleet_turns WHERE worker = _worker AND number = _number) THEN
        RETURN NULL;
    END IF;
    RETURN EXISTS (SELECT FROM fleet_turns WHERE fingerprint = _print AND key <> _key);
END $$;

CREATE FUNCTION fleet_lock_freed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('sayso_freed', encode(OLD.lock, 'hex'));
    RETURN NULL;
END $$;

CREATE TRIGGER fleet_lock_freed AFTER DELETE ON fleet_turns
    FOR EACH ROW WHEN (OLD.lock IS NOT NULL) EXECUTE FUNCTION fleet_lock_freed();

CREATE UNLOGGED TABLE fleet_tallies (
    name bytea PRIMARY KEY,
    count bigint NOT NULL,
    ends_at timestamptz NOT NULL
);

SELECT fleet_enqueue(id) FROM runs WHERE status = 'running' ORDER BY created_at;
"""

REMOVAL = """
DROP TABLE fleet_tallies, fleet_turns, procrastinate_events, procrastinate_periodic_defers,
    procrastinate_jobs, procrastinate_workers CASCADE;
DROP TYPE procrastinate_job_status, procrastinate_job_event_type, procrastinate_job_to_defer_v1
    CASCADE;
EXECUTE (
    SELECT 'DROP FUNCTION ' || string_agg(oid::regprocedure::text, ', ') || ' CASCADE' FROM pg_proc
    WHERE proname ~ '^(fleet|procrastinate)_' AND pronamespace = current_schema()::regnamespace
);
"""


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        _execute(f"EXECUTE $script${_queue()}{SCHEMA}$script$;")


def downgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        _execute(REMOVAL)


def _queue() -> str:
    installed = distribution("procrastinate")
    schema = installed.locate_file("procrastinate/sql/schema.sql").read_text(encoding="utf-8")
    if sha256(schema.encode()).hexdigest() != QUEUE_SHA256:
        raise StoreError(
            f"Procrastinate {installed.version} has another schema than Sayso's queue. "
            f"Install procrastinate=={QUEUE_VERSION}."
        )
    return schema


def _execute(statements: str) -> None:
    """Sends them as one block, since the driver accepts one statement at a time."""
    op.get_bind().exec_driver_sql(f"DO $block$ BEGIN {statements} END $block$")
