"""A Docker engine that runs nothing: the test plays the guest on the attached stream."""

import contextlib
import http.client
import json
import queue
import select
import socket
import socketserver
import struct
import threading
import time
from pathlib import Path
from typing import Any

from lab import wire
from lab.processes import Process, tree
from lab.wait import PATIENCE_S
from lab.wire import Frame, Kind

STDOUT, STDERR = 1, 2
GREETING = wire.u32(wire.VERSION) + wire.text(b"/bin/sh") + wire.texts(b"HOME=/home/user")
GREETING += b"".join(map(wire.text, (b"/workspace", b"/.hutch", b"/tmp/hutch-output")))


class Guest(wire.Peer):
    def __init__(self, connection: socket.socket) -> None:
        super().__init__(connection)
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        keeper = tree(struct.unpack("iII", credentials)[0])[0]
        self._hosts: dict[str, Process] = {"keeper": keeper, "client": tree(keeper.parent)[0]}
        self._before_kib = self._peaks_kib()
        self.growth_mib: dict[str, float] = {}  # of each one's peak memory, once the stream ends

    def _peaks_kib(self) -> dict[str, int]:
        return {name: each.kibibytes("status", "VmHWM") for name, each in self._hosts.items()}

    def await_hangup(self) -> None:
        """The keeper then waits for the engine, and the client for the keeper: both still live."""
        watch = select.poll()
        watch.register(self.socket, select.POLLRDHUP)
        watch.poll()
        with contextlib.suppress(OSError, IndexError):  # one that crashed has no figures
            peaks_kib = self._peaks_kib()
            self.growth_mib = {k: (peaks_kib[k] - v) / 1024 for k, v in self._before_kib.items()}

    def write(self, data: bytes, stream: int = STDOUT) -> None:
        super().write(struct.pack(">BxxxI", stream, len(data)) + data)

    def greet(self) -> None:
        self.send(Frame(Kind.HELLO, 0, GREETING))

    def next_channel(self) -> int:
        return self.receive(Kind.OPEN).channel

    def pour(self, kind: Kind, channel: int, data: bytes, times: int = 1, spent: int = 0) -> bool:
        """Sends within the window, less `spent`. False if the host stopped listening first."""
        credit, size = wire.WINDOW - spent, wire.BODY_MAX
        frames = [Frame(kind, channel, data[at : at + size]) for at in range(0, len(data), size)]
        deadline = time.monotonic() + PATIENCE_S
        for frame in (each for _ in range(times) for each in frames):
            assert time.monotonic() < deadline, "the host takes whatever it is sent"
            while credit < wire.HEADER.size + len(frame.body):
                answer = self.receive(Kind.CREDIT, Kind.CLOSE)
                if answer.channel == channel and answer.kind == Kind.CLOSE:
                    return False
                credit += int.from_bytes(answer.body, "big") if answer.channel == channel else 0
            credit -= wire.HEADER.size + len(frame.body)
            self.send(frame)
        return True


class MockEngine(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, path: Path) -> None:
        super().__init__(str(path), Handler)
        self.host = f"unix://{path}"
        self.guests: list[Guest] = []
        self.started: queue.Queue[Guest] = queue.Queue()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def next_guest(self) -> Guest:
        """Waits for a container to be started, and for the keeper's greeting."""
        guest = self.started.get(timeout=PATIENCE_S)
        guest.receive(Kind.HELLO)
        return guest

    def __exit__(self, *exception: Any) -> None:
        self.shutdown()
        self.server_close()
        for guest in self.guests:
            guest.socket.close()


class Handler(socketserver.StreamRequestHandler):
    """One request a connection; closing it ends the answer."""

    server: MockEngine

    def handle(self) -> None:
        action = self.rfile.readline().decode().split()[1].partition("?")[0].rpartition("/")[2]
        self.rfile.read(int(http.client.parse_headers(self.rfile)["Content-Length"]))
        if action == "attach":
            self.server.guests.append(Guest(self.connection.dup()))
            self.wfile.write(b"HTTP/1.1 101 UPGRADED\r\nUpgrade: tcp\r\n\r\n")
            self.connection.close()  # or the server would shut the copy down too
            return
        self.wfile.write(b"HTTP/1.1 200 OK\r\nApi-Version: 1.41\r\nConnection: close\r\n\r\n")
        if action == "start":
            self.server.guests[-1].write(b"\0")  # it declines the bypass
            self.server.started.put(self.server.guests[-1])
        elif action == "wait":
            self.server.guests[-1].await_hangup()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(json.dumps({"StatusCode": 1} if action == "wait" else {}).encode())
