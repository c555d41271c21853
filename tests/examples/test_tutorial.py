"""docs/tutorial.md, typed into a terminal: each `sh` block must print the `text` block after it."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import reference_servers

pytestmark = [pytest.mark.slow, pytest.mark.timeout(400)]  # Six processes, and a first install.

PAGE = reference_servers.ROOT / "docs/tutorial.md"
NEXT = "--- next block ---"
PROMPT = b"Approve? [y/n] "


def at_a_terminal(script, folder):
    """What the screen shows to someone who approves everything."""
    environment = {name: text for name, text in os.environ.items() if "SAYSO_" not in name} | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "MODULES": str(reference_servers.memory()),
        "TERM": "dumb",
        "PYTHONDONTWRITEBYTECODE": "",  # Or each command would compile everything again.
    }
    ours, theirs = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    shell = subprocess.Popen(
        ["sh", "-c", script], cwd=folder, env=environment, start_new_session=True, **streams
    )
    os.close(theirs)
    screen = b""
    try:
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            while more := os.read(ours, 4096):
                screen += more
                if screen.endswith(PROMPT):
                    os.write(ours, b"y\n")
    finally:
        with suppress(OSError):
            os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()
        os.close(ours)
    return screen.decode()


def test_the_tutorial_works_as_written(tmp_path):
    steps = re.findall(r"(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", PAGE.read_text("utf-8"))
    assert PAGE.read_text("utf-8").count("```text") == sum(bool(shown) for _, shown in steps) > 0
    installed_once = 'npm() { ln -s "$MODULES" node_modules; }\n'
    script = installed_once + f"echo '{NEXT}'\n".join(commands for commands, _ in steps)
    folder = tmp_path / "my files"
    folder.mkdir()

    screens = at_a_terminal(script, folder).split(NEXT)

    for (commands, shown), screen in zip(steps, screens, strict=True):
        lines = iter(screen.splitlines())
        for line in shown.splitlines():
            pattern = ".*".join(map(re.escape, line.split("...")))
            found = any(re.fullmatch(pattern, each.rstrip()) for each in lines)
            assert found, f"{commands}\ndid not print\n{line}\nbut\n{screen}"
    assert (folder / "sayso-tutorial/memory.jsonl").read_text() == ""  # Learning tidied up.
