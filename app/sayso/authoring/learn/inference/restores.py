"""Builds the call that reverses an edit: the same write, with the values from `before`."""

from collections.abc import Iterator, Sequence
from typing import Any

from sayso.authoring.conventions.operation import ToolProfile
from sayso.authoring.learn import data
from sayso.authoring.learn.data import Keys
from sayso.authoring.learn.inference.clauses import EnsureClause
from sayso.authoring.learn.inference.hypotheses import Hypothesis, is_always_given
from sayso.authoring.learn.inference.views import ViewedSample
from sayso.language.values import lower

_FEW = 2


def restoring_call(
    write: ToolProfile, hypothesis: Hypothesis, cases: Sequence[ViewedSample], refuses_blanks: bool
) -> tuple[str, tuple[str, ...]] | None:
    """The call, and the conditions under which it would not restore everything."""
    return _Restore(write, hypothesis, cases, refuses_blanks).call()


class _Restore:
    def __init__(
        self,
        write: ToolProfile,
        hypothesis: Hypothesis,
        cases: Sequence[ViewedSample],
        refuses_blanks: bool,
    ) -> None:
        self._write, self._tool, self._view = write, write.tool, hypothesis.view
        self._hypothesis, self._cases = hypothesis, cases
        self._records = [r for case in cases for r in (case.before, case.after) if r is not None]
        self._replaces = write.method == "PUT"  # It may reset what it leaves out.
        self._unless: list[str] = []
        self._values: dict[Keys, str] = {}
        can_clear = any(None in sample.args.values() for sample in hypothesis.effective)
        self._blanks: list[Any] = [None] * (not can_clear) + [""] * refuses_blanks

    def call(self) -> tuple[str, tuple[str, ...]] | None:
        view, tool = self._view, self._tool
        for clause in self._hypothesis.clauses:
            if clause.at is not None:
                self._values[clause.argument] = self._earlier(clause)
        if not self._values:
            return None
        self._add_unsent()
        places = {*self._write.variables, *(keys[0] for keys in view.arguments if len(keys) == 1)}
        places -= {keys[0] for keys in self._values}
        kept = {name: f"args.{name}" for name in tool.parameters if name in places}
        if renamed := view.probe.renamed:
            kept.pop(renamed[1], None)
            kept[renamed[0]] = f'args.get("{renamed[1]}") or args.{renamed[0]}'
        if not self._exclude_others(set(kept)):
            return None
        values = {name: self._value((name,)) for name in dict.fromkeys(k[0] for k in self._values)}
        always = {n: v for n, v in (kept | values).items() if is_always_given(tool, (n,))}
        keywords = [f"{name}={value}" for name, value in always.items()]
        if rest := {n: v for n, v in (kept | values).items() if n not in always}:
            keywords.append(f"**{self._given(rest, 'args')}")
        return f"{tool.name}({', '.join(keywords)})", tuple(self._unless)

    def _field(self, at: Keys) -> str:
        return data.field(self._view.earlier, at, self._records)

    def _earlier(self, clause: EnsureClause) -> str:
        assert clause.at is not None
        field, given = self._field(clause.at), data.field("args", clause.argument, [{}])
        values = [data.get(case.sample.args, clause.argument) for case in self._cases]
        if members := clause.members:
            listed, member = members.within(self._view.earlier), data.field("x", members.shown_as)
            return f"[{member} for x in {listed}]" if members.shown_as else listed
        if objects := [value for value in values if isinstance(value, dict)]:
            if not self._replaces:  # It merges, so it cannot remove a field that it has added.
                self._unless.append(f"set({given} or []) - set({field})")
                return f"{{k: {field}[k] for k in {given} or []}}"
            shown = [data.get(case.after, clause.at) or {} for case in self._cases]
            own = sorted(set().union(*shown).difference(*objects))
            own = [key for key in own if data.is_id(key) or data.is_volatile(key)]
            return f"{{k: v for k, v in {field}.items() if k not in {data.quoted_all(own)}}}"
        seen = [data.get(record, clause.at) for record in self._records]
        nullable = "null" in self._view.probe.read.tool.output.types_at(clause.at)
        blanks = [b for b in self._blanks if b in seen or (b is None and nullable)]
        if blanks:
            test = f"{field} is None" if blanks == [None] else f"not {field}"
            always = is_always_given(self._tool, clause.argument) and None not in values
            self._unless.append(test if always else f"({given} is not None and {test})")
        return field

    def _add_unsent(self) -> None:
        """A field that the call left out may have been reset, by a PUT or to a schema's default."""
        tool = self._tool
        for name in self._hypothesis.unchecked:
            default = tool.defaults.get(name)
            may_reset = self._replaces or (default is not None and default.data is not None)
            if may_reset and name in tool.parameters and name not in self._write.variables:
                fields = (keys for keys, _ in data.parts(self._records[0]))
                if at := next((keys for keys in fields if data.likeness(name, keys) == 3), None):
                    self._values[name,] = self._field(at)

    def _exclude_others(self, kept: set[str]) -> bool:
        """An argument that cannot be restored rules the undo out. False if every call has one."""
        tool, optional = self._tool, []
        hidden = [tuple(name.split(".")) for name in self._hypothesis.unchecked]
        hidden += (c.argument for c in self._hypothesis.clauses if c.at is None)
        for keys in dict.fromkeys(hidden):
            is_header = self._write.location_of(keys[0]) == "header"
            if keys[0] in kept or keys in self._values or is_header:
                continue
            if len(keys) == 1 and keys[0] in tool.defaults:
                self._unless.append(f"args.{keys[0]} != {_literal(lower(tool.defaults[keys[0]]))}")
            elif is_always_given(tool, keys):
                return False
            elif len(keys) > 1:
                self._unless.append(f"{data.field('args', keys, [{}])} is not None")
            else:
                optional.append(keys[0])
        if len(optional) > _FEW:
            others = (name for name in tool.parameters if name not in optional)
            self._unless.append(f"set(args) - set({data.quoted_all(others)})")
        else:
            self._unless += (f'"{name}" in args' for name in optional)
        return True

    def _value(self, keys: Keys) -> str:
        if keys in self._values:
            return self._values[keys]
        inner = {name: self._value((*keys, name)) for name in dict.fromkeys(self._below(keys))}
        return self._given(inner, f"({data.field('args', keys, [{}])} or [])")

    def _below(self, keys: Keys) -> Iterator[str]:
        return (each[len(keys)] for each in self._values if each[: len(keys)] == keys)

    def _given(self, values: dict[str, str], holder: str) -> str:
        """An object with those of the values that the call gave."""
        earlier = self._view.earlier
        if all(value == data.field(earlier, (name,)) for name, value in values.items()):
            source, value, loop = data.quoted_all(values), f"{earlier}[k]", "k"
        else:
            pairs = ", ".join(f"{data.quoted(name)}: {value}" for name, value in values.items())
            source, value, loop = f"{{{pairs}}}.items()", "v", "k, v"
        test = f"k in {holder}" + f" or {value} is not None" * self._replaces
        return f"{{k: {value} for {loop} in {source} if {test}}}"


def _literal(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{data.quoted(k)}: {_literal(v)}' for k, v in value.items())}}}"
    return f"[{', '.join(map(_literal, value))}]" if isinstance(value, list) else data.quoted(value)
