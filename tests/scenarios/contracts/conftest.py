from tests.support.timeouts import no_timeouts  # noqa: F401
