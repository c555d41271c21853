"""Runs an import's stages: decode, parse into rows, apply the platform's rules, check values."""

import re
from dataclasses import dataclass
from pathlib import Path

from sayso_shop.catalogue import Product
from sayso_shop.importer.columns import check_fields
from sayso_shop.importer.decoding import read_text
from sayso_shop.importer.documents import read_documents
from sayso_shop.importer.json_tree import parse_json
from sayso_shop.importer.options import ImportOptions
from sayso_shop.importer.platforms import recognise
from sayso_shop.importer.products import ProductMaker
from sayso_shop.importer.report import ImportReport, InvalidRow, Progress, Skipped
from sayso_shop.importer.rows import Row, Sheet
from sayso_shop.importer.table import read_table
from sayso_shop.importer.yaml_tree import parse_yaml

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_YAML_START = re.compile(r"\s*+(#.*\n\s*+)*+(---\s|- +\w+: |\w+: *\n\s*- )")


@dataclass(frozen=True, slots=True)
class ParsedCatalogue:
    platform: str
    columns: dict[str, str]
    products: list[Product]
    report: ImportReport


def read_catalogue(
    path: Path, options: ImportOptions, progress: Progress = lambda *_: None
) -> ParsedCatalogue:
    """Turn each row into a product or skip it. Raises `ImportRefused`, and writes nothing."""
    check_fields(options.mapping)
    report = ImportReport()
    sheet = _read_sheet(path, options, report, progress)
    platform = recognise(sheet)
    rows: list[Row] = []
    for entry in platform.offered(sheet):
        if isinstance(entry, Skipped):
            report.skipped.append(entry)
        else:
            rows.append(entry)

    maker = ProductMaker(rows, options, report)
    products = []
    for done, row in enumerate(rows, 1):
        progress("Checking", done, len(rows))
        try:
            products.append(maker.make(row))
        except InvalidRow as reason:
            report.skipped.append(row.skipped(str(reason), is_fault=True))
    report.skipped.sort(key=lambda skipped: skipped.line)
    return ParsedCatalogue(platform.name, sheet.columns, products, report)


def _read_sheet(
    path: Path, options: ImportOptions, report: ImportReport, progress: Progress
) -> Sheet:
    text = read_text(path, options.encoding, report)
    suffix = path.suffix.lower()
    is_yaml = suffix in (".yaml", ".yml")
    if suffix in (".json", ".jsonl", ".ndjson") or (not is_yaml and _JSON_START.match(text)):
        return read_documents(parse_json(text, progress), options.mapping, report)
    if is_yaml or (suffix not in (".csv", ".tsv") and _YAML_START.match(text)):
        return read_documents(parse_yaml(text, progress), options.mapping, report)
    return read_table(text, options.mapping, report, progress)
