import gzip
import io
import zipfile

import pytest

from sayso_shop.importer import limits
from sayso_shop.importer.options import ImportOptions
from sayso_shop.importer.pipeline import read_catalogue
from sayso_shop.importer.report import ImportRefused

TEXT = "name,price\nCrème brûlée — large,4.50\n"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_usual_encodings_need_no_option(read, encoding):
    catalogue = read(TEXT.encode(encoding))
    assert catalogue.products[0].title == "Crème brûlée — large"
    assert ("Windows-1252" in str(catalogue.report.assumptions)) == (encoding == "cp1252")


@pytest.mark.parametrize("title", ["Café", "à la carte", "Mug £12.50", "Kid\u2019s mug"])
def test_one_western_character_is_read_and_reported_however_late(read, title):
    data = f"name,price,notes\nPen,1,{'x' * 300_000}\n{title},4,\n".encode("cp1252")
    catalogue = read(data)
    assert catalogue.products[1].title == title
    assert [v for k, v in catalogue.report.assumptions.items() if "Windows-1252" in k] == [[3]]


@pytest.mark.parametrize(("title", "encoding"), [("Чайник", "cp1251"), ("ティーポット", "cp932")])
def test_the_option_reads_another_script(read, title, encoding):
    data = f"name,price\n{title},4\n".encode(encoding)
    assert read(data, encoding=encoding).products[0].title == title


def test_a_file_in_no_usual_encoding_is_refused_at_the_line(refusal):
    message = refusal("name,price\nティーポット,4\n".encode("cp932"))
    assert "Line 2 is not utf-8" in message
    assert "--encoding" in message


@pytest.mark.parametrize(
    "data",
    ["name,price\nЧайник,4\n".encode("cp1251"), TEXT.encode() + "Café,2\n".encode("cp1252")],  # noqa: RUF001
)
def test_a_file_that_would_be_garbled_is_refused(refusal, data):
    assert "Line 2 is not Windows-1252 text" in refusal(data)


def test_a_workbook_is_named_as_one(refusal):
    workbook = io.BytesIO()
    with zipfile.ZipFile(workbook, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    assert 'Save the sheet as "CSV UTF-8"' in refusal(workbook.getvalue())


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf\r\n", "empty"),
        (gzip.compress(b"x", mtime=0), "gzip"),
        (b"<!DOCTYPE html><title>Log in</title>", "HTML"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file"),
    ],
)
def test_what_is_no_catalogue_is_named(refusal, data, cause):
    assert cause in refusal(data)


def test_an_unknown_encoding_is_refused(refusal):
    assert "not a known text encoding" in refusal(TEXT, encoding="klingon")


def test_size_is_limited(refusal, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 2**20)
    assert "limit of 1 MiB" in refusal(TEXT + " " * 2**20)


@pytest.mark.parametrize(("name", "cause"), [("gone.csv", "No such file"), ("", "directory")])
def test_a_path_that_is_no_file(tmp_path, name, cause):
    with pytest.raises(ImportRefused, match=cause):
        read_catalogue(tmp_path / name, ImportOptions())
