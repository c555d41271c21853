"""Everyone's accounts at one agent with `credentials: per_user`, and the calls made with them."""

import logging
from functools import partial
from typing import Any

from sayso.agents.accounts import grants
from sayso.agents.accounts.fetching import FlowFailed
from sayso.agents.accounts.grants import AccountGrant
from sayso.agents.accounts.sessions import PerUserAgent
from sayso.contracts.messages import ToolReply
from sayso.runtime.accounts.sign_in import AccountSignIn
from sayso.runtime.accounts.tokens import AccountTokens
from sayso.runtime.accounts.tool_list import SharedToolList
from sayso.store.errors import StoreError
from sayso.store.store import Store

log = logging.getLogger(__name__)

_NOT_CONNECTED = ToolReply("unsent", "your account is not connected", unauthorized=True)


class Accounts:
    def __init__(self, name: str, server: PerUserAgent, store: Store) -> None:
        self.name, self.agent, self.server = name, server.agent, server
        self.tokens = AccountTokens(name, server.agent, store.credentials)
        self.sign_in = AccountSignIn(name, server.agent, store)
        self.tools = SharedToolList(name, server, store)

    async def connect(self, user_id: str, grant: AccountGrant) -> None:
        """Stores the grant if the server accepts it. Raises `TokenRefused` or `NotListed`."""
        await self.tools.offer(user_id, await self.server.list_tools(user_id, grant))
        await self.tokens.save(user_id, grant)

    async def disconnect(self, user_id: str) -> None:
        await self.let_go(user_id, await self.tokens.delete(user_id))

    async def let_go(self, user_id: str, deleted: AccountGrant | None) -> None:
        """Ends what is left of an account whose tokens have been deleted."""
        self.server.forget(user_id)
        await self.tools.release(user_id)
        try:
            if deleted:
                await grants.revoke(self.agent, deleted)
        except FlowFailed as error:
            log.warning("A token for %s was deleted, but not revoked: %s.", self.name, error)

    async def call(
        self, user_id: str, tool: str, args: dict[str, Any], timeout: float
    ) -> ToolReply:
        """Never raises. An `unsent` reply is `unauthorized` only if the user must connect."""
        try:
            return await self._call(user_id, tool, args, timeout)
        except FlowFailed as error:
            return ToolReply("unsent", f"no access token: {error}")
        except StoreError:  # The store is used only while nothing has been sent.
            return ToolReply("unsent", "the database was out of reach")

    async def _call(
        self, user_id: str, tool: str, args: dict[str, Any], timeout: float
    ) -> ToolReply:
        """The row is read for each call, so a disconnect at any replica holds at once."""
        on_listed, refused = partial(self.tools.offer, user_id), None
        for _ in ("the stored token", "a refreshed one"):
            if (grant := await self.tokens.usable(user_id, refused)) is None:
                return _NOT_CONNECTED
            reply = await self.server.call(user_id, grant, tool, args, timeout, on_listed)
            if not (reply.unauthorized and reply.kind == "unsent"):
                return reply
            refused = grant
        assert refused
        await self.tokens.expire(user_id, refused)
        return _NOT_CONNECTED
