"""The personal values in a run, and the fragments that a plan cuts from them."""
