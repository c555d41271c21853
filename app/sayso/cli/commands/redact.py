"""`sayso redact`: show what would be masked, with the detector that runs use."""

import io
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sayso.cli.errors import CommandError
from sayso.cli.settings import read_settings

if TYPE_CHECKING:
    from sayso.privacy.detection.detector import Detector
    from sayso.privacy.detection.spans import Span

MAX_CHARACTERS = 1 << 20
# JSON may escape one character as twelve, and the detector needs a whole text at once.
_MAX_JSON_LINE = 16 * MAX_CHARACTERS
_EXAMPLE = 'Each line must be one JSON object, such as {"text": "Call me on 020 7946 0958"}.'


def redact(
    as_json: Annotated[
        bool, typer.Option("--json", help="Read lines of {text}; write lines of {text, spans}.")
    ] = False,
    names_model: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="A spaCy model, to find names. Default: SAYSO_NAMES_MODEL."
        ),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Use its recognizers and names model. Default: SAYSO_CONFIG."
        ),
    ] = None,
    recognizers: Annotated[
        list[str] | None,
        typer.Option("--recognizer", metavar="NAME", help="Add one of Presidio's, as UK_NINO."),
    ] = None,
    list_recognizers: Annotated[
        bool, typer.Option("--list-recognizers", help="Name those that can be added, and stop.")
    ] = False,
) -> None:
    """Replace the personal data in standard input with placeholders."""
    if list_recognizers:
        from sayso.privacy.detection.presidio import available

        print(*sorted(name for name in available() if name.isupper()), sep="\n")
        return
    detector = _detector(config, names_model, recognizers or [])
    numbers: dict[str, dict[str, int]] = {}
    try:
        if as_json:
            for text in _json_texts(_standard_input()):
                spans = detector.detect(text)
                masked = _mask(text, spans, numbers)
                print(json.dumps({"text": masked, "spans": list(map(asdict, spans))}), flush=True)
        else:
            # Read whole, because an address may run over several lines.
            text = _check_text(_standard_input().read(MAX_CHARACTERS + 1), "The input")
            sys.stdout.buffer.write(_mask(text, detector.detect(text), numbers).encode())
    except UnicodeError as error:
        raise CommandError("The input is damaged UTF-16. Save it as UTF-8.") from error


def _detector(config: Path | None, names_model: Path | None, added: list[str]) -> "Detector":
    from sayso.privacy.detection.detector import Detector

    settings = read_settings(config)
    if added:
        from sayso.config.validation import validate_recognizers

        for problem in validate_recognizers(added):
            raise CommandError(f"--recognizer: {problem.cause}. {problem.hint}")
    if not settings.config:
        return Detector(names_model or settings.names_model, added)
    from sayso.runtime.bootstrap import configuration_of

    configuration = configuration_of(settings)
    return Detector(names_model or configuration.names_model, [*configuration.recognizers, *added])


def _mask(text: str, spans: "list[Span]", numbers: dict[str, dict[str, int]]) -> str:
    """`numbers` counts the values of each type in order of appearance, across all calls."""
    pieces, position = [], 0
    for span in spans:
        seen = numbers.setdefault(span.type, {})
        number = seen.setdefault(text[span.start : span.end], len(seen) + 1)
        pieces += [text[position : span.start], f"<{span.type}_{number}>"]
        position = span.end
    return "".join(pieces) + text[position:]


def _standard_input() -> io.TextIOWrapper:
    """Opens it as a stream, for --json. Bad bytes become surrogates, to be reported by line."""
    source = io.BufferedReader(sys.stdin.buffer)  # type: ignore[type-var]
    encoding = json.detect_encoding(source.peek(4)[:4])
    # UTF-16 needs its byte order mark: after a wrong guess, data would pass through unmasked.
    if encoding not in ("utf-8", "utf-8-sig", "utf-16"):
        raise CommandError("The input is not UTF-8 text. Save it as UTF-8.")
    return io.TextIOWrapper(source, encoding, "surrogateescape", newline="")


def _json_texts(source: io.TextIOWrapper) -> Iterator[str]:
    lines = iter(lambda: source.readline(_MAX_JSON_LINE + 1), "")
    for number, line in enumerate(lines, 1):
        where = f"Line {number}"
        if not _check_text(line, where, _MAX_JSON_LINE).strip():
            continue
        try:
            record = json.loads(line.lstrip("\ufeff"), parse_int=float)
        except json.JSONDecodeError as error:
            problem = f"{error.msg}, column {error.colno}"
            raise CommandError(f"{where} is not JSON ({problem}). {_EXAMPLE}") from error
        except RecursionError as error:
            raise CommandError(f"{where} is nested too deeply. {_EXAMPLE}") from error
        if not isinstance(record, dict) or not isinstance(record.get("text"), str):
            raise CommandError(f'{where} has no "text" that is a string. {_EXAMPLE}')
        yield _check_length(record["text"], where, MAX_CHARACTERS)


def _check_text(text: str, where: str, limit: int = MAX_CHARACTERS) -> str:
    # NULs mean binary data, in which the detector would find nothing. Surrogates are bad bytes.
    if "\0" in text or text.encode(errors="ignore").decode() != text:
        raise CommandError(f"{where} is not UTF-8 text. Save it as UTF-8.")
    return _check_length(text, where, limit)


def _check_length(text: str, where: str, limit: int) -> str:
    if len(text) > limit:
        raise CommandError(f"{where} is longer than {limit:,} characters. Split it.")
    return text
