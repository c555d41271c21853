import signal
import subprocess
import sys
from contextlib import closing

import pytest
from typer.testing import CliRunner

from sayso_shop.catalogue import Catalogue
from sayso_shop.cli import app
from sayso_shop.database import open_shop

GOOD = "sku,name,price,stock\na,Mug,3,1\nb,Cup,4,1\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Import a text into a shop that sells one kettle."""
    monkeypatch.setenv("SAYSO_DATA_DIR", str(tmp_path))

    def run(text, *options, charset="utf-8"):
        path = tmp_path / "products.csv"
        path.write_text(text, "utf-8")
        return CliRunner(charset=charset).invoke(app, ["import", str(path), *options])

    assert run("name,price\nKettle,20\n").exit_code == 0
    return run


def titles():
    with closing(open_shop()) as db:
        return [row["title"] for row in db.execute("SELECT title FROM products ORDER BY id")]


def test_the_catalogue_is_replaced_and_skipped_rows_are_reported(run):
    result = run(GOOD.replace("price", "VK") + "c,Pen,soon,1\n", "--map", "price=VK")
    assert result.exit_code == 0
    assert "Skipped line 4 ('Pen'): the price 'soon' is not a number." in result.stdout
    assert result.stdout.endswith("Imported 2 products and skipped 1 row.\n")
    assert "Reading" in result.stderr
    assert titles() == ["Mug", "Cup"]


@pytest.mark.parametrize(
    ("text", "options", "status", "message"),
    [
        ("name,price\nMug,soon\n", [], 1, "No row is a usable product"),
        (GOOD + 'c,"Pen', [], 1, "not closed"),
        (GOOD + 'c,Pen,"1,299",1\n', [], 1, "--decimal"),
        (GOOD + "c,Pen,,1\n", ["--strict"], 1, "1 faulty row"),
        (GOOD, ["--dry-run"], 0, "Would import 2 products"),
        (GOOD, ["--map", "price"], 2, "FIELD=COLUMN"),
    ],
    ids=range(6),
)
def test_nothing_changes(run, text, options, status, message):
    result = run(text, *options)
    assert (result.exit_code, titles()) == (status, ["Kettle"])
    assert message in result.output


def test_a_title_that_the_output_cannot_show_is_escaped(run):
    result = run(GOOD + "c,Чай,,1\n", charset="cp1252")
    assert result.exit_code == 0
    assert r"('\u0427\u0430\u0439'): no price" in result.stdout


def test_ctrl_c_with_the_rows_written_changes_nothing(run, monkeypatch):
    store = Catalogue.store

    def store_and_interrupt(catalogue, db):
        store(catalogue, db)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Catalogue, "store", store_and_interrupt)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        result = run(GOOD)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert (result.exit_code, titles()) == (130, ["Kettle"])
    assert "The catalogue is unchanged." in result.stderr


def test_the_command_loads_the_importer_only_on_use():
    code = "import sys, sayso_shop.importer.command; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"yaml", "sayso", "sayso_shop.importer.pipeline"} & set(loaded)
