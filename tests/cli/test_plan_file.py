import pytest

from sayso.cli.errors import CommandError
from sayso.cli.plan_file import read_plan

PLAN = 'x = "café"\nanswer(x)\n'


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_it_reads_the_same_however_it_was_saved(tmp_path, encoding, ending):
    (path := tmp_path / "a.plan").write_bytes(PLAN.replace("\n", ending).encode(encoding))
    assert read_plan(path) == PLAN


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"pass\nx = 'caf\xe9'", "a.plan:2: this is not UTF-8"),
        (b" \n", "is empty"),
        (b"#" * 100_001, "too long"),
    ],
    ids=["encoding", "empty", "long"],
)
def test_what_cannot_be_read_is_named(tmp_path, data, cause):
    (path := tmp_path / "a.plan").write_bytes(data)
    with pytest.raises(CommandError, match=cause):
        read_plan(path)
