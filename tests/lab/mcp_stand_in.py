"""An MCP server with the faults that real ones have. Its argument says how it starts."""

import json
import os
import signal
import subprocess
import sys
from typing import Any

MANNER = sys.argv[1]
ODD_NAMES = ["a.b", "a_b", "x" * 128]
ACTS = ["ask", "deaf", "die", "flood", "report", "shapes"]


def send(**message: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), end="\r\n", flush=True)


def text(value: Any) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": json.dumps(value)}]}


def list_tools(cursor: str) -> dict[str, Any]:
    names = (ODD_NAMES + ACTS)[::-1]
    page = int(cursor)
    listed = {"tools": [{"name": name, "inputSchema": {}} for name in names[page::2]]}
    return listed | ({"nextCursor": "1"} if page == 0 or MANNER == "endless" else {})


def act(name: str) -> dict[str, Any]:
    if name == "ask":
        send(id="p", method="ping")
        send(id=0, method="roots/list")
        return text([json.loads(input()) for _ in range(2)])
    if name == "die":
        sys.exit("out of cheese")
    if name == "deaf":
        signal.pause()
    if name == "flood":
        for _ in range(64):
            sys.stdout.write("x" * 2**20)
    if name == "report":
        return text({"pid": os.getpid(), "cwd": os.getcwd(), "env": dict(os.environ)})
    if name == "shapes":
        link = {"type": "resource_link", "name": "log", "uri": "file:///log"}
        return {"content": [link, {"type": "audio"}], "structuredContent": {"rows": 3}}
    return text(name)


def serve_stateless(method: str, params: dict[str, Any], number: int) -> None:
    """As if it had booted too late for the first probe, which has settled its era all the same."""
    if method == "initialize":
        send(id=1, result={"supportedVersions": ["2026-07-28"]})
        send(id=number, error={"code": -32022, "message": "This connection is stateless"})
    elif method == "server/discover" and number > 1:
        send(id=number, result={"supportedVersions": ["2026-07-28"]})
    elif method == "tools/list":
        send(id=number, result={"tools": [{"name": "resume"}]})
    elif method == "tools/call" and "requestState" in params:
        send(id=number, result=text(params["requestState"]))
    elif method == "tools/call":
        send(id=number, result={"resultType": "input_required", "requestState": "halfway"})


def serve(request: dict[str, Any]) -> None:
    method, params, number = request["method"], request.get("params", {}), request["id"]
    if MANNER == "slow":
        serve_stateless(method, params, number)
    elif method == "initialize":
        hello = {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}}
        send(id=number, result=hello)
    elif method == "tools/list":
        send(id=number, result=list_tools(params.get("cursor", "0")))
    elif method == "tools/call":
        print("chatter on stdout\n[1, 2]\n{}")
        send(method="notifications/message", params={})
        send(id=number - 1, result=text("an answer to something else"))
        send(id=number, result=act(params["name"]))
    elif MANNER == "brittle":
        sys.exit("unknown method")
    elif MANNER == "dying":
        sys.exit(f"unknown method, found out at {input()}")
    elif MANNER == "future":
        data = {"supported": ["2099-01-01"]}
        send(id=number, error={"code": -32022, "message": "Unsupported", "data": data})
    elif MANNER != "mute":
        send(id=None, error={"code": -32601, "message": "Method not found"})


if __name__ == "__main__":
    if MANNER == "stubborn":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        subprocess.Popen(["sleep", "600"], start_new_session=True)
    for line in sys.stdin:
        if "id" in (message := json.loads(line)):
            serve(message)
    if MANNER == "stubborn":
        signal.pause()
    if farewell := os.environ.get("FAREWELL"):
        print("closing down", file=sys.stderr, flush=True)
        os.mkdir(farewell)
