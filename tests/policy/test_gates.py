import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.language.values import lift
from tests.policy.desk import DEFINITIONS, READ, OrderDesk, called, codes, codes_and_lines

REFUND = 'desk.refund(order_id="A-17")'
GROUNDED = {"grounded": {"order_id": "any"}}
NOTE = 'desk.order(order_id="A-17").note'

# The last line of each plan is the one at fault.
ERRORS = {
    "syntax": ("feasibility", {}, "while True: pass", ""),
    "shared_mutation": ("feasibility", {}, "a = [1]\nb = a\na.append(2)", ""),
    "unknown_tool": ("feasibility", {}, "desk.ordrs()", "Did you mean desk.orders?"),
    "unknown_name": ("feasibility", {}, "total = 1\nanswer(str(totl))", "Did you mean total?"),
    "unknown_field": ("feasibility", {}, "x = desk.orders().ordres", "Did you mean orders?"),
    "bad_arguments": ("feasibility", {}, 'desk.orders(qery="a")', "Did you mean query?"),
    "bound_argument": (
        "feasibility",
        {"refund": {"bind": {"owner": "user.id"}}},
        'desk.refund(order_id="A-17", owner="u2")',
        "owner",
    ),
    "tool_changed": ("feasibility", {"order": {"pin": "old"}}, f"x = {NOTE}", "pin"),
    "ungrounded": ("safety", {"refund": GROUNDED}, REFUND, "read"),
    "bad_order": ("safety", {"refund": {"only_after": {"order": []}}}, REFUND, "order"),
    "precondition": ("safety", {"refund": {"require": {"no": "False"}}}, REFUND, ""),
    "forbidden": ("authorization", {"role": "viewer"}, "desk.orders()\ndesk.restore()", "role"),
}
WARNINGS = {
    "untrusted_input": ({}, f'note = {NOTE}\ndesk.refund(order_id="A-17", note=note)'),
    "irreversible": ({"refund": {"undo": None}}, REFUND),
    "unverifiable": ({"refund": {"ensure": None}}, REFUND),
}


def errors(report):
    return [found for found in report.diagnostics if found.severity == "error"]


def test_a_sound_plan_has_steps_and_no_diagnostics():
    report = OrderDesk("clerk").verify("o = desk.orders().orders[0]\ndesk.refund(order_id=o.id)")
    assert report.ok
    assert report.diagnostics == ()
    assert [(step.id, step.tool, step.depends_on) for step in report.steps] == [
        ("s1", "desk.orders", ()),
        ("s2", "desk.refund", ("s1",)),
    ]


@pytest.mark.parametrize("code", ERRORS)
def test_an_error_names_its_gate_and_line_and_says_how_to_mend_it(code):
    gate, desk, plan, hint = ERRORS[code]
    report = OrderDesk(**desk).verify(f"# A comment counts as a line.\n{plan}")
    [found] = errors(report)
    assert not report.ok
    assert (found.gate, found.code, found.line) == (gate, code, plan.count("\n") + 2)
    assert found.hint
    assert hint in found.hint


@pytest.mark.parametrize("code", WARNINGS)
def test_a_risk_is_a_warning_that_lets_the_plan_through(code):
    desk, plan = WARNINGS[code]
    report = OrderDesk(**desk).verify(plan)
    [found] = report.diagnostics
    assert report.ok
    assert (found.gate, found.code, found.severity) == ("safety", code, "warning")
    assert (found.line, found.step) == (plan.count("\n") + 1, report.steps[-1].id)
    assert found.hint


def test_a_branch_that_cannot_run_is_pointed_out():
    [found] = OrderDesk().verify("desk.orders()\nif 1 > 2:\n    desk.orders()").diagnostics
    assert (found.gate, found.code) == ("feasibility", "dead_branch")
    assert found.line in (2, 3)
    assert found.hint


def test_all_three_gates_report_at_once_in_the_order_of_the_lines():
    desk = OrderDesk("clerk", refund=GROUNDED, cancel={"permission": "desk:cancel"})
    plan = f"{REFUND}\ndesk.cancel()\ndesk.ordrs()\ndesk.order()\nanswer(missing)"
    assert codes_and_lines(desk.verify(plan)) == [
        ("ungrounded", 1),
        ("forbidden", 2),
        ("unknown_tool", 3),
        ("bad_arguments", 4),
        ("unknown_name", 5),
    ]


def test_one_step_can_fail_all_three_gates():
    report = OrderDesk("viewer", refund=GROUNDED).verify('desk.refund(order_id="A-17", cents=0)')
    assert {found.gate for found in errors(report)} == {"feasibility", "safety", "authorization"}
    assert {found.step for found in errors(report)} == {"s1"}


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "order_id=17",
        'order_id="A", cents=0',
        'order_id="A", method="cash"',
        "order_id=desk.orders().orders",
        'order_id=desk.orders().orders[0].id, address={"city": 1}',
        '**{"order_id": "A", "colour": "red"}',
    ],
)
def test_each_bad_argument_is_reported_once_with_a_hint(arguments):
    [found] = errors(OrderDesk().verify(f"desk.refund({arguments})"))
    assert found.code == "bad_arguments"
    assert found.hint


@pytest.mark.parametrize(
    "plan",
    [
        "if desk.orders().orders:\n    WRITE",
        "if desk.orders().orders:\n    pass\nelse:\n    WRITE",
        "n = len(desk.orders().orders)\nif n == 1:\n    pass\nelif n == 2:\n    WRITE",
        "for o in desk.orders().orders:\n    if o.cents > 5:\n        WRITE",
        "if False:\n    WRITE",
        'if "admin" in user.roles:\n    WRITE',
        "for o in []:\n    WRITE",
        'answer("Done.")\nWRITE',
    ],
)
def test_a_tool_is_forbidden_in_any_branch(plan):
    report = OrderDesk("viewer").verify(plan.replace("WRITE", REFUND))
    assert ("forbidden", plan.count("\n") + 1) in codes_and_lines(report)


@pytest.mark.parametrize(
    "expression",
    [
        "[archive.orders() for n in []]",
        "False and archive.orders()",
        "attempt(archive.orders())",
        'f"{archive.orders()}"',
    ],
)
def test_a_read_is_forbidden_wherever_it_stands(expression):
    assert ("forbidden", 1) in codes_and_lines(OrderDesk("viewer").verify(f"x = {expression}"))


def test_a_forbidden_undo_stops_the_plan_only_when_a_failure_would_run_it():
    desk = OrderDesk("clerk", restore={"permission": "desk:restore"})
    assert codes_and_lines(desk.verify(REFUND)) == [("irreversible", 1)]
    [found] = errors(desk.verify(REFUND, undoes_on_failure=True))
    assert (found.code, found.line) == ("forbidden", 1)
    assert "desk.restore" in found.message
    assert OrderDesk("clerk").verify(REFUND, undoes_on_failure=True).diagnostics == ()


def test_both_arms_of_a_conditional_undo_need_permission():
    undo = "desk.restore() if args.cents else desk.cancel()"
    desk = OrderDesk("clerk", refund={"undo": undo}, cancel={"permission": "desk:cancel"})
    assert codes(errors(desk.verify(REFUND, undoes_on_failure=True))) == ["forbidden"]


def test_the_reads_of_a_contract_need_no_permission_but_a_fallback_does():
    assert (
        OrderDesk("writer", refund={"before": "archive.orders()"}).verify(REFUND).diagnostics == ()
    )
    desk = OrderDesk("viewer", orders={"fallback": "archive.orders()"})
    assert codes_and_lines(desk.verify("desk.orders()")) == [("forbidden", 1)]


def test_an_agent_that_is_down_stops_only_the_steps_that_need_it():
    [found] = OrderDesk().verify("desk.orders()\narchive.orders()", down=["archive"]).diagnostics
    assert (found.gate, found.code, found.line) == ("feasibility", "agent_down", 2)
    assert found.hint


@pytest.mark.parametrize("key", ["before", "after"])
def test_a_write_needs_the_agent_that_reads_it_back(key):
    desk = OrderDesk(refund={key: "archive.orders()"})
    assert codes_and_lines(desk.verify(REFUND, down=["archive"])) == [("agent_down", 1)]


@pytest.mark.parametrize("key", ["before", "after"])
def test_a_write_is_not_sent_when_the_tool_that_reads_it_back_is_withheld(key):
    desk = OrderDesk(refund={key: 'desk.order(order_id="A-17")'}, order={"pin": "old"})
    assert codes_and_lines(desk.verify(REFUND)) == [("tool_changed", 1)]


def test_a_fallback_stands_in_for_an_agent_that_is_down():
    desk = OrderDesk(orders={"fallback": "archive.orders()"})
    assert desk.verify("desk.orders()", down=["desk"]).ok
    assert codes_and_lines(desk.verify("desk.orders()", down=["desk", "archive"])) == [
        ("agent_down", 1)
    ]


def test_a_tool_that_the_server_does_not_offer_is_unknown_unless_the_server_is_down():
    desk = OrderDesk(report=READ)
    assert codes_and_lines(desk.verify("desk.report()")) == [("unknown_tool", 1)]
    assert codes_and_lines(desk.verify("desk.report()", down=["desk"])) == [("agent_down", 1)]


def test_a_tool_with_the_reviewed_pin_passes():
    assert OrderDesk(orders={"pin": DEFINITIONS["desk"][0].pin}).verify("desk.orders()").ok


def test_the_budget_is_broken_by_the_first_call_too_many():
    assert OrderDesk().verify("desk.orders()\n" * 2, tool_calls=2).ok
    [found] = OrderDesk().verify("desk.orders()\n" * 4, tool_calls=2).diagnostics
    assert (found.gate, found.code, found.line) == ("feasibility", "over_budget", 3)
    assert found.hint


def test_calls_that_may_not_happen_do_not_break_the_budget():
    plan = "if desk.orders().orders:\n    desk.orders()\nelse:\n    archive.orders()"
    assert OrderDesk().verify(plan, tool_calls=2).ok


@pytest.mark.parametrize(
    ("plan", "warned"),
    [
        (f"{REFUND}\ndesk.orders()", True),
        (f'o = {REFUND}\ncheck(o.cents > 0, "it was paid")', True),
        ("for o in desk.orders().orders:\n    desk.refund(order_id=o.id)", True),
        (f'desk.orders()\n{REFUND}\nanswer("Done.")', False),
        (f"if desk.orders().orders:\n    {REFUND}\nelse:\n    desk.orders()", False),
    ],
)
def test_no_rollback_means_that_something_can_fail_after_an_irreversible_write(plan, warned):
    report = OrderDesk(refund={"undo": None}).verify(plan)
    found = [each for each in report.diagnostics if each.code == "no_rollback"]
    assert [(each.gate, each.severity, bool(each.hint)) for each in found] == (
        [("safety", "warning", True)] if warned else []
    )
    assert OrderDesk().verify(plan).diagnostics == ()


@pytest.mark.parametrize(
    ("argument", "warned"),
    [
        ('note=f"Re: {o.note.upper()}"', True),
        ('address={"city": o.note}', True),
        ("cents=int(o.note)", True),
        ("note=archive.orders().orders[0].id", True),
        ("cents=archive.orders().orders[0].cents", False),
        ("note=o.id", False),
        ('note="yes" if "urgent" in o.note else "no"', False),
    ],
)
def test_untrusted_input_follows_what_an_argument_is_built_from(argument, warned):
    plan = f'o = desk.order(order_id="A-17")\ndesk.refund(order_id="A-17", {argument})'
    assert codes_and_lines(OrderDesk().verify(plan)) == ([("untrusted_input", 2)] if warned else [])


def test_a_read_may_take_untrusted_text():
    assert OrderDesk().verify(f"desk.orders(query={NOTE})").diagnostics == ()


def test_personal_data_that_is_known_before_the_run_is_stopped_at_the_gate():
    desk = OrderDesk(refund={"accepts_personal": ["note"]})
    plan = 'desk.refund(order_id="A-17", note=it.email)\ndesk.orders(query=f"to {it.email}")'
    given = {"it": desk.rulebook.tools["desk.order"].result_value({"email": "a@example.com"}, "s1")}
    [found] = desk.verify(plan, given=given).diagnostics
    assert (found.gate, found.code, found.line) == ("safety", "personal_data", 2)
    assert "accepts_personal" in found.hint
    assert "example.com" not in found.message


@pytest.mark.parametrize(
    ("plan", "refused"),
    [
        (f"desk.orders()\n{REFUND}", False),
        (f"{REFUND}\ndesk.orders()", True),
        (f"desk.cancel()\n{REFUND}", True),
        (f'desk.order(order_id="A-17")\n{REFUND}', True),
        ('n = 17\ndesk.refund(order_id=f"A-{n}")', True),
    ],
)
def test_a_literal_id_is_left_to_the_guard_only_if_an_earlier_read_may_ground_it(plan, refused):
    assert codes(OrderDesk(refund=GROUNDED).verify(plan).diagnostics) == ["ungrounded"] * refused


def test_the_users_words_and_the_results_of_earlier_runs_ground_an_id():
    assert OrderDesk(user_words=["Is a-17 late?", "Refund it."], refund=GROUNDED).verify(REFUND).ok
    desk = OrderDesk(refund=GROUNDED)
    assert desk.verify(REFUND, past_calls=[called("orders", [{"id": "A-17"}])]).ok
    assert not desk.verify(REFUND, past_calls=[called("orders", [{"id": "A-18"}])]).ok


@pytest.mark.parametrize(
    ("key", "plan", "refused"),
    [
        ("only_after", f'desk.cancel(order_id="A-17")\n{REFUND}', False),
        ("only_after", f'{REFUND}\ndesk.cancel(order_id="A-17")', True),
        ("only_after", f'desk.cancel(order_id="B-2")\n{REFUND}', True),
        ("only_after", f"desk.cancel(order_id=desk.orders().orders[0].id)\n{REFUND}", False),
        ("never_after", f'desk.cancel(order_id="A-17")\n{REFUND}', True),
        ("never_after", f'{REFUND}\ndesk.cancel(order_id="A-17")', False),
        ("never_after", f'desk.cancel(order_id="B-2")\n{REFUND}', False),
        ("never_after", f"desk.cancel(order_id=desk.orders().orders[0].id)\n{REFUND}", False),
        (
            "never_after",
            f'if desk.orders().orders:\n    desk.cancel(order_id="A-17")\nelse:\n    {REFUND}',
            False,
        ),
    ],
)
def test_the_gate_refuses_an_order_only_when_it_is_certainly_wrong(key, plan, refused):
    report = OrderDesk(refund={key: {"cancel": ["order_id"]}}).verify(plan)
    assert codes(report.diagnostics) == ["bad_order"] * refused


@pytest.mark.parametrize(
    "plan",
    [
        "desk.order(order_id=desk.orders().orders[0].id)",
        'x = desk.order(order_id="A-17") if desk.orders().orders else None',
        'x = [desk.order(order_id="A-17") for _ in desk.orders().orders]',
    ],
)
@pytest.mark.parametrize("rule", [{"only_after": {"orders": []}}, GROUNDED])
def test_a_call_follows_those_that_are_evaluated_first_wherever_they_are_written(plan, rule):
    assert OrderDesk(order=rule).verify(plan).diagnostics == ()


def test_a_call_does_not_follow_the_one_that_it_is_an_argument_of():
    desk = OrderDesk(orders={"never_after": {"refund": []}})
    assert desk.verify("desk.refund(order_id=desk.orders().orders[0].id)").diagnostics == ()


def test_a_requirement_on_unknown_values_is_left_to_the_guard():
    require = {"it is small": "args.cents < 100", "there are orders": "len(before.orders) > 0"}
    desk = OrderDesk(refund={"before": "desk.orders()", "require": require})
    assert desk.verify('desk.refund(order_id="A", cents=desk.orders().orders[0].cents)').ok
    [found] = desk.verify('desk.refund(order_id="A", cents=100)').diagnostics
    assert "it is small" in found.message


def test_renamed_tools_and_parameters_go_by_their_identifiers():
    assert OrderDesk().verify('desk.send_note(from_="me", reply_to="you")').diagnostics == ()
    [found] = OrderDesk().verify('desk.send_note(from="me")').diagnostics
    assert "from_" in found.hint


@pytest.mark.parametrize(
    ("success", "code"),
    [
        ('check(len(archive.orders().orders) > 0, "kept")', "forbidden"),
        ('check(desk.orders().total > 0, "paid")', "unknown_field"),
        (f'o = {REFUND}\ncheck(o.cents > 0, "paid")', "syntax"),
        ("desk.orders()", "syntax"),
    ],
)
def test_the_success_script_passes_the_gates_and_only_reads_and_checks(success, code):
    assert OrderDesk("clerk").verify(REFUND, 'check(len(desk.orders().orders) > 0, "kept")').ok
    [found] = OrderDesk("clerk").verify(REFUND, success).diagnostics
    assert (found.code, found.step) == (code, "goal")


FRAGMENTS = [
    *(plan for _, _, plan, _ in ERRORS.values()),
    *(plan for _, plan in WARNINGS.values()),
    "for o in desk.orders().orders:\n    desk.refund(**o)",
    'desk.refund(order_id={"a": {1, 2}}, cents=1.5, items=(None,), address={1: 2})',
    "undo()",
]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=8), min_size=1, max_size=5))
def test_a_viewer_never_gets_a_write_through_and_every_diagnostic_has_a_real_line(parts):
    desk, plan = OrderDesk("viewer", refund=GROUNDED), "\n".join(parts)
    report = desk.verify(plan)
    if any(step.tool in ("desk.refund", "desk.restore") for step in report.steps):
        assert "forbidden" in codes(errors(report))
    last = plan.count("\n") + plan.count("\r") + 1
    assert all(1 <= found.line <= last for found in report.diagnostics)


@pytest.mark.parametrize(
    "plan",
    [
        "memory.create_entities(entities=[])",
        "x = memory.read_graph()",
        'user.get(id="a")',
        'crm.find(name="Ann")',
        'crm.lookup("Ann")',
        "answer(str(crm.contacts()))",
    ],
)
def test_a_call_on_an_agent_that_is_not_configured_lists_those_that_are(plan):
    (found,) = OrderDesk().verify(plan, given={"memory": lift({})}).diagnostics
    assert (found.code, found.message[:17]) == ("unknown_tool", "There is no agent")
    assert "The agents are: archive, desk." in found.hint


@pytest.mark.parametrize("plan", ['x = memory.get("a")', "x = list(memory.keys())"])
def test_memory_keeps_its_methods(plan):
    assert not OrderDesk().verify(plan, given={"memory": lift({"a": 1})}).diagnostics


def test_a_forbidden_write_draws_no_warning_of_its_risks():
    report = OrderDesk(role="viewer", refund={"undo": None}).verify(REFUND)
    assert codes(report.diagnostics) == ["forbidden"]
