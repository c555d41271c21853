"""`sayso drill`: injects faults to see whether contracts catch them."""
