"""Schemathesis, against the document that the server publishes."""

import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal

from sayso.contracts.roles import User
from tests.support.world import PAY

UV = shutil.which("uv") or Path(__file__).parents[2] / ".tools" / "bin" / "uv"
SCHEMATHESIS = "schemathesis@4.32.5"
"""In an environment of its own, since it needs an older jsonschema-rs than Sayso does."""
CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "ignored_auth",
)


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_no_request_gets_a_5xx_or_an_answer_that_departs_from_the_document(world, tmp_path):
    from tests.support.restartable_server import RestartableServer

    world.configuration["roles"]["root"] = ["*"]
    with start_blocking_portal() as portal, closing(RestartableServer(world, portal)) as site:
        ann = site.client("ann", "root")
        done = ann.decide(ann.run(PAY))  # So that the routes of a run have one to show.
        token = site.tokens.issue(User(id="ann", roles=("root",)))
        (tmp_path / "schemathesis.toml").write_text(
            f"[[operations]]\ninclude-path-regex = 'run_id'\nparameters.run_id = '{done['id']}'"
        )
        result = subprocess.run(
            [
                *(UV, "tool", "run", "--quiet", SCHEMATHESIS, "run", f"{site.url}/openapi.json"),
                *("--header", f"Authorization: Bearer {token}", "--checks", ",".join(CHECKS)),
                *("--phases", "coverage,fuzzing", "--max-examples", "15"),
                *("--request-timeout", "300"),
                *("--exclude-path", "/v1/events"),  # This stream never ends.
                *("--generation-deterministic", "--suppress-health-check", "all"),
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    print(result.stdout)
    assert result.returncode == 0, result.stdout + result.stderr
