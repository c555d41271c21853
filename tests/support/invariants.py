"""What must hold for every run in the tests that kill processes under load."""

from collections import Counter
from typing import Any

from tests.support.run_fields import outcome_or_wait

Json = dict[str, Any]


def violations_of(run: Json, made: dict[str, int]) -> dict[str, bool]:
    """Says which invariants the run breaks. `made` counts each step's effects at the server."""
    verdict = {effect["step"]: effect["verdict"] for effect in run["effects"]}
    return {
        "effects duplicated": max(made.values()) > 1,
        "runs neither ended nor in doubt": not run["outcome"]
        and outcome_or_wait(run) != "in_doubt",
        "VERIFIED_SUCCESS without its effects": run["outcome"] == "VERIFIED_SUCCESS"
        and not all(made.values()),
        "PASS without an effect": any(
            verdict[step] == "PASS" and not made[step] for step in verdict
        ),
        "FAIL with an effect": any(verdict[step] == "FAIL" and made[step] for step in verdict),
        "effects that no run lists": any(made[step] and step not in verdict for step in made),
    }


def print_outcomes(runs: list[Json]) -> None:
    ends = Counter((outcome_or_wait(run) or "running", run["failure_class"]) for run in runs)
    for (end, why), times in ends.most_common():
        print(f"{times:6} {end}" + (f" ({why})" if why else ""))
