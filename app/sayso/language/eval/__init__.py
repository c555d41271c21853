"""Evaluating a plan as far as the known results allow."""
