import pytest
import yaml

from sayso.evaluation.evaluation import evaluate
from sayso.runtime.bootstrap import configuration_of
from tests.support.scripted_model import scripted_model

RENT = {
    "intent": "Pay 12.00 to payee_rent",
    "roles": "customer",
    "check": 'check([p.cents for p in bank.account().payments] == [1200], "it is paid once")',
    "solution": 'bank.pay(payee_id="payee_rent", cents=1200)',
}


@pytest.fixture
async def model(world):
    async with scripted_model() as server:
        prices = {"input": 10, "output": 50}  # A scripted call then costs $0.002.
        world.configuration["models"] = {
            role: {"name": f"openai:{role}", "url": server.url, "prices": prices}
            for role in ("planner", "critic")
        }
        yield server


@pytest.fixture
def task_file(world):
    def write(reset=None, **changes):
        world.save()
        path = world.folder / "tasks.yaml"
        path.write_text(yaml.safe_dump({"reset": reset, "tasks": {"rent": RENT | changes}}))
        return path

    return write


@pytest.fixture
def evaluated(world, task_file):
    async def run(*architectures, fault=None, task=None, **options):
        path = task_file(**(task or {}))
        options = {"faults": [fault] if fault else [], "fault_rate": bool(fault)} | options
        configuration = configuration_of(world.settings)
        return await evaluate(
            configuration, world.folder, path, architectures=architectures, **options
        )

    return run
