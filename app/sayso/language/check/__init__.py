"""The checker, which type-checks every branch of a plan and lists its steps before it runs."""
