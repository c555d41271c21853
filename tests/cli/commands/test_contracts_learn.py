import asyncio
import signal
from pathlib import Path

import pytest

from sayso.config.loader import load_configuration
from sayso.config.settings import Settings
from sayso.contracts.roles import User
from tests.support.gateway import decide, gateway
from tests.support.library_service import library
from tests.support.world import listening

LEARN = "contracts", "learn"
PLAN = 'bank.pay(payee_id="payee_rent", cents=700)\n'


@pytest.fixture
def unproved(shell, world):
    """The bank, with no contract for `pay` and a plan that calls it."""
    world.tools["pay"] = {"effect": "write", "bind": world.tools["pay"]["bind"]}
    Path("pay.plan").write_text(PLAN)
    return *LEARN, "pay.plan"


def test_without_yes_it_says_what_it_would_write_and_where(shell, world, unproved):
    world.agent = {"url": "http://127.0.0.1:1/hunter2?key=hunter2"}
    result = shell(*unproved)
    assert (result.code, result.out) == (1, "")
    assert "bank, at http://127.0.0.1:1, would get: pay.\n" in result.err
    assert "add --yes" in result.err
    assert "hunter2" not in result.err


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ((), 2, "--propose prints one"),
        (("--propose", "--yes"), 2, "takes no PLAN"),
        (("pay.plan", "--only", "x"), 2, "go with --propose"),
        (("--propose", "--only", "bank.pai"), 1, "Did you mean bank.pay?"),
        (("none.plan", "--yes"), 1, "Cannot read none.plan"),
        (("bad.plan", "--yes"), 1, "bad.plan:2: "),
    ],
)
def test_a_mistake_sends_nothing(shell, world, unproved, arguments, code, cause):
    Path("bad.plan").write_text(PLAN + "while True: pass")
    result = shell(*LEARN, *arguments)
    assert (result.code, result.out, world.bank.calls()) == (code, "", [])
    assert cause in result.err


def test_it_prints_the_configuration_or_json_and_leaves_the_file(shell, unproved):
    result = shell(*unproved, "--yes")
    assert result.code == 0
    assert "Proved " in result.err.splitlines()[-1]
    assert load_configuration(Path("sayso.yaml")).agents["bank"].tools["pay"].ensure is None
    Path("learned.yaml").write_text(result.out)
    assert load_configuration(Path("learned.yaml")).agents["bank"].tools["pay"].ensure
    report = shell(*unproved, "--yes", "--json").json
    assert [each["tool"] for each in report["learned"]] == ["bank.pay"]
    assert "bank.deposit" in [each["tool"] for each in report["unproved"]]


def test_what_was_learned_is_printed_if_it_cannot_be_saved(shell, unproved, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("sayso.authoring.files.os.fsync", full_disk)
    result = shell(*unproved, "--yes", "--in-place")
    assert (result.code, result.json["learned"][0]["tool"]) == (1, "bank.pay")
    assert "sayso.yaml is unchanged" in result.err


@pytest.mark.slow
def test_a_redirection_to_the_configuration_is_explained(shell, unproved):
    with Path("sayso.yaml").open("a") as output:
        child = shell.start(*unproved, "--yes", stdout=output)
    assert "use --in-place" in child.stderr.read()
    assert (child.wait(), shell.world.bank.calls()) == (1, [])


@pytest.mark.slow
def test_ctrl_c_still_prints_a_configuration(shell, unproved):
    Path("pay.plan").write_text(PLAN * 100)
    child = shell.start(*unproved, "--yes")
    assert any(line.startswith("[") for line in child.stderr)
    child.send_signal(signal.SIGINT)
    out, err = child.communicate()
    assert (child.returncode, "keeping what is proved" in err) == (130, True)
    Path("learned.yaml").write_text(out)
    assert (
        load_configuration(Path("learned.yaml")).agents["bank"].tools.keys()
        == shell.world.tools.keys()
    )


@pytest.mark.slow
@pytest.mark.anyio
async def test_from_a_services_url_to_a_verified_undoable_write_with_no_edit(shell, world):
    def sayso(*arguments):
        child = shell.start("contracts", *arguments)
        out, err = child.communicate()
        assert child.returncode == 0, err
        return out

    def newcomer(url):
        config = "--config", "library.yaml"
        draft = sayso("draft", "--name", "library", "--url", f"{url}/openapi.json")
        Path("library.yaml").write_text(draft)
        Path("library.plan").write_text(sayso("learn", "--propose", *config))
        sayso("learn", "library.plan", "--yes", "--in-place", *config)

    app = library()
    old = dict(app.state.books), dict(app.state.shelves)
    async with listening(app) as url:
        await asyncio.to_thread(newcomer, url)
        assert (app.state.books, app.state.shelves) == old
        tools = load_configuration(Path("library.yaml")).agents["library"].tools
        proved = {"_".join(name.split("_")[:2]) for name, each in tools.items() if each.ensure}
        assert proved == {"add_book", "update_book", "delete_book", "create_shelf", "delete_shelf"}

        world.settings = Settings(data_dir=world.settings.data_dir, config="library.yaml")
        admin = User(id="ann", roles=("admin",))
        async with world.serving("admin") as person, gateway(person, admin) as agent:
            book = {"shelf_id": 1, "title": "New", "author": "Anonymous"}
            run = await decide(person, await agent.call("library__add_book_books_post", **book))
            assert (run["outcome"], len(app.state.books)) == ("VERIFIED_SUCCESS", 2)
            undo = await person.settled(await person.json("POST", f"/v1/runs/{run['id']}/undo"))
            undo = await person.decide(undo, "approve")
            assert (undo["outcome"], app.state.books) == ("VERIFIED_SUCCESS", old[0])
