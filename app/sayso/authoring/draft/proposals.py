"""Asks a model how to read a write back and undo it, and keeps only what passes the checks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from sayso.config.contract_validation import ToolIndex, validate_contracts
from sayso.config.problem import ConfigProblem
from sayso.config.type_check import TypeCheck
from sayso.contracts.configuration import Agent, Configuration
from sayso.contracts.rulebook import Rulebook
from sayso.contracts.tool import Tool
from sayso.core.models.calls import MalformedReply, json_in
from sayso.planning.models.models import Models
from sayso.planning.prompts.builder import prompt
from sayso.planning.prompts.tool_list import describe_tools

KEYS = ("lock", "before", "after", "ensure", "undo")
MAX_CHARACTERS = 600
MAX_ATTEMPTS = 2


@dataclass(frozen=True, slots=True)
class ContractProposal:
    keys: dict[str, str] = field(default_factory=dict)
    refusal: str | None = None  # Why there are no keys, or why `undo` was dropped.
    unanswered: bool = False


@dataclass(frozen=True, slots=True)
class Proposer:
    models: Models
    tools: Sequence[Tool]  # All tools of the write's agent.
    scrub: Callable[[str], str]

    async def propose(self, write: Tool) -> ContractProposal:
        system = [prompt("contract"), self.scrub(describe_tools(self.tools, {}, write.name))]
        messages = [("system", "\n\n".join(system)), ("user", f"The write is {write.name}.")]
        keys: dict[str, str] = {}
        for _ in range(MAX_ATTEMPTS):
            reply = await self.models.ask("planner", messages)
            if reply.error:
                return ContractProposal(refusal=reply.error, unanswered=True)
            try:
                keys = _parse_reply(reply.text)
                problem = next(self._problems(write, keys), None)
            except MalformedReply as malformed:
                problem = str(malformed)
            if problem is None:
                refusal = None if keys else "it found no read that shows this write"
                return ContractProposal(keys, refusal)
            messages += [("assistant", reply.text), ("user", f"{self.scrub(problem)} Reply again.")]
        keys.pop("undo", None)
        return ContractProposal({} if any(self._problems(write, keys)) else keys, problem)

    def _problems(self, write: Tool, keys: dict[str, str]) -> Iterator[str]:
        """Take only the first problem: each check assumes that the earlier ones passed."""
        if not keys:
            return
        if not {"after", "ensure"} <= keys.keys():
            yield "Give both after and ensure, or reply {}."
        contracts = {tool.remote_name: tool.contract for tool in self.tools}
        contracts[write.remote_name] = write.contract.model_copy(update=keys)
        agents = {write.agent: Agent(tools=contracts)}
        yield from map(_sentence, validate_contracts(ToolIndex(agents)))
        defined = {tool.remote_name: tool.definition for tool in self.tools if tool.definition}
        rulebook = Rulebook.of(Configuration(agents=agents), {write.agent: defined})
        yield from map(_sentence, TypeCheck(rulebook).contract(rulebook.tools[write.name]))
        after, ensure = (rulebook.expression(keys[key]) for key in ("after", "ensure"))
        if not after.tools or "after" not in ensure.names:
            yield "ensure must rest on a read made in after."
        if write.parameters and not {"args", "result"} & (after.names | ensure.names):
            yield "ensure must look for this very write, through args or result."
        if "before" in ensure.names and "lock" not in keys:
            yield "An ensure that uses before needs a lock."


def _parse_reply(reply: str) -> dict[str, str]:
    data = json_in(reply)
    if not isinstance(data, dict) or not data.keys() <= {*KEYS}:
        raise MalformedReply(f"Reply with one JSON object, whose only keys are {', '.join(KEYS)}.")
    keys = {key: data[key] for key in KEYS if data.get(key) not in (None, "")}
    for source in keys.values():
        if not (isinstance(source, str) and source.isprintable() and len(source) <= MAX_CHARACTERS):
            raise MalformedReply(f"Each value is one line of at most {MAX_CHARACTERS} characters.")
    return {key: source.strip() for key, source in keys.items()}


def _sentence(problem: ConfigProblem) -> str:
    return f"In {problem.place[-1]}: {problem.cause.rstrip('.')}. {problem.hint}".strip()
