"""The operations on a person's connections: list, connect and disconnect."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import httpx2

from sayso.agents.accounts.fetching import FlowFailed
from sayso.agents.accounts.grants import MAX_TOKEN_LENGTH, AccountGrant, is_token
from sayso.agents.accounts.sessions import NotListed, TokenRefused
from sayso.contracts.roles import User
from sayso.core import events as e
from sayso.core.fold import apply, fold
from sayso.runtime.accounts.accounts import Accounts
from sayso.runtime.accounts.sign_in import NoSuchAttempt, agent_in
from sayso.runtime.dependencies import Dependencies
from sayso.runtime.errors import NoSuchAgent, ServerFailed, UnusableToken
from sayso.store.errors import Conflict, StoreError, Tampered
from sayso.views.run import utc_datetime
from sayso.views.schemas import ConnectionView


class Connections:
    def __init__(self, deps: Dependencies, wake: Callable[[str], None]) -> None:
        """`wake` has a run driven again."""
        self._deps, self._wake = deps, wake

    async def of(self, user: User) -> list[ConnectionView]:
        return [await self._view(user, accounts) for accounts in self._deps.accounts.values()]

    async def begin(self, user: User, agent: str, redirect_uri: str) -> str:
        """Return the address at which the user signs in to the agent's issuer."""
        try:
            return await self._at(agent).sign_in.begin(user.id, redirect_uri)
        except FlowFailed as error:
            raise ServerFailed(f"You cannot sign in to {agent}: {error}.") from None

    async def finish(self, user: User, state: str, code: str, answered_by: str) -> None:
        """Connect with the issuer's code. With none, only end the attempt.

        Raises `NoSuchAttempt` unless this user began it.
        """
        if (accounts := self._deps.accounts.get(agent_in(state))) is None:
            raise NoSuchAttempt
        attempt = await accounts.sign_in.take(user.id, state)
        try:
            if code:
                grant = await accounts.sign_in.finish(attempt, code, answered_by)
                await asyncio.shield(self._connect(user, accounts, grant))
        except (FlowFailed, NotListed) as error:
            raise ServerFailed(f"{accounts.name} was not connected: {error}.") from None

    async def paste(self, user: User, agent: str, token: str) -> ConnectionView:
        accounts, token = self._at(agent), token.strip().removeprefix("Bearer ")
        if not is_token(token):
            raise UnusableToken(
                f"A token has 1 to {MAX_TOKEN_LENGTH:,} printable ASCII characters, and no space."
            )
        try:
            await asyncio.shield(self._connect(user, accounts, AccountGrant(access_token=token)))
        except TokenRefused:
            raise UnusableToken(f"{agent} does not accept this token.") from None
        except NotListed as error:
            raise ServerFailed(f"The token could not be tried at {agent}: {error}.") from None
        return await self._view(user, accounts)

    async def disconnect(self, user: User, agent: str) -> None:
        await asyncio.shield(self._at(agent).disconnect(user.id))

    @asynccontextmanager
    async def erasing(self, user: User) -> AsyncIterator[None]:
        """Revoke the user's grants if the erasure inside succeeds."""
        held = {}
        for accounts in self._deps.accounts.values():
            with suppress(StoreError):  # A damaged key must not keep a user from erasing it.
                account = await accounts.tokens.account(user.id)
                held[accounts] = account.grant if account else None
        yield
        await asyncio.gather(*(each.let_go(user.id, grant) for each, grant in held.items()))

    def _at(self, agent: str) -> Accounts:
        if agent not in self._deps.accounts:
            raise NoSuchAgent("No agent of that name has `credentials: per_user`.")
        return self._deps.accounts[agent]

    async def _view(self, user: User, accounts: Accounts) -> ConnectionView:
        host = httpx2.URL(accounts.agent.url or "").netloc.decode()
        if (account := await accounts.tokens.account(user.id)) is None:
            return ConnectionView(agent=accounts.name, host=host, status="disconnected")
        return ConnectionView(
            agent=accounts.name,
            host=host,
            status="connected" if account.is_usable else "expired",
            method=account.method,
            connected_at=utc_datetime(account.connected_at),
        )

    async def _connect(self, user: User, accounts: Accounts, grant: AccountGrant) -> None:
        await accounts.connect(user.id, grant)
        cursor = None
        while True:
            page = self._deps.store.runs.page(user_id=user.id, status="waiting", cursor=cursor)
            rows, cursor = await page
            for row in rows:
                with suppress(Tampered):
                    await self._resume(row.id, accounts.name)
            if cursor is None:
                return

    async def _resume(self, run_id: str, agent: str) -> None:
        """End the run's wait, if it is for this agent. A later wait checks for itself."""
        while journal := await self._deps.journals.read(run_id):
            run = fold(journal)
            now = max(time.time(), run.at)
            if not (run.waiting and run.waiting.agent == agent and now < run.waiting.expires_at):
                return
            apply(run, logged := e.LoggedEvent(run.seq + 1, now, e.Connected(agent=agent)))
            with suppress(Conflict):
                await self._deps.journals.append(run, [logged])
                self._deps.watch("committed", logged)
                self._wake(run_id)
                return
