import pytest

from sayso.language.check.checker import check_expression
from sayso.language.check.types import ANY, from_schema
from sayso.language.syntax.parser import parse_expression
from sayso.language.values import Origin, unknown
from tests.support.plans import AGENTS, SIGNATURES, WHOLE, arguments, checked, fields

READS = "ps = shop.search(query='a').products; p = shop.product(id='a')\n"


def last_step(text, **given):
    result = checked(READS + text, **given)
    assert not result.diagnostics
    return [step for step in result.steps if step.tool.startswith("cart.")][-1]


@pytest.mark.parametrize(
    ("text", "code", "hint"),
    [
        ("shop.serch()", "unknown_tool", "Did you mean shop.search?"),
        ("shops.search(query='a')", "unknown_tool", "Did you mean shop.search?"),
        ("search(query='a')", "unknown_tool", "Did you mean shop.search?"),
        ("answer(pss)", "unknown_name", "Did you mean ps?"),
        ("x = shop.get('a')", "unknown_name", "is an agent"),
        ("x = sortd(ps)", "unknown_name", "Did you mean sorted?"),
        ("print(p)", "unknown_name", "answer"),
        ("fetch(a=1)", "unknown_name", "one of"),
        ("ps.sort()", "unknown_name", "sorted"),
        ("x = '{}'.format(1)", "unknown_name", "f-string"),
        ("for q in ps: total = total + q.price", "unknown_name", "Assign it first"),
        ("x = p.prize", "unknown_field", "Did you mean price?"),
        ("x = p['colour']", "unknown_field", "id, price"),
        ("x = ps.id", "unknown_field", "Pick an item"),
        ("x = min(ps, key=lambda q: q.cost)", "unknown_field", "price"),
        ("x = [q.cost for _, q in enumerate(ps[1:] + ps)]", "unknown_field", "price"),
        ("x = attempt(shop.product()).cost", "unknown_field", "price"),
        ("x = {'name': 1}.nam", "unknown_field", "Did you mean name?"),
        ("x = len(ps, 1)", "bad_arguments", "len(items)"),
        ("x = len(p.price)", "bad_arguments", "convert"),
        ("x = p.id + p.price", "bad_arguments", "convert"),
        ("x = p.price < '9'", "bad_arguments", "convert"),
        ("x = next(ps)", "bad_arguments", "for x in items"),
        ("x = attempt(p)", "bad_arguments", "agent.tool"),
        ("x = answer('a')", "bad_arguments", "line of its own"),
        ("answer('a', items=ps)", "bad_arguments", "show="),
        ("cart.add(id=p)", "bad_arguments", "right field"),
        ("cart.add(ids=[q.price for q in ps])", "bad_arguments", "right field"),
        ("x = [cart.add(id=q.id) for q in ps]", "syntax", "line of its own"),
        ("x = [attempt(cart.write())]", "syntax", "line of its own"),
        ("x = cart.write() if ps else None", "syntax", "line of its own"),
        ("x = undo().id", "syntax", "line of its own"),
        ("ps.append(p)", "shared_mutation", "ps = ps.copy()"),
        ("a = []; b = a; a.append(1)", "shared_mutation", "copy"),
        ("a = []; b = a; b += [1]", "shared_mutation", "copy"),
        ("a = {}; b = [a]; a['k'] = 1", "shared_mutation", "copy"),
        ("a = {'k': []}; a['k'] += [1]", "shared_mutation", "a[k] + [x]"),
        ("a = []; a.append(a)", "shared_mutation", "copy"),
        ("a = {}; a['k'] = [a]", "shared_mutation", "copy"),
        ("b = []; a, a = [], b; a.append(1)", "shared_mutation", "copy"),
        ("*a, a = ps; a['k'] = 1", "shared_mutation", "copy"),
        ("if False: shop.read()", "dead_branch", "Remove"),
        ("answer('a'); shop.read()", "dead_branch", "Remove"),
        ("n = 0; x = 1 / n", "evaluation_error", "divisor"),
    ],
)
def test_mistakes(text, code, hint):
    [found] = checked(READS + text).diagnostics
    assert (found.gate, found.code, found.line) == ("feasibility", code, 2)
    assert found.severity == ("warning" if code == "dead_branch" else "error")
    assert hint in found.hint


@pytest.mark.parametrize(
    "text",
    [
        "row, rows = [], []\nfor q in ps:\n row.append(1)\n rows.append(row)",
        "a = [1]\nfor x in a:\n a.append(x)",
    ],
)
def test_aliases_are_tracked_across_iterations(text):
    assert [found.code for found in checked(READS + text).diagnostics][:1] == ["shared_mutation"]


@pytest.mark.parametrize(
    "text",
    [
        "low = None\nfor q in ps:\n if low is None or q.price < low.price: low = q\nask(low.id)",
        "for i, q in enumerate(ps):\n if i: x = before.id\n before = q",
        "for q in ps:\n if q.price:\n  found = q\n  break\nanswer(found.id)",
        "rows = []\nfor q in ps:\n row = []\n row.append(q)\n rows.append(row)",
        "a = [1]\nfor x in a: n = len(a)\ncart.write(a=a)\nb = sorted(a)\na.append(2)",
        "d = {}\nfor q in ps: d[q.id] = d.get(q.id, []) + [q]\nx = [v[0].id for v in d.values()]",
        "x = []\nfor q in ps: x = [x]",
        "first, *rest = ps\nrest.append(first)",
        "d = {'a': 1}\nfor k in d.copy(): d[k] += 1",
        "for q in (q for q in shop.search().products if q.price): cart.add(id=q.id)",
        "a = []\na.extend(sorted(q.id for q in ps if q.id not in a))",
        "x = 'id' in p.keys() and set(p.keys()) == {'id'}",
        "node = shop.read()\nfor _ in ps: node = node.next",
        "x = shop.read().anything[0].at.all + p.get('colour', '')",
        "cart.add(quantity=p.price / 2, ids=(p.id,), id=attempt(shop.product()).id)",
        "n = 0\nif ps: answer('some')\nx = 1 / n",
        "if not shown: ask('which?')\ncart.add(id=shown[0].id)",
        "if it: cart.add(id=it.id)",
        "x = it.id if it else None",
        "if count == 'all': x = count.upper()",
        "sum = 0\nsum += sum + len(ps)",
    ],
)
def test_valid_plans_get_no_diagnostics(text):
    assert not checked(READS + text, shown=[], it=None, count=3).diagnostics


def test_mutating_the_iterated_dict_suggests_a_copy():
    [found] = checked("d = {'a': 1}\nfor k in d: d[k] += 1").diagnostics
    assert (found.code, found.hint) == ("shared_mutation", "Loop over a copy of it: d.copy().")


def test_every_branch_yields_its_steps():
    result = checked("if n > 0:\n cart.add(quantity=n)\nelse:\n cart.write(a=n)", n=0)
    assert [arguments(step) for step in result.steps] == [{"quantity": {"$unknown": []}}, {"a": 0}]


def test_arguments_are_folded_as_far_as_they_can_be():
    step = last_step("n = 2 * k\ncart.write(a=n + 1, b=[p.id, 'x'], **{'c': 1})", k=3)
    assert arguments(step) == {"a": 7, "b": [{"$unknown": ["s2"]}, "x"], "c": 1}
    assert (step.sources["a"], step.spread, step.line) == ("n + 1", False, 3)
    assert last_step("cart.write(**p)").spread


@pytest.mark.parametrize(
    "text",
    ["n = 1\nif ps: n = 2\ncart.write(a=n)", "n = 1\nfor _ in ps:\n cart.write(a=n)\n n += 1"],
)
def test_what_varies_is_not_folded(text):
    assert not last_step(text).args["a"].known


@pytest.mark.parametrize(
    ("text", "depends_on", "conditional", "repeated"),
    [
        ("cart.write()", (), False, False),
        ("cart.write(a=shop.read(a=p.id))", ("s4",), False, False),
        ("a, b = ps, p\ncart.write(a=b)", ("s2",), False, False),
        ("if ps: cart.write(a=p)", ("s1", "s2"), True, False),
        ("if ps: x = 1\ncart.write()", (), False, False),
        ("x = 0\nif ps: x = 1\ncart.write(a=x)", ("s1",), False, False),
        ("if not ps: ask('what?')\ncart.write()", ("s1",), True, False),
        ("check(ps, 'some')\ncart.write()", ("s1",), False, False),
        ("for q in ps: cart.write()", ("s1",), False, True),
        ("x = p.id and cart.get_cart()", ("s2",), True, False),
        ("x = 0\nfor _ in 'ab': x = cart.write(a=x)", (), False, True),
    ],
)
def test_dependencies_and_conditions(text, depends_on, conditional, repeated):
    step = last_step(text)
    assert (step.depends_on, step.conditional, step.repeated) == (depends_on, conditional, repeated)


@pytest.mark.parametrize(
    ("text", "untrusted", "steered"),
    [
        ("cart.write(a=p.id)", False, False),
        ("cart.write(a=f'{p.review}'.upper())", True, False),
        ("cart.write(a=p)", True, False),
        ("cart.write(a=note)", True, False),
        ("cart.write(a=(shop.read() or p.review)[0])", True, False),
        ("cart.write(a=len(ps))", False, False),
        ("if ps and len(ps) > 1: cart.write(a=1)", False, False),
        ("cart.write(a=min(ps, key=lambda q: q.price).id)", False, False),
        ("cart.write(a=min(ps, key=lambda q: len(q.review)).id)", False, True),
        ("cart.write(a=[q.id for q in ps if 'good' in q.review])", False, True),
        ("cart.write(a=1 if match('x', p.review) else 2)", False, True),
        ("cart.write(a={'x': 1}.get(p.review))", False, True),
        ("cart.write(a=shop.product(id=p.review).id)", False, True),
        ("if p.review: answer('no')\ncart.write(a=1)", False, True),
        ("check(p.review != 'x', 'm')\ncart.write(a=1)", False, True),
        ("for _ in p.review.split(): cart.write(a=1)", False, True),
        ("for i, _ in enumerate(p.review): cart.write(a=i)", False, True),
        ("for i, _ in enumerate(ps): cart.write(a=i)", False, False),
        ("cart.write(a=len(list(p.review)))", False, True),
        ("xs = []\nxs.extend(p.review)\ncart.write(a=len(xs))", False, True),
        ("_, *xs = p.review\ncart.write(a=len(xs))", False, True),
        ("cart.write(a={q.review: q.id for q in ps}['good'])", False, True),
        ("cart.write(a={p.review: 1}.get('good'))", False, True),
        ("cart.write(a={q.id: q for q in ps}['a'].price)", False, False),
        ("for q in ps:\n cart.write(a=1)\n if q.review: break", False, True),
        ("for q in ps:\n if q.review: break\ncart.write(a=1)", False, False),
        ("a = b = ''\nfor q in ps:\n cart.write(a=a)\n a = b\n b = q.review", True, False),
    ],
)
def test_untrusted_text_and_steering(text, untrusted, steered):
    step = last_step(text, note=unknown(Origin(untrusted=True)))
    assert (step.args["a"].origin.untrusted, step.steered) == (untrusted, steered)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cart.write()\nanswer('done')", False),
        ("cart.write()\ncheck(p, 'm')", True),
        ("cart.write()\nanswer(shop.read())", True),
        ("if ps: cart.write()\nelse: shop.read()", False),
        ("if ps:\n cart.write()\n answer('done')\nshop.read()", False),
        ("for q in ps: cart.write()", True),
        ("for q in ps:\n cart.write()\n break", False),
    ],
)
def test_what_can_fail_after_a_write(text, expected):
    assert last_step(text).can_fail_after == expected


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("args.n > 0 and result.whatever", []),
        ("cart.add(quantity=args.n) if result else None", []),
        ("[cart.write()]", ["syntax"]),
        ("args.m + before", ["unknown_field", "unknown_name"]),
        ("args.n + 1 / 0", ["evaluation_error"]),
    ],
)
def test_expressions(text, codes):
    names = {"args": from_schema(fields(n=WHOLE)), "result": ANY}
    result = check_expression(parse_expression(text, AGENTS), SIGNATURES.get, SIGNATURES, names)
    assert [found.code for found in result.diagnostics] == codes
