"""Running a server process: its socket, signals and log."""
