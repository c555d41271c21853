import json

import pytest
import typer
from typer.testing import CliRunner

from sayso.cli.commands.redact import MAX_CHARACTERS, redact
from sayso.cli.errors import CommandError, is_expected

LINE = '{"text": "né: jo@example.com"}'
MASKED = {
    "text": "né: <EMAIL_ADDRESS_1>",
    "spans": [{"start": 4, "end": 18, "type": "EMAIL_ADDRESS"}],
}


def run(given, *options):
    app = typer.Typer()
    app.command()(redact)
    return CliRunner().invoke(app, list(options), input=given)


def test_the_same_value_gets_the_same_placeholder():
    result = run("a@example.com, b@example.com\r\na@example.com at 1 Mill Lane\nLeeds")
    assert result.stdout_bytes == (
        b"<EMAIL_ADDRESS_1>, <EMAIL_ADDRESS_2>\r\n<EMAIL_ADDRESS_1> at <STREET_ADDRESS_1>"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\n\n"])
def test_json_lines_however_they_were_saved(encoding, newline):
    result = run(f"{LINE}{newline}{LINE}".encode(encoding), "--json")
    assert list(map(json.loads, result.stdout.splitlines())) == [MASKED, MASKED]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (b"jo@example.com", "is not JSON"),
        (b'["jo@example.com"]', 'has no "text"'),
        (b'{"text": 4111111111111111}', 'has no "text"'),
        (LINE.encode("cp1252"), "is not UTF-8"),
        (b"[" * 100_000, "is nested too deeply"),
        (b'{"text": "%s"}' % (b"a" * (MAX_CHARACTERS + 1)), "is longer than"),
    ],
    ids=range(6),
)
def test_a_bad_line_is_named_but_not_quoted(line, problem):
    result = run(LINE.encode() + b"\n" + line, "--json")
    assert json.loads(result.stdout) == MASKED
    assert isinstance(result.exception, CommandError)
    assert str(result.exception).startswith(f"Line 2 {problem}")
    assert "jo@" not in str(result.exception)


def test_text_that_cannot_be_read_is_not_passed_through():
    result = run("jo@example.com".encode("utf-16-le"))
    assert (result.stdout, type(result.exception)) == ("", CommandError)


def test_a_wrong_model_folder_is_named_from_the_option_or_the_setting(tmp_path, monkeypatch):
    monkeypatch.setenv("SAYSO_NAMES_MODEL", str(tmp_path / "unset"))
    assert "unset is not a spaCy model" in str(run("hello").exception)
    result = run("hello", "--names-model", str(tmp_path / "missing"))
    assert is_expected(result.exception)
    assert "missing is not a spaCy model" in str(result.exception)


def test_recognizers_come_from_the_configuration_and_the_command_line(tmp_path):
    config = tmp_path / "sayso.yaml"
    config.write_text("recognizers: UK_NINO\n")
    result = run("AB123456C, PESEL 44051401359", "--config", config, "--recognizer", "PL_PESEL")
    assert result.stdout == "<UK_NINO_1>, PESEL <PL_PESEL_1>"
    assert "UK_NINO" in run("", "--list-recognizers").stdout.split()


def test_a_wrong_recognizer_is_named_with_its_line(tmp_path):
    config = tmp_path / "sayso.yaml"
    config.write_text("recognizers:\n  - UK_NINO\n  - uk_nhs\n  - US_SSN\n")
    wrong, built_in = str(run("", "--config", config).exception).splitlines()
    assert wrong.startswith(f"{config}:3: recognizers: `uk_nhs` is none") and "UK_NHS" in wrong
    assert built_in.startswith(f"{config}:4: recognizers: US_SSN is always detected")
    assert "`Nope` is none" in str(run("", "--recognizer", "Nope").exception)
