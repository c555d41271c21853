"""Drafts and learns a real service's contracts with the `sayso` command, as a user would."""

import os
import subprocess
import sys
from pathlib import Path

SAYSO = Path(sys.executable).with_name("sayso")


def sayso(*arguments, folder, environment=(), codes=(0,)):
    environment = os.environ | dict(environment)
    command = [SAYSO, *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode in codes, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout
