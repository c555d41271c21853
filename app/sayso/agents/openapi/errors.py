"""What can be wrong with a document, one of its operations, or a call's arguments."""


class BadDocument(Exception):
    """The whole document is refused. The message has the place and the cause."""


class BadOperation(Exception):
    """One operation is left out."""


class BadArgument(Exception):
    """The call is not sent. The message never quotes a value, since a planner may see it."""
