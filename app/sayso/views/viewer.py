"""Decides what one user may see of a run, and masks personal values for them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

from sayso.contracts.roles import AUDIT, Permissions, User
from sayso.contracts.rulebook import Rulebook
from sayso.core import events as e
from sayso.core.state import RunState
from sayso.language.syntax.parser import identifier
from sayso.policy.past_calls import scalars
from sayso.privacy.vault import DECLARED, Reach, Secret, Vault


@dataclass(frozen=True)
class Viewer:
    user: User
    rulebook: Rulebook  # The current rulebook, which decides what the viewer may see.
    journal: Sequence[e.LoggedEvent]
    rulebooks: Collection[Rulebook]
    """The run's own rulebooks, which say what was declared personal at the time."""
    undone: Collection[str] = ()  # The keys of this run's writes that have been undone since.
    inherited: Sequence[Secret] = ()
    """The secrets of the run's context, which a stored journal leaves out."""
    known: Vault = field(default_factory=Vault)
    """The personal values in the requester's other runs. The requester needs no masks."""

    @cached_property
    def permissions(self) -> Permissions:
        return self.rulebook.permissions(self.user)

    @cached_property
    def is_requester(self) -> bool:
        start = self.journal[0].event
        return isinstance(start, e.Started) and start.user.id == self.user.id

    def may_approve(self, waiting: e.Waiting) -> bool:
        return any(map(self.permissions.allow, waiting.permissions))

    @property
    def may_see_run(self) -> bool:
        waits = (each.event for each in self.journal if isinstance(each.event, e.Waiting))
        approvals = map(self.may_approve, waits)
        return self.is_requester or self.permissions.allow(AUDIT) or any(approvals)

    def may_see_call(self, called: e.Called) -> bool:
        """A contract's reads are shown only to someone who could have made them."""
        tool = self.rulebook.tools.get(called.tool)
        if not called.by_contract or called.purpose == "undo":
            return True
        return tool is not None and self.permissions.allow(tool.permission)

    def writes_with_hidden_reads(self, run: RunState) -> set[str]:
        """A contract's read has the id of its call, which has two parts, and then more parts."""
        hidden = (key for key, call in run.tool_calls.items() if not self.may_see_call(call.called))
        return {"/".join(key.split("/")[:2]) for key in hidden}

    def masked(self, data: Any) -> Any:
        return data if self.is_requester else self._vault.mask(data, Reach.VIEWERS, self.known)

    def masked_token(self, seq: int, text: str) -> str:
        """Mask one token of the reply as part of the whole, since a value may span tokens."""
        return text if self.is_requester else self._tokens.get(seq, "")

    @cached_property
    def _tokens(self) -> dict[int, str]:
        tokens, ready = dict[int, str](), dict[int, str]()
        for logged in self.journal:
            if isinstance(logged.event, e.Token):
                tokens[logged.seq] = logged.event.text
            elif tokens and isinstance(logged.event, e.Completed):  # No more tokens can follow.
                ready = {seq: self.masked(text) for seq, text in tokens.items()}
        whole = self.masked("".join(tokens.values())) if ready else ""
        return ready if "".join(ready.values()) == whole else {max(ready): whole}

    @property
    def _vault(self) -> Vault:
        # In Python 3.11, `cached_property` has one lock that would block every other viewer.
        if "vault" not in vars(self):
            # The whole journal is searched, so that a value found late is masked from the start.
            vars(self)["vault"] = Vault(self._secrets_in(self.journal, self.inherited))
        return cast(Vault, vars(self)["vault"])

    def continuing(self, earlier: "Viewer") -> "Viewer":
        """Take over the secrets of a viewer of the journal's start, if the rest adds none."""
        if "vault" in vars(earlier) and earlier.inherited == self.inherited:
            added = self._secrets_in(self.journal[len(earlier.journal) :])
            if all(each == earlier._vault.get(each.value) for each in added):
                vars(self)["vault"] = earlier._vault
        return self

    def _secrets_in(
        self, journal: Sequence[e.LoggedEvent], inherited: Sequence[Secret] = ()
    ) -> list[Secret]:
        found = list(inherited)
        fragments: list[Secret] = []
        calls: list[e.Called | e.ShownStep] = []
        for event in (logged.event for logged in journal):
            found += event.context.secrets if isinstance(event, e.Started) else ()
            found += event.personal if isinstance(event, e.Screened) else ()
            fragments += event.leaves.secrets if isinstance(event, e.Completed) else ()
            if isinstance(event, e.Intended | e.Refused | e.Waiting | e.Recovered):
                fragments += event.pieces
            match event:
                case e.UndoFound(writes=writes):
                    fragments += (piece for each in writes for piece in each.write.pieces)
                case e.Waiting(steps=steps) | e.Completed(preview=steps):
                    calls += steps
                case e.Called():
                    calls.append(event)
        found += _declared(item for call in calls for item in self._personal_arguments(call))
        # A reply is sent line by line, so each line of a value must be masked by itself.
        multiline = (each.value for each in found if not each.value.isprintable())
        lines = (line for text in multiline for line in text.splitlines() if line.strip())
        return [*found, *fragments, *_declared(lines)]

    def _personal_arguments(self, call: e.Called | e.ShownStep) -> Iterator[object]:
        known = call.args if isinstance(call, e.Called) else call.origins
        for rulebook in self.rulebooks:
            tool = rulebook.tools.get(call.tool)
            for name, value in call.args.items():
                is_unknown = name not in known and isinstance(value, dict) and "$unknown" in value
                if tool and identifier(name) in tool.personal_arguments and not is_unknown:
                    yield from scalars(value)


def _declared(items: Iterable[object]) -> Iterator[Secret]:
    return (Secret(type=DECLARED, value=str(item)) for item in items)
