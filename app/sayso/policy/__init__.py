"""The rules that a plan and its calls must pass: the three gates, the guard and approvals."""
