"""Bad input and too much of it get a refusal or back-pressure, never growth or a stall."""

import json
import resource
import time

import pytest

from lab import tcp
from lab.box import CURL, PRELUDE, python
from lab.internet import API, WWW
from lab.marks import in_both_builds, on, on_both, slow
from lab.replies import bash, calls, say
from lab.scale import count_descriptors, measure, memory_slack_kib
from lab.wait import eventually
from lab.wire import MIB

ALLOW = f"--allow={WWW}:*"
HELLO = f"{CURL} http://{WWW}/hello"

# The kernel's share, in four sockets, is most of this.
IN_TRANSIT_MAX = 64 * MIB


def assert_grew_less(hutch, before, mebibytes):
    after = measure(hutch)
    for name in "keeper", "guest":
        grown_kib = after[name].peak_kib - before[name].peak_kib
        assert grown_kib <= mebibytes * 1024 + memory_slack_kib(hutch), name


def settled(read):
    """What a figure comes to once it has stopped moving."""
    while (figure := read()) == 0 or (time.sleep(0.3), read())[1] != figure:
        time.sleep(0.01)
    return figure


# Prints how each was answered: with a status, with other bytes, or by being broken off.
MALFORMED = rf"""{PRELUDE}
import json, random
HEAD = b"POST http://{WWW}/digest HTTP/1.1\r\nHost: {WWW}\r\n"

def answer(peer, request, ends=False):
    with peer:
        try:
            peer.sendall(request)
            if ends:
                peer.shutdown(socket.SHUT_WR)
        except OSError:
            pass
        try:
            reply = read_head(peer)
        except OSError:
            reply = b""
    return reply[9:12].decode() if reply.startswith(b"HTTP/") else reply[:4].hex() or "closed"

to_the_proxy = {{
    "no version": b"GET http://{WWW}/\r\n\r\n",
    "no URL": b"GET /hello HTTP/1.1\r\n\r\n",
    "user in the target": b"CONNECT {WWW}@{API}:443 HTTP/1.1\r\n\r\n",
    "port too high": b"CONNECT {WWW}:65616 HTTP/1.1\r\n\r\n",
    "NUL in the target": b"CONNECT {WWW}\0.{API}:443 HTTP/1.1\r\n\r\n",
    "name too long": b"CONNECT " + b"a." * 200 + b"{WWW}:443 HTTP/1.1\r\n\r\n",
    "two lengths": HEAD + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
    "length and chunks": HEAD + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    "negative length": HEAD + b"Content-Length: -1\r\n\r\n",
    "two hosts": HEAD + b"Host: {API}\r\n\r\n",
    "folded field": HEAD + b"X: a\r\n Host: {API}\r\n\r\n",
    "space before the colon": HEAD + b"Host : {API}\r\n\r\n",
    "endless target": b"GET http://{WWW}/" + b"a" * (32 << 20),
    "endless field": HEAD + b"X: " + b"a" * (32 << 20),
    "endless fields": HEAD + b"X: a\r\n" * (4 << 20),
    "SOCKS with a password only": b"\5\1\2",
    "SOCKS bind": b"\5\1\0\5\2\0\1\xcb\0\x71\x0a\0\x50",
}}
to_a_server = {{
    "endless field, inside": (80, b"GET /hello HTTP/1.1\r\nX: " + b"a" * (32 << 20)),
    "endless hello": (443, (b"\x16\3\1\x40\0\1\xff\xff\xff" + bytes(16380)) * 64),
}}
answers = {{name: answer(dial_proxy(), request) for name, request in to_the_proxy.items()}}
for name, (port, request) in to_a_server.items():
    answers[name] = answer(dial("connect", "{WWW}", port), request)

generator = random.Random(1)
greetings = b"CONNECT {API}:80 HTTP/1.1\r\n\r\n", b"\5\1\0\5\1\0\3\6a.test\0\x50"
for _ in range(300):
    request = bytearray(generator.choice(greetings))
    request[generator.randrange(len(request))] = generator.randrange(256)
    answer(dial_proxy(), request[: generator.randint(1, 40)], ends=True)
print(json.dumps(answers))
"""


@on_both
@in_both_builds
def test_malformed_and_oversized_requests_are_refused(hutch, open_box, internet):
    box = open_box(ALLOW)
    box.out(HELLO)
    internet.forget()
    before = measure(hutch)
    answers = json.loads(box.out(python(MALFORMED)))
    assert answers.pop("SOCKS with a password only").startswith("05ff")
    assert answers.pop("SOCKS bind") in ("05000501", "05000507")
    assert answers.pop("endless hello") in ("closed", "15030300", "15030100")
    for name, answer in answers.items():
        assert answer in (("400", "414", "431") if "endless" in name else ("400",)), answers
    assert internet.web.visits == []
    assert_grew_less(hutch, before, 8)
    keeper = hutch.keeper()
    assert eventually(lambda: count_descriptors(keeper) <= before["keeper"].descriptors)
    assert box.out(HELLO) == f"hello from {WWW}\n"


SLOW_READER = f"""{PRELUDE}
peer = dial("connect", "{WWW}", {tcp.FLOOD})
open("/tmp/go").read()
left = {2 * IN_TRANSIT_MAX}
while left > 0:
    left -= len(peer.recv(1 << 20)) or sys.exit("cut short")
"""


@on_both
@in_both_builds
def test_a_client_that_does_not_read_holds_up_its_server_alone(hutch, open_box, internet):
    box = open_box(ALLOW)
    box.out(HELLO)
    before = measure(hutch)
    box.out(f"mkfifo /tmp/go /tmp/done; ({python(SLOW_READER)}; echo $? >/tmp/done) &")
    assert eventually(lambda: internet.tcp.flooded_bytes)
    assert settled(lambda: internet.tcp.flooded_bytes) < IN_TRANSIT_MAX
    assert box.out(HELLO) == f"hello from {WWW}\n"
    assert box.out(": >/tmp/go; cat /tmp/done") == "0\n"
    assert_grew_less(hutch, before, 16)


# Each sends until nothing more is taken, and is kept open by a child. Prints how much that was.
WRITERS = rf"""{PRELUDE}
def fill(peer, first, block):
    peer.sendall(first)
    peer.settimeout(0.5)
    sent = 0
    try:
        while sent < {tcp.FLOOD_BYTES}:
            peer.sendall(block)
            sent += len(block)
    except TimeoutError:
        pass
    print(sent, flush=True)
    return peer

url, host = "http://{WWW}:{tcp.DEAF}/", "Host: {WWW}:{tcp.DEAF}\r\n"
upload = f"PUT {{url}} HTTP/1.1\r\n{{host}}Content-Length: {2 * tcp.FLOOD_BYTES}\r\n\r\n"
peers = [
    fill(dial("connect", "{WWW}", {tcp.DEAF}), b"", bytes(65536)),
    fill(dial_proxy(), upload.encode(), bytes(65536)),
    fill(dial_proxy(), b"", f"GET {{url}} HTTP/1.1\r\n{{host}}\r\n".encode() * 1000),
]
if os.fork() == 0:
    os.read(os.pipe()[0], 1)
"""


@on_both
@in_both_builds
def test_a_server_that_does_not_read_holds_up_its_client_alone(hutch, open_box):
    box = open_box(ALLOW)
    box.out(HELLO)
    before = measure(hutch)
    sent = [int(line) for line in box.out(python(WRITERS)).split()]
    assert len(sent) == 3
    assert max(sent) < IN_TRANSIT_MAX
    assert box.out(HELLO) == f"hello from {WWW}\n"
    assert_grew_less(hutch, before, 16)


# The kernel is told to let go of the closed socket at once, and not after a minute.
LEAVERS = f"""{PRELUDE}
gone, quiet = (dial("connect", "{WWW}", {tcp.DEAF}) for _ in range(2))
gone.setsockopt(socket.IPPROTO_TCP, socket.TCP_LINGER2, -1)
gone.close()
quiet.shutdown(socket.SHUT_WR)
if os.fork() == 0:
    os.read(os.pipe()[0], 1)
"""


@on("native")
def test_the_line_of_a_program_that_has_gone_ends_though_its_server_is_silent(hutch, open_box):
    box = open_box(ALLOW)
    box.out(HELLO)
    keeper = hutch.keeper()
    before = settled(lambda: count_descriptors(keeper))
    box.out(python(LEAVERS))
    assert eventually(lambda: count_descriptors(keeper) <= before + 1)
    assert settled(lambda: count_descriptors(keeper)) == before + 1


@pytest.fixture
def many_descriptors():
    """For the servers' ends of the connections. hutch is left to raise its own limit."""
    usual = resource.getrlimit(resource.RLIMIT_NOFILE)
    if usual[1] < 8192:
        pytest.skip("this test needs a hard limit of 8192 open files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (usual[1], usual[1]))
    yield {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, usual[1]))}
    resource.setrlimit(resource.RLIMIT_NOFILE, usual)


CROWD = f"""{PRELUDE}
import resource, signal
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

def stay():
    if child := os.fork():
        open("/tmp/pid", "w").write(str(child))
        sys.exit()
    signal.pause()
"""

THOUSAND = f"""{CROWD}
peers = [dial(("connect", "socks", "resolver")[n % 3], "{WWW}", {tcp.ECHO}) for n in range(1000)]
for number, peer in enumerate(peers):
    peer.sendall(b"\\0%d" % number)
print(sum(peer.recv(100) == b"\\0%d" % number for number, peer in enumerate(peers)), flush=True)
stay()
"""

# More than the gate takes. Some say nothing, some half a head, and the rest write to a deaf server.
HORDE = rf"""{CROWD}
firsts = [b"", b"GET http://{WWW}/ HTTP/1.1\r\nX: " + b"a" * 30000]
firsts += [b"CONNECT {WWW}:{tcp.DEAF} HTTP/1.1\r\n\r\n" + bytes(100000)] * 2
url, peers = urllib.parse.urlsplit(os.environ["http_proxy"]), []
for number in range(3000):
    peers.append(peer := socket.socket())
    peer.setblocking(False)
    peer.connect_ex((url.hostname, url.port))
    try:
        peer.send(firsts[number % 4])
    except OSError:
        pass
print(len(peers), flush=True)
stay()
"""


@on_both
@in_both_builds
@slow
def test_thousands_of_connections_stall_no_command(hutch, internet, many_descriptors):
    seen = {}

    def note(name, then):
        def step():
            keeper = hutch.keeper()
            seen[name] = settled(lambda: count_descriptors(keeper)), measure(hutch)
            if name == "horde":
                assert_grew_less(hutch, seen["idle"][1], 64)
            return calls(*then)

        return step

    leave = "kill $(cat /tmp/pid)"
    hutch.model.script(
        calls(bash(HELLO)),
        note("idle", [bash(python(THOUSAND))]),
        note("thousand", [bash(HELLO), bash(leave), bash(python(HORDE))]),
        note("horde", [bash("echo answered"), bash(f"{leave}; {HELLO}")]),
        say("Done."),
    )
    outcome = hutch("run", "--json", ALLOW, "Work.", **many_descriptors)
    assert outcome.verdict == ("done", 0)
    results = [text.strip() for text in hutch.model.last.texts("tool")]
    hello = f"hello from {WWW}"
    assert results[:3] + results[4:] == [hello, "1000", hello, "3000", "answered", hello]
    assert seen["thousand"][0] >= 1000
