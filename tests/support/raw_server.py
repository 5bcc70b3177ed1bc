"""An MCP server over stdio with no SDK, so that it starts at once and can violate the protocol.

Usage: [STARTUP_BEHAVIOUR]. It reads its tools from `listed.json` if that file exists. It appends each tool
call to the file `calls`, and its process id to the file `starts`.
"""

import json
import os
import sys
import time
from pathlib import Path

DEFAULT_TOOLS = ["echo", "die", "hang", "garbage", "noise", "flood", "endless", "chatter", "misshapen"]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def list_tools():
    if Path("listed.json").exists():
        return json.loads(Path("listed.json").read_text())
    return [{"name": name, "inputSchema": {"type": "object"}} for name in DEFAULT_TOOLS]


def misbehave(behaviour):
    if behaviour == "die":
        sys.exit("out of luck")
    if behaviour == "hang":
        time.sleep(600)
    if behaviour == "noise":
        print("Starting up...", flush=True)
    if behaviour == "chatter":
        sys.stderr.write("log line\n" * 1_000_000)
    while behaviour in ("garbage", "flood", "endless"):
        if behaviour == "flood":
            send(method="notifications/message", params={"level": "info", "data": "again"})
        else:
            sys.stdout.write("{not json\n" if behaviour == "garbage" else "x" * 1_000_000)


def call(name, arguments):
    with open("calls", "a") as log:
        log.write(f"{name}\n")
    misbehave(name)
    if name == "unlock":
        Path("listed.json").write_text(json.dumps([{"name": "echo", "inputSchema": {}}]))
        send(method="notifications/tools/list_changed")
    if name == "misshapen":
        return {"content": 7}
    return arguments.get("result") or {"content": [{"type": "text", "text": json.dumps(arguments)}]}


if __name__ == "__main__":
    with open("starts", "a") as starts:
        starts.write(f"{os.getpid()}\n")
    misbehave("".join(sys.argv[1:]))
    while Path("held").exists():
        time.sleep(0.01)
    while sys.argv[1:] == ["together"] and len(Path("starts").read_text().split()) < 3:
        time.sleep(0.01)
    for request in map(json.loads, sys.stdin):
        method = request.get("method")
        params = request.get("params", {})
        if method == "initialize":
            info = {"serverInfo": {"name": "raw", "version": "1"}, "instructions": os.environ.get("NOTE")}
            send(
                id=request["id"],
                result={"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, **info},
            )
        elif method == "tools/list":
            send(id=request["id"], result={"tools": list_tools()})
        elif method == "tools/call":
            send(id=request["id"], result=call(params["name"], params.get("arguments") or {}))
        elif "id" in request:
            send(id=request["id"], error={"code": -32601, "message": "Unknown method"})
