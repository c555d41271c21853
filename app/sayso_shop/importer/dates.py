"""Parses sale dates, and decides whether a sale price applies today."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache

from sayso_shop.importer.options import DateOrder
from sayso_shop.importer.report import ImportRefused, InvalidRow, quoted
from sayso_shop.importer.rows import Row

_TIME = re.compile(r"[ ,T]+\d{1,2}:\d\d.*")
_SERIAL = re.compile(r"(\d{5})([.,]\d+)?")
_SERIAL_ZERO = date(1899, 12, 30)  # Spreadsheets count days from this date.
_EITHER_ORDER = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_FORMATS: dict[DateOrder, tuple[str, ...]] = {
    "day-first": ("%d %m %Y", "%d %m %y", *_EITHER_ORDER),
    "month-first": ("%m %d %Y", "%m %d %y", *_EITHER_ORDER),
}


class SaleDates:
    """Reads one file's sale dates. Its unambiguous dates decide the order of day and month."""

    def __init__(self, samples: Iterable[str], order: DateOrder | None, today: date) -> None:
        parsed = map(_dates_by_order, set(samples))
        evident = {only for days in parsed if len(days) == 1 for only in days}
        self._order = order or (evident.pop() if len(evident) == 1 else None)
        self._today = today

    def is_on(self, row: Row) -> bool:
        started = {day <= self._today for day in self._days(row, "sale_starts")} or {True}
        not_over = {day >= self._today for day in self._days(row, "sale_ends")} or {True}
        outcomes = {a and b for a in started for b in not_over}
        if len(outcomes) > 1:
            text = row["sale_starts" if len(started) > 1 else "sale_ends"]
            raise ImportRefused(
                f"The date {quoted(text)} on line {row.line} is ambiguous, and decides whether"
                " the sale is on. Pass --dates day-first or --dates month-first."
            )
        return outcomes.pop()

    def _days(self, row: Row, field: str) -> list[date]:
        if not row[field]:
            return []
        by_order = _dates_by_order(row[field])
        if not by_order:
            raise InvalidRow(f"{field} {quoted(row[field])} is not a date such as 2030-01-31")
        if self._order and self._order in by_order:
            return [by_order[self._order]]
        return list(by_order.values())


@lru_cache(maxsize=4096)
def _dates_by_order(text: str) -> dict[DateOrder, date]:
    if serial := _SERIAL.fullmatch(text):
        return dict.fromkeys(_FORMATS, _SERIAL_ZERO + timedelta(int(serial[1])))
    words = " ".join(re.findall(r"\w+", _TIME.sub("", text[:60])))
    by_order: dict[DateOrder, date] = {}
    for order, formats in _FORMATS.items():
        for layout in formats:
            with suppress(ValueError):
                by_order[order] = datetime.strptime(words, layout).date()
                break
    return by_order
