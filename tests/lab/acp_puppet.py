"""An ACP agent for `hutch acp -- CMD` that does as it is told, however wrong that is.

A prompt's first block is Python, with this module's names. Whatever it passes to `report` comes
back as a message. It needs nothing but the standard library, and so runs in any sandbox.
"""

import itertools
import json
import os
import subprocess
import sys
from typing import Any

Json = dict[str, Any]

SESSION = "s"
RESULTS: dict[str, Json] = {
    "initialize": {"protocolVersion": 1},
    "session/new": {"sessionId": SESSION},
}
numbers = itertools.count(1)
heard: list[Json] = []


def raw(line: str) -> None:
    print(line, flush=True)


def send(**message: Any) -> None:
    raw(json.dumps({"jsonrpc": "2.0"} | message))


def hear() -> Json:
    heard.append(json.loads(sys.stdin.readline() or sys.exit()))
    return heard[-1]


def post(method: str, **params: Any) -> int:
    number = next(numbers)
    send(id=number, method=method, params={"sessionId": SESSION} | params)
    return number


def reply(number: int) -> Any:
    """The result, or the error's code."""
    while not (found := [m for m in heard if m.get("id") == number and "method" not in m]):
        hear()
    return found[0]["result"] if "result" in found[0] else found[0]["error"]["code"]


def call(method: str, **params: Any) -> Any:
    return reply(post(method, **params))


def update(kind: str, /, **fields: Any) -> None:
    params = {"sessionId": SESSION, "update": {"sessionUpdate": kind} | fields}
    send(method="session/update", params=params)


def report(*values: Any) -> None:
    for value in values:
        update("agent_message_chunk", content={"type": "text", "text": json.dumps(value) + "\n"})


def sh(script: str) -> str:
    command = ["sh", "-c", script]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stdout.decode()


def main() -> None:
    exec(os.environ.get("AT_START", ""), globals())
    while True:
        request = hear()
        if request.get("method") == "session/prompt":
            names = globals() | {"request": request, "stop": "end_turn"}
            exec(request["params"]["prompt"][0]["text"], names)
            send(id=request["id"], result={"stopReason": names["stop"]})
        elif "method" in request and "id" in request:
            send(id=request["id"], result=RESULTS.get(request["method"], {}))


if __name__ == "__main__":
    main()
