"""Installs Sayso as a user would, from a wheel and from Git, and runs the main job with each.

The wheel is built from the working tree. The Git install takes what is committed.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import ROOT, UV

pytestmark = [pytest.mark.system, pytest.mark.timeout(900)]

MAIN_JOB = "find the cheapest backpack under $100, add it to my cart and apply the best offer"
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("SAYSO_", "PYTHON", "VIRTUAL_ENV"))
}


def call(*command: object, cwd: Path) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(
        words, cwd=cwd, env=ENVIRONMENT, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr + done.stdout
    return done.stdout


def outcome_with(requirement: str, folder: Path) -> str:
    venv, elsewhere = folder / "venv", folder / "another folder"
    elsewhere.mkdir(parents=True)
    call(UV, "venv", "--python", sys.executable, venv, cwd=folder)
    call(UV, "pip", "install", "--python", venv, requirement, cwd=folder)
    run = json.loads(call(venv / "bin/sayso", "run", MAIN_JOB, "--json", cwd=elsewhere))
    return str(run["outcome"])


def test_a_wheel_installs_and_runs_the_main_job(tmp_path):
    call(UV, "build", "--wheel", "--out-dir", tmp_path, cwd=ROOT)
    [wheel] = tmp_path.glob("*.whl")
    assert outcome_with(str(wheel), tmp_path) == "VERIFIED_SUCCESS"


def test_the_git_repository_installs_and_runs_the_main_job(tmp_path):
    assert outcome_with(f"git+{ROOT.as_uri()}", tmp_path) == "VERIFIED_SUCCESS"
