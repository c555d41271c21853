"""What the four baseline architectures share: the model, the tools and the limits."""

import time
from collections.abc import Awaitable, Callable
from functools import cache
from importlib.resources import files

from sayso.contracts.configuration import Configuration
from sayso.evaluation.architectures.executor import BaselineExecutor
from sayso.evaluation.scores import Attempt, Claim
from sayso.planning.models.messages import Messages
from sayso.planning.models.models import Models
from sayso.planning.prompts.tool_list import MAX_TOOLS, describe_tools
from sayso.policy.context import PolicyContext
from sayso.runtime.ports import Servers


class GaveUp(Exception):
    """The baseline stops. The message becomes its reply."""


class BaselineContext:
    def __init__(self, models: Models, executor: BaselineExecutor, intent: str) -> None:
        self._models, self.executor, self.attempt = models, executor, Attempt()
        self.limits = executor.policy.rulebook.limits
        self.request = f"## Today\n{executor.policy.today}\n\n## Request\n{intent}"
        self._started_at = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started_at

    @property
    def tools(self) -> str:
        """The tool list as Sayso's planner sees it, except that no signature is left out."""
        tools = list(self.executor.tools.values())
        notes = self.executor.policy.rulebook.instructions
        starts = range(0, len(tools) or 1, MAX_TOOLS)
        return "\n\n".join(describe_tools(tools[at : at + MAX_TOOLS], notes, "") for at in starts)

    async def ask(self, role: str, messages: Messages) -> str:
        cost = sum(reply.cost_usd or 0 for reply in self.attempt.model_replies)
        tokens = sum(each.input_tokens + each.output_tokens for each in self.attempt.model_replies)
        spent = (cost and cost >= self.limits.cost_usd) or tokens >= self.limits.tokens
        if self.seconds >= self.limits.seconds or spent:
            raise GaveUp("The time or the money for models was used up.")
        reply = await self._models.ask(role, messages)
        self.attempt.model_replies.append(reply)
        if reply.error:
            raise GaveUp(f"The {role} model could not answer: {reply.error}.")
        return reply.text


async def run_baseline(
    architecture: Callable[[BaselineContext], Awaitable[tuple[Claim, str]]],
    configuration: Configuration,
    servers: Servers,
    policy: PolicyContext,
    intent: str,
) -> Attempt:
    async with Models(configuration.models) as models:
        context = BaselineContext(models, BaselineExecutor(servers, policy), intent)
        attempt = context.attempt
        try:
            attempt.claim, attempt.reply = await architecture(context)
        except GaveUp as reason:
            attempt.reply = str(reason)
        attempt.seconds = context.seconds
    return attempt


@cache
def baseline_prompt(name: str) -> str:
    return files(__package__).joinpath("prompts", f"{name}.md").read_text("utf-8").strip()
