"""Sends one notice to one receiver: a signed webhook, or a service that Apprise reaches."""
