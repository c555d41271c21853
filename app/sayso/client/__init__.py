"""A Python client for Sayso's HTTP API. It imports nothing of the server."""

from sayso.client.asynchronous import AsyncClient
from sayso.client.blocking import Client
from sayso.client.errors import Problem, SaysoError, Unreachable
from sayso.client.models import Event, Run, Verification

__all__ = [
    "AsyncClient",
    "Client",
    "Event",
    "Problem",
    "Run",
    "SaysoError",
    "Unreachable",
    "Verification",
]
