"""Turns what is known about a write into its contract, or into the reason for having none."""

import math
import re
from collections.abc import Iterator
from typing import Any

from sayso.authoring.conventions.operation import ToolProfile
from sayso.authoring.conventions.vocabulary import CREATING, DELETING, EDITING
from sayso.authoring.draft.guesses import personal_arguments
from sayso.authoring.learn import data
from sayso.authoring.learn.inference.hypotheses import Hypothesis, is_always_given
from sayso.authoring.learn.inference.unchecked import diverting_arguments
from sayso.authoring.learn.inference.views import cases
from sayso.authoring.learn.report import Learned, Proof, Unproved
from sayso.authoring.learn.samples import FORBIDDEN, expression, key_of
from sayso.authoring.learn.study import Study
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


def conclude(study: Study) -> Learned | Unproved:
    tool = study.write.tool
    if why := why_unproved(study):
        return Unproved(tool=tool.name, why=why)
    drilled, hypothesis = study.drilled, study.hypothesis
    assert drilled
    keys: dict[str, Any] = dict(study.keys)
    if hypothesis and not study.has_own_ensure:
        joined = " and ".join(f"({c})" if " or " in c else c for c in keys["ensure"])
        if len(joined) <= _ONE_LINE or len(keys["ensure"]) == 1:
            keys["ensure"] = joined if keys["ensure"][1:] else keys["ensure"][0]
        keys["unchecked"] = list(hypothesis.unchecked)
        keys["may_divert"] = diverting_arguments(tool, hypothesis.unchecked, study.samples)
        keys |= _extras(study, hypothesis)
    keys["accepts_personal"] = _personal(study)
    keys["settle"] = min(MAX_SETTLE, max(MIN_SETTLE, math.ceil(10 * study.seconds)))
    if (undo := study.undo()) and not tool.contract.undo:
        keys["undo"] = undo
        if "before" in study.replay.names(undo):
            keys["before"] = study.undos().before
    if "before" in keys and hypothesis:
        keys["lock"] = _lock(study, hypothesis)
    given = tool.contract.model_fields_set
    return Learned(
        tool=tool.name,
        agent=tool.agent,
        name=tool.remote_name,
        contract={key: keys[key] for key in _KEY_ORDER if keys.get(key) and key not in given},
        reads=dict(_absent_statuses(study, keys)),
        evidence=Proof(
            trials=len(study.effective),
            faults=drilled.faults,
            seconds=round(study.seconds, 3),
            undone=undo is not None,
        ),
        notes=tuple(_notes(study, undo)),
    )


def why_unproved(study: Study) -> str | None:
    tool, keys = study.write.tool, study.keys
    if not study.acknowledged:
        return study.failure or "No example plan calls it. Add a call of it to a plan."
    if study.defect and not study.hypothesis:
        return f"Sayso could not analyse its results ({study.defect}). Write it by hand."
    if study.has_own_ensure:
        verdicts = (study.replay.verdict(keys, s.scope, s.before, s.after) for s in study.samples)
        if not all(v or s.repeats for v, s in zip(verdicts, study.samples, strict=True)):
            return "Its own `ensure` did not hold after an acknowledged write. Mend or remove it."
    elif not study.hypothesis:
        return _why_no_contract(study)
    if len(study.effective) < MIN_TRIALS:
        return study.failure or (
            f"`ensure` turned from false to true in only {len(study.effective)} of "
            f"{study.acknowledged} writes. Have the plan make a new record for it to change."
        )
    if (drilled := study.drilled) is None:
        return (
            "It could not be drilled, since no argument could be varied. "
            "Call it twice in a plan, with different arguments."
        )
    if drilled.miss:
        return f"Its own `ensure` missed a fault: {drilled.miss}. Mend or remove it."
    if drilled.unnoticed and study.has_own_ensure:
        names = ", ".join(dict.fromkeys(drilled.unnoticed))
        return f"Its own `ensure` passes with a changed {names}. Check it, or add `unchecked`."
    if tool.contract.unchecked and not study.has_own_ensure:
        return "It has `unchecked` but no `ensure`. Remove that key."
    return None


def _why_no_contract(study: Study) -> str:
    own = [key for key in ("before", "after") if getattr(study.write.tool.contract, key)]
    if study.changed_reads and own:
        return f"No `ensure` fits its own `{'` and `'.join(own)}`. Remove that, or write one."
    if reads := ", ".join(study.changed_reads[:3]):
        return (
            f"It changed what {reads} gives, but no condition there told this write from another. "
            "Give the example values of its own, or write `after` and `ensure` by hand."
        )
    return (
        "No read showed a change. If it only reads, set `effect: read`. Otherwise list a read "
        "that shows it, with `effect: read`, and make sure that the example changes something."
    )


def _personal(study: Study) -> list[str]:
    """The arguments to which the examples gave personal data. The gate would refuse it."""
    named = personal_arguments(study.write.tool)
    given = (pair for sample in study.samples for pair in sample.args.items())
    return list(dict.fromkeys(n for n, v in given if (v and n in named) or _EMAIL.search(str(v))))


def _notes(study: Study, undo: str | None) -> Iterator[str]:
    trials, hypothesis = study.undo_trials, study.hypothesis
    if hypothesis and hypothesis.view.has_pages and not study.has_own_ensure:
        yield "Its read has pages, so a record beyond the first leaves the write in doubt."
    tool = study.write.tool
    refused = [name for name in _personal(study) if name not in tool.personal_arguments]
    if refused and "accepts_personal" in tool.contract.model_fields_set:
        yield f"Its own `accepts_personal` lacks {', '.join(refused)}, which the examples need."
    whose = "Its own `undo` is not proved" if study.write.tool.contract.undo else "No undo"
    if undo:
        return
    if failed := next((trial for trial in trials if not trial.restored), None):
        what = (
            f"was refused: {failed.error[:200]}" if failed.error else "did not restore the record"
        )
        yield f"{whose}: {failed.tool} {what}."
    elif study.write.tool.contract.undo:
        yield f"{whose}: no trial could show that it restores `before`."
    elif hypothesis and hypothesis.removes:
        yield f"{whose}: what it removes may hold more than a write can put back."
    else:
        yield f"{whose}: no listed write is known to reverse just this one."


def _extras(study: Study, hypothesis: Hypothesis) -> dict[str, Any]:
    """`require`, `find` and `summary`, where the trials support them."""
    view, keys = hypothesis.view, dict[str, Any]()
    shown = cases(view, hypothesis.effective, study.replay) or []
    is_gone = hypothesis.removes and not view.selector and all(c.after is None for c in shown)
    # A server may take another spelling of a key than its list shows, and delete the record.
    is_listed = view.selector and not view.has_pages and all(c.after is None for c in shown)
    if (is_gone or is_listed) and hypothesis.keys["before"] == view.before:
        keys["require"] = {"the record exists": view.existed}
    is_plain = not (view.selector or view.needs_result or view.with_job or hypothesis.removes)
    echoes = (c.after and data.stable(c.after) == data.stable(c.sample.result) for c in shown)
    if is_plain and all(echoes):
        keys["find"] = "after"
    keys["summary"] = _summary(study.write, hypothesis, shown[0].before if is_gone else None)
    return keys


def _summary(write: ToolProfile, hypothesis: Hypothesis, deleted: Any) -> str | None:
    """A verb, the kind of record and its name. `deleted` is a record that the write removed."""
    verb = next((word for word in write.words if word in CREATING | EDITING | DELETING), None)
    names = [
        f"args.{name}"
        for name in write.required
        if name in ("name", "title", "subject") and write.action == "create"
    ]
    if isinstance(deleted, dict) and (write.ends_in_variable or not write.route):
        names += (f"before.{name}" for name in ("title", "name") if name in deleted)
    if members := next((c.members for c in hypothesis.clauses if c.members), None):
        named = ("name",) in members.tests and write.action == "create"
        if members.argument[0] in write.required and (named or () in members.tests):
            names.append(
                f"', '.join(str({'e.name' if named else 'e'}) for e in {members.elements})"
            )
    if verb and names and write.subject.isalpha():
        return f'f"{verb.capitalize()} {write.subject} {{{names[0]}}}"'
    return None


def _lock(study: Study, hypothesis: Hypothesis) -> str:
    """Writes that are read back in the same place share a lock."""
    probe, tool = hypothesis.view.probe, study.write.tool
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


def _absent_statuses(study: Study, keys: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    tools = study.replay.policy.rulebook.tools
    for sample in study.samples:
        for key, reads in (
            ("before", sample.before),
            ("after", sample.before),
            ("after", sample.after),
        ):
            calls: list[ToolCall] = []
            study.replay.outcome(expression(keys.get(key) or "None"), sample.scope, reads, calls)
            for call in calls:
                read, answer = tools[call.tool], reads.get(key_of(call))
                is_forbidden = isinstance(answer, CallFailure) and answer.cause == FORBIDDEN
                if is_forbidden and "absent" not in read.contract.model_fields_set:
                    yield read.remote_name, {"absent": [FORBIDDEN, *read.contract.absent]}
