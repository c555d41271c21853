"""Picks out the parts of a run's JSON that tests often compare."""


def outcome_or_wait(run):
    """The outcome of a finished run, or the kind of its wait."""
    return run["outcome"] or (run["waiting"] or {}).get("kind")


def verdicts(run):
    return [effect["verdict"] for effect in run["effects"]]


async def recoveries(client, run):
    found = await client.events(run, "recovery")
    return [(each["failure_class"], each["action"]) for each in found]
