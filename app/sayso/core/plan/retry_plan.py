"""The plan of a retry: a loop that makes the given rows in order."""

from sayso.core import events as e
from sayso.language.values import Origin, Value, load, record

ROWS = "rows"
"""The variable that holds them."""


def retry_plan(retry: e.Retry) -> str:
    lines = [f"for row in {ROWS}:"]
    for call, kind in _kinds(retry).items():
        lines += f"    if row.kind == {kind}:", f"        {call}"
    return "\n".join(lines)


def rows_of(retry: e.Retry) -> Value:
    kinds, rows = _kinds(retry), []
    for row in retry.rows:
        # The steps of the other run must not be mistaken for this plan's.
        origins = [[[retry.of] * bool(steps), *marks] for steps, *marks in row.args["origins"]]
        kind = Value(kinds[_call(row)], Origin(untrusted=row.steered))
        rows.append(record({"kind": kind, "args": load(row.args | {"origins": origins})}))
    return Value(rows)


def _kinds(retry: e.Retry) -> dict[str, int]:
    return {call: kind for kind, call in enumerate(dict.fromkeys(map(_call, retry.rows)))}


def _call(row: e.RetryRow) -> str:
    call = f"{row.tool}(**row.args)"
    return f"attempt({call})" if row.attempted else call
