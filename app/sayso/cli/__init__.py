"""The `sayso` command. Commands import heavy modules inside their bodies, to keep --help quick."""
