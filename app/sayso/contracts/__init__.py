"""The configuration as validated data: agents, tools, contracts, roles and the rulebook."""
