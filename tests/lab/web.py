"""A web server, with and without TLS, that remembers every connection and request.

/hello            says which host was asked for
/echo             the request's head, as the body; its Authorization also as X-Echo
/echo/slowly      the same, a byte to a chunk
/redirect?URL     sends the client there
/bytes/N          `noise(N)`, with a length; /chunks/N has none
/broken           starts a body of no stated length, and resets the connection after /next
/digest           the SHA-256 of the request's body
/stream           three lines, each only after the one before was confirmed with /next
/socket           a WebSocket that returns each short message in capitals
/git/...          the repositories in that folder; /private/git/... wants `password`
/v1/...           `model`
anything else     a file
"""

import base64
import contextlib
import hashlib
import random
import socket
import ssl
import struct
import subprocess
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from email.message import Message
from email.parser import BytesHeaderParser
from http.client import parse_headers
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from typing import Any

from lab.hutch import PATH
from lab.model import ModelServer
from lab.tcp import Server
from lab.wait import PATIENCE_S

PLAIN_PORTS, TLS_PORTS = (80, 8080), (443, 8443)
WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
WEBSOCKET_TEXT = 0x81


def noise(size: int) -> bytes:
    return random.Random(size).randbytes(size)


@dataclass(frozen=True)
class Visit:
    client: tuple[str, int]
    address: str
    is_tls: bool
    path: str
    headers: Message
    body: bytes

    @property
    def host(self) -> str:
        return str(self.headers["Host"])


class Web:
    def __init__(self, folder: Path, tls: ssl.SSLContext) -> None:
        self.folder, self.tls = folder, tls
        self.reached: list[str] = []  # the address of each connection, whatever came of it
        self.visits: list[Visit] = []
        self.in_place_of_tls: list[bytes] = []
        self.password = ""
        self.model: ModelServer | None = None
        self.confirmations = threading.Semaphore(0)
        self.servers = [Server(port, self._serve) for port in PLAIN_PORTS + TLS_PORTS]

    def forget(self) -> None:
        self.reached.clear()
        self.visits.clear()
        self.in_place_of_tls.clear()
        self.password, self.model = "", None
        self.confirmations = threading.Semaphore(0)

    def _serve(self, peer: socket.socket, *rest: Any) -> None:
        address, port = peer.getsockname()
        self.reached.append(address)
        with contextlib.suppress(OSError):  # many tests break their connections off
            if port in TLS_PORTS:
                if peer.recv(1, socket.MSG_PEEK).isalpha():
                    with peer.makefile("rb") as stream:
                        stream.readline()
                        self.in_place_of_tls.append(parse_headers(stream).as_bytes())
                    return
                peer = self.tls.wrap_socket(peer, server_side=True)
            with peer:
                Handler(self, peer, *rest)


class Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, web: Web, *rest: Any) -> None:
        self.web = web
        super().__init__(*rest, directory=str(web.folder))

    def do_GET(self) -> None:
        self.body = b"".join(self.read_body())
        address, is_tls = self.request.getsockname()[0], isinstance(self.request, ssl.SSLSocket)
        visit = Visit(self.client_address, address, is_tls, self.path, self.headers, self.body)
        self.web.visits.append(visit)
        first, _, rest = self.path[1:].partition("?")[0].partition("/")
        if page := getattr(self, f"page_{first}", None):
            page(rest)
        else:
            super().do_GET()

    do_POST = do_PUT = do_GET

    def read_body(self) -> Iterator[bytes]:
        if self.headers["Transfer-Encoding"] != "chunked":
            yield self.rfile.read(int(self.headers.get("Content-Length", 0)))
            return
        while size := int(self.rfile.readline().strip() or b"0", 16):
            yield self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()

    def begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def answer(self, body: bytes, status: int = 200, **headers: str) -> None:
        self.begin(status, {**headers, "Content-Length": str(len(body))})
        self.wfile.write(body)

    def answer_in_chunks(self, pieces: Iterable[bytes], **headers: str) -> None:
        self.begin(200, {**headers, "Transfer-Encoding": "chunked"})
        for piece in pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def page_hello(self, _: str) -> None:
        self.answer(f"hello from {self.headers['Host']}\n".encode())

    def page_echo(self, rest: str) -> None:
        head = "".join(f"{name}: {value}\n" for name, value in self.headers.items()).encode()
        echoed = {"X-Echo": self.headers.get("Authorization", "")}
        if rest == "slowly":
            self.answer_in_chunks((bytes([byte]) for byte in head), **echoed)
        else:
            self.answer(head, 200, **echoed)

    def page_redirect(self, _: str) -> None:
        self.answer(b"", 302, Location=self.path.partition("?")[2])

    def page_bytes(self, size: str) -> None:
        self.answer(noise(int(size)))

    def page_chunks(self, size: str) -> None:
        content, step = noise(int(size)), 100_003
        self.answer_in_chunks(content[at : at + step] for at in range(0, len(content), step))

    def page_broken(self, _: str) -> None:
        self.begin(200, {"Connection": "close"})
        self.wfile.write(b"the first half\n")
        self.web.confirmations.acquire(timeout=PATIENCE_S)
        self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def page_digest(self, _: str) -> None:
        self.answer(hashlib.sha256(self.body).hexdigest().encode() + b"\n")

    def page_stream(self, _: str) -> None:
        def lines() -> Iterator[bytes]:
            for number in range(3):
                yield b"data: %d\n" % number
                if not self.web.confirmations.acquire(timeout=PATIENCE_S):
                    raise TimeoutError

        self.answer_in_chunks(lines(), **{"Content-Type": "text/event-stream"})

    def page_next(self, _: str) -> None:
        self.web.confirmations.release()
        self.answer(b"")

    def page_socket(self, _: str) -> None:
        proof = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode())
        accept = {"Sec-WebSocket-Accept": base64.b64encode(proof.digest()).decode()}
        self.begin(101, {"Upgrade": "websocket", "Connection": "Upgrade", **accept})
        self.close_connection = True
        while (head := self.rfile.read(6)) and head[0] == WEBSOCKET_TEXT:
            size, mask = head[1] & 0x7F, head[2:]
            text = bytes(byte ^ mask[at % 4] for at, byte in enumerate(self.rfile.read(size)))
            self.wfile.write(bytes([WEBSOCKET_TEXT, size]) + text.upper())

    def page_private(self, rest: str) -> None:
        given = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        if self.web.password and given.decode().partition(":")[2] == self.web.password:
            self.page_git(rest.removeprefix("git/"))
        else:
            self.answer(b"", 401, **{"WWW-Authenticate": 'Basic realm="lab"'})

    def page_git(self, rest: str) -> None:
        variables = {
            "PATH": PATH,
            "GIT_PROJECT_ROOT": str(self.web.folder / "git"),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": f"/{rest}",
            "QUERY_STRING": self.path.partition("?")[2],
            "REMOTE_USER": "tester",
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        output = subprocess.check_output(["git", "http-backend"], input=self.body, env=variables)
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(BytesHeaderParser().parsebytes(head))
        self.answer(body, int(headers.pop("Status", "200").split()[0]), **headers)

    def page_v1(self, _: str) -> None:
        assert self.web.model
        if self.command != "POST":
            self.answer(b"", 404)
            return
        reply = self.web.model.answer(self.headers, self.body)
        self.answer(b"".join(reply.pieces), reply.status, **reply.headers)

    def log_message(self, format: str, *args: Any) -> None:
        pass
