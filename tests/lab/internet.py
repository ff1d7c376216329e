"""A small internet for the gate to guard, in namespaces of the test's own. Needs root.

The calling thread moves there, with all that it then starts. Nothing leads out: every address is
this machine's, and every name is answered by `dns`. An engine's socket is a file, so it works.
"""

import contextlib
import socketserver
import ssl
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from lab import dns
from lab.certificates import Authority
from lab.engine import Unavailable, need
from lab.network import empty_network, replaced_files
from lab.tcp import Services
from lab.web import Web

# The gate counts these as public, unless an interface has them as it has OWN_ADDRESS.
PUBLIC_RANGE = "203.0.113.0/24"
WWW_ADDRESS, API_ADDRESS, OTHER_ADDRESS = "203.0.113.10", "203.0.113.11", "203.0.113.12"
PROXY_ADDRESS = "203.0.113.200"
OWN_ADDRESS, PRIVATE_ADDRESS, LOOPBACK = "198.51.100.7", "10.9.8.7", "127.0.0.1"

WWW, API, OTHER = "www.example.test", "api.example.test", "other.example.test"
SELF_MADE, MISNAMED = "self-made.example.test", "misnamed.example.test"

ZONE = {
    WWW: [[WWW_ADDRESS]],
    API: [[API_ADDRESS]],
    OTHER: [[OTHER_ADDRESS]],
    SELF_MADE: [["203.0.113.13"]],
    MISNAMED: [["203.0.113.14"]],
    "example.test": [["203.0.113.15"]],
    "deep.down.example.test": [["203.0.113.16"]],
    "notexample.test": [["203.0.113.17"]],
    "loopback.example.test": [[LOOPBACK]],
    "private.example.test": [[PRIVATE_ADDRESS]],
    "own.example.test": [[OWN_ADDRESS]],
    "mixed.example.test": [[LOOPBACK, WWW_ADDRESS, PRIVATE_ADDRESS]],
    "rebound.example.test": [[WWW_ADDRESS], [LOOPBACK]],
}


@contextlib.contextmanager
def private_network(hosts: str = "") -> Iterator[Path]:
    """The namespaces, with no server yet. Yields a scratch folder that any user can read."""
    need("ip")
    files = {
        "resolv.conf": f"nameserver {dns.ADDRESS}\n",
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
        "hosts": f"{LOOPBACK} localhost\n{hosts}",
    }
    routes = f"""route add local {PUBLIC_RANGE} dev lo src {LOOPBACK}
        address add {PRIVATE_ADDRESS}/32 dev lo
        address add {OWN_ADDRESS}/32 dev lo"""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory("", "hutch-net-", "/tmp")))
        folder.chmod(0o755)
        for name, text in files.items():
            (folder / name).write_text(text)
        try:
            stack.enter_context(empty_network())
            stack.enter_context(replaced_files({Path("/etc", n): folder / n for n in files}))
        except PermissionError:
            raise Unavailable("a private network needs root") from None
        search_path = {"PATH": "/usr/sbin:/sbin:/usr/bin:/bin"}
        subprocess.run(["ip", "-batch", "-"], input=routes.encode(), env=search_path, check=True)
        yield folder


def _tls(authority: Authority, stranger: Authority) -> ssl.SSLContext:
    """Good for *.example.test and WWW's address, except under two names."""
    usual = authority.server("DNS:*.example.test", f"IP:{WWW_ADDRESS}")
    faulty = {
        SELF_MADE: stranger.server(f"DNS:{SELF_MADE}"),
        MISNAMED: authority.server("DNS:elsewhere.test"),
    }

    def choose(session: ssl.SSLSocket | ssl.SSLObject, name: str | None, _: object) -> None:
        session.context = faulty.get(name or "", usual)

    usual.sni_callback = choose
    return usual


class Internet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        authority = Authority(folder / "lab-authority")
        self.ca_file = authority.certificate
        self.dns = dns.NameServer(ZONE)
        self.web = Web(folder / "www", _tls(authority, Authority(folder / "stranger")))
        self.web.folder.mkdir()
        self.tcp = Services()

    @property
    def servers(self) -> list[socketserver.BaseServer]:
        return [self.dns, *self.web.servers, *self.tcp.servers]

    def forget(self) -> None:
        for part in self.dns, self.web, self.tcp:
            part.forget()


@contextlib.contextmanager
def private_internet() -> Iterator[Internet]:
    need("openssl")
    with private_network() as folder, contextlib.ExitStack() as stack:
        internet = Internet(folder)
        stack.callback(internet.forget)
        for server in internet.servers:
            stack.enter_context(server)
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            stack.callback(server.shutdown)
        yield internet
