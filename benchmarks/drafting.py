"""Drafting the largest public OpenAPI document that the tests use."""

import os
import subprocess
import time
from collections.abc import AsyncIterator

from benchmarks.figures import Measurement, Samples, temporary_folder
from benchmarks.serving import SAYSO
from tests.support.rest_services import github_document

ROUNDS = 5


def _draft() -> tuple[float, float]:
    """Its seconds, and its peak memory in megabytes."""
    command = [SAYSO, "contracts", "draft", "--no-model", "--openapi", github_document()]
    with temporary_folder() as folder:
        began, quiet = time.perf_counter(), subprocess.DEVNULL
        process = subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6


async def drafting() -> AsyncIterator[Measurement]:
    seconds, megabytes = zip(*(_draft() for _ in range(ROUNDS)), strict=True)
    took, peak = Samples(seconds, "s"), max(megabytes)
    yield Measurement(
        "`sayso contracts draft` of GitHub's API",
        f"{took}, and at most {peak:.0f} MB",
        "under 10 s and 500 MB",
        took.median < 10 and peak < 500,
    )
