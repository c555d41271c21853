import pytest


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        ("a: {tools: {}}", "exactly one of"),
        ("a: {python: 'a:b', command: [a], tools: {}}", "it has command and python"),
        ("a: {python: 'a:b', headers: {A: b}, tools: {}}", "only goes with `url`"),
        ("a: {python: a.py, tools: {}}", "package.module:attribute"),
        ("a: {url: 'localhost:80', tools: {}}", "not an HTTP address"),
        ("a: {url: 'http://host:port', tools: {}}", "not an HTTP address"),
        ("a: {openapi: a.json, tools: {}}", "never calls a host that only the document names"),
        ("a: {openapi: 'ftp://a/b', url: 'http://a', tools: {}}", "a file, or https://"),
        ("a: {command: a, tools: {b: {effect: read, absent: 403}}}", "only goes with `openapi`"),
        ("my-bank: {command: a, tools: {}}", "Call it my_bank"),
        ("a: {command: a, tools: {x-y: {effect: read}, x_y: {effect: read}}}", "`x-y` a.x_y"),
    ],
)
def test_an_agent_that_cannot_be_used(problems, agent, expected):
    [problem] = problems(f"agents:\n  {agent}\n")
    assert problem.startswith("2: ")
    assert expected in problem


@pytest.mark.parametrize("written", ["${AT:-}", '"${AT:-}"'])
def test_a_url_may_stand_beside_python(load, written):
    text = f"agents:\n  a:\n    python: a:b\n    url: {written}\n    tools: {{}}\n"
    assert load(text).agents["a"].url is None
    assert load(text, AT="http://a/mcp").agents["a"].url == "http://a/mcp"


def test_problems_in_playbooks_point_at_their_own_lines(problems, with_pay):
    text = with_pay() + (
        "phrases:\n"
        "  broken: (a\n"
        "playbooks:\n"
        "  pay:\n"
        "    patterns:\n"
        "      - pay <broken>\n"
        "      - pay {n:number}\n"
        "      - pay {it:text}\n"
        "      - pay <whom>\n"
        "    plan:\n"
        "      - |\n"
        "        bank.pay()\n"
        "      - |\n"
        "        undo()\n"
        "        bank.pya()\n"
        "    success: |\n"
        "      x = 1\n"
        "      bank.pay()\n"
        "    goal:\n"
        "      limits:\n"
        "        second: 5\n"
        "        tool_calls: -1\n"
    )
    expected = {
        10: "`(` is never closed",
        15: "{n:int}",
        16: "every plan already has `it`",
        17: "no phrase <whom>",
        23: "Did you mean bank.pay?",
        26: "Success checks only read",
        29: "Did you mean seconds?",
        30: "greater than or equal to 0",
    }
    for problem, (line, words) in zip(problems(text), expected.items(), strict=True):
        assert problem.startswith(f"{line}: ")
        assert words in problem


def test_a_playbook_may_use_the_built_ins_that_ask_a_model(load):
    plan = 'answer(extract("a", "b", c="str").c)'
    assert load(f"playbooks:\n  a: {{patterns: [a], plan: '{plan}'}}\n").playbooks["a"].plan == plan
