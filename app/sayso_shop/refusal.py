"""The error with which the shop refuses a request, and the format of prices in its message."""


class Refusal(Exception):
    """The shop refused a request and changed nothing. The message is for the shopper."""


def dollars(cents: int) -> str:
    return f"${cents // 100:,}.{cents % 100:02}"
