"""Writes the contract that conventions suggest for a write. None of it has been tried."""

import json
from collections.abc import Iterator
from functools import reduce

from sayso.authoring.conventions.arguments import Sources, field_of, key_field
from sayso.authoring.conventions.candidate import Candidate
from sayso.authoring.conventions.conventions import Conventions
from sayso.authoring.conventions.operation import ToolProfile
from sayso.authoring.conventions.vocabulary import plain, singular
from sayso.contracts.tool import WRAPPERS, Tool

_SCALARS = frozenset({"string", "integer", "number", "boolean", "null"})


def suggest(tool: Tool, conventions: Conventions) -> dict[str, str]:
    """The keys, in a contract's order. There is no `ensure` if the schemas suggest none."""
    write = conventions.operation(tool)
    reads = [each for each in conventions.reads(tool) if each.is_complete]
    # A read that is merely related is worth naming only if it shows what was sent.
    usable = ((read, _ensure(write, read)) for read in reads)
    likely = (read for read in reads[:1] if read.relation != "related" or not write.route)
    read, ensure = next((each for each in usable if each[1]), (next(likely, None), None))
    if read is None:
        return {}
    after = f"attempt({read.call})" if read.relation == "record" else read.call
    undo = _undo(write, conventions.opposites(tool), read, read is reads[0])
    keys = {"after": after, "ensure": ensure, "undo": undo}
    uses_before = "before is" in (undo or "") or (ensure and write.action == "delete")
    if uses_before:
        keys = {"lock": _lock(write, read), "before": after} | keys
    return {key: source for key, source in keys.items() if source}


def _ensure(write: ToolProfile, read: Candidate) -> str | None:
    if read.operation.items_at is not None:
        return _in_list(write, read)
    if write.action == "delete":
        return "before is not None and after is None" if read.relation == "record" else None
    tests = list(_echoes(write, read))
    is_made = write.action == "create" or (write.method == "PUT" and write.takes_only_keys)
    if read.relation == "record" and read.arguments and (is_made or read.uses("result")):
        return " and ".join(["after is not None", *tests])
    return " and ".join(["after is not None", *tests]) if tests else None


def _echoes(write: ToolProfile, read: Candidate) -> Iterator[str]:
    """Tests that the record shows each argument for which it has a field of the same name."""
    output, optional = read.tool.output, []
    for name, remote in write.tool.parameters.items():
        if name in (*write.variables, *read.arguments) or remote not in output.fields_at(()):
            continue
        sent, shown = write.tool.input.types_at((remote,)), output.types_at((remote,))
        parts = write.tool.input.fields_at((remote,))
        if "object" in sent & shown and (
            remote in WRAPPERS or parts <= output.fields_at((remote,))
        ):
            given = f"args.get({json.dumps(name)}, {{}}).items()"
            yield f"all({field_of('after', remote)}.get(k) == v for k, v in {given})"
        elif not (sent & shown and sent <= _SCALARS):
            continue
        elif name in write.required:
            yield f"{field_of('after', remote)} == {field_of('args', name)}"
        elif name == remote:
            optional.append(name)
    if optional:
        yield f"all(after.get(k) == v for k, v in args.items() if k in {json.dumps(optional)})"


def _in_list(write: ToolProfile, read: Candidate) -> str | None:
    """Tests that the list has gained or lost the item. A page that omits it proves no deletion."""
    if read.relation == "related" and write.subject != read.operation.subject:
        return None
    at = read.operation.items_at or ()
    before, after = (field_of(name, at[0]) if at else name for name in ("before", "after"))
    if not (match := _item_test(write, read)):
        is_cleared = write.method == "DELETE" and write.shape == read.operation.shape
        return f"len({before}) > 0 and len({after}) == 0" if is_cleared else None
    if write.action == "delete":
        return f"any({match} for x in {before}) and not any({match} for x in {after})"
    return f"any({match} for x in {after})"


def _item_test(write: ToolProfile, read: Candidate) -> str | None:
    """A test of whether the list's item `x` is the one that was written."""
    listing, sources = read.operation, Sources(write)
    fields = {plain(name): name for name in listing.record_fields}
    if write.action == "create" and "id" in listing.record_fields & write.record_fields:
        if write.items_at is None:
            return "x.id == result.id"
        return f"x.id in [y.id for y in {reduce(field_of, write.items_at, 'result')}]"
    used = {each[0] for each in read.arguments.values()}
    own = [name for name in write.tool.parameters if sources.own(name) not in used]
    # An edit shows in its new values, and anything else in its key.
    own.sort(key=lambda name: (name in write.variables) == (write.action == "edit"))
    tests = []
    for name in own:
        remote = write.tool.server_name(name)
        is_many = "array" in write.tool.input.types_at((remote,))
        field = fields.get(plain(remote)) or fields.get(singular(plain(remote)))
        if name in write.variables:
            field = field or key_field(remote, write.subject, fields)
        item = field_of("x", field) if field else None
        if not fields and (name in write.variables or len(set(own) - set(write.variables)) == 1):
            item = "x"
        if item and is_many and not (field and plain(field) == plain(remote)):
            tests.append(f"{item} in args.get({json.dumps(name)}, [])")
        elif item and not is_many and (name in write.required or not fields):
            tests.append(f"{item} == {sources.own(name)}")
        elif item and not is_many and write.action == "edit":
            tests.append(f"{sources.own(name)} in (None, {item})")
    if all(test.startswith("args") for test in tests):
        return None  # Any item would do.
    is_listed_anew = write.action == "create" or (
        write.ends_in_variable and write.takes_only_keys and write.shape[:-1] == listing.shape
    )
    says_what = any(sources.own(name) in test for name in write.values for test in tests)
    if not (write.action == "delete" or is_listed_anew or says_what):
        return None  # The item was there before.
    return " and ".join(tests) if fields and write.action != "delete" else tests[0]


def _undo(
    write: ToolProfile, opposites: list[Candidate], read: Candidate, is_best: bool
) -> str | None:
    """Where `before` can be read, it keeps an undo from removing what was there already."""
    can_look = is_best and read.relation == "record" and not read.uses("result")
    # A record that is made again at another address is not the one that was deleted.
    choices = [
        each
        for each in opposites
        if each.is_complete and (each.relation != "recreate" or each.operation.shape == write.shape)
    ]
    undo = next((each for each in choices if can_look or not each.uses("before")), None)
    if undo is None:
        return None
    if undo.relation == "delete" and can_look:
        return f"{undo.call} if before is None else None"
    if undo.relation == "delete" and not undo.uses("result"):
        return None
    if undo.relation == "delete" and write.route and 201 in write.route.statuses:
        return f"{undo.call} if call.status == 201 else None"  # A 200 may be for an old record.
    return f"None if before is None else {undo.call}" if undo.uses("before") else undo.call


def _lock(write: ToolProfile, read: Candidate) -> str:
    keys = (each[0] for each in read.arguments.values())
    return f"[{', '.join((json.dumps(write.subject), *keys))}]"
