"""Tables for finding runs and writes without opening journals."""
