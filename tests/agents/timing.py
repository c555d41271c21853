from sayso.agents.supervisor import Timing
from tests.support.patience import LONG

ON_DEMAND = Timing(
    **dict.fromkeys(("start", "connect", "reconnect", "check_every", "check"), LONG),
    **dict.fromkeys(("min_backoff", "cooldown"), LONG),
)
"""Health checks run only when something asks for one, and never time out."""
