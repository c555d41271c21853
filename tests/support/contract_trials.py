"""Tries finished contracts on values that they have never met, through real runs.

It shares no code with `learn`. Python itself runs the plans, and what exists is read from behind
the service, so a contract's own reads are never the judge.
"""

import ast
import json
import re
import secrets
from collections import Counter, defaultdict
from contextlib import asynccontextmanager
from dataclasses import replace
from types import SimpleNamespace

import anyio

from sayso.agents.agents import connect
from sayso.authoring.drill.injector import ServerProxy
from sayso.authoring.drill.unattended import run_unattended, scratch_service
from sayso.contracts.roles import User
from sayso.core import events
from sayso.core.request import Request

FREE_TEXT = re.compile(
    r"(new_)?(user|branch_|tag_|rule_|full_|variable|secret)?name|name_pattern|title|body|text"
    r"|description|location|message|note|value|topic|id|emails?|context|filepath"
)
"""The arguments whose literals may be anything."""
OPERATOR = User(id="operator", roles=("admin",))


def with_fresh_values(plan, mark):
    """Adds the mark to each free literal, wherever in the plan it is used."""
    tree, free = ast.parse(plan), set()
    for node in ast.walk(tree):
        named = [(node.arg, node.value)] if isinstance(node, ast.keyword) else []
        if isinstance(node, ast.Dict):
            named = [(key.value, value) for key, value in zip(node.keys, node.values, strict=True)]
        for name, value in named:
            if FREE_TEXT.fullmatch(name):
                free.update(
                    getattr(each, "value", None) for each in getattr(value, "elts", [value])
                )
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value in free:
            if " " in node.value:
                node.value += f" naïve 'y' & {mark}"
            else:
                node.value = re.sub(r"@.*|\.\w+$|$", rf"{mark}\g<0>", node.value, count=1)
    return compile(tree, "plan", "exec")


class Wire(ServerProxy):
    """Keeps the replies to one tool. Given a `fake`, it answers with that and sends nothing."""

    tool = fake = reply = None

    async def call(self, agent, tool, args, timeout):
        if tool != self.tool:
            return await self._servers.call(agent, tool, args, timeout)
        self.reply = self.fake or await self._servers.call(agent, tool, args, timeout)
        return self.reply


class ContractTrials:
    def __init__(self, configuration, existing):
        """`existing()` gives a set that names everything that the service holds."""
        ((self._name, self._agent),) = configuration.agents.items()
        self._configuration, self._existing = configuration, existing
        self._settled = []
        self.faults = []
        self.tried = defaultdict(Counter)
        """For `dropped`, `good`, `undo` and `repeat`: how often each tool was tried so."""

    @asynccontextmanager
    async def connected(self, folder):
        # A dropped or refused write never shows, so waiting for it would only take time.
        tools = {
            name: each.model_copy(update={"settle": 0}) if each.ensure else each
            for name, each in self._agent.tools.items()
        }
        agents = {self._name: self._agent.model_copy(update={"tools": tools})}
        impatient = self._configuration.model_copy(update={"agents": agents})
        async with connect(agents, folder) as servers:
            self._wire = Wire(servers)
            async with (
                scratch_service(self._configuration, self._wire, self._watch) as self._service,
                scratch_service(impatient, self._wire, self._watch) as self._impatient,
            ):
                yield self

    async def try_plan(self, plan):
        """A rehearsal on other values gives the answers with which dropped writes are faked."""
        rehearsed, fresh = (f"x{secrets.token_hex(3)}" for _ in range(2))
        answers = []

        async def rehearse(tool, args):
            answers.append(await self._send(tool, args))
            assert answers[-1].kind == "ok", (tool, answers[-1].text)
            return answers[-1]

        async def trial(tool, args):
            old = answers.pop(0)
            fake = replace(old, text=_swap(old.text, rehearsed, fresh))
            fake = replace(fake, structured=_swap(old.structured, rehearsed, fresh))
            contract = self._agent.tools[tool]
            return await (
                self._try(tool, args, fake) if contract.ensure else self._send(tool, args)
            )

        await self._execute(with_fresh_values(plan, rehearsed), rehearse)
        await self._execute(with_fresh_values(plan, fresh), trial)

    async def _try(self, tool, args, fake):
        dropped = await self._run(tool, args, fake=fake, patient=False)
        self._note("dropped", tool, dropped.reply and dropped.verdict != "PASS", dropped.answer)
        first = await self._good(tool, args)
        if not first.has_undo or self._method(tool) == "DELETE":
            return first.reply
        await self._undo("undo", tool, first)
        again = await self._run(tool, args)
        assert again.reply and again.reply.kind == "ok", (tool, "after its undo", again.answer)
        # The record now exists, so a second write may change nothing, and its undo must not.
        repeated = await self._run(tool, args, patient=False)
        await self._undo("repeat", tool, repeated)
        return again.reply

    async def _good(self, tool, args):
        run = await self._run(tool, args)
        self._note("good", tool, run.verdict == "PASS", run.answer)
        run.reply = run.reply or await self._send(tool, args)
        return run

    async def _undo(self, kind, tool, run):
        lost, undone = set(), None
        if run.has_undo:
            kept = run.existed & self._existing()
            undone = await self._start(run.service, "undo", "undo()", run.conversation)
            lost = kept - self._existing()
        self._note(kind, tool, not lost, f"it removed {sorted(lost)}")
        if undone and undone.outcome not in ("VERIFIED_SUCCESS", "UNKNOWN"):
            self.faults.append(f"{tool}, {kind}: {undone.answer}")

    async def _run(self, tool, args, *, fake=None, patient=True):
        keywords = ", ".join(f"{name}={value!r}" for name, value in args.items())
        plan = f"{self._name}.{tool}({keywords})"
        existed, self._settled = None if fake else self._existing(), []
        self._wire.tool, self._wire.fake, self._wire.reply = tool, fake, None
        service = self._service if patient else self._impatient
        run = await self._start(service, plan, plan)
        self._wire.tool, last = None, self._settled[-1] if self._settled else None
        return SimpleNamespace(
            reply=self._wire.reply,
            verdict=last and last.verdict,
            has_undo=bool(last and last.undo),
            answer=run.answer,
            conversation=run.conversation_id,
            service=service,
            existed=existed,
        )

    async def _start(self, service, intent, plan, conversation=None):
        request = Request(intent=intent, plan=plan, conversation_id=conversation)
        return await run_unattended(service, OPERATOR, await service.start(OPERATOR, request), None)

    async def _execute(self, code, write):
        def call(tool, args):
            is_write = self._agent.tools[tool].effect == "write"
            reply = anyio.from_thread.run(write if is_write else self._send, tool, args)
            text = reply.text if reply.structured is None else json.dumps(reply.structured)
            return json.loads(text or "null", object_hook=lambda fields: SimpleNamespace(**fields))

        tools = {name: lambda name_=name, **args: call(name_, args) for name in self._agent.tools}
        await anyio.to_thread.run_sync(exec, code, {self._name: SimpleNamespace(**tools)})

    async def _send(self, tool, args):
        return await self._wire.call(self._name, tool, args, 30)

    def _method(self, tool):
        return self._wire.definitions()[self._name][tool].route.method

    def _watch(self, moment, logged):
        if moment == "recorded" and isinstance(logged.event, events.Settled):
            self._settled.append(logged.event)

    def _note(self, kind, tool, is_right, detail):
        self.tried[kind][tool] += 1
        if not is_right:
            self.faults.append(f"{tool}, {kind}: {detail}")


def _swap(data, old, new):
    return json.loads(re.sub(old, new, json.dumps(data), flags=re.IGNORECASE))
