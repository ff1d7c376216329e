"""A client of `hutch rpc`, written from docs/rpc.md alone."""

import json
import os
import select
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from lab.history import Json
from lab.hutch import Hutch
from lab.wait import PATIENCE_S

BYTES_MAX = 1 << 20
INPUT_WINDOW = 4 << 20


@dataclass
class Call:
    streams: dict[str, bytearray] = field(default_factory=lambda: defaultdict(bytearray))
    notices: list[str] = field(default_factory=list)
    credit: int = INPUT_WINDOW
    ending: Json | None = None

    @property
    def result(self) -> Json:
        assert self.ending and "result" in self.ending, self.ending
        return dict(self.ending["result"])

    @property
    def error(self) -> Json:
        assert self.ending and "error" in self.ending, self.ending
        return dict(self.ending["error"])


class Rpc:
    def __init__(self, hutch: Hutch, *options: str) -> None:
        self.running = hutch.start("rpc", *options)
        self.calls: dict[int | None, Call] = defaultdict(Call)
        self._unread = bytearray()
        self._last_id = 0
        self.greeting = self.receive()

    def write(self, data: bytes) -> None:
        assert self.running.process.stdin
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(self.running.process.stdin.fileno(), rest) :]

    def send(self, data: bytes = b"", /, **head: Any) -> None:
        self.write(json.dumps(head | {"bytes": len(data)}).encode() + b"\n" + data)

    def _read_more(self) -> None:
        assert self.running.process.stdout
        fd = self.running.process.stdout.fileno()
        assert select.select([fd], [], [], PATIENCE_S)[0], "hutch said nothing"
        more = os.read(fd, BYTES_MAX)
        assert more, "hutch hung up"
        self._unread += more

    def receive(self) -> Json:
        while (end := self._unread.find(b"\n")) < 0:
            self._read_more()
        head: Json = json.loads(self._unread[:end])
        whole = end + 1 + head.get("bytes", 0)
        while len(self._unread) < whole:
            self._read_more()
        call = self.calls[head.get("id")]
        if "stream" in head:
            call.streams[head["stream"]] += self._unread[end + 1 : whole]
        if "notice" in head:
            call.notices.append(head["notice"])
        if "result" in head or "error" in head:
            call.ending = head
        call.credit += head.get("credit", 0)
        del self._unread[:whole]
        return head

    def begin(self, method: str, /, window: int | None = None, **params: Any) -> int:
        self._last_id += 1
        self.send(id=self._last_id, method=method, params=params, window=window)
        return self._last_id

    def feed(self, number: int, data: bytes, end: bool = True) -> None:
        call = self.calls[number]
        while data and not call.ending:
            size = min(len(data), call.credit, BYTES_MAX)
            if size:
                self.send(data[:size], id=number, stream="input")
                call.credit -= size
                data = data[size:]
            else:
                self.receive()
        self.send(id=number, stream="input", end=end)

    def expect(self, number: int, output: bytes) -> None:
        while output not in self.calls[number].streams["stdout"]:
            assert not self.calls[number].ending, self.calls[number]
            self.receive()

    def finish(self, number: int | None) -> Call:
        while not self.calls[number].ending:
            self.receive()
        return self.calls[number]

    def call(self, method: str, data: bytes | None = None, /, **params: Any) -> Call:
        number = self.begin(method, **params)
        if data is not None:
            self.feed(number, data)
        return self.finish(number)

    def sh(self, command: str, **params: Any) -> str:
        """The output of a command that must succeed."""
        call = self.call("exec", command=command, merge=True, **params)
        assert call.result["exit_code"] == 0, call
        return call.streams["stdout"].decode()

    def close(self) -> int:
        return self.running.finish().code


def rpc_with_sandbox(hutch: Hutch, **params: Any) -> Rpc:
    rpc = Rpc(hutch)
    assert rpc.call("create", **params).result["sandbox"]
    return rpc
