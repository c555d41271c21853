"""`sayso contracts learn`: finds contracts by experiment on a test instance, and proves them."""
