"""`sayso drill`: injecting faults to see whether contracts catch them."""
