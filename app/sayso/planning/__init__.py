"""Makes a plan for a request that has none, from a playbook or with a model."""
