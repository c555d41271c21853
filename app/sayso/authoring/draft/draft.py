"""Drafting: ask each server for its tools, guess their contracts, and prove that the text loads."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory

from sayso.authoring.draft.credentials import Credentials, Unset
from sayso.authoring.draft.effects import guess_effect
from sayso.authoring.draft.layout import AgentDraft, lay_out
from sayso.authoring.draft.name_hints import id_arguments
from sayso.authoring.draft.proposals import Proposer
from sayso.authoring.draft.sources import Source, Undraftable
from sayso.authoring.draft.yaml_text import literal
from sayso.authoring.tool_listing import ListedTool, list_server_tools
from sayso.config.loader import ConfigurationError, load_configuration
from sayso.contracts.configuration import Agent, Configuration, Model
from sayso.contracts.contract import Contract
from sayso.contracts.tool import Tool
from sayso.language.syntax.parser import identifier
from sayso.planning.models.models import Models

MAX_TOOLS = 1000
"""Of one server."""
MAX_NAME = 128
MAX_PROPOSALS = 100
_AT_ONCE = 4


@dataclass
class Draft:
    credentials: Credentials = field(default_factory=lambda: Credentials(os.environ))
    parts: list[AgentDraft] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Each server that could not be drafted, and why."""

    @property
    def variables(self) -> list[str]:
        addresses = "".join(part.written.model_dump_json() for part in self.parts)
        return [name for name in self.credentials.values if f"${{{name}}}" in addresses]

    def add(self, source: Source) -> AgentDraft:
        """Raises `Undraftable`."""
        first, taken = identifier(source.name), {part.name for part in self.parts}
        name = next(n for n in chain([first], (f"{first}_{i}" for i in count(2))) if n not in taken)
        if source.obstacle or not 0 < len(source.name.strip()) <= MAX_NAME:
            raise Undraftable(source.obstacle or f"a name has 1 to {MAX_NAME} characters")
        try:
            part = AgentDraft(name, _written(name, source, self.credentials))
        except Unset as variable:
            raise Undraftable(f"it refers to {variable}, which is not set") from None
        self._load([part])
        self.parts.append(part)
        return part

    def text(self) -> str:
        text = lay_out(self.parts, self.variables, self.credentials.scrub)
        self._load(self.parts)
        return text

    def agents(self) -> dict[str, Agent]:
        """As Sayso will have them, so that a draft's addresses are the ones that were tried."""
        return self._load(self.parts).agents

    def _load(self, parts: Sequence[AgentDraft]) -> Configuration:
        with TemporaryDirectory(prefix="sayso-draft-") as folder:
            path = Path(folder, "draft")
            path.write_text(lay_out(parts, (), self.credentials.scrub), "utf-8")
            try:
                return load_configuration(path, self.credentials.values)
            except ConfigurationError as error:
                first = str(error).splitlines()[0].removeprefix(f"{path}:").partition(": ")[2]
                raise Undraftable(self.credentials.scrub(first).rstrip(".")) from None


async def draft(sources: Sequence[Source], seconds: float, made: Draft | None = None) -> Draft:
    """Starts or reaches each server, and calls none of its tools."""
    made, given_as = made or Draft(), {}
    for source in sources:
        try:
            given_as[made.add(source).name] = source.name
        except Undraftable as why:
            made.left_out[source.name] = str(why)
    surveys = await list_server_tools(made.agents(), Path.cwd(), seconds)
    for part in made.parts:
        found = surveys[part.name]
        if 0 < len(found.offers) <= MAX_TOOLS:
            add_tools(part, list(found.offers.values()))
        else:
            many = f"more than {MAX_TOOLS:,}" if found.offers else "no"
            why_not = found.error or f"it offers {many} tools"
            made.left_out[given_as[part.name]] = made.credentials.scrub(why_not)
    made.parts = [part for part in made.parts if part.tools]
    return made


def add_tools(part: AgentDraft, offers: Sequence[ListedTool]) -> None:
    for offer in offers:
        definition, guess = offer.definition, guess_effect(offer)
        shown = f"The tool {definition.name[:MAX_NAME]!r} is left out"
        tool = _tool(part, offer, Contract(effect=guess.effect))
        if definition.name in ("", "<<") or len(ascii(definition.name)) > 6 * MAX_NAME:
            part.notes.append(f"{shown}: its name cannot be a key.")
        elif tool.name in part.reasons:
            part.notes.append(f"{shown}: {tool.name} is taken. List it under a second agent.")
        else:
            grounded = dict.fromkeys(id_arguments(tool), "any")
            keys = {"effect": guess.effect, "pin": definition.pin, "grounded": grounded}
            part.tools.append(_tool(part, offer, Contract.model_validate(keys)))
            part.reasons[tool.name] = guess.why


async def add_proposals(made: Draft, model: Model, tell: Callable[[str], None]) -> None:
    """A model that does not answer is not asked again."""
    writes = [(part, tool) for part in made.parts for tool in part.tools if tool.is_write]
    turns, failures = asyncio.Semaphore(_AT_ONCE), list[str | None]()

    async def ask(part: AgentDraft, write: Tool) -> None:
        async with turns:
            if not failures:
                proposer = Proposer(models, part.tools, made.credentials.scrub)
                proposal = await proposer.propose(write)
                if proposal.unanswered:
                    failures.append(proposal.refusal)
                else:
                    part.proposals[write.name] = proposal

    if asked := writes[:MAX_PROPOSALS]:
        tell(f"Asking {model.name} about {len(asked)} of {len(writes)} writes.")
    async with Models({"planner": model}) as models:
        await asyncio.gather(*(ask(part, tool) for part, tool in asked))
    if failures:
        tell(f"Some writes have no proposal: {failures[0]}.")


def _tool(part: AgentDraft, offer: ListedTool, contract: Contract) -> Tool:
    return Tool(
        agent=part.name,
        remote_name=offer.definition.name,
        trusted_agent=False,
        contract=contract,
        definition=offer.definition,
    )


def _written(name: str, source: Source, credentials: Credentials) -> Agent:
    def settings(given: Mapping[str, str]) -> dict[str, str]:
        return {key: credentials.setting(name, key, value) for key, value in given.items()}

    return Agent(
        command=tuple(credentials.command(name, source.command)) or None,
        env=settings(source.env),
        cwd=source.cwd and credentials.referring(source.cwd),
        url=source.url and credentials.url(name, source.url),
        headers=settings(source.headers),
        python=source.python and literal(source.python),
        tools={},
    )
