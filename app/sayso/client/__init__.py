"""Sayso's HTTP API from the outside. Nothing here imports the server."""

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
