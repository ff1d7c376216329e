"""Lets a method be written once, for threads and for coroutines.

It is a generator that yields whenever it must wait. Whatever interrupts the wait, be it
KeyboardInterrupt or a task's cancellation, is raised at that yield.
"""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Coroutine, Generator
from typing import Any, Concatenate, NamedTuple, ParamSpec, Protocol, TypeVar

T = TypeVar("T")
P = ParamSpec("P")
S_co = TypeVar("S_co", covariant=True)
S = TypeVar("S")


class Bell:
    """Rung by one thread to wake any number of threads and tasks."""

    def __init__(self) -> None:
        self.listeners: set[Callable[[], object]] = set()

    def ring(self) -> None:
        for listener in self.listeners.copy():
            self.listeners.discard(listener)
            listener()


class Wait(NamedTuple):
    """Until the bell rings, unless there is no need any more."""

    bell: Bell
    is_over: Callable[[], object]
    patience_s: float | None = None


Steps = Generator[Wait, None, T]


def until(bell: Bell, is_over: Callable[[], object]) -> Steps[None]:
    while not is_over():
        yield Wait(bell, is_over)


def _block(wait: Wait) -> None:
    rung = threading.Lock()
    rung.acquire()
    listener = rung.release
    wait.bell.listeners.add(listener)
    try:
        if not wait.is_over():
            rung.acquire(timeout=wait.patience_s or -1)
    finally:
        wait.bell.listeners.discard(listener)


async def _suspend(wait: Wait) -> None:
    import asyncio  # slow to import, and by now it has been

    loop = asyncio.get_running_loop()
    rung = loop.create_future()

    def wake() -> None:
        if not rung.done():
            rung.set_result(None)

    def listener() -> None:
        with contextlib.suppress(RuntimeError):  # the loop is closed
            loop.call_soon_threadsafe(wake)

    timer = loop.call_later(wait.patience_s, wake) if wait.patience_s else None
    wait.bell.listeners.add(listener)
    try:
        if not wait.is_over():
            await rung
    finally:
        wait.bell.listeners.discard(listener)
        if timer:
            timer.cancel()


def run(steps: Steps[T]) -> T:
    try:
        wait = next(steps)
        while True:
            try:
                _block(wait)
            except BaseException as interruption:
                wait = steps.throw(interruption)
            else:
                wait = next(steps)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]
    finally:
        steps.close()


async def run_async(steps: Steps[T]) -> T:
    try:
        wait = next(steps)
        while True:
            try:
                await _suspend(wait)
            except BaseException as interruption:
                wait = steps.throw(interruption)
            else:
                wait = next(steps)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]
    finally:
        steps.close()


class Face(Protocol[S_co]):
    """The public side of an object that has a blocking one and an awaitable one."""

    @property
    def _core(self) -> S_co: ...


def blocking(method: Callable[Concatenate[S, P], Steps[T]]) -> Callable[Concatenate[Face[S], P], T]:
    @functools.wraps(method)
    def call(self: Face[S], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return run(method(self._core, *args, **kwargs))

    return call


def awaitable(
    method: Callable[Concatenate[S, P], Steps[T]],
) -> Callable[Concatenate[Face[S], P], Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def call(self: Face[S], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await run_async(method(self._core, *args, **kwargs))

    return call
