"""The store's exceptions. No message contains a payload or a key."""


class StoreError(Exception):
    """The store cannot do what was asked; the message says why."""


class Conflict(StoreError):
    """The sequence number is taken, or the write lock lost: another driver has the run now."""


class OverBudget(Conflict):
    """Another run spent what a write was judged to fit in. Nothing of this commit is stored."""


class IdempotencyKeyUsed(StoreError):
    """This user has already started a run with that idempotency key."""

    def __init__(self, run_id: str) -> None:
        super().__init__(f"That idempotency key has already started run {run_id}.")
        self.run_id = run_id


class Tampered(StoreError):
    """A run's rows are not the ones that were written."""

    def __init__(self, run_id: str, seq: int) -> None:
        super().__init__(
            f"The journal of run {run_id} fails verification at entry {seq}: "
            "it was altered or damaged."
        )
        self.run_id = run_id
        self.seq = seq


class Removed(StoreError):
    """The run was erased, or expired, while its journal was being read."""


class Unfinished(StoreError):
    """A user's data cannot be erased while one of their runs may still act."""

    def __init__(self, run_id: str) -> None:
        super().__init__(f"Run {run_id} has not finished. Cancel it or wait for it, then erase.")
        self.run_id = run_id


class Unavailable(StoreError):
    """The database is full, locked or out of reach. Trying again later may work."""


class MasterKeyRotated(Unavailable):
    def __init__(self) -> None:
        super().__init__(
            "The master key has been rotated, and this process does not have the new one. "
            "Restart it with the new key."
        )


class CommitUncertain(Unavailable):
    """The connection broke during a commit, so the commit may or may not have happened."""
