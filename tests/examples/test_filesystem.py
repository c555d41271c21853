"""examples/filesystem, against the reference filesystem server."""

import pytest

from sayso.authoring.check.contract_check import check_contracts
from sayso.authoring.drill.drill import drill
from tests.support import reference_servers

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

AT_FIRST = {
    "draft.md": b"Status: draft\r\nBy ann@example.com\r\n",
    "index.md": b"42",  # Text, though it reads as JSON.
    "photo.jpg": b"\xff\xd8\xff",
    "card.txt": b"Visa 4111 1111 1111 1111",
}


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "my files"
    folder.mkdir()
    for name, content in AT_FIRST.items():
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture
def files(example, folder):
    return example("filesystem", reference_servers.filesystem(), FOLDER=folder)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


async def test_writes_are_read_back_and_undone(files, folder):
    report = await check_contracts(files.configuration, 60)
    assert (report.findings, report.unpinned) == ((), {})
    async with files.serving("editor") as do:
        run = await do("publish draft.md in index.md", files.plan("publish"))
        assert run["outcome"] == "VERIFIED_SUCCESS"
        assert contents(folder)["notes.md"] == b"Status: final\nBy ann@example.com\n"
        assert contents(folder)["index.md"] == b"42- notes.md\n"
        assert (await do("undo"))["outcome"] == "VERIFIED_SUCCESS"
        assert contents(folder) == AT_FIRST

        for name in ("photo.jpg", "card.txt"):  # Neither could be put back.
            run = await do(f"empty {name}", f'files.write_file(path="{name}", content="")')
            assert run["outcome"] == "EXECUTION_BLOCKED"
        assert contents(folder) == AT_FIRST

        plan = """
            files.create_directory(path="new")
            files.write_file(path="new/a b.txt", content="")
            found = files.search_files(path=".", pattern="**/a*.txt")
            answer(f"{len(found)} {files.list_directory(path='new')[0].name}")
        """
        run = await do("make new/a b.txt", plan)
        assert (run["outcome"], run["answer"]) == ("VERIFIED_SUCCESS", "1 a b.txt")
        assert [each["undoable"] for each in run["effects"]] == [False, False]

        assert (await do("rename index.md to old.md"))["outcome"] == "VERIFIED_SUCCESS"
        (folder / "old.md").write_text("someone else's work")
        assert "things have changed since" in (await do("undo"))["answer"]
        assert "index.md" not in contents(folder)


async def test_a_drill_finds_no_miss_and_leaves_nothing(files, folder):
    plan = 'files.write_file(path="index.md", content=files.read_text_file(path="draft.md"))'
    report = await drill(files.configuration, plan)
    assert report.counts == {"caught": 10, "missed": 0, "no_bite": 0, "not_reached": 0}
    assert contents(folder) == AT_FIRST
