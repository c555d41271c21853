"""Running a plan's steps: reads, and `extract` and `delegate`."""
