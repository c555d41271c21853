"""The evaluator, which runs a plan as far as the tool results so far allow."""
