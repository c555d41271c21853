from sayso.agents.supervisor import Timing
from tests.support.timeouts import LONG_SECONDS

ON_DEMAND = Timing(
    **dict.fromkeys(("start", "connect", "reconnect", "check_every", "check"), LONG_SECONDS),
    **dict.fromkeys(("min_backoff", "cooldown"), LONG_SECONDS),
)
"""Health checks run only when something asks for one, and never time out."""
