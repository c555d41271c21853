"""Exit codes, and the errors that are printed as a message instead of a traceback."""

from enum import IntEnum


class ExitCode(IntEnum):
    """Typer itself exits with 2 on a usage error."""

    DONE = 0
    FAILED = 1
    WAITING = 3
    UNKNOWN = 4
    INTERRUPTED = 130


class CommandError(Exception):
    """An error whose message says what is wrong and what to do."""


def is_expected(error: Exception) -> bool:
    if isinstance(error, CommandError | OSError):
        return True
    from sayso.authoring.draft.sources import DraftError
    from sayso.authoring.drill.unattended import DrillError
    from sayso.authoring.learn.report import LearnError
    from sayso.config.loader import ConfigurationError
    from sayso.privacy.detection.spacy_names import NamesModelError
    from sayso.runtime.bootstrap import DatabaseInUse
    from sayso.store.errors import StoreError
    from sayso.telemetry.destinations import Misconfigured

    setup_errors = ConfigurationError | Misconfigured | NamesModelError | DatabaseInUse | StoreError
    return isinstance(error, setup_errors | DraftError | DrillError | LearnError)
