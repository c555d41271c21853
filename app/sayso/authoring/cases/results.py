"""Runs files of cases, and compares what happened with what each expects."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from sayso.authoring.cases.case_run import CaseRun, IncompleteCase, Observed
from sayso.authoring.cases.cases import Expected, load_cases
from sayso.authoring.cases.lock import locked_rulebook
from sayso.authoring.cases.offline import load_rules
from sayso.contracts.contract import Frozen
from sayso.privacy.detection.detector import Detector


class CaseResult(Frozen):
    file: str
    line: int
    name: str
    failures: tuple[str, ...]
    observed: Observed | None  # None if the case could not be run to its end.


class CaseReport(Frozen):
    passed: int
    failed: int
    cases: tuple[CaseResult, ...]
    untested: tuple[str, ...]  # The writes that no case calls.


async def run_cases(path: Path, lock: Path, files: Sequence[Path]) -> CaseReport:
    """Raises `ConfigurationError` before any case runs if one of the files has a mistake."""
    configuration = load_rules(path)
    rulebook = locked_rulebook(configuration, lock)
    cases = [(file, each) for file in files for each in load_cases(file, rulebook)]
    detect = Detector(configuration.names_model, configuration.recognizers).detect
    results, called = list[CaseResult](), set[str]()
    for file, loaded in cases:
        case, observed = loaded.case, None
        try:
            observed = await CaseRun(loaded, rulebook, detect).observe()
            failures = tuple(_failures(case.expect, observed))
        except IncompleteCase as error:
            failures = (str(error),)
        results.append(
            CaseResult(
                file=str(file),
                line=loaded.line,
                name=case.name,
                failures=failures,
                observed=observed,
            )
        )
        called |= {call.tool for each in rulebook.plan(case.call).body for call in each.calls}
    failed = sum(bool(each.failures) for each in results)
    writes = (
        name for name, tool in rulebook.tools.items() if tool.is_write and not tool.is_wrapped
    )
    return CaseReport(
        passed=len(results) - failed,
        failed=failed,
        cases=tuple(results),
        untested=tuple(name for name in writes if name not in called),
    )


def _failures(expected: Expected, seen: Observed) -> Iterator[str]:
    why = f": {seen.because.rstrip('.')}." if seen.because else "."
    if seen.call != expected.call:
        yield f"Expected it to be {expected.call}, but it was {seen.call}{why}"
        return
    if expected.because and expected.because.casefold() not in seen.because.casefold():
        yield f'Expected a refusal that says "{expected.because}", but it says{why}'
    if seen.is_slip and not expected.because:
        yield f"No rule refused it, but something is wrong{why} If that is meant, give `because`."
    if expected.approvers is not None and set(expected.approvers) != set(seen.approvers):
        wanted, asked = (" and ".join(each.approvers or ["nobody"]) for each in (expected, seen))
        yield f"Expected approval by {wanted}, but it needs approval by {asked}."
    if expected.approvals not in (None, seen.approvals):
        yield f"Expected {expected.approvals} approvals, but it needs {seen.approvals}."
    if expected.verdict and expected.verdict != seen.verdict:
        yield f"Expected the verdict {expected.verdict}, but it is {seen.verdict}{why}"
