"""An MCP server over stdio with no SDK, so that it starts at once and can break the rules.

Usage: [HOW_IT_STARTS]. It reads its tools from listed.json, if that is there, and notes each call in calls.
"""

import itertools
import json
import os
import sys
import time
from pathlib import Path

FAULTS = ["echo", "die", "hang", "garbage", "noise", "flood", "endless", "chatter", "misshapen"]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def listed():
    if Path("listed.json").exists():
        return json.loads(Path("listed.json").read_text())
    return [{"name": name, "inputSchema": {"type": "object"}} for name in FAULTS]


def misbehave(how):
    if how == "die":
        sys.exit("out of luck")
    if how == "hang":
        time.sleep(600)
    if how == "noise":
        print("Starting up...", flush=True)
    if how == "chatter":
        sys.stderr.write("log line\n" * 1_000_000)
    for _ in itertools.count() if how in ("garbage", "flood", "endless") else ():
        if how == "flood":
            send(method="notifications/message", params={"level": "info", "data": "again"})
        else:
            sys.stdout.write("{not json\n" if how == "garbage" else "x" * 1_000_000)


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
        method, given = request.get("method"), request.get("params", {})
        if method == "initialize":
            info = {"serverInfo": {"name": "raw", "version": "1"}, "instructions": os.environ.get("NOTE")}
            send(
                id=request["id"],
                result={"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, **info},
            )
        elif method == "tools/list":
            send(id=request["id"], result={"tools": listed()})
        elif method == "tools/call":
            send(id=request["id"], result=call(given["name"], given.get("arguments") or {}))
        elif "id" in request:
            send(id=request["id"], error={"code": -32601, "message": "Unknown method"})
