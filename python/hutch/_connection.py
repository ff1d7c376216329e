"""One `hutch rpc` process, and the one thread that talks to it.

No caller ever waits for the socket, and none writes part of a message: a KeyboardInterrupt could
come between a write and the note of how far it got. Signals reach only the main thread.
"""

from __future__ import annotations

import atexit
import contextlib
import itertools
import logging
import os
import select
import socket
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Mapping

from hutch import _wire
from hutch._errors import HutchError, StartError, printable
from hutch._program import program
from hutch._steps import Bell
from hutch._wire import Message

log = logging.getLogger("hutch")

_WHOLE_BYTES_MAX = 16 << 10  # Linux takes this much into a socket all at once, or not at all
_LAST_WORDS_BYTES = 4000
_EXIT_PATIENCE_S = 60

Sink = Callable[[str, memoryview], None]

_forking = threading.RLock()  # held while a descriptor exists that a child would not know to close
_living: set[Connection] = set()


class Call:
    """`sink` gets the output, on the connection's thread, and must copy what it keeps."""

    def __init__(self, sink: Sink | None = None, *, is_last: bool = False) -> None:
        self.id = 0
        self.sink = sink
        self.is_last = is_last
        self.bell = Bell()
        self.ending: Message | None = None
        self.unsent: deque[memoryview | None] = deque()  # None ends the input
        self.credit = _wire.INPUT_WINDOW

    def has_ended(self) -> bool:
        return self.ending is not None

    def end(self, ending: Message) -> None:
        self.ending = ending
        self.sink = None
        self.bell.ring()


class Connection:
    def __init__(self) -> None:
        self.bell = Bell()
        self.is_gone = False  # the process has been reaped
        self._loss: Message | None = None  # the ending of every call from now on
        self._is_greeted = self._is_hung_up = self._has_last_call = False
        self._ids = itertools.count(1)
        self._calls: dict[int, Call] = {}
        self._outbox: deque[memoryview] = deque()
        self._lock = threading.RLock()  # garbage collection may cancel a call at any moment
        self._last_words = b""
        self._sockets: list[socket.socket] = []
        self._process: subprocess.Popen[bytes] | None = None
        self._thread = threading.Thread(target=self._serve, name="hutch", daemon=True)
        self._thread.start()

    # For any thread.

    def begin(
        self,
        call: Call,
        method: str,
        params: Mapping[str, object],
        data: memoryview | None = None,
        window: int = 0,
    ) -> None:
        """`data` is the whole input, if there is one."""
        head = b',"method":"%b","params":%b' % (method.encode(), _wire.encode_params(params))
        if window:
            head += b',"window":%d' % window
        with self._lock:
            if self._loss:
                return call.end(self._loss)
            call.id = next(self._ids)
            self._calls[call.id] = call
            self._has_last_call |= call.is_last
            if data is not None and len(data) <= _wire.PIECE_MAX:
                return self._send(call, head + b',"end":true', data)
            self._send(call, head)
            return None if data is None else self.feed(call, data, None)

    def feed(self, call: Call, *pieces: memoryview | None) -> None:
        """Sends as much input as there is credit for. The rest follows the next credit."""
        with self._lock:
            try:
                call.unsent.extend(pieces)
                while call.unsent and not call.ending and (call.credit or call.unsent[0] is None):
                    self._send_input(call)
            except BaseException:  # a piece may be lost, so the input must never seem complete
                self.cancel(call)
                raise

    def grant(self, call: Call, count: int) -> None:
        with self._lock:
            self._send(call, b',"credit":%d' % count)

    def cancel(self, call: Call) -> None:
        with self._lock:
            call.unsent.clear()
            self._send(call, b',"cancel":true')

    def hang_up(self) -> None:
        """hutch then ends every call and leaves the sandbox. Takes no lock, and does not wait."""
        if self._has_last_call:  # which may be saving work, and is followed by this anyway
            return
        self._is_hung_up = True
        for each in self._sockets[:1]:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_WR)

    @property
    def is_lost(self) -> bool:
        return self._loss is not None

    @property
    def can_be_awaited(self) -> bool:
        """Not on its own thread, where a __del__ or a log handler may find itself."""
        return threading.current_thread() is not self._thread

    def _send_input(self, call: Call) -> None:
        if (data := call.unsent[0]) is None:
            self._send(call, b',"stream":"input","end":true')
            call.unsent.clear()
            return
        count = min(len(data), call.credit, _wire.PIECE_MAX)
        call.credit -= count
        call.unsent[0] = data[count:]
        self._send(call, b',"stream":"input"', data[:count])
        if count == len(data):
            call.unsent.popleft()

    def _send(self, call: Call, members: bytes, data: memoryview | None = None) -> None:
        if self._loss or call.ending:
            return
        if data:
            members += b',"bytes":%d' % len(data)
        parts = [memoryview(b'{"id":%d%b}\n' % (call.id, members)), *([data] if data else [])]
        if self._is_greeted and not self._outbox and sum(map(len, parts)) <= _WHOLE_BYTES_MAX:
            with contextlib.suppress(OSError):
                whole = b"".join(parts)
                sent = self._socket.send(whole, socket.MSG_NOSIGNAL)
                if sent == len(whole):
                    return
                parts = [memoryview(whole)[sent:]]
        self._outbox.extend(parts)
        if self._is_greeted:
            with contextlib.suppress(OSError):
                self._nudge.send(b".", socket.MSG_NOSIGNAL)

    # For the connection's own thread.

    def _serve(self) -> None:
        reason = None
        try:
            self._launch()
            self._converse()
        except HutchError as error:
            reason = str(error)
        except Exception as error:
            action = "make sense of" if self._process else "run"
            reason = f"cannot {action} hutch: {str(error) or type(error).__name__}"
        finally:
            self._finish(reason)

    def _launch(self) -> None:
        with _forking, contextlib.ExitStack() as theirs:
            _living.add(self)
            self._socket, stdio = self._pair()
            theirs.enter_context(stdio)
            self._stderr, stderr = self._pair()
            theirs.enter_context(stderr)
            self._nudged, self._nudge = self._pair()
            self._sockets.append(self._nudge)
            self._nudge.setblocking(False)
            # In a session of its own, it does not get the terminal's Ctrl-C.
            self._process = subprocess.Popen(
                [program(), "rpc"],
                stdin=stdio.fileno(),
                stdout=stdio.fileno(),
                stderr=stderr.fileno(),
                start_new_session=True,
            )
        if self._is_hung_up:
            self._socket.shutdown(socket.SHUT_WR)

    def _pair(self) -> tuple[socket.socket, socket.socket]:
        ours, theirs = socket.socketpair()
        self._sockets.append(ours)
        ours.setblocking(False)
        theirs.setblocking(True)  # whatever socket.setdefaulttimeout() was told
        for each in ours, theirs:
            each.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _wire.PIECE_MAX)
        return ours, theirs

    def _converse(self) -> None:
        reader, poll = _wire.Reader(), select.poll()
        poll.register(self._stderr, select.POLLIN)
        poll.register(self._nudged, select.POLLIN)
        while True:
            is_stuck = self._is_greeted and not self._flush()
            poll.register(self._socket, select.POLLIN | (select.POLLOUT if is_stuck else 0))
            for fd, events in poll.poll():
                if fd == self._nudged.fileno():
                    self._nudged.recv(4096)
                elif fd == self._stderr.fileno():
                    if not self._hear_stderr():
                        poll.unregister(fd)
                elif events != select.POLLOUT and not self._receive(reader):
                    return

    def _flush(self) -> bool:
        """A part stays in the outbox while it is written, which keeps others off the socket."""
        outbox = self._outbox
        while outbox:
            try:
                sent = self._socket.send(outbox[0], socket.MSG_NOSIGNAL)
            except BlockingIOError:
                return False
            except ConnectionError:  # reading will tell why
                sent = len(outbox[0])
            if sent < len(outbox[0]):
                outbox[0] = outbox[0][sent:]
                return False
            outbox.popleft()
        return True

    def _hear_stderr(self) -> bool:
        try:
            words = self._stderr.recv(65536)
        except OSError:
            return False
        self._last_words = (self._last_words + words)[-_LAST_WORDS_BYTES:]
        return bool(words)

    def _receive(self, reader: _wire.Reader) -> bool:
        try:
            count = self._socket.recv_into(reader.buffer)
        except ConnectionError:
            return False
        for message, data in reader.take(count):
            if not self._is_greeted:
                self._greet(message)
            elif call := self._calls.get(message.get("id", 0)):
                self._dispatch(call, message, data)
            elif "error" in message:
                raise HutchError(f"hutch rpc gave up: {message['error']['message']}")
        return count > 0

    def _greet(self, message: Message) -> None:
        if message.get("protocol") != _wire.PROTOCOL:
            raise StartError(
                f"{program()} is hutch {message.get('hutch')}, which speaks protocol "
                f"{message.get('protocol')}, and this package speaks {_wire.PROTOCOL}; "
                "use a program and a package of the same version (see HUTCH_PROGRAM)"
            )
        with self._lock:
            self._is_greeted = True

    def _dispatch(self, call: Call, message: Message, data: memoryview | None) -> None:
        if data is not None:
            if call.sink:
                call.sink(message["stream"], data)
        elif "credit" in message:
            with self._lock:
                call.credit += message["credit"]
                self.feed(call)
            if not call.unsent:
                call.bell.ring()
        elif "notice" in message:
            level = logging.INFO if message.get("kind") in ("info", "output") else logging.DEBUG
            log.log(level, "%s", printable(message["notice"].rstrip("\r\n")))
        elif "result" in message or "error" in message:
            with self._lock:
                del self._calls[call.id]
                call.unsent.clear()
                call.end(message)
            if call.is_last:
                self._has_last_call = False
                self.hang_up()

    def _reap(self) -> str:
        """Returns its last words."""
        assert self._process
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        if not self._is_greeted:  # it holds no sandbox, and may be any program at all
            self._process.kill()
        code = self._process.wait()
        while self._hear_stderr():
            pass
        words = self._last_words.decode(errors="replace").strip()
        if self._is_hung_up and code == 0:
            return "the sandbox is closed"
        how = f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
        reason = f"hutch rpc {how}{': ' if words else ''}{words}"
        if self._is_hung_up and self._is_greeted:  # nobody may be left to raise it to
            log.warning("%s", reason)
        return reason

    def _finish(self, reason: str | None) -> None:
        last_words = self._reap() if self._process else None
        with _forking, self._lock:
            self._lose(reason or last_words)
            _living.discard(self)
        self.bell.ring()

    def _lose(self, reason: str | None) -> None:
        code = "lost" if self._is_greeted else "start"
        self._loss = {"error": {"code": code, "message": reason}}
        for each in self._sockets:
            each.close()
        self._outbox.clear()
        self.is_gone = True
        while self._calls:
            self._calls.popitem()[1].end(self._loss)

    def _disown(self) -> None:
        """In a forked child, whose copy of the socket would keep the sandbox alive."""
        self._lock = threading.RLock()
        for call in self._calls.values():
            call.bell.listeners.clear()
        if self._process:
            self._process.returncode = 0  # it is not ours to wait for
        self._lose("the sandbox belongs to the parent process; join it with Sandbox.attach(id)")


def _disown_all() -> None:
    global _forking
    _forking = threading.RLock()
    while _living:
        _living.pop()._disown()


@atexit.register
def _leave_all() -> None:
    """So that the sandboxes are gone, and a copy's work is saved, when Python has exited."""
    connections = _living.copy()
    for each in connections:
        each.hang_up()
    for each in connections:
        each._thread.join(_EXIT_PATIENCE_S)


os.register_at_fork(
    before=lambda: _forking.acquire(),
    after_in_parent=lambda: _forking.release(),
    after_in_child=_disown_all,
)
