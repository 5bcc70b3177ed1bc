"""Tables for the test servers, and a server behind OAuth."""

import base64
import hashlib
import itertools
import json
import socket
import subprocess
import sys
from urllib.parse import parse_qsl, urlencode

from tests.support.command import ROOT, wait_until
from tests.support.server import Response, Server


def table(name, script, *arguments):
    command = [sys.executable, str(ROOT / f"tests/support/{script}.py"), *arguments]
    return f"[tools.{name}]\nmcp = {json.dumps(command)}\n"


def listen(cleanup, script, *arguments, port):
    """Start a server on that port, and wait for it."""
    command = [sys.executable, ROOT / f"tests/support/{script}.py", *arguments, str(port)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = cleanup.enter_context(subprocess.Popen(command, **quiet))
    cleanup.callback(process.kill)

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(is_listening)
    return process


class Guarded(Server):
    """An MCP server and its authorization server. Its tool `whoami` gives away the token that it got."""

    def __init__(self):
        super().__init__(self._respond)
        self.valid, self.grants, self.revoked = {}, [], []  # `valid` has each token's scope
        self.scope_for_calls, self.moved_to = "", None
        self._numbers, self._asked = itertools.count(1), {}

    def _respond(self, request):
        if "oauth-protected-resource" in request.path:
            return Response({"resource": f"{self.url}/mcp", "authorization_servers": [self.url]})
        if "oauth-authorization-server" in request.path:
            names = {"authorization": "authorize", "token": "token", "registration": "register"}
            endpoints = {f"{key}_endpoint": f"{self.url}/{path}" for key, path in names.items()}
            offers = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
            return Response(
                {"issuer": self.url, "revocation_endpoint": f"{self.url}/revoke", **endpoints, **offers}
            )
        if request.path == "/register":
            return Response({**request.body, "client_id": "registered"}, 201)
        if request.path == "/authorize":
            self._asked = request.query
            back = (
                f"{request.query['redirect_uri']}?{urlencode({'code': 'c', 'state': request.query['state']})}"
            )
            return Response(status=302, headers={"location": back})
        if request.path == "/revoke":
            self.revoked.append(dict(parse_qsl(request.body.decode()))["token"])
            return Response({})
        if request.path == "/token":
            return self._token(dict(parse_qsl(request.body.decode())), request.headers)
        return self._mcp(request) if request.path == "/mcp" else Response(status=404)

    def _token(self, form, headers):
        self.grants.append(form["grant_type"])
        if form["grant_type"] == "authorization_code":
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            assert proof.decode().rstrip("=") == self._asked["code_challenge"]
        known = f"Basic {base64.b64encode(b'robot:s3cret-of-the-robot').decode()}"
        if form["grant_type"] == "client_credentials" and headers.get("authorization") != known:
            return Response({"error": "invalid_client"}, 401)
        token = f"access-{next(self._numbers)}-k9Zq7LmP"
        self.valid[token] = self._asked.get("scope", "")
        return Response({"access_token": token, "refresh_token": f"refresh-{token}", "token_type": "Bearer"})

    def _mcp(self, request):
        token, message = request.headers.get("authorization", "").removeprefix("Bearer "), request.body
        if token not in self.valid:
            where = f'Bearer resource_metadata="{self.url}/.well-known/oauth-protected-resource/mcp"'
            return Response(status=401, headers={"www-authenticate": where})
        if self.moved_to:
            return Response(status=307, headers={"location": self.moved_to})
        if "id" not in message:
            return Response(status=202 if message else 405)
        if message["method"] == "tools/call" and self.scope_for_calls not in self.valid[token]:
            more = f'Bearer error="insufficient_scope", scope="{self.scope_for_calls}"'
            return Response(status=403, headers={"www-authenticate": more})
        info = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "guarded", "version": "1"}}
        results = {
            "initialize": {"capabilities": {"tools": {}}, **info},
            "tools/list": {"tools": [{"name": "whoami", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": f"You are {token}"}]},
        }
        if message["method"] not in results:
            return Response(
                {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "No"}}
            )
        return Response({"jsonrpc": "2.0", "id": message["id"], "result": results[message["method"]]})
