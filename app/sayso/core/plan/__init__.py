"""Getting a plan: from the request, a playbook or the planner, and past the gates."""
