"""The tree that JSON and YAML are parsed into, and how it becomes rows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from sayso_shop.importer import limits
from sayso_shop.importer.columns import PRICES, candidates, find_columns, normalise, require_columns
from sayso_shop.importer.report import ImportRefused, ImportReport, Skipped, quoted
from sayso_shop.importer.rows import Numeral, Row, Sheet, check_row_count

_WRAPPERS = ("products", "items", "catalogue", "catalog", "data", "results", "records")
_REVIEW_RATINGS = ("rating", "stars", "score")
_REVIEW_TEXTS = ("text", "comment", "body", "review", "content")
Tree: TypeAlias = "str | list[Tree] | ParsedObject"


@dataclass(frozen=True, slots=True)
class ParsedObject:
    line: int
    members: dict[str, Tree]


def make_object(line: int, pairs: Iterable[tuple[str, Tree]]) -> ParsedObject:
    members: dict[str, Tree] = {}
    for key, value in pairs:
        # In YAML this is usually a forgotten dash, which would merge two products into one.
        if key in members:
            raise ImportRefused(f"The entry on line {line} has the key {quoted(key)} twice.")
        members[key] = value
    return ParsedObject(line, members)


def check_nesting(depth: int, line: int) -> None:
    if depth > limits.NESTING:
        raise ImportRefused(
            f"Line {line} is nested deeper than the limit of {limits.NESTING} levels."
        )


def read_documents(
    documents: list[Tree], mapping: Mapping[str, str], report: ImportReport
) -> Sheet:
    sheet = Sheet({}, [])
    seen: dict[str, None] = {}

    @lru_cache(maxsize=1024)
    def columns(names: tuple[str, ...]) -> dict[str, str]:
        seen.update(dict.fromkeys(names))
        found = {field: names[at] for field, at in find_columns(names, mapping).items()}
        sheet.columns = found | sheet.columns
        return found

    def to_row(entry: ParsedObject) -> Row:
        values = dict(_flatten(entry, ""))
        if len(values) > limits.COLUMNS:
            raise ImportRefused(f"Line {entry.line} has more than {limits.COLUMNS:,} keys.")
        cells = {field: values[name] for field, name in columns(tuple(values)).items()}
        return Row(entry.line, cells, _reviews(entry))

    entries = _entries(documents[0], mapping) if len(documents) == 1 else _joined(documents)
    line = 1
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, ParsedObject):
            reason = f"item {number} of the list, at or after this line, has no keys"
            report.skipped.append(Skipped(line, "", reason, is_fault=True))
            check_row_count(number)
            continue
        line, product = entry.line, to_row(entry)
        variants = _objects(entry.members.get("variants", []))
        for row in [_variant(product, to_row(variant)) for variant in variants] or [product]:
            sheet.add(row)
    if not sheet.rows:
        raise ImportRefused("The file holds no list of products, each with a name and a price.")
    require_columns(list(seen), mapping)
    return sheet


def _joined(documents: list[Tree]) -> list[Tree]:
    return [item for tree in documents for item in (tree if isinstance(tree, list) else [tree])]


def _entries(tree: Tree, mapping: Mapping[str, str]) -> list[Tree]:
    """Find the list of products, inside any objects that wrap it."""
    if not isinstance(tree, ParsedObject):
        return _joined([tree])
    nested = {key: value for key, value in tree.members.items() if not isinstance(value, str)}
    by_name = {normalise(key): value for key, value in nested.items()}
    for wrapper in _WRAPPERS:
        if wrapper in by_name:
            return _entries(by_name[wrapper], mapping)
    if _is_product(tree, mapping):
        return [tree]
    by_id = {key: value for key, value in nested.items() if isinstance(value, ParsedObject)}
    if any(_is_product(entry, mapping) for entry in by_id.values()):
        return [
            ParsedObject(entry.line, {"id": key, **entry.members}) for key, entry in by_id.items()
        ]
    lists = [key for key, value in nested.items() if _objects(value)]
    if len(lists) > 1:
        raise ImportRefused(
            f"Both {quoted(lists[0])} and {quoted(lists[1])} could be the list of products."
            " Call the right one 'products'."
        )
    return _entries(nested[lists[0]], mapping) if lists else [tree]


def _is_product(entry: ParsedObject, mapping: Mapping[str, str]) -> bool:
    fields = candidates([name for name, _ in _flatten(entry, "")], mapping)
    return "title" in fields and not fields.keys().isdisjoint({"price", "price_cents"})


def _objects(tree: Tree) -> list[ParsedObject]:
    items = tree if isinstance(tree, list) else []
    return [item for item in items if isinstance(item, ParsedObject)]


def _flatten(entry: ParsedObject, prefix: str) -> Iterator[tuple[str, str]]:
    """Nested values under dotted names, such as price.amount. A list gives its first item."""
    for key, value in entry.members.items():
        while isinstance(value, list):
            value = value[0] if value else ""
        if isinstance(value, ParsedObject):
            if key != "variants":
                yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value if isinstance(value, Numeral) else value.strip()


def _variant(product: Row, variant: Row) -> Row:
    own = {"id", "sku"}
    if variant["price"] or variant["price_cents"]:  # It does not share the parent's sale.
        own.update(PRICES)
    shared = {field: text for field, text in product.cells.items() if field not in own}
    cells = shared | {field: text for field, text in variant.cells.items() if text}
    name = variant["title"]
    if name.startswith(product["title"]):
        cells["title"] = name
    else:
        cells["title"] = product["title"]
        cells.setdefault("option1", name)
    return Row(variant.line, cells, product.reviews)


def _reviews(entry: ParsedObject) -> tuple[tuple[str, str], ...]:
    reviews = (dict(_flatten(review, "")) for review in _objects(entry.members.get("reviews", [])))
    return tuple((_first(r, _REVIEW_RATINGS), _first(r, _REVIEW_TEXTS)) for r in reviews)


def _first(values: Mapping[str, str], keys: tuple[str, ...]) -> str:
    return next((values[key] for key in keys if key in values), "")
