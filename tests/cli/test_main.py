import os
import socket
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from sayso.runtime.bootstrap import exclusive_database_lock


def test_help_lists_plugins_and_imports_nothing_heavy():
    script = (
        "import sys; from sayso.cli.main import create_app\n"
        "create_app()(['--help'], standalone_mode=False)\n"
        "print(sorted({'pydantic', 'fastapi', 'mcp', 'sqlalchemy', 'httpx2'} & set(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "\n  shop " in output
    assert output.endswith("\n[]\n")


def test_version_names_the_release(shell):
    output = shell("--version")
    assert (output.code, output.out) == (0, f"sayso {version('sayso')}\n")


def test_dot_env_is_loaded_and_the_environment_wins(shell):
    del os.environ["SAYSO_DATA_DIR"]
    Path(".env").write_bytes(b"\xef\xbb\xbfSAYSO_DATA_DIR=elsewhere\r\nSAYSO_CONFIG=none.yaml\r\n")
    assert shell("token", "ann").code == 0
    assert Path("elsewhere/master.key").exists()


def test_migrate_makes_the_database(shell):
    assert shell("migrate").code == 0
    assert Path("data/sayso.db").stat().st_size


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("SAYSO_CONFIG", "none.yaml", "none.yaml: cannot be read"),
        ("SAYSO_MASTER_KEY", "short", "SAYSO_MASTER_KEY does not hold a master key"),
        ("SAYSO_DATA_DIR", "sayso.yaml", "sayso.yaml"),
        ("SAYSO_DATABASE_URL", "nonsense", "URL"),
    ],
)
def test_a_bad_setting_is_one_message(shell, variable, value, cause):
    os.environ[variable] = value
    result = shell("serve", "--port", "0")
    assert (result.code, result.out) == (1, "")
    [message] = result.err.splitlines()
    assert cause in message


def test_a_port_in_use_is_one_message(shell):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = shell("serve", "--port", str(port))
    assert result.code == 1
    assert result.err == f"error: Port {port} is in use on 127.0.0.1. Choose another with --port.\n"


def test_a_data_folder_in_use_is_refused(shell):
    with exclusive_database_lock(shell.world.settings):
        result = shell("serve", "--port", "0")
    assert result.code == 1
    assert result.err.startswith("error: Another Sayso process is using")


@pytest.mark.sqlite
def test_a_database_in_use_is_refused_under_any_path(shell, monkeypatch):
    settings = shell.world.settings
    Path("link").symlink_to(settings.data_dir)
    monkeypatch.setenv("SAYSO_DATA_DIR", "another")
    monkeypatch.setenv("SAYSO_DATABASE_URL", "sqlite:///link/sayso.db")
    with exclusive_database_lock(settings):
        result = shell("migrate")
    assert result.code == 1
    assert "sayso.db. Stop it, or set SAYSO_DATABASE_URL elsewhere." in result.err
