"""The files of environment variables: ./.env, and the one that `sayso wrap` keeps."""

import os
from collections.abc import Mapping
from pathlib import Path

import typer
from dotenv import dotenv_values, load_dotenv

from sayso.cli.errors import CommandError

SETTINGS_FILE = "settings.env"


def desktop_folder() -> Path:
    """The data folder that `sayso wrap` uses by default."""
    return Path(typer.get_app_dir("sayso"))


def load_environment() -> None:
    """A data folder's own file is read in place of ./.env.

    A desktop client starts Sayso in whatever project is open, where an agent may write a .env.
    """
    if not _load_settings():
        _load(Path(".env"), interpolate=True)
        _load_settings()  # That file may have named the data folder.


def save_settings(data_dir: Path, variables: Mapping[str, str]) -> None:
    """Adds to the folder's file, which only its owner can read."""
    path = data_dir / SETTINGS_FILE
    kept = dotenv_values(path, interpolate=False, encoding="utf-8-sig")
    lines = (f'{name}="{_escaped(value or "")}"\n' for name, value in {**kept, **variables}.items())
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.touch(mode=0o600, exist_ok=False)
    draft.write_text("".join(lines), encoding="utf-8")
    draft.replace(path)


def _escaped(value: str) -> str:
    return value.translate(str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"}))


def _load_settings() -> bool:
    if not (folder := os.environ.get("SAYSO_DATA_DIR")):
        return False
    return _load(Path(folder).expanduser() / SETTINGS_FILE, interpolate=False)


def _load(path: Path, *, interpolate: bool) -> bool:
    try:
        return load_dotenv(path, interpolate=interpolate, encoding="utf-8-sig")
    except ValueError:
        raise CommandError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
