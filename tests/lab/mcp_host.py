"""A host for `hutch mcp` that writes its own lines, and so can say what no SDK would.

Every line from the server is checked against the official SDK's types for the protocol's version.
"""

import itertools
import json
import os
from pathlib import Path
from typing import Any

from mcp_types import methods

from lab.history import Json
from lab.hutch import Hutch, Outcome
from lab.wait import read_until

HANDSHAKE, STATELESS = "2025-11-25", "2026-07-28"
META = "io.modelcontextprotocol/"


def text_of(result: Json) -> str:
    return str(result["content"][0]["text"])


class Host:
    def __init__(
        self,
        hutch: Hutch,
        *options: str | Path,
        version: str = HANDSHAKE,
        can_ask: bool = False,
        **popen: Any,
    ) -> None:
        self.running = hutch.start("mcp", *options, **popen)
        self.version = version
        self.unread: list[Json] = []
        self._capabilities: Json = {"elicitation": {}} if can_ask else {}
        self._methods: dict[Any, str] = {}
        self._ids = itertools.count(1)
        self._pending = b""
        self.greeting = (
            self.ask("server/discover")
            if version == STATELESS
            else self.ask("initialize", protocolVersion=version, capabilities=self._capabilities)
        )["result"]

    def write(self, **message: Any) -> None:
        self.running.type(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def send(self, method: str, **params: Any) -> int:
        """Returns the request's id."""
        if self.version == STATELESS:
            envelope = {
                f"{META}protocolVersion": STATELESS,
                f"{META}clientCapabilities": self._capabilities,
            }
            params["_meta"] = envelope | params.get("_meta", {})
        number = next(self._ids)
        self._methods[number] = method
        self.write(id=number, method=method, params=params)
        return number

    def _read(self) -> Json:
        assert self.running.process.stdout
        self._pending = read_until(self.running.process.stdout.fileno(), b"\n", self._pending)
        line, _, self._pending = self._pending.partition(b"\n")
        message: Json = json.loads(line.decode())
        assert message["jsonrpc"] == "2.0"
        if "result" in message:
            method = self._methods.pop(message["id"])
            methods.validate_server_result(method, self.version, message["result"])
        elif "method" in message and "id" in message:
            methods.parse_server_request(message["method"], self.version, message["params"])
        elif "method" in message:
            methods.parse_server_notification(message["method"], self.version, message["params"])
        return message

    def take(self, *, method: str | None = None, to: Any = None) -> Json:
        """Waits for a message with this method, or else for the answer to this id."""
        while True:
            for message in self.unread:
                if message.get("method") == method and (method or message["id"] == to):
                    self.unread.remove(message)
                    return message
            self.unread.append(self._read())

    def ask(self, method: str, **params: Any) -> Json:
        return self.take(to=self.send(method, **params))

    def begin(self, tool: str, /, **arguments: Any) -> int:
        return self.send("tools/call", name=tool, arguments=arguments)

    def result(self, number: int) -> Json:
        return dict(self.take(to=number)["result"])

    def call(self, tool: str, /, **arguments: Any) -> str:
        return text_of(self.result(self.begin(tool, **arguments)))

    def sh(self, command: str) -> str:
        return self.call("bash", command=command)

    def cancel(self, number: int) -> None:
        self.write(method="notifications/cancelled", params={"requestId": number})

    def stop_listening(self) -> None:
        assert self.running.process.stdout
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), self.running.process.stdout.fileno())

    def finish(self) -> Outcome:
        """Closes the server's input. The outcome has what it wrote that was not taken."""
        outcome = self.running.finish()
        left = b"".join(json.dumps(each).encode() + b"\n" for each in self.unread)
        return Outcome(outcome.code, left + self._pending + outcome.stdout, outcome.stderr)
