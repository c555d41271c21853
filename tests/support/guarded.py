"""An MCP server over HTTP that requires a token, and the issuer of those tokens, on one port.

    with guarded() as server:
        agent = {"url": server.url, "oauth": server.oauth, "tools": {...}}

Tools: `echo` answers with `server.says` and the request's headers; `fail` does so as an error.
"""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from tests.support.patience import lengthened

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
        return server.trouble or (200, {"access_token": token, "expires_in": 1000})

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
def guarded():
    with _BurstTolerantServer(("127.0.0.1", 0), _Handler) as server:
        origin = f"http://127.0.0.1:{server.server_port}"
        server.url = f"{origin}/mcp"
        server.oauth = {"token_url": f"{origin}/token", "client_id": "sayso"}
        server.oauth["client_secret"] = SECRET
        server.grants, server.calls, server.heard, server.valid = [], [], [], set()
        server.says, server.trouble = {}, None
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            with lengthened("sayso.agents.oauth.FETCH_SECONDS"):
                yield server
        finally:
            server.shutdown()
