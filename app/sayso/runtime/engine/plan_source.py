"""Where a run's next plan comes from: a person's own text, else a playbook."""

import asyncio
from collections.abc import Collection

from sayso.contracts.configuration import Configuration
from sayso.contracts.rulebook import Rulebook
from sayso.core import events as e
from sayso.core.commands import PlanProposal
from sayso.core.plan.adopt import adopt, dictated, no_plan
from sayso.core.state import RunState
from sayso.planning.playbooks.matching import Playbooks
from sayso.runtime.ports import Servers

LONG_INTENT = 300
"""Characters. A longer intent is matched in a thread, so that other runs go on meanwhile."""


class PlanSource:
    def __init__(self, configuration: Configuration, servers: Servers) -> None:
        self._playbooks = Playbooks(configuration.playbooks)
        self._has_planner = "planner" in configuration.model_roles
        self._servers = servers

    async def propose(self, run: RunState, by_model: PlanProposal | None) -> PlanProposal | None:
        """The next plan. Agents that it names get a last chance to come up before the gates."""
        proposal = by_model or dictated(run) or await self._playbook(run.start.request.intent)
        if proposal:
            await self.revive(proposal.text)
        return proposal

    async def _playbook(self, intent: str) -> PlanProposal | None:
        find = self._playbooks.match
        match = find(intent) if len(intent) < LONG_INTENT else await asyncio.to_thread(find, intent)
        if match is None or (match.playbook.catch_all and self._has_planner):
            return None
        return PlanProposal("playbook", match.playbook.plan, match.slots, match.playbook.goal)

    def adopt(
        self,
        run: RunState,
        rulebook: Rulebook,
        proposal: PlanProposal | None,
        down: Collection[str],
    ) -> list[e.Event]:
        if proposal is None:
            return [e.Unmatched() if self._has_planner else no_plan(self._playbooks.abilities())]
        return adopt(run, rulebook, proposal, down)

    async def revive(self, text: str) -> None:
        if needed := [name for name in self.down() if f"{name}." in text]:
            await self._servers.revive(needed)

    def down(self) -> list[str]:
        return [name for name, health in self._servers.health().items() if not health.up]
