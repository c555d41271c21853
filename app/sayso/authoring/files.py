"""Saves a file of the user's."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory


def replace_file(path: Path, content: bytes) -> None:
    """In one step, so that a crash leaves the old or the new. It keeps its mode and its links."""
    target = path.resolve()
    with TemporaryDirectory(prefix=".sayso-", dir=target.parent) as folder:
        new = Path(folder, target.name)
        with new.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, new)
        new.replace(target)
