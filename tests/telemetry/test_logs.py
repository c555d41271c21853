import json

import pytest

from sayso.cli.server.logs import set_up_server_logging
from tests.support.world import PAY

pytestmark = pytest.mark.anyio


async def test_lines_are_json_with_the_runs_ids_and_a_fault_in_telemetry_costs_no_run(
    world, capsys
):
    def broken(*labels):
        raise ValueError(labels[0].swapcase())

    set_up_server_logging(world.settings)
    async with world.serving() as ann:
        world.service.metrics.writes.labels = broken
        paid = await ann.decide(await ann.run(PAY))
        greeted = await ann.run('answer("Hello.")')
    log = capsys.readouterr().err
    waited, fault, ended = map(json.loads, log.splitlines())
    assert paid["outcome"] == "VERIFIED_SUCCESS"
    for line, run in ((waited, paid), (fault, paid), (ended, greeted)):
        assert (line["run_id"], line["trace_id"]) == (run["id"], run["trace_id"])
    assert (waited["level"], waited["wait"], ended["outcome"]) == ("info", "approval", "ANSWERED")
    assert fault["exception"].endswith("ValueError") and "BANK.PAY" not in log
