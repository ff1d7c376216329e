"""The frame protocol, written apart from src/wire, to play a guest or a client of the keeper."""

import socket
import struct
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from lab.wait import PATIENCE_S

KIB, MIB = 1 << 10, 1 << 20
VERSION = 2
HEADER = struct.Struct(">II")
BODY_MAX = 128 * KIB
WINDOW = 512 * KIB
CREDIT_MIN = WINDOW // 4
OPERATIONS_MAX = 128
READ, WRITE = 2, 3


class Kind(IntEnum):
    HELLO = 1
    NOTICE = 2
    OPEN = 3
    DATA = 4
    STDERR = 5
    REPLY = 6
    EOF = 7
    CONTROL = 8
    CREDIT = 9
    END = 10
    CLOSE = 11


@dataclass(frozen=True)
class Frame:
    kind: int
    channel: int
    body: bytes = b""

    def __bytes__(self) -> bytes:
        return HEADER.pack(self.kind << 24 | len(self.body), self.channel) + self.body


def u32(number: int) -> bytes:
    return number.to_bytes(4, "big")


def text(value: bytes) -> bytes:
    return u32(len(value) + 1) + value + b"\0"


def texts(*values: bytes) -> bytes:
    return u32(len(values)) + b"".join(map(text, values))


class Peer:
    """One end of a link."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        connection.settimeout(PATIENCE_S)

    def write(self, data: bytes) -> None:
        self.socket.sendall(data)

    def send(self, *frames: Frame) -> None:
        self.write(b"".join(map(bytes, frames)))

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := self.socket.recv(size - len(data))):
                raise ConnectionResetError("the keeper has hung up")
            data += more
        return data

    def receive(self, *kinds: Kind) -> Frame:
        """The next frame, or the next of these kinds."""
        while True:
            word, channel = HEADER.unpack(self._read(HEADER.size))
            frame = Frame(word >> 24, channel, self._read(word & 0xFFFFFF))
            if not kinds or frame.kind in kinds:
                return frame


def open_file(runtime_dir: Path, operation: int, path: str) -> Peer:
    """Asks the one keeper that has its socket in this folder to read or write a file."""
    (socket_path,) = runtime_dir.glob("hutch/*.sock")
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(socket_path))
    options = bytes(8) + b"\xff" * 8 + bytes(17) if operation == READ else bytes(6)
    client, request = Peer(connection), text(path.encode()) + options
    client.send(Frame(Kind.OPEN, 0, u32(operation) + u32(len(request)) + text(b"")))
    client.send(Frame(Kind.DATA, 0, request))
    return client
