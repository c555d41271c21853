"""`sayso shop import`. Every CLI command loads this file, so it imports the importer lazily."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from sayso_shop.importer import limits
from sayso_shop.importer.options import DEFAULT_STOCK, DateOrder, DecimalMark, ImportOptions
from sayso_shop.refusal import Refusal


def import_catalogue(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, JSON, JSON Lines or YAML.")],
    mappings: Annotated[
        list[str] | None,
        typer.Option(
            "--map", metavar="FIELD=COLUMN", help="Take a field from this column. Repeatable."
        ),
    ] = None,
    decimal: Annotated[
        DecimalMark | None, typer.Option(help="The decimal mark, for numbers such as 1,299.")
    ] = None,
    dates: Annotated[
        DateOrder | None, typer.Option(help="The order of sale dates such as 01/02/2030.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="The file's encoding, such as windows-1251.")
    ] = None,
    default_stock: Annotated[
        int, typer.Option(min=0, max=limits.STOCK, help="The stock of a product with no count.")
    ] = DEFAULT_STOCK,
    strict: Annotated[
        bool, typer.Option("--strict", help="Import nothing if any row is faulty.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Report on the file and change nothing.")
    ] = False,
) -> None:
    """Replace the catalogue with the products in a file, all or nothing."""
    options = ImportOptions(_mapping(mappings or []), decimal, dates, encoding, default_stock)
    try:
        _import(file, options, strict=strict, dry_run=dry_run)
    except Refusal as refusal:
        _stop(f"Cannot import {typer.format_filename(file)}. {refusal}", 1)
    except KeyboardInterrupt:
        _stop("Interrupted.", 130)


def _import(file: Path, options: ImportOptions, *, strict: bool, dry_run: bool) -> None:
    from sayso_shop.importer.display import counted, describe, progress_bar
    from sayso_shop.importer.pipeline import read_catalogue, stored

    with progress_bar() as progress:
        catalogue = read_catalogue(file, options, progress)
    describe(catalogue)
    skipped = catalogue.report.skipped
    if not catalogue.products:
        raise Refusal("No row is a usable product.")
    if strict and (faults := sum(row.is_fault for row in skipped)):
        raise Refusal(f"It has {counted(faults, 'faulty row')}, and --strict allows none.")

    products, rows = counted(len(catalogue.products), "product"), counted(len(skipped), "row")
    if dry_run:
        typer.echo(f"Would import {products} and skip {rows}. The catalogue is unchanged.")
        return
    with ExitStack() as stack:
        with progress_bar() as progress:
            stack.enter_context(stored(catalogue.products, progress))
        typer.echo(f"Imported {products} and skipped {rows}.")


def _mapping(pairs: list[str]) -> dict[str, str]:
    mapping = {}
    for pair in pairs:
        field, equals, column = pair.partition("=")
        if not equals:
            raise typer.BadParameter(f"{pair!r} is not FIELD=COLUMN.", param_hint="--map")
        mapping[field.strip().lower()] = column.strip()
    return mapping


def _stop(message: str, status: int) -> NoReturn:
    typer.echo(f"{message}\nThe catalogue is unchanged.", err=True)
    raise typer.Exit(status)
