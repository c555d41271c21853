"""The service that routes and commands call, and the engine that drives its runs."""
