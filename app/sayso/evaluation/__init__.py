"""`sayso eval`: compares agent architectures on the same tasks and faults."""
