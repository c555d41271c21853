"""The gateway: an outside agent's tool calls, each made as a run of one step."""
