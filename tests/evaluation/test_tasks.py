import pytest

from sayso.config.loader import ConfigurationError, load_configuration
from sayso.evaluation.tasks import load_suite

pytestmark = pytest.mark.anyio

VALID = """\
tasks:
  rent:
    intent: Pay the rent
    roles: customer, viewer
    check: |
      paid = bank.account().payments
      check(paid, "it is paid")
"""


@pytest.fixture
def load(world):
    world.save()
    configuration, path = load_configuration(world.settings.config), world.folder / "tasks.yaml"

    def from_text(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return load_suite(path, configuration)

    return from_text


def test_a_file_that_windows_saved_reads_the_same(load):
    tasks = load(VALID.replace("\n", "\r\n"), "utf-16").tasks
    assert tasks == load(VALID).tasks
    assert tasks["rent"].roles == ("customer", "viewer")


def test_a_claim_is_a_number_unless_it_is_quoted(load):
    task = load(VALID + '    claims: {limit: 500, zip: "12345", teams: [a]}').tasks["rent"]
    assert task.claims == {"limit": 500, "zip": "12345", "teams": ["a"]}


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("roles:", "role:", ":4: .*no such key. Did you mean roles?"),
        ("viewer", "veiwer", ":4: .*no role `veiwer`. Did you mean viewer?"),
        ("    intent: Pay the rent\n", "", ":2: .*`intent` is missing"),
        ("bank.account", "bank.acount", ":6: .*bank.acount is not a listed tool"),
        ("account().payments", "deposit(cents=1)", ":6: .*is a write"),
        ('check(paid, "it is paid")', "pass", ":5: .*checks nothing"),
        ("check(paid,", 'check(extract(paid, "x", a="bool").a,', ":7: .*needs a model"),
        (VALID, "- rent", ":1: this is no file of tasks"),
        (VALID, "tasks: {}", ":1: tasks: .*at least 1"),
    ],
)
def test_an_error_names_its_file_and_line(load, old, new, error):
    with pytest.raises(ConfigurationError, match=rf"tasks\.yaml{error}"):
        load(VALID.replace(old, new))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "error"),
    [
        ({"check": 'check(bank.account().paymnts, "paid")'}, "rent.check: .*Did you mean payments"),
        ({"setup": "bank.deposit(cent=1)"}, "rent.setup: .*Did you mean cents"),
        ({"setup": 'bank.refund(payment_id="x")'}, "rent.setup: it stopped.*no such payment"),
        ({"solution": "bank.deposit(cents=1)"}, "rent.solution: it does not solve.*paid once"),
        ({"check": 'check(bank.account(), "it exists")'}, "rent.check: this holds before"),
    ],
)
async def test_a_task_that_cannot_measure_is_refused_before_a_model_is_asked(
    model, evaluated, task, error
):
    with pytest.raises(ConfigurationError, match=rf"tasks\.yaml:\d+: tasks\.{error}"):
        await evaluated(task=task)
    assert not model.requests
