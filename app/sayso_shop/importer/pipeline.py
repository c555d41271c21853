"""The stages of an import: decode, parse, apply the platform's rules, validate and store."""

import re
import signal
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sayso_shop.catalogue import Catalogue, Product
from sayso_shop.database import open_shop, write_transaction
from sayso_shop.importer.columns import check_fields
from sayso_shop.importer.formats.decoding import read_text
from sayso_shop.importer.formats.documents import read_documents
from sayso_shop.importer.formats.json_tree import parse_json
from sayso_shop.importer.formats.table import read_table
from sayso_shop.importer.formats.yaml_tree import parse_yaml
from sayso_shop.importer.options import ImportOptions
from sayso_shop.importer.platforms import interpret
from sayso_shop.importer.products import ProductBuilder
from sayso_shop.importer.report import ImportReport, InvalidRow, Progress, Skipped
from sayso_shop.importer.rows import Row, Sheet
from sayso_shop.refusal import Refusal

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
    platform, entries = interpret(sheet)
    rows = [entry for entry in entries if isinstance(entry, Row)]
    report.skipped += (entry for entry in entries if isinstance(entry, Skipped))
    builder = ProductBuilder(rows, options, report)
    products = []
    for done, row in enumerate(rows, 1):
        progress("Checking", done, len(rows))
        try:
            products.append(builder.build(row))
        except InvalidRow as reason:
            report.skipped.append(row.skipped(str(reason), is_fault=True))
    report.skipped.sort(key=lambda skipped: skipped.line)
    return ParsedCatalogue(platform, sheet.columns, products, report)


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


@contextmanager
def stored(products: list[Product], progress: Progress) -> Iterator[None]:
    """Replace the catalogue, then run the `with` block.

    Ctrl-C before the commit rolls everything back. From the commit to the end of the block it is
    ignored, so that a completed import is never reported as interrupted.
    """
    progress("Indexing", 0, 1)
    catalogue = Catalogue(products)
    progress("Storing", 0, 1)
    with ExitStack() as afterwards:
        try:
            with closing(open_shop()) as db, write_transaction(db):
                catalogue.store(db)
                handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
                afterwards.callback(signal.signal, signal.SIGINT, handler)
        except sqlite3.Error as error:
            raise Refusal(f"The shop's database refused the products: {error}.") from error
        yield
