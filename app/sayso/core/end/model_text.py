"""A model's words in a reply: which they are, and which of its sentences are withheld."""

import ast
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from sayso.core.end.changes import LABELS
from sayso.core.end.mentions import KnownData, Mention, mentions
from sayso.core.models.tasks import ExplainTask
from sayso.core.state import RunState
from sayso.core.writes.preview import base_step
from sayso.language.values import Value, load, lower, text_of

WITHHELD = "(A sentence was withheld: this run's data does not support it.)"

_END = re.compile(r"(?<=[^\d\s][.!?])[ \t]+|(?<=\d[.!?])[ \t]+(?=[^\d\s])|\n|[。\uff01\uff1f]")
_LIST_NUMBER = re.compile(r"\s*\d{1,2}\.\s+")
_LIKE_AN_ACCOUNT = re.compile(rf"\W*(?:{'|'.join(LABELS)}):", re.IGNORECASE)
_FORMAT = re.compile(r":[,_<>^\d]*\.?\d*[fd%]\}")
_CLAIM = re.compile(
    r"\b(?:(?:i|we)(?:\W?ve| have| just| already| also| now)* (?:\w+ed|made|put|set|took)"
    r"|(?:been|was|were|now) \w+ed|(?:gone|went) through|on (?:its|the) way|all set|took effect"
    r"|done|paid|payment|sent|bought|sold|success\w*|complete\w*|confirmed|added|removed|deleted"
    r"|saved|ordered|placed|booked|refunded|cancell?ed|updated|changed|created|charged"
    r"|transferred|deposited|submitted|scheduled)\b",
    re.IGNORECASE,
)


class SentenceFilter:
    """Passes a text on sentence by sentence, without those that `allows` does not."""

    def __init__(self, allows: Callable[[str], bool]) -> None:
        self._allows, self._held = allows, ""
        self._just_withheld = False
        self.withheld = 0

    def feed(self, piece: str) -> str:
        searched = len(self._held.rstrip(" \t"))
        text, start, passed = self._held + piece, 0, []
        for end in _END.finditer(text, searched):
            if end[0] == "\n" or not _LIST_NUMBER.fullmatch(text, start, end.end()):
                passed.append(self._vetted(text[start : end.end()]))
                start = end.end()
        self._held = text[start:]
        return "".join(passed)

    def rest(self) -> str:
        held, self._held = self._held, ""
        return self._vetted(held)

    def _vetted(self, sentence: str) -> str:
        if not sentence.strip():
            return sentence
        repeated = self._just_withheld
        self._just_withheld = bool(_LIKE_AN_ACCOUNT.match(sentence)) or not self._allows(sentence)
        if not self._just_withheld:
            return sentence
        self.withheld += 1
        return "" if repeated else WITHHELD + sentence[len(sentence.rstrip()) :]


def sentence_filter_for(run: RunState, task: object) -> SentenceFilter | None:
    """For what the reader streams in a run that wrote."""
    if not (isinstance(task, ExplainTask) and run.writes):
        return None
    given = [lower(task.data), text_of(task.instruction)]
    data, planners = KnownData(chain(_written(run), given)), _Planners(run)

    def supported(mention: Mention) -> bool:
        return data.has(mention) and not planners.made_up(mention)

    return SentenceFilter(lambda sentence: all(map(supported, mentions(sentence))))


def is_a_models(run: RunState, said: Value) -> bool:
    return _is_planners(run) or bool(_readers_words(run, said))


def vetted(run: RunState, said: Value) -> str:
    """The text of an `answer`, `ask` or `refuse`. What the plan computed is not a model's word."""
    text = text_of(said)
    if not (run.writes and is_a_models(run, said)):
        return text
    planners, readers = _Planners(run), KnownData(_readers_words(run, said))
    request = KnownData([run.start.request.intent, *run.notes])

    def made_up(mention: Mention) -> bool:
        is_a_models_own = not said.origin.steps or readers.has(mention)
        return planners.made_up(mention) or (is_a_models_own and not planners.data.has(mention))

    def allows(sentence: str) -> bool:
        asks = sentence.rstrip().endswith("?")  # A question may repeat what was requested.
        return not any(made_up(m) and not (asks and request.has(m)) for m in mentions(sentence))

    vetter = SentenceFilter(allows)
    return vetter.feed(text) + vetter.rest()


def may_claim_a_change(text: str) -> bool:
    return bool(_CLAIM.search(text))


class _Planners:
    """The amounts and ids in a plan that a model wrote."""

    def __init__(self, run: RunState) -> None:
        plans = run.plans_seen if _is_planners(run) else []
        literals = [each for text in plans for each in _literals(text)]
        self._texts = KnownData(
            run.vault.restore(each) for each in literals if isinstance(each, str)
        )
        self._numbers = KnownData(each for each in literals if not isinstance(each, str))
        self._seen, self.data = KnownData(_seen_by_the_planner(run)), KnownData(_all_data(run))

    def made_up(self, mention: Mention) -> bool:
        if self._texts.has(mention):
            # It wrote this before the plan's reads were made, so an equal amount in one is chance.
            return not (self.data if isinstance(mention, str) else self._seen).has(mention)
        return self._numbers.has(mention) and not self.data.has(mention)


def _literals(plan: str) -> list[object]:
    try:
        nodes = list(ast.walk(ast.parse(_FORMAT.sub("}", plan))))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return [plan]
    return [node.value for node in nodes if isinstance(node, ast.Constant)]


def _is_planners(run: RunState) -> bool:
    return run.plan is not None and run.plan.planned.source == "model"


def _readers_words(run: RunState, said: Value) -> list[str]:
    """The replies to the `extract` and `delegate` calls that the value was built from."""
    steps = set(map(base_step, said.origin.steps))
    return [
        each.vault.restore(each.reply.text)
        for each in run.model_calls_by_id.values()
        if each.reply and each.prompted.step and base_step(each.prompted.step) in steps
    ]


def _written(run: RunState) -> Iterator[Any]:
    intents = [done.intent for done in run.writes.values()]
    intents += (each.write for each in run.undo.writes) if run.undo else ()
    yield [intent.args for intent in intents]
    yield [None] * len(run.writes)
    yield [intent.summary for intent in intents]
    for call_id, done in run.writes.items():
        if (exchange := run.tool_calls_by_id.get(call_id)) and exchange.answer and exchange.ok:
            yield exchange.answer.result
        elif done.reading and done.reading.found is not None:
            yield lower(load(done.reading.found))


def _seen_by_the_planner(run: RunState) -> Iterator[Any]:
    """And the calls made. The request is not among it, since it says only what was wanted."""
    assert run.plan
    yield from _written(run)
    context = run.start.context
    kept = (context.shown, context.it, *run.plan.memory.values(), *run.plan.inherited.values())
    yield from (lower(load(value)) for value in kept if value)
    yield run.start.today
    # Such as the price limit of a search that was really made.
    yield from (
        each.called.args for each in run.tool_calls_by_id.values() if not each.called.by_contract
    )


def _all_data(run: RunState) -> Iterator[Any]:
    assert run.plan
    yield from _seen_by_the_planner(run)
    for exchange in run.tool_calls_by_id.values():
        if exchange.answer and exchange.ok and not exchange.called.by_contract:
            yield exchange.answer.result
    yield run.start.user.id, *run.plan.planned.slots.values()
    if not _is_planners(run):
        yield run.plan.planned.text
