"""Loading runs for viewers, and delivering new events to streams and long polls."""
