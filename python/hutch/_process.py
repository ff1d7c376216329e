"""A command that runs while its caller goes on."""

from __future__ import annotations

import errno
import threading
from collections import deque
from collections.abc import AsyncIterator, Iterator
from typing import TYPE_CHECKING

from hutch._calls import Data, result_of, stopping_on_error, view_of
from hutch._connection import Call, Connection
from hutch._errors import UsageError
from hutch._output import Output
from hutch._results import Result, Stream
from hutch._steps import Steps, awaitable, blocking, until

if TYPE_CHECKING:
    from typing_extensions import Self

WINDOW = 1 << 20  # how far the command may print ahead of its reader
_KILLED = {"exit_code": 137}


class Running:
    def __init__(
        self, holder: object, connection: Connection, output: Output, has_input: bool, check: bool
    ) -> None:
        self._holder = holder  # which would take the sandbox with it if it were collected
        self._connection, self._output, self._check = connection, output, check
        self._takes_input = has_input
        self._owed = 0  # bytes that were read, and not yet granted again
        self._lock = lock = threading.Lock()
        unread: deque[tuple[Stream, bytearray]] = deque()
        self._unread = unread

        # The connection holds this, so it must not hold `self`.
        def keep(stream: str, data: memoryview) -> None:
            with lock:
                if not unread or unread[-1][0] != stream:
                    unread.append(("stderr" if stream == "stderr" else "stdout", bytearray()))
                unread[-1][1].extend(data)
            call.bell.ring()

        self.call = call = Call(keep)

    def read(self) -> Steps[tuple[Stream, bytes] | None]:
        """The next piece of output, with the name of its stream. None once there is no more."""
        call = self.call
        while True:
            yield from until(call.bell, lambda: self._unread or call.ending)
            with self._lock:
                if self._unread:
                    stream, data = self._unread.popleft()
                    self._owed += len(data)
                    granted, self._owed = divmod(self._owed, WINDOW // 4)
                    break
                if call.ending:
                    self._ending()
                    return None
        if granted:
            self._connection.grant(call, granted * (WINDOW // 4))
        return stream, bytes(data)

    def write(self, data: Data) -> Steps[None]:
        """Sends input, and waits while the command is too far behind in reading it."""
        call = self.call
        if not self._takes_input:
            raise UsageError("the command's input is closed; spawn(input=True) keeps it open")
        if call.ending:
            self._ending()
            raise BrokenPipeError(errno.EPIPE, "the command has ended")
        self._connection.feed(call, view_of(data if isinstance(data, str | bytes) else bytes(data)))
        yield from until(call.bell, lambda: not call.unsent or call.ending)

    def close_input(self) -> Steps[None]:
        """The command sees the end of its input."""
        if self._takes_input:
            self._takes_input = False
            self._connection.feed(self.call, None)
        yield from ()

    def wait(self) -> Steps[Result]:
        """Closes the input and waits for the end. The result has the output that was not read."""
        yield from stopping_on_error(self._connection, self.call, self._drain())
        return self._output.result(self._ending(), self._check)

    def kill(self) -> Steps[None]:
        """Ends the command and all that it started. Its exit code is then 137."""
        self._connection.cancel(self.call)
        yield from until(self.call.bell, self.call.has_ended)

    def _drain(self) -> Steps[None]:
        yield from self.close_input()
        while piece := (yield from self.read()):
            self._output.add(*piece)

    def _ending(self) -> dict[str, int]:
        try:
            return result_of(self.call)
        except OSError as error:
            if error.errno != errno.ECANCELED:
                raise
            return _KILLED


class Process:
    """Iterate for (stream, bytes). Leaving a `with` block kills it if it still runs."""

    def __init__(self, core: Running) -> None:
        self._core = core

    read = blocking(Running.read)
    write = blocking(Running.write)
    close_input = blocking(Running.close_input)
    wait = blocking(Running.wait)
    kill = blocking(Running.kill)

    def __iter__(self) -> Iterator[tuple[Stream, bytes]]:
        while piece := self.read():
            yield piece

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()


class AsyncProcess:
    """A Process for coroutines."""

    def __init__(self, core: Running) -> None:
        self._core = core

    read = awaitable(Running.read)
    write = awaitable(Running.write)
    close_input = awaitable(Running.close_input)
    wait = awaitable(Running.wait)
    kill = awaitable(Running.kill)

    async def __aiter__(self) -> AsyncIterator[tuple[Stream, bytes]]:
        while piece := await self.read():
            yield piece

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.kill()
