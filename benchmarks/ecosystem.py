"""Measures the overhead of a call inside `run_code`, and the startup time with several MCP servers.

python benchmarks/ecosystem.py
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

from loopback import Loopback
from timing import REACTCLI, medians, timed, workbench

ROUNDS = 7
LOOKUPS = 200
ASK = [REACTCLI, "ask", "-m", "openai:test"]

SDK_SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("one")
server.tool(name="ping")(lambda: "pong")
server.run()
"""
# This server also takes a second to start, but it sleeps instead of using the CPU.
WAITING_SERVER = """
import json, sys, time
time.sleep(1)
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "one", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "ping", "inputSchema": {"type": "object"}}]},
}
for request in map(json.loads, sys.stdin):
    reply = {"error": {"code": -32601, "message": "Unknown"}}
    if request["method"] in RESULTS:
        reply = {"result": RESULTS[request["method"]]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


def measure_calls_in_code(model: Loopback) -> None:
    Path("code.toml").write_text('extends = "tools.toml"\n[tools.run_code]\n')

    def ask(lookups: int) -> Callable[[], float]:
        def run() -> float:
            model.arrivals.clear()
            timed(*ASK, "-t", "code.toml", f"lookups={lookups}")()
            first, second = model.arrivals  # two requests, and the code runs between them
            return second - first

        return run

    one, many = medians({"one": ask(1), "many": ask(LOOKUPS)}, ROUNDS).values()
    seconds_per_call = (many - one) / (LOOKUPS - 1)
    print(f"{LOOKUPS} lookups in 2 requests, {many:.2f} s, {seconds_per_call * 1000:.2f} ms a call")


def measure_startup(name: str, source: str) -> None:
    Path("server.py").write_text(source)
    command = json.dumps([sys.executable, "server.py"])
    runs = {}
    for count in (1, 5):
        Path(f"{count}.toml").write_text("".join(f"[tools.s{n}]\nmcp = {command}\n" for n in range(count)))
        runs[str(count)] = timed(*ASK, "-t", f"{count}.toml", "hi")
    one, five = medians(runs, ROUNDS).values()
    print(f"{name}: one {one:.2f} s, five {five:.2f} s, {five / one:.2f} times")


if __name__ == "__main__":
    with workbench() as model:
        measure_calls_in_code(model)
        measure_startup("Servers that wait 1 s", WAITING_SERVER)
        measure_startup("Servers on the Python SDK", SDK_SERVER)
