"""Keeps a bounded part of what a command prints."""

from __future__ import annotations

import io

from hutch._calls import build
from hutch._errors import CommandFailed, UsageError
from hutch._results import Blocked, Result
from hutch._wire import Message

MAX_OUTPUT = 64 << 20


class _Ends:
    """The head and the tail of a stream. A BytesIO hands over its bytes without a copy."""

    def __init__(self, limit: int | None) -> None:
        self._head, self._tail = io.BytesIO(), bytearray()
        self._limit = limit
        self.omitted = 0

    def add(self, data: bytes | memoryview) -> None:
        if self._limit is None:
            self._head.write(data)
            return
        room = self._limit // 2 - self._head.tell()
        self._head.write(data[:room])
        self._tail += data[room:]
        excess = max(len(self._tail) - (self._limit + 1) // 2, 0)
        del self._tail[:excess]
        self.omitted += excess

    def value(self) -> bytes:
        if self._tail:
            self._head.write(self._tail)
            self._tail.clear()
        return self._head.getvalue()


class Output:
    """What a command printed."""

    def __init__(self, limit: int | None) -> None:
        if limit is not None and (not isinstance(limit, int) or limit < 0):
            raise UsageError("max_output must be a number of bytes, or None for no limit")
        self._streams = {"stdout": _Ends(limit), "stderr": _Ends(limit)}

    def add(self, stream: str, data: bytes | memoryview) -> None:
        self._streams[stream].add(data)

    def result(self, ending: Message, check: bool) -> Result:
        stdout, stderr = self._streams.values()
        omitted = stdout.omitted + stderr.omitted
        result = Result(
            exit_code=ending["exit_code"],
            stdout=stdout.value(),
            stderr=stderr.value(),
            timed_out=ending.get("timed_out", False),
            truncated=omitted > 0,
            exhausted=ending.get("exhausted"),
            blocked=[build(Blocked, each) for each in ending.get("blocked", ())],
            omitted=omitted,
        )
        if check and result.exit_code != 0:
            raise CommandFailed(result)
        return result
