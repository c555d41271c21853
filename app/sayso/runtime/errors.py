"""Why the service turns a request down."""

import traceback

from sayso.store.errors import StoreError


class Refused(Exception):
    pass


class NoSuchRun(Refused):
    def __init__(self) -> None:
        super().__init__("There is no such run.")


class NotYours(Refused):
    pass


class NothingToUndo(Refused):
    pass


class TooMany(Refused):
    """A limit on what is open at once. There will be room again."""


class Overloaded(Refused):
    """Through no fault of the caller's."""


class KeyReused(Refused):
    def __init__(self) -> None:
        super().__init__("This Idempotency-Key was used for a different request.")


def cause_of(fault: Exception) -> str:
    """For a log. It leaves out the text of an unknown error, which can quote a run."""
    if isinstance(fault, StoreError):
        return str(fault)
    return f"{type(fault).__name__}\n{''.join(traceback.format_tb(fault.__traceback__))}"
