import codecs

import pytest

CLEAN = """\
roles:
  café: ["bank:read"]
playbooks:
  hello:
    patterns: [hello]
    plan: |
      greeting = "Hello"
      answer(greeting)
"""


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-32"),
        CLEAN.encode("utf-32-be"),
        CLEAN.encode() + b"\x1a",
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("playbooks", "\t\nplaybooks").encode(),
        f"---\n{CLEAN}---\n".encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(load, content):
    assert load(content) == load(CLEAN)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (CLEAN.encode("cp1252"), "2: this is not UTF-8"),
        (b"roles:\n\tguest: []\n", "2: a tab is used to indent"),
        ("roles:\n\u00a0\u00a0guest: []\n", "2: U+00A0"),
        ("roles:\n  guest: [\u201cbank:read\u201d]\n", "2: curly quotes"),
        ("roles:\n  a: []\n  a: []\n", "3: `a` is already set on line 2"),
        ("roles:\n  admin: *\n", "2: this is not valid YAML"),
        ("roles:\n  a: 'open\n  b: []\n", "2: this is not valid YAML"),
        ("roles:\n  a: \x07\n", "2: the control character U+0007"),
        ("```yaml\nroles: {}\n```\n", "1: this is a Markdown fence"),
        ("roles: {}\n---\nroles: {}\n", "2: a second document"),
        ("roles: !!python/name:os.getcwd\n", "1: tags are not supported"),
        ("roles: {a: ! b}\n", "1: tags are not supported"),
        ("roles: *a\n", "1: no anchor &a"),
        ("roles: &a {b: *a}\n", "1: no anchor &a"),
        ("roles: {<<: text}\n", "1: `<<` merges only mappings"),
        ("roles: {[a]: b}\n", "1: a key must be text"),
        pytest.param("- " * 100_000, "1: values nest more than 40 deep", id="deep"),
        pytest.param("#" * 2_000_001, "1: the file is larger than", id="large"),
    ],
)
def test_an_unreadable_file_is_refused_with_its_cause(problems, content, expected):
    assert problems(content)[0].startswith(expected)


def test_aliases_cannot_multiply_or_deepen_without_bound(problems):
    wide = [f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 10)}]" for i in range(20)]
    assert "more than 200,000 values" in problems("\n".join(["a0: &a0 x", *wide]))[0]
    deep = [f"a{i + 1}: &a{i + 1} [*a{i}]" for i in range(2000)]
    assert "nest more than 40" in problems("\n".join(["a0: &a0 x", *deep]))[0]


def test_merges_cannot_multiply_without_bound(problems):
    wide = [f"a{i + 1}: &a{i + 1} {{<<: [{', '.join([f'*a{i}'] * 10)}]}}" for i in range(20)]
    assert "more than 200,000 values" in problems("\n".join(["a0: &a0 {x: y}", *wide]))[0]


def test_an_alias_refers_to_the_latest_anchor_of_its_name(load):
    assert load("roles: {a: &x [one], b: &x [two], c: *x}").roles["c"] == ("two",)


def test_a_merge_gives_way_to_the_mapping_that_holds_it(load):
    roles = load("roles: {b: [own], <<: [{a: [first], b: [other]}, {a: [second]}]}").roles
    assert roles == {"a": ("first",), "b": ("own",)}


def test_a_variable_is_text_and_never_yaml(load):
    configuration = load(
        """
        agents:
          bank:
            command: [bank]
            env:
              TOKEN: ${TOKEN}
              REGION: ${REGION:-no}
              VERSION: 1.10
              KEPT: $${TOKEN}
            tools: {}
        limits:
          tool_calls: ${CALLS:-5}
        """,
        TOKEN="x\n    trusted: true # ${CALLS}",
        REGION="",
        CALLS="7",
    )
    assert configuration.agents["bank"].env == {
        "TOKEN": "x\n    trusted: true # ${CALLS}",
        "REGION": "no",
        "VERSION": "1.10",
        "KEPT": "${TOKEN}",
    }
    assert configuration.limits.tool_calls == 7


def test_a_dollar_sign_in_a_plan_that_reads_as_a_variable_says_how_to_keep_it(problems):
    [problem] = problems(CLEAN.replace("(greeting)", '(f"${greeting}")'))
    assert problem.startswith("8: the environment variable greeting is not set")
    assert "$${greeting}" in problem
