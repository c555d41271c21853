"""`sayso redact`: show what would be masked, with the detector that runs use."""

import codecs
import io
import json
import sys
from collections import defaultdict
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

MOST_CHARACTERS = 1 << 20
# JSON may spend twelve characters on one, and the detector needs a whole text at once.
_LONGEST_JSON_LINE = 16 * MOST_CHARACTERS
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
    detector, placeholders = _detector(config, names_model, recognizers or []), _Placeholders()
    try:
        if as_json:
            for text in _texts(_standard_input()):
                spans = detector.detect(text)
                masked = placeholders.put(text, spans)
                print(json.dumps({"text": masked, "spans": list(map(asdict, spans))}), flush=True)
        else:
            # Read whole, because an address may run over several lines.
            text = _checked(_standard_input().read(MOST_CHARACTERS + 1), "The input")
            sys.stdout.buffer.write(placeholders.put(text, detector.detect(text)).encode())
    except UnicodeError as error:
        raise CommandError("The input is damaged UTF-16. Save it as UTF-8.") from error


def _detector(config: Path | None, names_model: Path | None, added: list[str]) -> "Detector":
    from sayso.privacy.detection.detector import Detector

    settings = read_settings(config)
    if added:
        from sayso.config.validation import review_recognizers

        for problem in review_recognizers(added):
            raise CommandError(f"--recognizer: {problem.cause}. {problem.hint}")
    if not settings.config:
        return Detector(names_model or settings.names_model, added)
    from sayso.runtime.bootstrap import configuration_of

    configuration = configuration_of(settings)
    return Detector(names_model or configuration.names_model, [*configuration.recognizers, *added])


class _Placeholders:
    """Numbers the values of each type in the order in which they first appear."""

    def __init__(self) -> None:
        self._numbers: defaultdict[str, dict[str, int]] = defaultdict(dict)

    def put(self, text: str, spans: "list[Span]") -> str:
        pieces, done = [], 0
        for span in spans:
            numbers = self._numbers[span.type]
            number = numbers.setdefault(text[span.start : span.end], len(numbers) + 1)
            pieces += [text[done : span.start], f"<{span.type}_{number}>"]
            done = span.end
        return "".join(pieces) + text[done:]


def _standard_input() -> io.TextIOWrapper:
    """UTF-8, or the UTF-16 that PowerShell writes. Bad bytes stay, to be reported by line."""
    source = io.BufferedReader(sys.stdin.buffer)  # type: ignore[type-var]
    if source.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return io.TextIOWrapper(source, "utf-16", newline="")
    return io.TextIOWrapper(source, "utf-8-sig", "surrogateescape", newline="")


def _texts(source: io.TextIOWrapper) -> Iterator[str]:
    lines = iter(lambda: source.readline(_LONGEST_JSON_LINE + 1), "")
    for number, line in enumerate(lines, 1):
        where = f"Line {number}"
        if not _checked(line, where, _LONGEST_JSON_LINE).strip():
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
        yield _within(record["text"], where, MOST_CHARACTERS)


def _checked(text: str, where: str, limit: int = MOST_CHARACTERS) -> str:
    # NULs mean a binary file or unmarked UTF-16, in which nothing would be found.
    if "\0" in text or text.encode(errors="ignore").decode() != text:
        raise CommandError(f"{where} is not UTF-8 text. Save it as UTF-8.")
    return _within(text, where, limit)


def _within(text: str, where: str, limit: int) -> str:
    if len(text) > limit:
        raise CommandError(f"{where} is longer than {limit:,} characters. Split it.")
    return text
