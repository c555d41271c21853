"""People's stored tokens for one agent, and their refreshing.

An issuer may replace the refresh token at each use, and end the grant if an old one comes again. So
only the holder of the row's lock refreshes, and every other call, in any process, waits for it.
"""

import asyncio
import logging
import math
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from sayso.agents.accounts import grants
from sayso.agents.accounts.fetching import FETCH_SECONDS, FlowFailed
from sayso.agents.accounts.grants import AccountGrant, GrantRefused
from sayso.backoff import backoff
from sayso.contracts.configuration import Agent
from sayso.contracts.contract import Frozen
from sayso.store.credentials import CredentialStore, StoredCredential
from sayso.store.errors import Unavailable

log = logging.getLogger(__name__)

LOCK_SECONDS = 3 * FETCH_SECONDS
RETRY_SECONDS = 1.0  # After a failed refresh, so that a busy user cannot flood the issuer.
_POLL_SECONDS, _MAX_POLL_SECONDS = 0.02, 0.5
_SAVE_RETRIES = 7


class Account(Frozen):
    method: Literal["oauth", "token"]
    connected_at: float
    grant: AccountGrant | None
    """None once the server or its issuer has stopped accepting it."""
    failure: str = ""
    """Why the latest refresh failed. None is tried again before `retry_at`."""
    retry_at: float = 0

    @property
    def is_usable(self) -> bool:
        grant = self.grant
        return bool(grant and (grant.refresh_token or time.time() < (grant.expires_at or math.inf)))


@dataclass(frozen=True, slots=True)
class _Row:
    stored: StoredCredential
    account: Account


class AccountTokens:
    def __init__(self, name: str, agent: Agent, credentials: CredentialStore) -> None:
        self._name, self._agent, self._credentials = name, agent, credentials
        # With the URL in the name, no token is sent to a server that it was not given for.
        self._row_name = f"account {name} {agent.url}"
        self._refreshing: set[asyncio.Task[AccountGrant | None]] = set()

    async def account(self, user_id: str) -> Account | None:
        row = await self._read(user_id)
        return row.account if row else None

    async def is_connected(self, user_id: str) -> bool:
        account = await self.account(user_id)
        return bool(account and account.is_usable)

    async def save(self, user_id: str, grant: AccountGrant) -> None:
        method: Literal["oauth", "token"] = "oauth" if grant.issuer else "token"
        account = Account(method=method, connected_at=time.time(), grant=grant)
        await self._credentials.put(user_id, self._row_name, account.model_dump())

    async def delete(self, user_id: str) -> AccountGrant | None:
        """Returns the grant that was deleted."""
        while row := await self._read(user_id):
            if await self._credentials.delete(row.stored):
                return row.account.grant
        return None

    async def usable(
        self, user_id: str, refused: AccountGrant | None = None
    ) -> AccountGrant | None:
        """Returns a grant other than `refused`, or None if the user must connect.

        Raises `FlowFailed` if it needs a refresh that the issuer cannot give now.
        """
        polls = 0
        while (row := await self._read(user_id)) and (grant := row.account.grant):
            now = time.time()
            is_dead = grant == refused or now >= (grant.expires_at or math.inf)
            is_due = grant.refresh_token and now >= (grant.renew_at or math.inf)
            if now < row.stored.locked_until:
                await asyncio.sleep(backoff(polls, _POLL_SECONDS, _MAX_POLL_SECONDS))
                polls += 1
            elif not (is_dead or is_due):
                return grant
            elif now < row.account.retry_at:
                if is_dead:
                    raise FlowFailed(row.account.failure)
                return grant
            else:
                # A cancelled run must not lose the only copy of the new refresh token.
                task = asyncio.create_task(self._refresh(row, grant))
                self._refreshing.add(task)
                task.add_done_callback(self._refreshing.discard)
                if fresh := await asyncio.shield(task):
                    return fresh
        return None

    async def expire(self, user_id: str, refused: AccountGrant) -> None:
        """Drops the grant, unless it has been replaced meanwhile."""
        row = await self._read(user_id)
        if row and row.account.grant == refused:
            await self._replace(row, grant=None)

    async def close(self) -> None:
        await asyncio.gather(*self._refreshing, return_exceptions=True)

    async def _refresh(self, row: _Row, grant: AccountGrant) -> AccountGrant | None:
        """Returns the new grant, or None if the row must be read again."""
        if not await self._credentials.lock(row.stored, LOCK_SECONDS):
            return None
        try:
            fresh = await grants.refresh(self._agent, grant)
        except GrantRefused:
            await self._replace(row, grant=None)
        except FlowFailed as error:
            log.warning("A token for %s was not refreshed: %s.", self._name, error)
            await self._replace(row, failure=str(error), retry_at=time.time() + RETRY_SECONDS)
        else:
            return fresh if await self._replace(row, grant=fresh, failure="", retry_at=0) else None
        return None

    async def _replace(self, row: _Row, **changes: object) -> bool:
        """Retries through a short outage, since a new refresh token exists nowhere else."""
        data = row.account.model_copy(update=changes).model_dump()
        for retry in range(_SAVE_RETRIES):
            with suppress(Unavailable):
                return await self._credentials.replace(row.stored, data)
            await asyncio.sleep(backoff(retry, 0.2, 3))
        return await self._credentials.replace(row.stored, data)

    async def _read(self, user_id: str) -> _Row | None:
        stored = await self._credentials.get(user_id, self._row_name)
        return _Row(stored, Account.model_validate(stored.data)) if stored else None
