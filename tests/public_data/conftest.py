"""Tests on public data sets. Run them with `pytest -m data --data PATH`; `-s` prints figures."""

import pytest


@pytest.fixture(scope="session")
def data(pytestconfig):
    """The folder that holds one folder for each data set."""
    folder = pytestconfig.getoption("data")
    if folder is None:
        pytest.skip("needs --data PATH")
    if not folder.is_dir():
        pytest.fail(f"--data: {folder} is not a folder", pytrace=False)
    return folder.resolve()
