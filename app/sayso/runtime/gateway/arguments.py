"""Turns an agent's tool call into a run: restores its placeholders, and looks up its evidence."""

import asyncio
import json
import time
from typing import Any

from sayso.contracts.roles import User
from sayso.contracts.rulebook import Rulebook
from sayso.contracts.tool import Tool
from sayso.core import events as e
from sayso.core.request import ConversationContext, Request
from sayso.core.selectors import ARGUMENTS
from sayso.core.state import RunState
from sayso.language.limits import TooLarge
from sayso.language.values import fields, lift
from sayso.policy.context import CallContext, PolicyContext
from sayso.policy.guard import chosen_parts
from sayso.policy.past_calls import PastCall, scalars, searchable
from sayso.privacy.miscopied import miscopied
from sayso.privacy.screening import Screen
from sayso.privacy.vault import CARD, LITERAL, PLACEHOLDER, Secret, Vault
from sayso.runtime.dependencies import Dependencies
from sayso.runtime.errors import BadArguments
from sayso.runtime.gateway.placeholders import PlaceholderTable
from sayso.runtime.gateway.retries import RetryMatch
from sayso.runtime.new_runs import new_run

LONG_ARGUMENTS_CHARACTERS = 20_000  # Longer ones are screened in a thread.


class PendingCall:
    """A call whose arguments have their real values. It is not yet a run."""

    def __init__(
        self, deps: Dependencies, rulebook: Rulebook, user: User, agent: e.AgentCaller, tool: Tool
    ) -> None:
        self._deps, self._rulebook, self._user, self._agent = deps, rulebook, user, agent
        self._tool = tool
        self.args: dict[str, Any] = {}
        self._restored: dict[str, list[Secret]] = {}

    async def take_arguments(self, given: dict[str, Any]) -> None:
        """`given` has the server's names for the parameters, and may hold placeholders."""
        plan_names = {remote: name for name, remote in self._tool.parameters.items()}
        self.args = {plan_names.get(name, name): value for name, value in given.items()}
        if len(self.args) < len(given):
            raise BadArguments("Two of the arguments name the same parameter.")
        texts = [each for each in scalars(given) if isinstance(each, str)]
        if self._deps.configuration.gateway.personal == "masked" and texts:
            table = await self._deps.placeholders.of(self._user.id)
            await self._refuse_bad_placeholders(table, texts)
            for name, value in self.args.items():
                real = table.restore(value, self._restored.setdefault(name, []))
                self.args[name] = real if real == value else self._typed(name, real)
        try:
            lift(self.args)
        except TooLarge as error:
            raise BadArguments(error.message) from None

    def _typed(self, name: str, value: Any) -> Any:
        """A placeholder is text even if it stood for a number, so the schema says which it is."""
        schema, parameter = self._tool.input.without_required, self._tool.server_name(name)
        is_digits = isinstance(value, str) and value.isdecimal() and len(value) < 20
        return int(value) if is_digits and any(schema.mismatches({parameter: value})) else value

    async def _refuse_bad_placeholders(self, table: PlaceholderTable, texts: list[str]) -> None:
        bad, lookalikes = list[str](), list[str]()
        for text in texts:
            ours = (
                found for found in PLACEHOLDER.finditer(text) if found[1] in table.types - {CARD}
            )
            bad += (found[0] for found in ours if not table.holds(found[0]))
            # In a file, `person1` is a variable's name and no copy of <PERSON_1>.
            copies = miscopied(text, table)
            lookalikes += (c for c in copies if c == text or c.isupper() or not c[0].isalnum())
        if lookalikes and not bad:
            async with self._deps.sessions.current(self._agent, now=time.time()) as session:
                bad = [each for each in lookalikes if not any(session.memory.sources_of(each))]
        if bad:
            raise BadArguments(
                f"{bad[0]} stands for no value. Use a placeholder exactly as a result gave it, "
                "with its angle brackets, or read the value again. If you meant plain text, such "
                "as a variable's name, choose a name that looks like no placeholder."
            )

    async def as_run(self, fingerprint: str, retry: RetryMatch) -> RunState:
        deps, user, tool = self._deps, self._user, self._tool
        conversation_id = await deps.sessions.conversation_id(self._agent)
        detector = await deps.conversations.known.detector(
            deps.current.detector.detect, user.id, conversation_id, ConversationContext(), {}
        )
        screen = Screen(detector, self._rulebook.id_fields)
        is_long = len(json.dumps(self.args)) > LONG_ARGUMENTS_CHARACTERS
        args = await asyncio.to_thread(screen, self.args) if is_long else screen(self.args)
        screen(user.id, "id")
        screen.claims(user.claims)
        restored = (
            each for used in self._restored.values() for each in used if each.type != LITERAL
        )
        personal = tuple(dict.fromkeys((*screen.found, *restored)))
        evidence, personal_args = await self._evidence(args, self._personal(args, Vault(personal)))
        call = e.GatewayCall(
            tool=tool.name,
            args=args,
            personal=tuple(personal_args),
            fingerprint=fingerprint,
            last_sent_by=retry.last_sent_by,
            in_doubt=retry.in_doubt,
            repeats=retry.repeats,
        )
        # A retry in a later session is still grounded by what grounded the write that it repeats.
        evidence += retry.repeats.evidence if retry.repeats else ()
        return new_run(
            user=user,
            conversation_id=conversation_id,
            request=Request(intent=f"Call {tool.name}", plan=f"{tool.name}(**{ARGUMENTS})"),
            context=ConversationContext(facts=tuple(evidence)),
            rulebook=self._rulebook.digest,
            personal=personal,
            agent=self._agent,
            call=call,
        )

    def _personal(self, args: dict[str, Any], vault: Vault) -> dict[str, list[str]]:
        """By argument: the personal values that only `accepts_personal` or a person may let out."""
        found = {}
        for name, value in args.items():
            texts = [each for each in scalars(value, keys=True) if isinstance(each, str)]
            detected = vault.found_in(filter(vault.detects, texts))
            secrets = (*self._restored.get(name, ()), *detected)
            values = list(dict.fromkeys(each.value for each in secrets if each.blocks))
            is_id = name in self._tool.grounded and str(value).isdigit()
            if values and not (is_id or name in self._tool.personal_arguments):
                found[name] = values
        return found

    async def _evidence(
        self, args: dict[str, Any], personal: dict[str, list[str]]
    ) -> tuple[list[PastCall], list[str]]:
        """The session's calls for the guard, and the arguments that reveal personal data."""
        tool, rulebook, contract = self._tool, self._rulebook, self._tool.contract
        # A write's `never_after` is checked under its lock, and a read's `grounded` only if strict.
        rules = (
            [contract.only_after] if tool.is_write else [contract.only_after, contract.never_after]
        )
        grounded = [
            n for n, source in tool.grounded.items() if tool.is_write or source == "results"
        ]
        if not (any(rules) or grounded or (personal and not tool.is_write)):
            return [], list(personal)
        values = fields(lift(args))
        policy = PolicyContext(rulebook, self._user, "", ())
        call = CallContext(policy, tool, values, "s1").as_past_call(sure=True)
        async with self._deps.sessions.current(self._agent, now=time.time()) as session:
            found = [
                past for rule in rules for past in session.ordering_evidence(rulebook, call, rule)
            ]
            sources_of = session.memory.sources_of
            parts = (p for n in grounded if n in values for p in chosen_parts(tool, n, values[n]))
            known = [part for part in dict.fromkeys(parts) if any(sources_of(part))]
            found += [PastCall(tool="", state="done", args={}, text=searchable(known))] * bool(
                known
            )

            def came_from_this_agent(value: str) -> bool:
                return any(past.tool.startswith(f"{tool.agent}.") for past in sources_of(value))

            # A read that gives a server its own data back reveals nothing.
            leaving = (n for n, v in personal.items() if not all(map(came_from_this_agent, v)))
            return found, list(personal if tool.is_write else leaving)
