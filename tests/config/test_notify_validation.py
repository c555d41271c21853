import subprocess
import sys

import pytest

from sayso.config.loader import ConfigurationError, load_configuration
from tests.support.receiver import SECRET

GOOD = {"webhook": "https://hooks.example.com/hush", "secret": SECRET}


def load(tmp_path, *entries):
    """Each entry's keys are on lines of their own, from line 3 on."""
    lines = ["roles: {manager: [refunds:approve]}", "notify:"]
    for entry in entries:
        for index, (key, value) in enumerate(entry.items()):
            lines.append(f"  {' ' if index else '-'} {key}: {value}")
    (path := tmp_path / "sayso.yaml").write_text("\n".join(lines))
    return load_configuration(path, {"SECRET": f"{SECRET}\r\n", "EMPTY": ""})


@pytest.mark.parametrize(
    ("entry", "line", "cause"),
    [
        (GOOD | {"webhook": "hooks.example.com/hush"}, 3, "not an HTTP address"),
        (GOOD | {"webhook": "https://example.com:99999/hush"}, 3, "not an HTTP address"),
        (GOOD | {"webhook": "${EMPTY:-}"}, 3, "nothing says where"),
        (GOOD | {"secret": "hush"}, 4, "at least 16 bytes in base64"),
        (GOOD | {"secret": "hush, this is long but is not base64"}, 4, "base64"),
        ({"webhook": GOOD["webhook"]}, 3, "needs a `secret`"),
        (GOOD | {"events": "[waiting, wating]"}, 5, "'waiting', 'decided'"),
        (GOOD | {"events": "[]"}, 5, "this is empty"),
        (GOOD | {"by": "refund:approve"}, 5, "refunds:approve"),
        (GOOD | {"name": "a b"}, 5, "cannot be a name"),
        (GOOD | {"event": "waiting"}, 5, "no such key"),
        (GOOD | {"apprise": "json://example.com/hush"}, 3, "exactly one"),
        ({"events": "waiting"}, 3, "exactly one"),
        ({"events": "waiting", "apprise": "slak://hush/hush/hush"}, 4, "Apprise cannot use"),
        ({"apprise": "slack://hush"}, 3, "Apprise cannot use"),
        ({"apprise": "json://example.com/hush", "secret": SECRET}, 4, "only goes with `webhook`"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_without_secrets(tmp_path, caplog, entry, line, cause):
    with pytest.raises(ConfigurationError) as error:
        load(tmp_path, entry)
    assert f"sayso.yaml:{line}: notify" in str(error.value)
    assert cause in str(error.value)
    assert "hush" not in str(error.value) + caplog.text


def test_one_receiver_cannot_have_two_secrets(tmp_path):
    other = GOOD | {"secret": f"whsec_{'A' * 32}"}
    with pytest.raises(ConfigurationError, match=r":5: .* same URL and another secret"):
        load(tmp_path, GOOD, other)
    assert len(load(tmp_path, GOOD, other | {"name": "new"}).notify) == 2


def test_short_forms(tmp_path):
    entry = GOOD | {"secret": "${SECRET}", "events": "waiting, failed", "by": "refunds:*"}
    configuration = load(tmp_path, entry)
    [receiver] = configuration.notify
    assert (receiver.events, receiver.by) == (("waiting", "failed"), ("refunds:*",))
    assert receiver.secret.get_secret_value() == SECRET
    assert "hush" not in repr(configuration) + configuration.model_dump_json()


@pytest.mark.slow
def test_apprise_is_imported_only_if_it_is_configured(tmp_path):
    load(tmp_path, GOOD)
    script = """
import pathlib, sys, sayso.cli.server.hosting, sayso.config.loader as loader
loader.load_configuration(pathlib.Path("sayso.yaml"))
sys.exit("apprise" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
