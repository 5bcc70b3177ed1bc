"""The tool `add` as a minimal MCP server over HTTP, on a thread of the benchmark's process."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from loopback import Json

PARAMETERS = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}}


def start_mcp_adder() -> str:
    """Start the server, which runs until the process ends, and return its URL."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/mcp"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_GET(self) -> None:
        self._send(404)  # There is no sign-in to discover.

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "id" not in request:  # a notification
            self._send(202)
            return
        reply: Json = {"jsonrpc": "2.0", "id": request["id"]}
        if request["method"] == "initialize":
            reply["result"] = {
                "protocolVersion": request["params"]["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "adder", "version": "1"},
            }
        elif request["method"] == "tools/list":
            tool = {"name": "add", "description": "Add two numbers.", "inputSchema": PARAMETERS}
            reply["result"] = {"tools": [tool]}
        elif request["method"] == "tools/call":
            total = sum(request["params"]["arguments"].values())
            reply["result"] = {"content": [{"type": "text", "text": f"sum={total}"}]}
        else:
            reply["error"] = {"code": -32601, "message": "Method not found"}
        self._send(200, json.dumps(reply).encode())

    def _send(self, status: int, body: bytes = b"") -> None:
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
