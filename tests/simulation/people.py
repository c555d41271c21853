"""Requesters and approvers. They are slow, click twice and answer the wrong question.

They never say `happened` of a write that is still on its way. They say `did_not_happen` of one that
has landed only where a read-back would prove them wrong.
"""

from functools import partial

from sayso.contracts.roles import User
from sayso.core.approvals import DecisionRefused
from sayso.core.events import Decided
from sayso.policy.approval_rules import MAYBE_SENT
from tests.simulation.editions import KEYED
from tests.simulation.plans import RESTORABLE

# The first may approve large payments, but never their own.
REQUESTERS = (User(id="first", roles=("manager",)), User(id="second", roles=("customer",)))
APPROVER = User(id="approver", roles=("manager",))

_HABITS = {
    "review": {"approve": 16, "reject": 1, "edit": 2, "happened": 1},
    "approval": {"approve": 20, "reject": 2, "edit": 3, "did_not_happen": 1},
    "in_doubt": {"the truth": 12, "happened": 1, "recheck": 2, "reject": 2, "approve": 1},
}


class People:
    def __init__(self, rng, clock, world, host, oracle, seen):
        self._rng, self._clock, self._world = rng, clock, world
        self._host, self._oracle, self._seen = host, oracle, seen

    def notice(self, run_id, waiting):
        rng = self._rng
        if rng.random() < 0.15:
            self._clock.after(rng.expovariate(5), self._world.change_price)
        if rng.random() < 0.05:
            self._clock.after(rng.expovariate(5), self._host.restart)
        for _ in range(rng.choices((0, 1, 2, 3), (1, 14, 4, 1))[0]):
            self._clock.after(rng.expovariate(1.5), self._answer, run_id, waiting)

    def cancel(self, run_id):
        self._oracle.cancelled(run_id)
        self._host.cancel(run_id)

    def _answer(self, run_id, waiting):
        rng, story = self._rng, self._oracle.stories[run_id]
        user = APPROVER if waiting.by else story.user
        if rng.random() < (0.3 if waiting.by else 0.05):
            user = rng.choice((story.user, *REQUESTERS, APPROVER))
        habits = _HABITS[waiting.wait]
        action = rng.choices(list(habits), list(habits.values()))[0]
        if waiting.wait == "in_doubt" and action in ("the truth", "happened"):
            action = self._testimony(run_id, action)
        half_done = any(each.run == run_id for each in self._world.effects)
        if half_done and action == "approve" and rng.random() < 0.3:
            action = "edit"  # The edits that matter most are those of a plan that has written.
        if action == "edit" and story.script.tools is RESTORABLE:
            action = "approve"  # Another plan's writes have other keys, so a restore misses them.
        if action == "edit" and not story.script.may_be_edited:
            action = "approve"
        if action == "approve" and self._would_double(run_id, waiting):
            action = "reject"
        script = None
        if action == "edit" and not story.wish.undoes:
            script = story.script.edited(rng)
        decision = Decided(
            digest=waiting.digest, action=action, by=user.id, plan=script and script.text
        )
        accepted = partial(self._oracle.decided, run_id, waiting, user, action, script)
        try:
            self._host.decide(run_id, user, decision, accepted)
        except DecisionRefused as refusal:
            self._seen["decision", refusal.why] += 1
            if refusal.why != "stale":
                self._clock.after(rng.expovariate(3), self._answer, run_id, waiting)
        else:
            self._seen["decision", action] += 1

    def _would_double(self, run_id, waiting):
        asked = [step for step in waiting.steps if MAYBE_SENT[1] in step.reasons]
        done = {(each.run, f"w.{each.tool}", each.args["tag"]) for each in self._world.effects}
        return any((run_id, step.tool, step.args["tag"]) in done for step in asked)

    def _testimony(self, run_id, inclination):
        attempts = self._oracle.attempts(self._oracle.stories[run_id].key)
        landings = [each.lands for each in attempts if each.takes_effect]
        provable = any(each.tool in KEYED and each.shows <= self._clock.now for each in attempts)
        if provable and self._rng.random() < 0.5:
            self._seen["fault", "mistaken did_not_happen"] += 1
            self._world.outage("ledger")
            return "did_not_happen"
        if not landings:
            return "did_not_happen" if inclination == "the truth" else "happened"
        return "happened" if min(landings) <= self._clock.now else "recheck"
