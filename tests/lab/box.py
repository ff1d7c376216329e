"""One sandbox that stays up, so that a test can look at the host between its commands."""

import json
import shlex
import textwrap
from pathlib import Path

from lab.hutch import Hutch, Outcome
from lab.wait import PATIENCE_S, read_until

# Takes a script a line. Bytes cross as Latin-1, and through files, which a job may keep open.
RUNNER = f"""
import json, subprocess, sys, tempfile
print("ready", flush=True)
for line in sys.stdin:
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        argv = ["timeout", "{PATIENCE_S - 5}", "bash", "-ec", json.loads(line)]
        code = subprocess.call(argv, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        out.seek(0), err.seek(0)
        print(json.dumps([code, *(f.read().decode("latin-1") for f in (out, err))]), flush=True)
"""

# Leaves a program with nothing but the resolver, like one that never heard of proxies.
NO_PROXY_VARIABLES = "unset $(env | cut -d= -f1 | grep -i -e _proxy -e ^JAVA_TOOL_OPTIONS);"

# What goes before a script to have it take each way to the gate.
WAYS = {"proxy": "", "resolver": NO_PROXY_VARIABLES}
SOCKS = f"gate=${{http_proxy#*//}}; {NO_PROXY_VARIABLES} export all_proxy=socks5h://$gate;"

CURL = "curl --silent --show-error --fail-with-body"
CURL_WAYS = [*WAYS.values(), SOCKS]

KILLED = 124  # the status of a script that ran out of patience

# For programs inside that work with sockets. A way is "resolver", "connect" or "socks".
PRELUDE = r"""
import hashlib, os, socket, ssl, sys, urllib.parse

def dial_proxy():
    url = urllib.parse.urlsplit(os.environ["http_proxy"])
    return socket.create_connection((url.hostname, url.port))

def read_head(peer):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := peer.recv(1)):
        head += byte
    return head

def read_to_end(peer):
    return b"".join(iter(lambda: peer.recv(65536), b""))

def dial(way, host, port):
    if way == "resolver":
        return socket.create_connection((host, port))
    peer = dial_proxy()
    if way == "connect":
        peer.sendall(f"CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n\r\n".encode())
        assert (head := read_head(peer)).startswith(b"HTTP/1.1 200"), head
        return peer
    peer.sendall(b"\5\1\0")
    assert peer.recv(2) == b"\5\0"
    peer.sendall(b"\5\1\0\3" + bytes([len(host)]) + host.encode() + port.to_bytes(2, "big"))
    assert (reply := peer.recv(10, socket.MSG_WAITALL))[:4] == b"\5\0\0\1", reply
    return peer
"""


def python(program: str, *args: object) -> str:
    """A shell command that runs this program."""
    return shlex.join(["python3", "-c", textwrap.dedent(program), *map(str, args)])


class Box:
    def __init__(self, hutch: Hutch, *options: str | Path) -> None:
        self._running = hutch.start("exec", *options, "--", "python3", "-c", RUNNER)
        self._read_line()

    def _read_line(self) -> bytes:
        process = self._running.process
        assert process.stdout
        try:
            return read_until(process.stdout.fileno(), b"\n")
        except AssertionError as silence:
            process.kill()
            raise AssertionError(f"{silence}; hutch said: {self.close().err}") from None

    def run(self, script: str) -> Outcome:
        """With bash, which stops at the first command that fails."""
        self._running.type(json.dumps(script).encode() + b"\n")
        code, out, err = json.loads(self._read_line())
        return Outcome(code, out.encode("latin-1"), err.encode("latin-1"))

    def out(self, script: str) -> str:
        """Of a script that must succeed."""
        outcome = self.run(script)
        assert outcome.code == 0, f"{script}\nexit {outcome.code}: {outcome.out}{outcome.err}"
        return outcome.out

    def close(self) -> Outcome:
        """What hutch itself had to say."""
        return self._running.finish()
