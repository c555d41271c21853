"""Reads a catalogue file as text, and refuses formats that are not text."""

import re
from pathlib import Path

import chardet

from sayso_shop.importer import limits
from sayso_shop.importer.report import ImportRefused, ImportReport, quoted

# With another code page in the list, chardet misreads short Western files, such as one with "Café".
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_SAVE_AS_CSV = 'Save the sheet as "CSV UTF-8" and import that.'
_OTHER_FORMATS = {
    b"PK\x03\x04": f"a workbook (.xlsx, .ods, .numbers) or a ZIP archive. {_SAVE_AS_CSV}",
    b"\xd0\xcf\x11\xe0": f"an Excel workbook (.xls). {_SAVE_AS_CSV}",
    b"\x1f\x8b": "a gzip archive. Unpack it first.",
    b"%PDF": "a PDF document. Export the products as CSV, JSON or YAML.",
    b"SQLite format": "an SQLite database. Export the products as CSV, JSON or YAML.",
}
# Almost any bytes are valid Windows-1252. These runs are another script's, or UTF-8 mixed in.
_GARBLED = re.compile(rb"[\xa1-\xff]{4}|(?:[\x81-\x9f][\x40-\xfc]){3}|(?:\xc3|\xe2\x80)[\x80-\xbf]")
_MARKUP = re.compile(r"\s*<(\?xml|!doctype|html|table)", re.IGNORECASE)


def read_text(path: Path, encoding: str | None, report: ImportReport) -> str:
    """The file's text, with no byte-order mark and with every line ending in a line feed."""
    data = _read_bytes(path)
    for signature, advice in _OTHER_FORMATS.items():
        if data.startswith(signature):
            raise ImportRefused(f"This is {advice}")
    text = _decode(data, encoding) if encoding else _decode_detected(data, report)
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if not text or text.isspace():
        raise ImportRefused("The file is empty.")
    if _MARKUP.match(text):
        raise ImportRefused("This is HTML or XML. Export the products as CSV, JSON or YAML.")
    return text


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise ImportRefused(f"The file cannot be read: {error.strerror}.") from error
    if len(data) > limits.FILE_BYTES:
        raise ImportRefused(f"The file is larger than the limit of {limits.FILE_BYTES >> 20} MiB.")
    return data


def _decode(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise _wrong_encoding(data[: error.start].decode(encoding, "replace"), encoding) from error
    except (LookupError, UnicodeError) as error:
        raise ImportRefused(f"{quoted(encoding)} is not a known text encoding.") from error


def _decode_detected(data: bytes, report: ImportReport) -> str:
    found = chardet.detect(
        data, include_encodings=_ENCODINGS, max_bytes=limits.FILE_BYTES, no_match_encoding="utf-8"
    )
    if not found["encoding"]:
        raise ImportRefused("This is not a text file. Export the products as CSV, JSON or YAML.")
    text = _decode(data, found["encoding"])
    if found["encoding"] == "Windows-1252" and (first := re.search(r"[^\0-\x7f]", text)):
        if garbled := _GARBLED.search(data):
            raise _wrong_encoding(text[: garbled.start()], "Windows-1252")
        sample = quoted(text[max(first.start() - 10, 0) : first.start() + 10])
        assumption = f"Not UTF-8, so read as Windows-1252 ({sample}); --encoding names another"
        report.assume(assumption, data.count(b"\n", 0, first.start()) + 1)
    return text


def _wrong_encoding(text_before: str, encoding: str) -> ImportRefused:
    line = text_before.count("\n") + 1
    return ImportRefused(
        f"Line {line} is not {encoding} text. Save the file as UTF-8, or name its encoding,"
        " as in --encoding windows-1251."
    )
