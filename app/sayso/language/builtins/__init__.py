"""The functions, methods and operators that a plan may use."""
