import os
from pathlib import Path

from sayso.cli.data_folder import DataFolder, ServerInfo

WARNING = "warning: Using the demo shop, not ./sayso.yaml. For that, give --config sayso.yaml.\n"


def test_a_file_that_was_not_named_is_ignored_with_a_warning(shell):
    assert shell("token", "bo").err == ""
    del os.environ["SAYSO_CONFIG"]
    assert shell("token", "bo", "--role", "shopper").err == WARNING
    assert shell("drill", "a.plan").err.startswith(WARNING)
    assert shell("token", "bo", "--config", "sayso.yaml").err == ""
    assert shell("migrate").err == ""


def test_there_is_no_warning_if_the_folders_server_does_not_run_the_shop(shell):
    del os.environ["SAYSO_CONFIG"]
    info = ServerInfo(url="", configuration=Path("sayso.yaml").resolve(), roles={"viewer": ()})
    with DataFolder(shell.world.settings).announcing(info):
        assert shell("token", "bo").err == ""


def test_a_server_logs_the_warning(shell):
    del os.environ["SAYSO_CONFIG"]
    assert '"message": "Using the demo shop, not ./sayso.yaml.' in shell("worker").err
