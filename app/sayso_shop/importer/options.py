"""The import's options, for what a file may leave ambiguous."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

DEFAULT_STOCK = 100

DecimalMark = Literal["point", "comma"]
DateOrder = Literal["day-first", "month-first"]


@dataclass(frozen=True, slots=True)
class ImportOptions:
    mapping: Mapping[str, str] = field(default_factory=dict)
    """Column names by field, from `--map`. An empty name turns the field off."""
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    encoding: str | None = None
    default_stock: int = DEFAULT_STOCK
    today: date = field(default_factory=date.today)
