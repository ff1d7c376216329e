"""Servers that speak no HTTP, each with one habit that a relay can get wrong."""

import contextlib
import hashlib
import socket
import socketserver
from collections.abc import Callable
from typing import Any

ECHO, GREETER, COUNTER, EARLY_CLOSER, FLOOD, DEAF = 7007, 7025, 7100, 7101, 7019, 7009
GREETING = b"220 the server speaks first\r\n"

# More than any honest set of buffers holds, and an end to it if the relay has no limit.
FLOOD_BYTES = 1 << 30


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 4096

    def __init__(self, port: int, handler: Any) -> None:
        super().__init__(("0.0.0.0", port), handler)


class Services:
    def __init__(self) -> None:
        self.heard_after_closing: list[bytes] = []
        self.flooded_bytes = 0
        self._held: list[socket.socket] = []
        habits = {
            ECHO: self._echo,
            GREETER: self._greet,
            COUNTER: self._answer_at_the_end,
            EARLY_CLOSER: self._close_and_listen,
            FLOOD: self._flood,
            DEAF: self._hold,
        }
        self.servers = [Server(port, as_handler(habit)) for port, habit in habits.items()]

    def forget(self) -> None:
        self.heard_after_closing.clear()
        self.flooded_bytes = 0
        while self._held:
            self._held.pop().close()

    def _echo(self, peer: socket.socket) -> None:
        while piece := peer.recv(65536):
            peer.sendall(piece)

    def _greet(self, peer: socket.socket) -> None:
        peer.sendall(GREETING)
        self._echo(peer)

    def _answer_at_the_end(self, peer: socket.socket) -> None:
        peer.sendall(hashlib.sha256(_read_to_end(peer)).hexdigest().encode())

    def _close_and_listen(self, peer: socket.socket) -> None:
        peer.sendall(GREETING)
        peer.shutdown(socket.SHUT_WR)
        self.heard_after_closing.append(_read_to_end(peer))

    def _flood(self, peer: socket.socket) -> None:
        block = bytes(65536)
        while self.flooded_bytes < FLOOD_BYTES:
            sent = peer.send(block)
            self.flooded_bytes += sent

    def _hold(self, peer: socket.socket) -> None:
        self._held.append(socket.socket(fileno=peer.detach()))


def _read_to_end(peer: socket.socket) -> bytes:
    with peer.makefile("rb") as stream:
        return stream.read()


def as_handler(habit: Callable[[socket.socket], None]) -> Callable[..., None]:
    def handle(peer: socket.socket, *_: Any) -> None:
        with contextlib.suppress(OSError):  # many tests break their connections off
            habit(peer)

    return handle
