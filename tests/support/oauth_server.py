"""A notebook for each person, behind the MCP SDK's own authorization server and bearer checks.

async with protected_server() as notes:
    notes.configure(world)                      # an agent `notes`, with `credentials: per_user`
    async with world.serving() as ann:
        await notes.connect(ann, "ann@notes")   # the whole flow, as her browser would make it
"""

import json
import secrets
import threading
import time
from collections import defaultdict
from contextlib import asynccontextmanager, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import httpx2
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken
from pydantic import BaseModel
from starlette.responses import JSONResponse

from sayso.agents.http import tls_context
from tests.support.timeouts import long_limits
from tests.support.world import listening

ADD = 'notes.add(text="buy milk")\nanswer("Noted.")'
WHO = "answer(notes.read().owner)"
TOOLS = {
    "read": {"effect": "read"},
    "echo": {"effect": "read"},
    "add": {
        "effect": "write",
        "after": "notes.read()",
        "ensure": "args.text in after.texts",
        "settle": 0.05,
        "undo": "notes.remove(text=args.text)",
        "approval": [],
    },
    "remove": {
        "effect": "write",
        "after": "notes.read()",
        "ensure": "args.text not in after.texts",
        "settle": 0.05,
        "approval": [],
    },
}


class Notebook(BaseModel):
    owner: str
    texts: list[str]


class Issuer:
    """Each refresh token works once. Using one again ends the account's grants."""

    def __init__(self, resource):
        self.resource, self.lifetime, self.signed_in = resource, 3600, None
        self.clients, self.codes, self.access, self.refresh, self.spent = {}, {}, {}, {}, {}
        self.issued, self.refreshes = [], 0

    def personal_token(self, account, token=None):
        return self._issue(account, "personal", self.resource, token).access_token

    def expire(self, account):
        self.access = {k: v for k, v in self.access.items() if v.subject != account}

    def revoke(self, account):
        self.expire(account)
        self.refresh = {k: v for k, v in self.refresh.items() if v.subject != account}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        back = str(params.redirect_uri)
        if self.signed_in is None:
            return construct_redirect_uri(back, error="access_denied", state=params.state)
        code = AuthorizationCode(
            **params.model_dump(exclude={"state"}),
            code=secrets.token_urlsafe(),
            expires_at=time.time() + 60,
            client_id=client.client_id,
            subject=self.signed_in,
        )
        self.codes[code.code] = code
        return construct_redirect_uri(back, code=code.code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, code):
        return self._issue(code.subject, client.client_id, code.resource)

    async def load_refresh_token(self, client, refresh_token):
        if refresh_token in self.spent:
            self.revoke(self.spent[refresh_token])
        return self.refresh.get(refresh_token)

    async def exchange_refresh_token(self, client, old, scopes):
        self.refreshes += 1
        self.spent[old.token] = self.refresh.pop(old.token).subject
        return self._issue(old.subject, client.client_id, old.resource)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.revoke(token.subject)

    def _issue(self, account, client_id, resource, token=None):
        common = {"client_id": client_id, "scopes": ["notes"], "resource": resource}
        access, refresh = token or secrets.token_urlsafe(), secrets.token_urlsafe()
        self.access[access] = AccessToken(token=access, subject=account, **common)
        self.refresh[refresh] = RefreshToken(token=refresh, subject=account, **common)
        self.issued += access, refresh
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=self.lifetime)


class ProtectedServer:
    def __init__(self):
        self.texts, self.requests = defaultdict(list), []
        self.answers = {}
        """By path: a response to give in place of the real one."""
        self.before_call = self.after_call = lambda tool: None
        """If `after_call` returns a response, it replaces the tool's, as a proxy's might."""

    def build(self, origin):
        self.origin, self.url = origin, f"{origin}/mcp"
        self.issuer = Issuer(self.url)
        auth = AuthSettings(
            issuer_url=origin,
            resource_server_url=self.url,
            validate_token_resource=True,
            required_scopes=["notes"],
            client_registration_options=ClientRegistrationOptions(enabled=True),
            revocation_options=RevocationOptions(enabled=True),
        )
        self.mcp = MCPServer("notes", auth=auth, auth_server_provider=self.issuer)

        @self.mcp.tool()
        async def read() -> Notebook:
            owner = get_access_token().subject
            return Notebook(owner=owner, texts=self.texts[owner])

        @self.mcp.tool()
        async def echo() -> str:
            return f"You sent {get_access_token().token}."

        @self.mcp.tool()
        async def add(text: str) -> str:
            self.texts[get_access_token().subject].append(text)
            return "ok"

        @self.mcp.tool()
        async def remove(text: str) -> str:
            self.texts[get_access_token().subject].remove(text)
            return "ok"

        self._app = self.mcp.streamable_http_app(json_response=True)

    async def __call__(self, scope, receive, send):
        self.requests.append(scope["path"])
        if answer := self.answers.get(scope["path"]):
            return await answer(scope, receive, send)
        headers = dict(scope["headers"])
        if headers.get(b"mcp-method") != b"tools/call":
            return await self._app(scope, receive, send)
        tool, held = headers[b"mcp-name"].decode(), []

        async def hold(message):
            held.append(message)

        self.before_call(tool)
        await self._app(scope, receive, hold)
        if answer := self.after_call(tool):
            return await answer(scope, receive, send)
        for message in held:
            await send(message)
        return None

    def serve(self, path, document, status=200, **headers):
        self.answers[path] = JSONResponse(document, status, headers)

    def configure(self, world, **settings):
        """Returns the agent's settings, which the test may change."""
        agent = {"url": self.url, "credentials": "per_user", "trusted": True}
        agent |= {"tools": json.loads(json.dumps(TOOLS))} | settings
        world.configuration.setdefault("agents", {})["notes"] = agent
        world.configuration["roles"]["customer"].append("notes:*")
        return agent

    async def sign_in(self, person, account):
        """Begins a connection and signs in at the issuer. Returns where it sends the browser."""
        begun = await person.json("POST", "/v1/connections/notes/authorize")
        self.issuer.signed_in = account
        async with httpx2.AsyncClient(verify=tls_context()) as browser:
            response = await browser.get(begun["url"])
        assert response.status_code == 302, response.text
        return response.headers["location"]

    async def connect(self, person, account):
        response = await person.request("GET", await self.sign_in(person, account))
        assert response.headers["location"] == "/#/connections?connected=notes"


@asynccontextmanager
async def protected_server():
    server = ProtectedServer()

    async def app(scope, receive, send):
        await server(scope, receive, send)

    async with listening(app) as origin:
        server.build(origin)
        async with server.mcp.session_manager.run():
            yield server


SECRET = "client secret+of/the:agent"
SCHEMA = {"type": "object", "properties": {"to": {"type": "string"}}}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "serverInfo": {"name": "guarded", "version": "1"},
    },
    "tools/list": {"tools": [{"name": name, "inputSchema": SCHEMA} for name in ("echo", "fail")]},
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        status, answer = self.issue(body) if self.path == "/token" else self.serve(json.loads(body))
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def issue(self, body):
        server = self.server
        server.grants.append((self.headers["authorization"], dict(parse_qsl(body))))
        token = f"issued-to-sayso-{len(server.grants)}"
        server.valid.add(token)
        return server.token_error or (200, {"access_token": token, "expires_in": 1000})

    def serve(self, request):
        server, method = self.server, request["method"]
        token = self.headers["authorization"].removeprefix("Bearer ")
        server.heard.append(str(self.headers))
        if method == "tools/call":
            server.calls.append(token)
        if token not in server.valid:
            return 401, {"error": "invalid_token"}
        if method == "tools/call":
            content = server.says | {"headers": dict(self.headers)}
            result = {"content": [{"type": "text", "text": json.dumps(content)}]}
            failed = request["params"]["name"] == "fail"
            result |= {"isError": True} if failed else {"structuredContent": content}
        elif not (result := RESULTS.get(method)):
            return 400 if "id" in request else 202, {}
        return 200, {"jsonrpc": "2.0", "id": request["id"], "result": result}

    def log_message(self, *_):
        pass


class _BurstTolerantServer(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def oauth_server():
    with _BurstTolerantServer(("127.0.0.1", 0), _Handler) as server:
        origin = f"http://127.0.0.1:{server.server_port}"
        server.url = f"{origin}/mcp"
        server.oauth = {"token_url": f"{origin}/token", "client_id": "sayso"}
        server.oauth["client_secret"] = SECRET
        server.grants, server.calls, server.heard, server.valid = [], [], [], set()
        server.says, server.token_error = {}, None
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            with long_limits("sayso.agents.oauth.FETCH_SECONDS"):
                yield server
        finally:
            server.shutdown()
