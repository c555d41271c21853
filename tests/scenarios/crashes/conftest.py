import pytest


@pytest.fixture(autouse=True)
def _bank_outlives_sayso(bank_process):
    pass
