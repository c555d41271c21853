"""Who must say yes to a write, why, and the sentence that they read."""

import json
from collections.abc import Iterator

from sayso.language.eval.evaluator import CallFailure
from sayso.language.values import Value, lower, text_of
from sayso.policy.context import CallContext
from sayso.policy.guard import same_argument
from sayso.policy.past_calls import PastCall

Need = tuple[str | None, str]
"""Who must approve (a permission, or None for the requester), and the reason."""

TWIN: Need = (None, "Another run of yours sent this same write and has not settled it.")
REPEATS_AN_EARLIER_PLAN: Need = (
    None,
    "An earlier plan of this run made this same write, and things may have changed since. "
    "A yes makes it again.",
)
REPEATS_AN_EARLIER_RUN: Need = (
    None,
    "An earlier run of this conversation made this same write, and did not succeed as a whole. "
    "That write has not been undone. A yes makes it a second time.",
)
MAYBE_SENT: Need = (
    None,
    "Sayso has restarted, and cannot read whether this write has been made. If it was restored "
    "from a backup, this run may have sent it before. A yes sends it.",
)
STEERED: Need = (None, "Text that a third party wrote may have steered the plan to this write.")


def needs(
    case: CallContext, before: Value, written_by_earlier_plans: list[PastCall]
) -> Iterator[Need]:
    scope = case.scope | {"before": before}
    for rule in case.tool.contract.approval:
        if rule.when and case.setting.holds(rule.when, scope, error=True) is False:
            continue
        who = f"a second person with {rule.by}" if rule.by else "your approval"
        yield (
            rule.by,
            f"{case.tool.name} needs {who}" + (f" when {rule.when}." if rule.when else "."),
        )
    for name, value in case.args.items():
        if value.origin.untrusted:
            yield None, f"Its {name} carries untrusted text, which a third party wrote."
    if any(_same_target(case, fact) for fact in written_by_earlier_plans):
        yield None, f"An earlier plan of this run already wrote with {case.tool.name}."


def _same_target(case: CallContext, fact: PastCall) -> bool:
    ours, rulebook = case.as_fact(sure=True), case.setting.rulebook
    return fact.tool == case.tool.name and all(
        same_argument(rulebook, ours, fact, name) is not False
        for name in case.tool.contract.grounded
    )


def summary(case: CallContext, before: Value) -> str:
    if source := case.tool.contract.summary:
        value = case.setting.value(source, case.scope | {"before": before})
        if not isinstance(value, CallFailure) and value.known:
            return text_of(value)
    shown = (
        f"{name}={json.dumps(lower(value), ensure_ascii=False) if value.known else '...'}"
        for name, value in case.args.items()
    )
    return f"{case.tool.name}({', '.join(shown)})"
