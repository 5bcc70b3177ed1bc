"""A loopback HTTP server that answers with whatever a function returns."""

import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Response:
    body: object = b""  # bytes, text, a dict for JSON, or an iterable of chunks to stream
    status: int = 200
    content_type: str = "application/json"
    headers: dict = field(default_factory=dict)


@dataclass
class ReceivedRequest:
    path: str
    query: dict
    headers: dict
    body: dict


class Server(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, respond):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        self.received = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Ignore errors, because tests kill their clients in the middle of a request."""

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers["content-length"])) if self.command == "POST" else b"{}"
        if self.headers["content-type"] not in (
            "application/x-protobuf",
            "application/x-www-form-urlencoded",
        ):
            body = json.loads(body)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = ReceivedRequest(url.path, dict(parse_qsl(url.query)), headers, body)
        self.server.received.append(request)
        response = self.server.respond(request)
        self.send_response(response.status)
        for name, value in {"content-type": response.content_type, **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        content = json.dumps(response.body) if isinstance(response.body, dict) else response.body
        chunks = [content] if isinstance(content, str | bytes) else content
        with suppress(ConnectionError):
            for chunk in chunks:
                self.wfile.write(chunk.encode() if isinstance(chunk, str) else chunk)

    do_GET = do_HEAD = do_POST

    def log_message(self, *_):
        pass


class TricklingServer(ThreadingTCPServer):
    """A server that sends `first_bytes`, and then trickles `repeated_bytes` until the client disconnects."""

    daemon_threads = True

    def __init__(self, first_bytes, repeated_bytes):
        super().__init__(("127.0.0.1", 0), BaseRequestHandler)
        self.first_bytes = first_bytes
        self.repeated_bytes = repeated_bytes
        self.url = f"http://127.0.0.1:{self.server_address[1]}/v1"
        self.was_asked = threading.Event()
        self.was_disconnected = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, connection, _):
        with suppress(OSError):
            connection.recv(65536)
            self.was_asked.set()
            connection.sendall(self.first_bytes)
            while True:
                time.sleep(0.05)
                connection.sendall(self.repeated_bytes)
        self.was_disconnected.set()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
