"""However a connection is cut up, stalled or ended, it leaves nothing behind in the keeper."""

import itertools
import random
import socket
import struct
import threading

import pytest

from lab import tcp
from lab.box import CURL, PRELUDE, python
from lab.internet import API, OTHER, WWW, WWW_ADDRESS
from lab.marks import in_both_builds, slow
from lab.scale import count_descriptors, measure, memory_slack_kib
from lab.wait import eventually

MOODY, RESETTER = 7200, 7201
HELLO = f"{CURL} http://{WWW}/hello"

ANSWERS = [
    b"HTTP/1.1 200 OK\r\nContent-Length: 70000\r\n\r\n" + bytes(70000),
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + b"1\r\nx\r\n" * 500 + b"0\r\n\r\n",
    b"HTTP/1.1 200 OK\r\n\r\n" + bytes(600000),
    b"HTTP/1.1 100 Continue\r\n\r\n",
    b"HTTP/1.1 101 Yes\r\nUpgrade: websocket\r\n\r\n\x81\2hi",
    b"\x16\3\3\0\4\2\0\0\0",
    b"rubbish\n",
]


def reset_on_close(peer):
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def be_moody(peer, generator):
    peer.settimeout(0.05)
    for _ in range(generator.randrange(6)):
        answer = generator.choice(ANSWERS)
        generator.choice(
            [
                lambda _: peer.recv(65536),
                peer.sendall,
                lambda text: peer.sendall(text[: generator.randrange(60)]),
                lambda _: peer.shutdown(socket.SHUT_WR),
                lambda _: reset_on_close(peer),
            ]
        )(answer)


def answer_early(peer):
    """Closing with the request unread is a reset."""
    peer.recv(1)
    peer.sendall(b"HTTP/1.1 413 Too large\r\nContent-Length: 3\r\n\r\nno\n")


@pytest.fixture(scope="module", autouse=True)
def servers(module_internet):
    seeds = itertools.count()
    habits = {MOODY: lambda p: be_moody(p, random.Random(next(seeds))), RESETTER: answer_early}
    started = [tcp.Server(port, tcp.as_handler(habit)) for port, habit in habits.items()]
    for server in started:
        server.shutdown_request = server.close_request  # with no orderly shutdown first
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield
    for server in started:
        server.shutdown()
        server.server_close()


# Prints how many bytes came back.
SOAK = rf"""{PRELUDE}
import concurrent.futures, contextlib, random, struct
context = ssl.create_default_context()
PORTS = 80, 443, 443, 1, {tcp.ECHO}, {tcp.GREETER}, {tcp.EARLY_CLOSER}, *[{MOODY}] * 5

def request(generator, host, port, is_whole):
    start = f"{{'https' if port == 443 else 'http'}}://{{host}}:{{port}}" if is_whole else ""
    rest = f" HTTP/1.1\r\nHost: {{host}}\r\nAuthorization: {{os.environ['TOKEN']}}\r\n"
    return generator.choice([
        f"GET {{start}}/echo{{rest}}\r\n" * generator.choice([1, 2, 70]),
        f"GET {{start}}/chunks/300000{{rest}}\r\n",
        f"GET {{start}}/hello{{rest}}Upgrade: websocket\r\n\r\n",
        f"GET http://{WWW}/hello HTTP/1.1\r\nHost: {WWW}\r\n\r\n",
        f"CONNECT {API}:80 HTTP/1.1\r\n\r\n",
        f"POST {{start}}/digest{{rest}}Content-Length: 90000\r\n\r\n" + "x" * 90000,
        f"POST {{start}}/digest{{rest}}Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n",
        "\0" * 700000,
    ]).encode()

def visit(seed):
    generator, got = random.Random(seed), b""
    way = generator.choice(["proxy", "proxy", "connect", "socks", "resolver"])
    host = generator.choice(["{WWW}", "{WWW}", "{API}", "{API}", "{API}", "{OTHER}"])
    port = generator.choice(PORTS)
    with contextlib.suppress(OSError, AssertionError), contextlib.ExitStack() as stack:
        peer = stack.enter_context(dial_proxy() if way == "proxy" else dial(way, host, port))
        peer.settimeout(0.1)
        if port == 443 and way != "proxy":
            peer = stack.enter_context(context.wrap_socket(peer, server_hostname=host))
        for action in generator.choices("wwwwrrrrrcex", k=generator.randrange(9)):
            text = request(generator, host, port, way == "proxy")
            with contextlib.suppress(TimeoutError):
                if action in "wc":
                    peer.sendall(text[: generator.randrange(len(text)) if action == "c" else None])
                elif action == "r":
                    got += peer.recv(1 << 20)
                elif action == "e":
                    peer.shutdown(socket.SHUT_WR)
                else:
                    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    return len(got)

with concurrent.futures.ThreadPoolExecutor(48) as pool:
    print(sum(pool.map(visit, range(int(sys.argv[1]), int(sys.argv[2])))))
"""


@slow
def test_a_crowd_of_moody_clients_and_servers_leaves_no_descriptor(hutch, open_box):
    hutch.env["TOKEN"] = "SK-test-7Qm2vX9pL4wZ8rT1"
    box = open_box(f"--allow={WWW}:*", f"--secret=TOKEN@{API}:*")
    box.out(HELLO)
    keeper = hutch.keeper()
    before = count_descriptors(keeper)
    assert int(box.out(python(SOAK, 0, 800))) > 0
    assert eventually(lambda: count_descriptors(keeper) <= before)
    assert box.out(HELLO) == f"hello from {WWW}\n"
    assert box.close().code == 0


UPLOADER = rf"""{PRELUDE}
for way in ("connect", "socks", "resolver") * 10:
    with dial(way, "{WWW}", {RESETTER}) as peer:
        try:
            peer.sendall(b"PUT / HTTP/1.1\r\nHost: {WWW}\r\nContent-Length: 99999999\r\n\r\n")
            peer.sendall(bytes(20 << 20))
        except OSError:
            pass
        print(read_head(peer)[9:12].decode(), peer.recv(3).decode(), end="")
"""


def test_an_early_answer_is_not_lost_to_the_reset_behind_it(open_box):
    assert open_box(f"--allow={WWW}:*").out(python(UPLOADER)) == "413 no\n" * 30


ABANDONER = rf"""{PRELUDE}
import struct
with dial("connect", "{WWW}", {tcp.DEAF}) as peer:
    peer.shutdown(socket.SHUT_WR)
    os.system("{HELLO}")  # by its end, the gate has heard of the shutdown
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
"""


def test_a_silent_server_is_left_once_its_client_is_gone(hutch, open_box):
    box = open_box(f"--allow={WWW}:*")
    box.out(HELLO)
    keeper = hutch.keeper()
    before = count_descriptors(keeper)
    box.out(python(ABANDONER))
    assert eventually(lambda: count_descriptors(keeper) <= before)


# Asks an address for a name, and says when that connection has been broken off.
CLAIMANT = rf"""{PRELUDE}
peer = dial("connect", "{WWW_ADDRESS}", 443)
peer = ssl.create_default_context().wrap_socket(peer, server_hostname="{WWW}")
print("connected", file=open("/tmp/news", "w"), flush=True)
open("/tmp/go").read()
try:
    peer.sendall(b"GET /hello HTTP/1.1\r\nHost: {WWW}\r\n\r\n")
    news = read_head(peer)[9:12].decode()
except OSError:
    news = ""
print(news or "broken off", file=open("/tmp/last", "w"), flush=True)
"""


def test_a_name_that_is_denied_is_cut_off_behind_its_address_too(hutch, open_box):
    box = open_box("--net=open")
    started = f"mkfifo /tmp/news /tmp/go /tmp/last; {python(CLAIMANT)} & head -1 /tmp/news"
    assert box.out(started) == "connected\n"
    assert hutch("net", "allow", f"!{WWW}").code == 0
    assert box.out(": >/tmp/go; cat /tmp/last") == "broken off\n"


# Each byte waits for an echo on another connection, and so travels alone. Prints how many went.
TRICKLER = rf"""{PRELUDE}
peer, echo = dial_proxy(), dial("connect", "{WWW}", {tcp.ECHO})
peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
peer.sendall(b"GET http://{WWW}/" + b"a" * 60000)
try:
    for sent in range(2000):
        peer.send(b"a"), echo.send(b"\0"), echo.recv(1)
except OSError:
    print("broken off")
"""


def test_a_long_head_may_not_trickle_in_for_ever(open_box):
    assert open_box(f"--allow={WWW}:*").out(python(TRICKLER)) == "broken off\n"


HOLDER = rf"""{PRELUDE}
peers = [dial("connect", "{API}", 80) for _ in range(100)]
for peer in peers:
    peer.sendall(b"GET /hello HTTP/1.1\r\nHost: {API}\r\n\r\n")
    assert read_head(peer).startswith(b"HTTP/1.1 200")
"""


@in_both_builds
def test_a_long_secret_costs_its_memory_once(hutch, open_box):
    printable = [chr(code) for code in range(ord("!"), ord("~"))]
    hutch.env["TOKEN"] = "".join(random.Random(1).choices(printable, k=4000))
    box = open_box(f"--secret=TOKEN@{API}")
    box.out(f"{CURL} http://{API}/hello")
    before = measure(hutch)["keeper"].peak_kib
    box.out(python(HOLDER))
    assert measure(hutch)["keeper"].peak_kib - before <= 8 * 1024 + memory_slack_kib(hutch)
