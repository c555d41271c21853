"""Compiles all patterns into one automaton, which reads an intent once from left to right.

Each state keeps only its best parse, so the work grows with the intent's length and never with the
number of possible parses. A backtracking matcher cannot promise that.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

from sayso.contracts.configuration import Playbook
from sayso.planning.playbooks import patterns as p
from sayso.planning.playbooks.numbers import MAX_WORDS, NUMBER_PARSERS
from sayso.planning.playbooks.words import Word, excerpt, split

_CODE = re.compile(r"(?=.*\d)(?=.*[a-z])")

Value = str | int | bool
_Fills = tuple[tuple[str, Value | slice], ...]


@dataclass(eq=False)
class _State:
    """Consumes a word or a slot, sets a tag, or forks. An empty `then` marks a pattern's end."""

    playbook: str
    takes: str | p.Slot | p.Tag | None = None
    then: tuple["_State", ...] = ()

    @cached_property
    def moves(self) -> "_Moves":
        """The transitions from this state, after following forks and tags."""
        moves, seen = _Moves(), set()
        stack: list[tuple[_State, _Fills]] = [(self, ())]
        while stack:
            state, tags = stack.pop()
            if state in seen:
                continue
            seen.add(state)
            if isinstance(state.takes, str):
                moves.words.setdefault(state.takes, []).append((state.then[0], tags))
            elif isinstance(state.takes, p.Slot):
                slots = moves.texts if state.takes.kind in p.TEXT_KINDS else moves.values
                slots.append((state.takes, state.then[0], tags))
            elif state.then:
                tag = ((state.takes.name, state.takes.value),) if state.takes else ()
                stack.extend((following, tags + tag) for following in reversed(state.then))
            else:
                moves.ends.append((state.playbook, tags))
        return moves


@dataclass
class _Moves:
    words: dict[str, list[tuple[_State, _Fills]]] = field(default_factory=dict)
    values: list[tuple[p.Slot, _State, _Fills]] = field(default_factory=list)
    texts: list[tuple[p.Slot, _State, _Fills]] = field(default_factory=list)
    ends: list[tuple[str, _Fills]] = field(default_factory=list)


class _Parse(NamedTuple):
    literals: int = 0
    typed: int = 0
    """The number of words in slots other than free text. It breaks ties in `literals`."""
    fills: _Fills = ()

    @property
    def score(self) -> tuple[int, int]:
        return self.literals, self.typed


_OpenTexts = dict[tuple[p.Slot, _State], tuple[_Parse, int]]
"""The text slots still consuming words, each with the parse before it and its start index."""


def _compile(name: str, playbook: Playbook) -> _State:
    """The start state of one playbook's patterns. Equal parts share their states."""

    @cache
    def build(pattern: p.Pattern, then: _State) -> _State:
        match pattern:
            case p.Series(items):
                for item in reversed(items):
                    then = build(item, then)
                return then
            case p.Choice(items):
                return _State(name, None, tuple(build(item, then) for item in items))
            case p.Phrase(phrase):
                return build(p.Choice(tuple(map(p.parse, playbook.phrases[phrase]))), then)
        return _State(name, pattern, (then,))

    return build(p.Choice(tuple(map(p.parse, playbook.patterns))), _State(name))


class Automaton:
    def __init__(self, playbooks: Mapping[str, Playbook]) -> None:
        self._rank = {name: rank for rank, name in enumerate(playbooks)}
        self._start = _State("", None, tuple(_compile(*each) for each in playbooks.items()))

    def parses(self, intent: str) -> Iterator[tuple[str, dict[str, Value]]]:
        """The playbooks whose patterns match the whole intent, with their slots, best first."""
        words = split(intent)
        if not words or not self._rank:
            return
        ends = [
            (-parsed.literals, -parsed.typed, self._rank[playbook], playbook, parsed.fills + tags)
            for state, parsed in _Search(self._start, words).run().items()
            for playbook, tags in state.moves.ends
        ]
        for *_, playbook, fills in sorted(ends, key=lambda end: end[:3]):
            slots = {n: excerpt(intent, words, v) if isinstance(v, slice) else v for n, v in fills}
            yield playbook, slots


class _Search:
    """Runs the automaton over the words of one intent."""

    def __init__(self, start: _State, words: list[Word]) -> None:
        self._start = start
        self._words = words
        self._values: dict[tuple[str, int], list[tuple[int, int | slice]]] = {}

    def run(self) -> dict[_State, _Parse]:
        """The best parse at each state that is reachable after the last word."""
        reached: list[dict[_State, _Parse]] = [{} for _ in range(len(self._words) + 1)]
        reached[0][self._start] = _Parse()
        texts: _OpenTexts = {}
        for at, word in enumerate(self._words):
            if texts and word.starts_clause and (playbooks := self._playbooks_starting_at(at)):
                texts = {
                    (slot, then): begun
                    for (slot, then), begun in texts.items()
                    if slot.kind == "passage" and then.playbook in playbooks
                }
            for state, parsed in reached[at].items():
                for stop, then, longer in self._steps(state, parsed, at):
                    _keep_best(reached[stop], then, longer)
                for slot, then, tags in () if word.joined else state.moves.texts:
                    rival = texts.get((slot, then))
                    if not rival or parsed.score > rival[0].score:
                        texts[slot, then] = parsed._replace(fills=parsed.fills + tags), at
            if self._is_edge(at + 1):
                self._close(texts, at + 1, reached[at + 1])
        return reached[-1]

    def _close(self, texts: _OpenTexts, stop: int, reached: dict[_State, _Parse]) -> None:
        """End each open text slot at `stop`, if its pattern could continue with the next word."""
        following = self._words[stop].text if stop < len(self._words) else None
        for (slot, then), ((literals, typed, fills), first) in texts.items():
            moves = then.moves
            if following is None or following in moves.words or moves.values or moves.texts:
                fills += ((slot.name, slice(first, stop)),)
                _keep_best(reached, then, _Parse(literals, typed, fills))

    def _steps(
        self, state: _State, parsed: _Parse, at: int
    ) -> Iterator[tuple[int, _State, _Parse]]:
        """The moves that consume a literal word, or a slot other than free text."""
        literals, typed, fills = parsed
        for then, tags in state.moves.words.get(self._words[at].text, ()):
            yield at + 1, then, _Parse(literals + 1, typed, fills + tags)
        for slot, then, tags in state.moves.values:
            if (slot.kind, at) not in self._values:
                self._values[slot.kind, at] = list(self._values_at(slot.kind, at))
            for stop, value in self._values[slot.kind, at]:
                filled = (*fills, *tags, (slot.name, value))
                yield stop, then, _Parse(literals, typed + stop - at, filled)

    def _playbooks_starting_at(self, first: int) -> set[str]:
        """The playbooks that have a pattern starting at this word, up to its end or a text slot.

        Only the longest start counts, so "I want to check out" is not read as "I want" something.
        """
        playbooks: set[str] = set()
        reached: dict[int, dict[_State, _Parse]] = {first: {self._start: _Parse()}}
        while reached:
            at = min(reached)
            states = reached.pop(at)
            playbooks = {
                state.playbook
                for state, parsed in states.items()
                if parsed.literals and (state.moves.ends or state.moves.texts)
            } or playbooks
            for state, parsed in states.items() if at < len(self._words) else ():
                for stop, then, longer in self._steps(state, parsed, at):
                    _keep_best(reached.setdefault(stop, {}), then, longer)
        return playbooks

    def _values_at(self, kind: str, at: int) -> Iterator[tuple[int, int | slice]]:
        """Each way to fill a slot from this word on: the index after it, and its value."""
        if not self._is_edge(at):
            return
        texts = [word.text for word in self._words[at : at + MAX_WORDS]]
        stops = [at + length for length in range(1, len(texts) + 1) if self._is_edge(at + length)]
        if kind in NUMBER_PARSERS:
            values = ((stop, NUMBER_PARSERS[kind](texts[: stop - at])) for stop in stops)
            yield from ((stop, value) for stop, value in values if value is not None)
        elif stops and (kind == "word" or _CODE.match("".join(texts[: stops[0] - at]))):
            yield stops[0], slice(at, stops[0])

    def _is_edge(self, at: int) -> bool:
        return at == len(self._words) or not self._words[at].joined


def _keep_best(parses: dict[_State, _Parse], state: _State, parsed: _Parse) -> None:
    if state not in parses or parsed.score > parses[state].score:
        parses[state] = parsed
