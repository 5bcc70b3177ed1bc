"""Helpers that configure and start the test MCP servers, and an MCP server that requires OAuth."""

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


def server_table(name, script, *arguments):
    """Return a tools.toml table that runs a script from tests/support as an MCP server."""
    command = [sys.executable, str(ROOT / f"tests/support/{script}.py"), *arguments]
    return f"[tools.{name}]\nmcp = {json.dumps(command)}\n"


def start_http_server(cleanup, script, *arguments, port):
    """Start a script from tests/support on `port`, and return its process once it accepts connections."""
    command = [sys.executable, ROOT / f"tests/support/{script}.py", *arguments, str(port)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = cleanup.enter_context(subprocess.Popen(command, **quiet))
    cleanup.callback(process.kill)

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(is_listening)
    return process


class OAuthServer(Server):
    """An MCP server that is also its own authorization server. Its tool `whoami` echoes the access token."""

    def __init__(self):
        super().__init__(self._respond)
        self.valid = {}  # The scope of each valid token.
        self.grants = []
        self.revoked = []
        self.required_scope = ""  # The scope that a tool call needs.
        self.redirect_to = None
        self._token_numbers = itertools.count(1)
        self._authorize_query = {}

    def _respond(self, request):
        if "oauth-protected-resource" in request.path:
            return Response({"resource": f"{self.url}/mcp", "authorization_servers": [self.url]})
        if "oauth-authorization-server" in request.path:
            names = {"authorization": "authorize", "token": "token", "registration": "register"}
            endpoints = {f"{key}_endpoint": f"{self.url}/{path}" for key, path in names.items()}
            supported = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
            return Response(
                {"issuer": self.url, "revocation_endpoint": f"{self.url}/revoke", **endpoints, **supported}
            )
        if request.path == "/register":
            return Response({**request.body, "client_id": "registered"}, 201)
        if request.path == "/authorize":
            self._authorize_query = request.query
            query = urlencode({"code": "c", "state": request.query["state"]})
            redirect_url = f"{request.query['redirect_uri']}?{query}"
            return Response(status=302, headers={"location": redirect_url})
        if request.path == "/revoke":
            self.revoked.append(dict(parse_qsl(request.body.decode()))["token"])
            return Response({})
        if request.path == "/token":
            return self._token(dict(parse_qsl(request.body.decode())), request.headers)
        return self._mcp(request) if request.path == "/mcp" else Response(status=404)

    def _token(self, form, headers):
        self.grants.append(form["grant_type"])
        if form["grant_type"] == "authorization_code":
            challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            assert challenge.decode().rstrip("=") == self._authorize_query["code_challenge"]
        expected_header = f"Basic {base64.b64encode(b'robot:s3cret-of-the-robot').decode()}"
        if form["grant_type"] == "client_credentials" and headers.get("authorization") != expected_header:
            return Response({"error": "invalid_client"}, 401)
        token = f"access-{next(self._token_numbers)}-k9Zq7LmP"
        self.valid[token] = self._authorize_query.get("scope", "")
        return Response({"access_token": token, "refresh_token": f"refresh-{token}", "token_type": "Bearer"})

    def _mcp(self, request):
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        message = request.body
        if token not in self.valid:
            challenge = f'Bearer resource_metadata="{self.url}/.well-known/oauth-protected-resource/mcp"'
            return Response(status=401, headers={"www-authenticate": challenge})
        if self.redirect_to:
            return Response(status=307, headers={"location": self.redirect_to})
        if "id" not in message:
            return Response(status=202 if message else 405)
        if message["method"] == "tools/call" and self.required_scope not in self.valid[token]:
            challenge = f'Bearer error="insufficient_scope", scope="{self.required_scope}"'
            return Response(status=403, headers={"www-authenticate": challenge})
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
