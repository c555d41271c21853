"""From a file's bytes to its text."""

import codecs
import re
from pathlib import Path

from sayso_shop.importer import limits
from sayso_shop.importer.report import ImportRefused, ImportReport, quoted

# UTF-32 comes first, because its little-endian mark starts like UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_SAVE_AS_CSV = 'Save the sheet as "CSV UTF-8" and import that.'
_OTHER_FORMATS = {
    b"PK\x03\x04": f"a workbook (.xlsx, .ods, .numbers) or a ZIP archive. {_SAVE_AS_CSV}",
    b"\xd0\xcf\x11\xe0": f"an Excel workbook (.xls). {_SAVE_AS_CSV}",
    b"\x1f\x8b": "a gzip archive. Unpack it first.",
    b"%PDF": "a PDF document. Export the products as CSV, JSON or YAML.",
    b"SQLite format": "an SQLite database. Export the products as CSV, JSON or YAML.",
}
_MARKUP = re.compile(r"\s*<(\?xml|!doctype|html|table)", re.IGNORECASE)
# Western words have an accent here and there. Other scripts fill whole words with high bytes.
_OTHER_SCRIPT = re.compile(rb"[\xa1-\xff]{4}|(?:[\x81-\x9f][\x40-\xfc]){3}")


def read_text(path: Path, encoding: str | None, report: ImportReport) -> str:
    """The file's text, with no byte-order mark and with every line ending in a line feed."""
    data = _read_bytes(path)
    for signature, advice in _OTHER_FORMATS.items():
        if data.startswith(signature):
            raise ImportRefused(f"This is {advice}")
    encoding = encoding or _evident_encoding(data)
    text = _decode(data, encoding) if encoding else _decode_unmarked(data, report)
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


def _evident_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    # In UTF-16, every other byte of a mostly Latin header is zero.
    for encoding, high_bytes in (("utf-16-le", data[1:200:2]), ("utf-16-be", data[0:200:2])):
        if high_bytes.count(0) > len(high_bytes) / 2:
            return encoding
    return None


def _decode(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise _wrong_encoding(line, encoding) from error
    except (LookupError, UnicodeError) as error:
        raise ImportRefused(f"{quoted(encoding)} is not a known text encoding.") from error


def _decode_unmarked(data: bytes, report: ImportReport) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        start = error.start
    if b"\0" in data[:4096]:
        raise ImportRefused("This is not a text file. Export the products as CSV, JSON or YAML.")
    line = data.count(b"\n", 0, start) + 1
    partly_utf8 = not data.decode(errors="ignore").isascii()
    if partly_utf8 or _OTHER_SCRIPT.search(data):
        raise _wrong_encoding(line, "UTF-8")
    text = _decode(data, "windows-1252")
    sample = quoted(text[max(start - 10, 0) : start + 10])
    report.assume(f"Not UTF-8, so read as Windows-1252 ({sample}); --encoding names another", line)
    return text


def _wrong_encoding(line: int, encoding: str) -> ImportRefused:
    return ImportRefused(
        f"Line {line} is not {encoding} text. Save the file as UTF-8, or name its encoding,"
        " as in --encoding windows-1251."
    )
