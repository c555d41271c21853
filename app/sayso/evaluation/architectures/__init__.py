"""The architectures that are compared: four baselines, which exist only here, and Sayso."""
