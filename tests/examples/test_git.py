"""examples/git, against the reference Git server."""

import subprocess

import pytest

from sayso.authoring.check.contract_check import check_contracts
from sayso.authoring.drill.drill import drill
from tests.support import reference_servers

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

AT_FIRST = ["## main", " M old.md", "?? docs/café: plan.md"]


@pytest.fixture
def git(tmp_path):
    """Runs git in a repository whose owner has settings of their own."""

    def run(*arguments):
        output = subprocess.check_output(["git", *arguments], cwd=run.folder, encoding="utf-8")
        return output.replace('"', "").splitlines()

    run.folder = tmp_path / "my repository"
    (run.folder / "docs").mkdir(parents=True)
    run("init", "--quiet", "--initial-branch", "main")
    own = {"user.name": "Ann", "user.email": "ann@example.com", "commit.gpgsign": "false"}
    for setting in (own | {"status.short": "true", "color.ui": "always"}).items():
        run("config", *setting)
    (run.folder / "old.md").write_text("one")
    run("add", ".")
    run("commit", "--quiet", "--message", "Start")
    run("branch", "review")
    (run.folder / "old.md").write_text("two")
    (run.folder / "docs/café: plan.md").write_text("new")
    return run


@pytest.fixture
def repository(example, git):
    return example("git", reference_servers.git(), REPOSITORY=git.folder)


def status(git):
    return git("-c", "core.quotePath=false", "status", "--porcelain", "--branch", "-uall")


async def test_writes_are_read_back_and_undone(repository, git):
    staged = ["## review", "A  docs/café: plan.md", "M  old.md"]
    report = await check_contracts(repository.configuration, 60)
    assert (report.findings, report.unpinned) == ((), {})
    async with repository.serving("developer") as do:
        run = await do("stage it on review", repository.plan("stage"))
        assert (run["outcome"], status(git)) == ("VERIFIED_SUCCESS", staged)
        assert ((await do("undo"))["outcome"], status(git)) == ("VERIFIED_SUCCESS", AT_FIRST)

        git("checkout", "--quiet", "review")
        git("add", ".")
        assert (await do("unstage", "git.git_reset()"))["outcome"] == "VERIFIED_SUCCESS"
        assert ((await do("undo"))["outcome"], status(git)) == ("VERIFIED_SUCCESS", staged)

        run = await do("commit on notes", repository.plan("commit"))
        (commit,) = git("log", "-1", "--format=%H")
        assert run["outcome"] == "VERIFIED_SUCCESS"
        assert (run["answer"], status(git)) == (f"Committed {commit[:7]} on notes.", ["## notes"])

        run = await do("commit again", 'git.git_commit(message="Nothing")')
        assert "requires that something is staged" in run["answer"]


async def test_a_drill_finds_no_miss_and_leaves_nothing(repository, git):
    report = await drill(repository.configuration, "git.git_add(files=['old.md'])")
    assert report.counts == {"caught": 9, "missed": 0, "no_bite": 0, "not_reached": 0}
    assert status(git) == AT_FIRST
