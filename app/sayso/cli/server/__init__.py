"""Process-level concerns: the socket, signals, logging and garbage collection."""
