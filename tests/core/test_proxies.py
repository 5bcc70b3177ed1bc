"""Proxies and certificates, for models, web tools and MCP servers."""

import socket
import sys
import threading
from socketserver import BaseRequestHandler, ThreadingTCPServer

from tests.support.command import run, write
from tests.support.model import FakeReply
from tests.support.server import Response


def test_a_socks_proxy_is_used(wire, model):
    with ThreadingTCPServer(("127.0.0.1", 0), _SocksHandler) as proxy:
        proxy.connect_requests = []
        proxy.target_port = model.server_port
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        env = {"ALL_PROXY": f"socks5://127.0.0.1:{proxy.server_address[1]}", "no_proxy": "::1/128,10.0.0.0/8"}
        done = run("ask", "Hi", env=env)
        proxy.shutdown()
    assert done.stdout == "Hello.\n" and proxy.connect_requests


def test_an_invalid_proxy_variable_is_named_without_its_password(wire):
    stderr = run("ask", "Hi", env={"ALL_PROXY": "socks4://me:hunter2@127.0.0.1:1"}, code=2).stderr
    assert "ALL_PROXY" in stderr and "hunter2" not in stderr


def test_fetch_uses_the_proxy_and_still_blocks_private_hosts(model, agent, serve, monkeypatch):
    proxy = serve(lambda _: Response("By proxy", content_type="text/plain"))
    real_getaddrinfo = socket.getaddrinfo

    def resolve_only_ip_addresses(host, *args, **kwargs):
        if not host[0].isdigit():
            raise socket.gaierror("no DNS here")
        return real_getaddrinfo(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_only_ip_addresses)
    monkeypatch.setenv("http_proxy", proxy.url)
    urls = ["http://news.example/a", "http://10.1.2.3/", "http://wiki/", "http://wiki.internal/"]
    model.script(FakeReply(calls=[("fetch_url", {"url": url}) for url in urls]), "Done.")
    first, *others = agent("fetch_url", allow=["fetch_url"])("Hi").steps[0].calls
    assert first.observation == "By proxy" and all("private" in call.observation for call in others)
    assert [request.headers["host"] for request in proxy.received] == ["news.example"]


def test_an_mcp_server_gets_the_proxy_and_the_certificates():
    write(
        "server.py",
        """
        import os
        from mcp.server import MCPServer
        server = MCPServer("s")
        @server.tool()
        def network() -> str:
            return os.environ["HTTPS_PROXY"] + " " + os.environ["NODE_EXTRA_CA_CERTS"]
        server.run()
        """,
    )
    file = write("a.toml", f'[tools.s]\nmcp = ["{sys.executable}", "server.py"]')
    env = {"HTTPS_PROXY": "http://127.0.0.1:1", "NODE_EXTRA_CA_CERTS": "ca.pem"}
    assert (
        run("tools", "call", "s_network", "-t", file, "--yes", env=env).stdout
        == "http://127.0.0.1:1 ca.pem\n"
    )


class _SocksHandler(BaseRequestHandler):
    """A SOCKS5 proxy that forwards every connection to one port on loopback."""

    def handle(self):
        self.request.recv(99)
        self.request.sendall(b"\5\0")
        self.server.connect_requests.append(self.request.recv(999))
        self.request.sendall(b"\5\0\0\1" + bytes(6))
        with socket.create_connection(("127.0.0.1", self.server.target_port)) as target:
            threading.Thread(target=_copy, args=(self.request, target), daemon=True).start()
            _copy(target, self.request)


def _copy(source, target):
    while data := source.recv(65536):
        target.sendall(data)
