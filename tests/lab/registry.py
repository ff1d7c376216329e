"""Registries on loopback: Debian's own, and a mock that breaks where a test tells it to."""

import base64
import contextlib
import json
import socketserver
import ssl
import subprocess
import threading
import time
import urllib.parse
import urllib.request
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from lab.network import is_listening
from lab.oci import Blobs, Descriptor
from lab.wait import eventually


@contextlib.contextmanager
def registry(folder: Path, port: int, more: str = "") -> Iterator[None]:
    config = folder / f"registry-{port}.yml"
    config.write_text(
        f"version: 0.1\nhttp: {{addr: '127.0.0.1:{port}'}}\n"
        f"storage: {{filesystem: {{rootdirectory: '{folder}'}}}}\n{more}"
    )
    command: list[str | Path] = ["docker-registry", "serve", config]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            assert eventually(lambda: is_listening(port))
            yield
        finally:
            server.kill()


def push(port: int, repository: str, blobs: Blobs, **tags: Descriptor) -> None:
    def send(method: str, url: str, data: bytes, kind: str = "application/octet-stream") -> Any:
        request = urllib.request.Request(url, data, {"Content-Type": kind}, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.headers

    base = f"http://127.0.0.1:{port}/v2/{repository}"
    for name, data in blobs.items():
        if data.startswith(b'{"schemaVersion"'):
            send("PUT", f"{base}/manifests/{name}", data, json.loads(data)["mediaType"])
        else:
            place = send("POST", f"{base}/blobs/uploads/", b"")["Location"]
            send("PUT", f"{place}&digest={name}", data)
    for tag, image in tags.items():
        send("PUT", f"{base}/manifests/{tag}", blobs[image["digest"]], image["mediaType"])


class TokenSigner:
    """Makes the tokens that Debian's registry believes, once it has `settings`."""

    def __init__(self, folder: Path) -> None:
        self.key, self.certificate = folder / "token-key.pem", folder / "token.pem"
        new = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=tokens"
        files = ["-keyout", str(self.key), "-out", str(self.certificate)]
        subprocess.run(new.split() + files, check=True, capture_output=True)

    def settings(self, realm: str) -> str:
        token = {"realm": realm, "service": "lab", "issuer": "lab"}
        return f"auth: {json.dumps({'token': token | {'rootcertbundle': str(self.certificate)}})}\n"

    def sign(self, service: str, scope: str) -> str:
        def encode(data: bytes) -> bytes:
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        chain = ["".join(self.certificate.read_text().splitlines()[1:-1])]
        kind, name, actions = scope.split(":")
        access = [{"type": kind, "name": name, "actions": actions.split(",")}]
        claims = {"iss": "lab", "aud": service, "exp": int(time.time()) + 600, "access": access}
        parts = ({"alg": "RS256", "typ": "JWT", "x5c": chain}, claims)
        text = b".".join(encode(json.dumps(part).encode()) for part in parts)
        command = ["openssl", "dgst", "-sha256", "-sign", str(self.key)]
        signature = subprocess.run(command, input=text, capture_output=True, check=True).stdout
        return (text + b"." + encode(signature)).decode()


@dataclass
class Request:
    path: str
    fields: dict[str, str]  # of the query or the form
    headers: Message


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    stop_at: int | None = None  # bytes of the body after which it hangs up
    until: threading.Event | None = None  # or waits for this, and sends the rest


Rule = Callable[[Request], Reply | None]


class MockRegistry(ThreadingHTTPServer):
    """Serves `blobs` and `tags` under any repository. `rule` may answer in its place, and `faults`
    has the rules for the next requests of each digest or tag."""

    def __init__(
        self, address: str = "127.0.0.1", port: int = 0, tls: ssl.SSLContext | None = None
    ) -> None:
        super().__init__((address, port), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        self.host = f"{address}:{self.server_port}"
        self.blobs = Blobs()
        self.tags: dict[str, Descriptor] = {}
        self.rule: Rule = lambda _: None
        self.faults: dict[str, list[Rule]] = defaultdict(list)
        self.requests: list[Request] = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()

    def server_bind(self) -> None:
        """Without the look-up of its own name."""
        socketserver.TCPServer.server_bind(self)
        self.server_port = self.socket.getsockname()[1]

    def handle_error(self, *_: Any) -> None:
        """Clients hang up, and greet it in TLS."""

    def asked_for(self, name: str) -> list[Request]:
        return [each for each in self.requests if each.path.endswith(name)]

    def serve(self, request: Request) -> Reply:
        name = request.path.rpartition("/")[2]
        name = self.tags[name]["digest"] if name in self.tags else name
        if name not in self.blobs:
            return Reply(404, b'{"errors": [{"message": "it is unknown"}]}')
        data = self.blobs[name]
        if start := int(request.headers.get("Range", "bytes=0-")[6:-1]):
            span = f"bytes {start}-{len(data) - 1}/{len(data)}"
            return Reply(206, data[start:], {"Content-Range": span})
        return Reply(200, data, {"Docker-Content-Digest": name})

    def answer(self, request: Request) -> Reply:
        self.requests.append(request)
        faults = self.faults[request.path.rpartition("/")[2]]
        return (
            self.rule(request)
            or (faults.pop(0)(request) if faults else None)
            or self.serve(request)
        )


class Handler(BaseHTTPRequestHandler):
    server: MockRegistry
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        fields = dict(urllib.parse.parse_qsl(form or query))
        reply = self.server.answer(Request(path, fields, self.headers))
        self.send_response(reply.status)
        for name, value in ({"Content-Length": str(len(reply.body))} | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body[: reply.stop_at])
        if reply.until and reply.until.wait(60):
            self.wfile.write(reply.body[reply.stop_at :])
        elif reply.stop_at is not None:
            self.close_connection = True

    def do_POST(self) -> None:
        self.do_GET()

    def log_message(self, format: str, *args: Any) -> None:
        pass
