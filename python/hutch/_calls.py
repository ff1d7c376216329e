"""Waiting for a call, and keeping a bounded part of its output."""

from __future__ import annotations

import io
import time
from typing import Any, TypeVar

from hutch import _errors, _wire
from hutch._connection import Call, Connection
from hutch._errors import CommandFailed, UsageError
from hutch._results import Blocked, Result
from hutch._steps import Steps, Wait
from hutch._wire import Message

T = TypeVar("T")
Data = bytes | bytearray | memoryview | str

MAX_OUTPUT = 64 << 20
_STOP_PATIENCE_S = 10


def view_of(data: Data) -> memoryview:
    view = memoryview(_wire.to_bytes(data) if isinstance(data, str) else data)
    return view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())


def build(kind: type[T], members: Message, **more: Any) -> T:
    """Members that a later hutch adds are left out."""
    given = members | more
    return kind(*map(given.get, kind.__match_args__))  # type: ignore[attr-defined]


def stopping_on_error(connection: Connection, call: Call, steps: Steps[T]) -> Steps[T]:
    """An interruption is passed on once what the call started is dead, or upon a second one."""
    try:
        return (yield from steps)
    except BaseException as interruption:
        if call.id and not call.ending:
            connection.cancel(call)
            deadline = time.monotonic() + _STOP_PATIENCE_S
            can_wait = not isinstance(interruption, GeneratorExit)
            while can_wait and not call.ending and (left := deadline - time.monotonic()) > 0:
                yield Wait(call.bell, call.has_ended, left)
        raise


def result_of(call: Call, filename: object = None) -> Message:
    assert call.ending
    if "error" in call.ending:
        raise _errors.from_wire(call.ending["error"], filename)
    result: Message = call.ending["result"]
    return result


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
