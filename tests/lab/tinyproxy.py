"""Debian's tinyproxy in a private network: a company's proxy, and the benchmark's peer."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

from lab.engine import need
from lab.network import is_listening
from lab.wait import eventually

PORT = 3128


@contextlib.contextmanager
def tinyproxy(folder: Path, *settings: str) -> Iterator[None]:
    need("tinyproxy")
    config = folder / "tinyproxy.conf"
    config.write_text("\n".join([f"Port {PORT}", "LogLevel Critical", *settings, ""]))
    with subprocess.Popen(["tinyproxy", "-d", "-c", config], stdout=subprocess.DEVNULL) as proxy:
        try:
            assert eventually(lambda: proxy.poll() is not None or is_listening(PORT))
            assert proxy.poll() is None, "tinyproxy did not start"
            yield
        finally:
            proxy.kill()
