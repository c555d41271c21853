"""`sayso contracts schema`: print the configuration's JSON Schema."""

from typing import TYPE_CHECKING

from sayso.cli.ui.text import print_json

if TYPE_CHECKING:
    pass


def schema() -> None:
    """Print the configuration's JSON Schema, for editors."""
    from sayso.config.schema import configuration_schema

    print_json(configuration_schema())
