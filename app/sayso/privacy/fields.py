"""What the name of a field says about the value in it."""

import re

_PERSONAL = re.compile(r"card|phone|mobile|tel|fax|ssn|social|birth|dob|passport", re.IGNORECASE)


def names_personal_data(field: str) -> bool:
    """Whether a number in this field is worth screening, however short it is."""
    return _PERSONAL.search(field) is not None
