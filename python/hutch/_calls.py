"""A call from the side of its caller: its input, its interruption and its result."""

from __future__ import annotations

import time
from typing import Any, TypeVar

from hutch import _errors, _wire
from hutch._connection import Call, Connection
from hutch._steps import Steps, Wait
from hutch._wire import Message

T = TypeVar("T")
Data = bytes | bytearray | memoryview | str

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
