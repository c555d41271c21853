"""A person's sign-in at an agent's issuer, from the link that they follow to the code's exchange.

The attempt is stored under the user who began it, so only they can finish it, on any replica.
"""

import secrets
import time

from sayso.agents.accounts import discovery, grants
from sayso.agents.accounts.discovery import AuthorizationServer, RegisteredClient
from sayso.agents.accounts.grants import ATTEMPT_SECONDS, AccountGrant, PendingSignIn
from sayso.contracts.configuration import Agent
from sayso.store.store import Store


class NoSuchAttempt(Exception):
    """The user began no such attempt, or it is used or too old."""


def agent_in(state: str) -> str:
    return state.partition(".")[0]


class AccountSignIn:
    def __init__(self, name: str, agent: Agent, store: Store) -> None:
        self._name, self._agent = name, agent
        self._credentials, self._records = store.credentials, store.agent_records
        self._row_name = f"attempt {name} {agent.url}"

    async def begin(self, user_id: str, redirect_uri: str) -> str:
        """Returns the address at which the user signs in. It replaces their earlier attempt."""
        issuer, client = await discovery.discover(self._agent), None
        if not discovery.configured_client(self._agent):
            # An issuer that has forgotten a client never sends the browser back to say so.
            never_returned = await self._credentials.get(user_id, self._row_name) is not None
            client = await self._registered(issuer, redirect_uri, anew=never_returned)
        prefix = f"{self._name}."
        attempt, url = await grants.begin(self._agent, issuer, client, redirect_uri, prefix)
        await self._credentials.put(user_id, self._row_name, attempt.model_dump())
        return url

    async def take(self, user_id: str, state: str) -> PendingSignIn:
        """Returns the attempt to only one caller. Raises `NoSuchAttempt`."""
        if stored := await self._credentials.get(user_id, self._row_name):
            attempt = PendingSignIn.model_validate(stored.data)
            same = secrets.compare_digest(attempt.state.encode(), state.encode(errors="replace"))
            if same and await self._credentials.delete(stored) and time.time() < attempt.expires_at:
                return attempt
        raise NoSuchAttempt

    async def finish(self, attempt: PendingSignIn, code: str, answered_by: str) -> AccountGrant:
        try:
            return await grants.exchange(self._agent, attempt, code, answered_by)
        except grants.GrantRefused:
            if attempt.client:  # The issuer may have forgotten it, so the next attempt registers.
                name = self._record_name(attempt.issuer, attempt.redirect_uri)
                await self._records.put(name, {}, await self._records.get(name))
            raise

    async def _registered(
        self, issuer: AuthorizationServer, redirect_uri: str, *, anew: bool
    ) -> RegisteredClient:
        """All users share one registration, since issuers limit how many a host may make."""
        record = await self._records.get(name := self._record_name(issuer, redirect_uri))
        if record and record.data and not anew:
            client = RegisteredClient.model_validate(record.data)
            if client.expires_at is None or time.time() + ATTEMPT_SECONDS < client.expires_at:
                return client
        client = await discovery.register(self._agent, issuer, redirect_uri)
        await self._records.put(name, client.model_dump(), record)
        return client

    def _record_name(self, issuer: AuthorizationServer, redirect_uri: str) -> str:
        places = issuer.registration_url, issuer.token_url, redirect_uri
        return f"client {self._name} {places} {issuer.scope}"
