import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from sayso.cli.main import main

SCRIPT = str(Path(sys.executable).with_name("sayso"))


@dataclass
class CommandResult:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Shell:
    """Runs `sayso` on the test bank: `shell(...)` in this process, `start(...)` in a child."""

    def __init__(self, world, monkeypatch, capsys):
        self.world, self._monkeypatch, self._capsys = world, monkeypatch, capsys
        self.children = []

    def __call__(self, *arguments):
        self.world.save()
        self._monkeypatch.setattr(sys, "argv", [SCRIPT, *arguments])
        with pytest.raises(SystemExit) as exited:
            main()
        return CommandResult(exited.value.code, *self._capsys.readouterr())

    def plan(self, text):
        """The arguments that run this plan."""
        Path("the.plan").write_text(text)
        return "run", "pay payee_rent", "--plan", "the.plan"

    def start(self, *arguments, **streams):
        self.world.agent = self.world.bank.stdio()
        self.world.save()
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.children.append(subprocess.Popen([SCRIPT, *arguments], text=True, **pipes | streams))
        return self.children[-1]

    def serve(self, port=0):
        """Starts `sayso serve`. Returns the process, its URL and its welcome message."""
        server, greeting = self.start("serve", "--port", str(port)), ""
        while " -d " not in greeting:
            line = server.stdout.readline()
            assert line, server.stderr.read()
            greeting += line
        return server, greeting.split()[4], greeting


@pytest.fixture
def shell(world, monkeypatch, capsys):
    monkeypatch.chdir(world.folder)
    world.configuration["roles"] = {"a_customer": ["bank:*"], **world.configuration["roles"]}
    shell = Shell(world, monkeypatch, capsys)
    with mock.patch.dict(os.environ, SAYSO_CONFIG="sayso.yaml", LOGNAME="ann"):
        yield shell
    for child in shell.children:
        child.kill()
        child.communicate()
