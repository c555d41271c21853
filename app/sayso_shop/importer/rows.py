"""Rows of text by field, which every file format is parsed into."""

from dataclasses import dataclass

from sayso_shop.importer import limits
from sayso_shop.importer.report import ImportRefused, Skipped


class Numeral(str):
    """An unquoted JSON or YAML number, in which a point is always the decimal mark."""


@dataclass(slots=True)
class Row:
    line: int
    cells: dict[str, str]
    reviews: tuple[tuple[str, str], ...] = ()
    """Each review's rating and text."""

    def __getitem__(self, field: str) -> str:
        return self.cells.get(field, "")

    def inherit(self, parent: "Row", *fields: str) -> None:
        for field in fields:
            self.cells[field] = self[field] or parent[field]

    def skipped(self, reason: str, *, is_fault: bool = False) -> Skipped:
        name = self["title"] or self["sku"] or self["id"] or self["handle"]
        return Skipped(self.line, name, reason, is_fault)


@dataclass(slots=True)
class Sheet:
    columns: dict[str, str]
    """Each field that was found, with the name of its column."""
    rows: list[Row]

    def add(self, row: Row) -> None:
        check_row_count(len(self.rows) + 1)
        self.rows.append(row)


def check_row_count(count: int) -> None:
    if count > limits.ROWS:
        raise ImportRefused(f"The file has more than the limit of {limits.ROWS:,} rows.")
