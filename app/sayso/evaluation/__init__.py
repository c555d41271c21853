"""`sayso eval`: comparing agent architectures on the same tasks and faults."""
