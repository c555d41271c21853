"""Turns what is known about a write into its contract, or into the reason for having none."""

import math
import re
from collections.abc import Iterator
from typing import Any

from sayso.authoring.conventions.vocabulary import CREATING, DELETING, EDITING
from sayso.authoring.draft.guesses import personal_arguments
from sayso.authoring.learn import data
from sayso.authoring.learn.inference.hypotheses import Hypothesis, is_always_given
from sayso.authoring.learn.inference.unchecked import diverting_arguments
from sayso.authoring.learn.inference.views import cases
from sayso.authoring.learn.report import Evidence, Learned, Unproved
from sayso.authoring.learn.samples import FORBIDDEN, expression, key_of
from sayso.authoring.learn.subject import Subject
from sayso.language.eval.evaluator import CallFailure, ToolCall
from sayso.language.syntax.parser import identifier

MIN_TRIALS = 2
MIN_SETTLE = 2
MAX_SETTLE = 3600
_KEY_ORDER = (
    *("summary", "accepts_personal", "lock", "before", "require", "after", "ensure"),
    *("unchecked", "may_divert", "failed_when", "find", "settle", "undo"),
)
_ONE_LINE = 70
_EMAIL = re.compile(r"\w@[\w-]+\.\w")


def conclude(subject: Subject) -> Learned | Unproved:
    tool = subject.write.tool
    if why := why_unproved(subject):
        return Unproved(tool=tool.name, why=why)
    drilled, hypothesis = subject.drilled, subject.hypothesis
    assert drilled
    keys: dict[str, Any] = dict(subject.keys)
    if hypothesis and not subject.has_own_ensure:
        joined = " and ".join(f"({c})" if " or " in c else c for c in keys["ensure"])
        if len(joined) <= _ONE_LINE or len(keys["ensure"]) == 1:
            keys["ensure"] = joined if keys["ensure"][1:] else keys["ensure"][0]
        keys["unchecked"] = list(hypothesis.unchecked)
        keys["may_divert"] = diverting_arguments(tool, hypothesis.unchecked, subject.samples)
        keys |= _extras(subject, hypothesis)
    keys["accepts_personal"] = _personal(subject)
    keys["settle"] = min(MAX_SETTLE, max(MIN_SETTLE, math.ceil(10 * subject.seconds)))
    if (undo := subject.undo()) and not tool.contract.undo:
        keys["undo"] = undo
        if "before" in subject.replay.names(undo):
            keys["before"] = subject.undos().before
    if "before" in keys and hypothesis:
        keys["lock"] = _lock(subject, hypothesis)
    given = tool.contract.model_fields_set
    return Learned(
        tool=tool.name,
        agent=tool.agent,
        name=tool.remote_name,
        contract={key: keys[key] for key in _KEY_ORDER if keys.get(key) and key not in given},
        reads=dict(_absent_statuses(subject, keys)),
        evidence=Evidence(
            trials=len(subject.effective),
            faults=drilled.faults,
            seconds=round(subject.seconds, 3),
            undone=undo is not None,
        ),
        notes=tuple(_notes(subject, undo)),
    )


def why_unproved(subject: Subject) -> str | None:
    tool, keys = subject.write.tool, subject.keys
    if not subject.acknowledged:
        return subject.failure or "No example plan calls it. Add a call of it to a plan."
    if subject.defect and not subject.hypothesis:
        return f"Sayso could not analyse its results ({subject.defect}). Write it by hand."
    if subject.has_own_ensure:
        verdicts = (
            subject.replay.verdict(keys, s.scope, s.before, s.after) for s in subject.samples
        )
        if not all(v or s.repeats for v, s in zip(verdicts, subject.samples, strict=True)):
            return "Its own `ensure` did not hold after an acknowledged write. Mend or remove it."
    elif not subject.hypothesis:
        return _why_no_contract(subject)
    if len(subject.effective) < MIN_TRIALS:
        return subject.failure or (
            f"`ensure` turned from false to true in only {len(subject.effective)} of "
            f"{subject.acknowledged} writes. Have the plan make a new record for it to change."
        )
    if (drilled := subject.drilled) is None:
        return (
            "It could not be drilled, since no argument could be varied. "
            "Call it twice in a plan, with different arguments."
        )
    if drilled.miss:
        return f"Its own `ensure` missed a fault: {drilled.miss}. Mend or remove it."
    if drilled.unnoticed and subject.has_own_ensure:
        names = ", ".join(dict.fromkeys(drilled.unnoticed))
        return f"Its own `ensure` passes with a changed {names}. Check it, or add `unchecked`."
    if tool.contract.unchecked and not subject.has_own_ensure:
        return "It has `unchecked` but no `ensure`. Remove that key."
    return None


def _why_no_contract(subject: Subject) -> str:
    own = [key for key in ("before", "after") if getattr(subject.write.tool.contract, key)]
    if subject.changed_reads and own:
        return f"No `ensure` fits its own `{'` and `'.join(own)}`. Remove that, or write one."
    if reads := ", ".join(subject.changed_reads[:3]):
        return (
            f"It changed what {reads} gives, but no condition there told this write from another. "
            "Give the example values of its own, or write `after` and `ensure` by hand."
        )
    return (
        "No read showed a change. If it only reads, set `effect: read`. Otherwise list a read "
        "that shows it, with `effect: read`, and make sure that the example changes something."
    )


def _personal(subject: Subject) -> list[str]:
    """The arguments to which the examples gave personal data. The gate would refuse it."""
    named = personal_arguments(subject.write.tool)
    given = (pair for sample in subject.samples for pair in sample.args.items())
    return list(dict.fromkeys(n for n, v in given if (v and n in named) or _EMAIL.search(str(v))))


def _notes(subject: Subject, undo: str | None) -> Iterator[str]:
    trials, hypothesis = subject.undo_trials, subject.hypothesis
    if hypothesis and hypothesis.view.has_pages and not subject.has_own_ensure:
        yield "Its read has pages, so a record beyond the first leaves the write in doubt."
    tool = subject.write.tool
    refused = [name for name in _personal(subject) if name not in tool.personal_arguments]
    if refused and "accepts_personal" in tool.contract.model_fields_set:
        yield f"Its own `accepts_personal` lacks {', '.join(refused)}, which the examples need."
    whose = "Its own `undo` is not proved" if subject.write.tool.contract.undo else "No undo"
    if undo:
        return
    if failed := next((trial for trial in trials if not trial.restored), None):
        what = (
            f"was refused: {failed.error[:200]}" if failed.error else "did not restore the record"
        )
        yield f"{whose}: {failed.tool} {what}."
    elif subject.write.tool.contract.undo:
        yield f"{whose}: no trial could show that it restores `before`."
    elif hypothesis and hypothesis.removes:
        yield f"{whose}: what it removes may hold more than a write can put back."
    else:
        yield f"{whose}: no listed write is known to reverse just this one."


def _extras(subject: Subject, hypothesis: Hypothesis) -> dict[str, Any]:
    view, keys = hypothesis.view, dict[str, Any]()
    shown = cases(view, hypothesis.effective, subject.replay) or []
    is_gone = hypothesis.removes and not view.selector and all(c.after is None for c in shown)
    # A server may take another spelling of a key than its list shows, and delete the record.
    is_listed = view.selector and not view.has_pages and all(c.after is None for c in shown)
    if (is_gone or is_listed) and hypothesis.keys["before"] == view.before:
        keys["require"] = {"the record exists": view.existed}
    is_plain = not (view.selector or view.needs_result or view.with_job or hypothesis.removes)
    echoes = (c.after and data.stable(c.after) == data.stable(c.sample.result) for c in shown)
    if is_plain and all(echoes):
        keys["find"] = "after"
    write = subject.write
    verb = next((word for word in write.words if word in CREATING | EDITING | DELETING), None)
    names = [
        f"args.{name}"
        for name in write.required
        if name in ("name", "title", "subject") and write.action == "create"
    ]
    if (
        is_gone
        and isinstance(shown[0].before, dict)
        and (write.ends_in_variable or not write.route)
    ):
        names += (f"before.{name}" for name in ("title", "name") if name in shown[0].before)
    if members := next((c.members for c in hypothesis.clauses if c.members), None):
        named = ("name",) in members.tests and write.action == "create"
        if members.argument[0] in write.required and (named or () in members.tests):
            names.append(
                f"', '.join(str({'e.name' if named else 'e'}) for e in {members.elements})"
            )
    if verb and names and write.subject.isalpha():
        keys["summary"] = f'f"{verb.capitalize()} {write.subject} {{{names[0]}}}"'
    return keys


def _lock(subject: Subject, hypothesis: Hypothesis) -> str:
    """Writes that are read back in the same place share a lock."""
    probe, tool = hypothesis.view.probe, subject.write.tool
    places = [
        source
        for source in probe.bindings.values()
        if source.removeprefix("args.") in tool.parameters
        and is_always_given(tool, (source.removeprefix("args."),))
        and "array" not in tool.input.types_at((tool.server_name(source.removeprefix("args.")),))
    ]
    kind = [identifier(probe.read.subject)] if places or probe.read.route else []
    text = "/".join([tool.agent, *kind, *(f"{{{source}}}" for source in places)])
    return f'{"f" * bool(places)}"{text}"'


def _absent_statuses(subject: Subject, keys: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    tools = subject.replay.policy.rulebook.tools
    for sample in subject.samples:
        for key, reads in (
            ("before", sample.before),
            ("after", sample.before),
            ("after", sample.after),
        ):
            calls: list[ToolCall] = []
            subject.replay.outcome(expression(keys.get(key) or "None"), sample.scope, reads, calls)
            for call in calls:
                read, answer = tools[call.tool], reads.get(key_of(call))
                is_forbidden = isinstance(answer, CallFailure) and answer.cause == FORBIDDEN
                if is_forbidden and "absent" not in read.contract.model_fields_set:
                    yield read.remote_name, {"absent": [FORBIDDEN, *read.contract.absent]}
