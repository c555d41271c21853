"""The files of environment variables: ./.env, and the one that `sayso wrap` keeps."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import typer
from dotenv import dotenv_values, load_dotenv
from dotenv.variables import Literal, parse_variables

from sayso.cli.errors import CommandError

SETTINGS_FILE = "settings.env"


class _LoadedFile(NamedTuple):
    path: Path
    interpolate: bool
    names: frozenset[str]
    """The variables that it set. One that was set already keeps its value."""


_loaded: list[_LoadedFile] = []


def desktop_folder() -> Path:
    """The data folder that `sayso wrap` uses by default."""
    return Path(typer.get_app_dir("sayso"))


def load_environment() -> None:
    """A data folder's own file is read in place of ./.env.

    A desktop client starts Sayso in whatever project is open, where an agent may write a .env.
    """
    _loaded.clear()
    if not _load_settings():
        _load(Path(".env"), interpolate=True)
        _load_settings()  # That file may have named the data folder.


def read_environment_again() -> dict[str, str]:
    """The environment with what those files hold now, for a reload. The process's own is kept."""
    from sayso.config.loader import ConfigurationError

    found = _environment_without(_loaded)
    for path, interpolate, _ in _loaded:
        try:
            values = dotenv_values(path, interpolate=False, encoding="utf-8-sig")
        except (ValueError, OSError):
            raise ConfigurationError(f"{path}: it cannot be read as UTF-8 text.") from None
        for name, value in values.items():
            if value is not None:
                atoms = parse_variables(value) if interpolate else [Literal(value)]
                found.setdefault(name, "".join(atom.resolve(found) for atom in atoms))
    return found


def environment_for_child() -> dict[str, str]:
    """A server that is started with this reads the last file itself, and so can read it again."""
    return _environment_without([each for each in _loaded if each.names][-1:])


def _environment_without(files: Iterable[_LoadedFile]) -> dict[str, str]:
    from_files = {name for each in files for name in each.names}
    return {name: value for name, value in os.environ.items() if name not in from_files}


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
    before = set(os.environ)
    try:
        has_variables = load_dotenv(path, interpolate=interpolate, encoding="utf-8-sig")
    except ValueError:
        raise CommandError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    _loaded.append(_LoadedFile(path.absolute(), interpolate, frozenset(os.environ.keys() - before)))
    return has_variables
