"""Docker engines: the one that answers here, and private ones."""

import contextlib
import http.client
import json
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from lab.wait import PATIENCE_S

DEBIAN = "hutch-test/debian:1"
BUSYBOX = "hutch-test/busybox:1"

TEST_ENGINE = Path(__file__).resolve().parents[2] / "scripts/test-engine"


class Unavailable(Exception):
    """This machine lacks something that a test needs; the message says what."""


def need(*programs: str) -> None:
    search_path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    if missing := [name for name in programs if not shutil.which(name, path=search_path)]:
        raise Unavailable(f"this test needs {', '.join(missing)}")


@dataclass(frozen=True)
class Engine:
    socket_path: Path

    @property
    def host(self) -> str:
        return f"unix://{self.socket_path}"

    def connect(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(str(self.socket_path))
        return connection

    def get(self, path: str) -> Any:
        """None if it is not found. The docker program starts too slowly to poll with."""
        with contextlib.closing(http.client.HTTPConnection("engine.test")) as connection:
            connection.sock = self.connect()
            connection.sock.settimeout(PATIENCE_S)
            connection.request("GET", path)
            response = connection.getresponse()
            body = response.read()
        assert response.status in (200, 404), body
        return json.loads(body) if response.status == 200 else None

    def containers(self, label: str) -> list[str]:
        filters = quote(json.dumps({"label": [label]}))
        return [each["Id"] for each in self.get(f"/containers/json?all=1&filters={filters}")]

    def images(self) -> set[str]:
        return {tag for image in self.get("/images/json") for tag in image["RepoTags"] or []}

    def docker(self, *args: str, stdin: bytes = b"") -> bytes:
        command = ["docker", "--host", self.host, *args]
        return subprocess.check_output(command, input=stdin, timeout=PATIENCE_S)


def find_engine() -> Engine:
    """The engine that the docker program would use, which must have the test images."""
    ask = ["docker", "context", "inspect", "--format", "{{.Endpoints.docker.Host}}"]
    try:
        host = subprocess.run(ask, capture_output=True, text=True, check=True).stdout.strip()
        engine = Engine(Path(host.removeprefix("unix://")))
        images = engine.images()
    except (OSError, subprocess.CalledProcessError):
        raise Unavailable("no Docker engine answers on a local socket") from None
    if not images >= {DEBIAN, BUSYBOX}:
        raise Unavailable("the engine lacks the images that scripts/test-images makes")
    return engine


def debian_root() -> Path:
    """The tar that scripts/test-images made DEBIAN from, which is quicker than `docker save`."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = Path(os.environ.get("HUTCH_CACHE") or caches / "hutch") / "test-images/debian-1.tar"
    if not path.exists():
        raise Unavailable("this test needs the root that scripts/test-images makes")
    return path


@contextlib.contextmanager
def private_engine(*options: str) -> Iterator[tuple[Engine, int]]:
    """An engine with no images and no network, and its process id. Options are dockerd's."""
    folder = Path(tempfile.mkdtemp(prefix="hutch-engine-", dir="/tmp"))
    subprocess.run([TEST_ENGINE, "start", folder, *options], stdout=subprocess.DEVNULL, check=True)
    try:
        yield Engine(folder / "docker.sock"), int((folder / "pid").read_text())
    finally:
        subprocess.run([TEST_ENGINE, "stop", folder], check=True)
