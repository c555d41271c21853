"""Reads the settings for a command, and turns a validation error into one message."""

from pathlib import Path
from typing import TYPE_CHECKING

from sayso.cli.errors import CommandError
from sayso.cli.ui.text import warn

if TYPE_CHECKING:
    from sayso.config.settings import Settings

CONFIG_FILE_NAMES = ("sayso.yaml", "sayso.yml")


def read_settings(config: Path | None = None) -> "Settings":
    from pydantic import ValidationError

    from sayso.config.settings import Settings

    try:
        return Settings(config=config) if config else Settings()
    except ValidationError as error:
        first = error.errors()[0]
        why = first["msg"].removeprefix("Value error, ")
        raise CommandError(f"SAYSO_{str(first['loc'][0]).upper()}: {why}.") from None


def read_settings_and_warn(config: Path | None) -> "Settings":
    """Like `read_settings`, but warns if a configuration file in this folder is ignored."""
    settings = read_settings(config)
    if warning := ignored_config_warning(settings):
        warn(warning)
    return settings


def ignored_config_warning(settings: "Settings") -> str | None:
    """Users expect ./sayso.yaml to load, but it names commands to run, so it must be asked for."""
    if settings.config:
        return None
    for path in map(Path, CONFIG_FILE_NAMES):
        if path.is_file() and not path.samefile(settings.configuration_path):
            return f"Using the demo shop, not ./{path}. For that, give --config {path}."
    return None
