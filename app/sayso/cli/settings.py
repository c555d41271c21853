"""The settings, as a command reads them."""

from pathlib import Path
from typing import TYPE_CHECKING

from sayso.cli.errors import CommandError
from sayso.cli.ui.text import warn

if TYPE_CHECKING:
    from sayso.config.settings import Settings

USUAL_NAMES = ("sayso.yaml", "sayso.yml")


def read_settings(config: Path | None = None) -> "Settings":
    from pydantic import ValidationError

    from sayso.config.settings import Settings

    try:
        return Settings(config=config) if config else Settings()
    except ValidationError as error:
        first = error.errors()[0]
        why = first["msg"].removeprefix("Value error, ")
        raise CommandError(f"SAYSO_{str(first['loc'][0]).upper()}: {why}.") from None


def settings_with(config: Path | None) -> "Settings":
    """For a command that loads the configuration."""
    settings = read_settings(config)
    if surprise := passed_over(settings):
        warn(surprise)
    return settings


def passed_over(settings: "Settings") -> str | None:
    """A file names commands to run, so it is never picked up unasked. People expect it to be."""
    if settings.config:
        return None
    for path in map(Path, USUAL_NAMES):
        if path.is_file() and not path.samefile(settings.configuration_path):
            return f"Using the demo shop, not ./{path}. For that, give --config {path}."
    return None
