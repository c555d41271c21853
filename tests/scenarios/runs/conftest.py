from tests.support.unhurried import unhurried  # noqa: F401
