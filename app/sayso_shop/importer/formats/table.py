"""Parses CSV and TSV into rows, finding the separator and the header, and skipping totals."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from sayso_shop.importer import limits
from sayso_shop.importer.columns import candidates, find_columns, require_columns
from sayso_shop.importer.report import ImportRefused, ImportReport, Progress
from sayso_shop.importer.rows import Row, Sheet, check_row_count

_SEPARATORS = ",;\t|"
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)', re.IGNORECASE)
_LINE = re.compile(r".*\n|.+")
_TOTAL = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt|totaal|totale)\W*(\d+ \w+\W*)?", re.IGNORECASE
)
# Shop systems put an apostrophe before what a spreadsheet would take for a formula or a number.
_ESCAPE = re.compile(r"'(?=[-+=@]|\d+$)")


@dataclass(frozen=True, slots=True)
class _Header:
    separator: str
    line: int
    names: list[str]


def read_table(
    text: str, mapping: Mapping[str, str], report: ImportReport, progress: Progress
) -> Sheet:
    csv.field_size_limit(limits.CELL_CHARACTERS)
    header = _find_header(text, mapping)
    require_columns(header.names, mapping)
    columns = find_columns(header.names, mapping)
    line_count = text.count("\n") + 1

    records: list[tuple[Row, int, bool]] = []
    for line, cells in _records(text, header.separator, first_line=header.line):
        progress("Reading", line, line_count)
        if line > header.line and any(map(str.strip, cells)):
            overflows = any(map(str.strip, cells[len(header.names) :]))
            records.append((_row(line, cells, columns), len(cells), overflows))
            check_row_count(len(records))
    if not records:
        raise ImportRefused(f"There are no rows below the header on line {header.line}.")

    widths = Counter(width for _, width, _ in records)
    usual_width = widths.most_common(1)[0][0]
    last, last_width, _ = records[-1]
    others_are_whole = widths[usual_width] == len(records) - 1
    is_short = 1 < last_width < min(usual_width, len(header.names))
    if is_short and others_are_whole and not text.endswith("\n") and not _is_total(last):
        raise ImportRefused(
            f"The file seems cut off: it ends on line {last.line}, after {last_width} of"
            f" {usual_width} cells. Export it again, or end that line if it is complete."
        )

    sheet = Sheet({field: header.names[at].strip() for field, at in columns.items()}, [])
    for row, width, overflows in records:
        if _is_total(row):
            report.skipped.append(row.skipped("a row of totals"))
        elif overflows or width > max(usual_width, len(header.names)):
            reason = (
                f"{width} cells under {len(header.names)} columns;"
                f" a value that contains {header.separator!r} needs quotes"
            )
            report.skipped.append(row.skipped(reason, is_fault=True))
        else:
            sheet.add(row)
    return sheet


def _find_header(text: str, mapping: Mapping[str, str]) -> _Header:
    """Try each of the first lines with each separator. The header names the most fields."""
    declared = _DECLARED_SEPARATOR.match(text)
    separators = declared[1] if declared and declared[1] not in '" ' else _SEPARATORS
    top = _LINE.finditer(text, endpos=limits.CELL_CHARACTERS)
    lines = [match[0] for match in islice(top, limits.LINES_ABOVE_HEADER + 1)]
    headers = []
    for above in range(len(lines)):
        for separator in separators:
            names = next(csv.reader(lines[above:], delimiter=separator, skipinitialspace=True))
            headers.append(_Header(separator, above + 1, names[: limits.COLUMNS + 1]))

    def score(header: _Header) -> tuple[bool, int, int]:
        filled = sum(bool(name.strip()) for name in header.names)
        fields = len(candidates(header.names, mapping))
        return filled > 1, fields, filled if fields else -header.line

    header = max(headers, key=score)
    if len(header.names) > limits.COLUMNS:
        raise ImportRefused(f"Line {header.line} has more than {limits.COLUMNS:,} columns.")
    return header


def _records(text: str, separator: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    """Each record with the line that it starts on."""
    lines = (match[0] for line, match in enumerate(_LINE.finditer(text), 1) if line >= first_line)
    # Without `strict`, an unclosed quote would silently swallow the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        cause = (
            f"a cell of more than {limits.CELL_CHARACTERS:,} characters, or an unclosed quote"
            if "field limit" in str(error)
            else 'a quote that is not closed at the end of its cell (write "" for one inside it)'
        )
        raise ImportRefused(f"The row on line {line} has {cause}.") from error


def _row(line: int, cells: list[str], columns: Mapping[str, int]) -> Row:
    values = {}
    for field, position in columns.items():
        if position < len(cells) and (value := cells[position].strip()):
            values[field] = value[1:] if _ESCAPE.match(value) else value
    return Row(line, values)


def _is_total(row: Row) -> bool:
    """Whether all its identifying cells say "Total". A product with that name has others too."""
    names = [name for field in ("id", "sku", "handle", "title", "category") if (name := row[field])]
    return bool(names) and all(map(_TOTAL.fullmatch, names))
