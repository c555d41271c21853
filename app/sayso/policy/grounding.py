"""The rule against invented values: a `grounded` argument must come from the user or a result."""

from collections.abc import Iterator

from sayso.language.diagnostics import Diagnostic
from sayso.language.values import lower
from sayso.policy.case import Case
from sayso.policy.facts import occurs, scalars


def grounding(case: Case) -> Iterator[Diagnostic]:
    if case.by_contract:
        return
    for name, source in case.tool.grounded.items():
        value = case.args.get(name)
        if value is None or not value.known:
            continue
        facts = list(case.earlier())
        for item in scalars(lower(value)):
            if source == "any" and occurs(item, case.setting.said):
                continue
            if not any(fact.may_ground(item) for fact in reversed(facts)):
                shown = "" if value.origin.untrusted or value.origin.personal else f" {item!r:.80}"
                where = "your words or " if source == "any" else ""
                yield case.error(
                    "ungrounded",
                    f"The {name}{shown} for {case.tool.name} is not in {where}any tool's result.",
                    "Look it up with a read, and pass the value from that result.",
                )
                break
