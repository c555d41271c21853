"""How a command ends when it does not succeed."""

from enum import IntEnum


class ExitCode(IntEnum):
    """2 is a mistake in the command line itself."""

    DONE = 0
    FAILED = 1
    WAITING = 3
    UNKNOWN = 4
    INTERRUPTED = 130


class CommandError(Exception):
    """Its message says what is wrong and what to do, so it needs no traceback."""


def is_expected(error: Exception) -> bool:
    if isinstance(error, CommandError | OSError):
        return True
    from sayso.authoring.draft.sources import Undraftable
    from sayso.authoring.drill.unattended import Undrillable
    from sayso.config.loader import ConfigurationError
    from sayso.privacy.detection.spacy_names import NamesModelError
    from sayso.runtime.bootstrap import DatabaseInUse
    from sayso.store.errors import StoreError
    from sayso.telemetry.destinations import Misconfigured

    in_setting_up = (
        ConfigurationError | Misconfigured | NamesModelError | DatabaseInUse | StoreError
    )
    return isinstance(error, in_setting_up | Undraftable | Undrillable)
