"""Snapshots of a copy, beside those of the host: from a real guest, and from a hostile one."""

import errno
import random
import shutil
import struct

import pytest

from lab.hutch import Hutch, built_program
from lab.marks import on
from lab.mock_guest import MockEngine
from lab.places import Place, current_user
from lab.seeds import SCALE, SEED
from lab.wire import MIB, Frame, Kind, text, u32

ROUNDS = 40 * SCALE
FILE, PIECE, LINK, FOLDER, OMITTED, GONE = range(1, 7)


class Player:
    """tests/oracle/copy_play.c"""

    def __init__(self, hutch, *hidden):
        hutch.program = shutil.copy(built_program().parent / "tests/oracle/copy_play", hutch.root)
        self.running = hutch.start(hutch.place.runtime, *hidden)

    def hear(self):
        return self.running.process.stdout.readline().decode().strip()

    def tell(self, line):
        self.running.type(f"{line}\n".encode())

    def __call__(self, line):
        self.tell(line)
        return self.hear()


def random_script(rng):
    def path():
        return "/".join(rng.choices(["a", "a.b", "a-", "b", "é"], k=rng.randint(1, 3)))

    steps = [
        lambda: f"mkdir -p {path()}",
        lambda: f"echo {rng.randint(0, 9)} | dd of={path()} oflag=nofollow",
        lambda: f"rm -r {path()}",
        lambda: f"mv -T {path()} {path()}",
        lambda: f"ln -sT nowhere{rng.randint(0, 1)} {path()}",
        lambda: f"chmod {rng.choice(['700', '751', '777'])} {path()}",
    ]
    chosen = rng.choices(steps, [3, 4, 1, 2, 1, 1], k=rng.randint(1, 12))
    return "exec 2>/dev/null; " + "".join(f"{step()} || :; " for step in chosen)


@on("native-user")
def test_the_same_changes_give_the_same_snapshot(hutch):
    rng = random.Random(SEED)
    hutch.on_host("echo out >.gitignore; mkdir out; touch out/a .env;" + random_script(rng))
    play = Player(hutch, ".env")
    assert play.hear() == play("take")
    seen = set()
    for _ in range(ROUNDS):
        script = random_script(rng)
        hutch.on_host(script)
        wanted = play("host")
        if rng.random() < 0.3:
            play("update")
        else:
            play(f"sh {script}")
        if rng.random() < 0.3:
            continue
        play(rng.choice(["join", "sh rm /.hutch/run/inventory-*", "sh touch .env out/b", "sh :"]))
        assert play("take") == wanted, script
        seen.add(wanted)
    assert len(seen) > ROUNDS / 4
    assert play.running.finish().code == 0


def item(kind, path, content=b"", mode=0o644, goes_on=False, why=0):
    fields = u32(kind) + text(path) + struct.pack(">IQI", mode, 0, len(content)) + content
    return u32(len(fields) + 5) + fields + bytes([goes_on]) + u32(why)


DEEP = b"".join(item(FOLDER, b"/".join([b"a"] * depth)) for depth in range(1, 130))
REFUSED = {
    "a path that leaves": (item(FILE, b"../x"), "malformed"),
    "an absolute path": (item(FILE, b"/etc/x"), "malformed"),
    "a set-id bit": (item(FILE, b"x", mode=0o4755), "malformed"),
    "a file that never ends": (item(FILE, b"x", b"y", goes_on=True), "malformed"),
    "the top itself": (item(LINK, b"", b"/"), "no snapshot may hold"),
    "a repository": (item(FOLDER, b".git"), "no snapshot may hold"),
    "one in capitals": (item(FOLDER, b"a") + item(FILE, b"a/.GIT"), "no snapshot may hold"),
    "too deep": (DEEP, "no snapshot may hold"),
    "beneath a link": (item(LINK, b"a", b"/etc") + item(FILE, b"a/passwd"), "in no folder"),
    "beneath nothing": (item(FILE, b"a/b"), "in no folder"),
    "twice": (item(FOLDER, b"a") + item(LINK, b"a", b"/"), "out of order"),
    "an unknown omission": (item(OMITTED, b"a", why=99), "no known kind"),
}
DROPPED = [
    item(FILE, b".env", b"planted"),
    item(GONE, b".env"),
    item(FOLDER, b"new.pem") + item(FILE, b"new.pem/a"),
    item(FOLDER, b"out") + item(FILE, b"out/a", b"one", goes_on=True) + item(PIECE, b"", b"two"),
    item(GONE, b"never/there"),
]


@pytest.fixture
def mocked(program, model):
    place = Place("docker", "mock/image:1", current_user())
    with Hutch(program, place, model) as hutch, MockEngine(hutch.root / "mock.sock") as engine:
        hutch.env["DOCKER_HOST"] = engine.host
        yield hutch, engine


def serve(guest, output=b""):
    """Hears one operation out."""
    channel = guest.next_channel()
    while guest.receive(Kind.EOF).channel != channel:
        pass
    guest.pour(Kind.DATA, channel, output)
    guest.send(Frame(Kind.END, channel))


def test_nothing_that_a_guest_reports_is_believed(mocked):
    hutch, engine = mocked
    hutch.on_host("echo out >.gitignore; mkdir out; touch out/a .env")
    play = Player(hutch, ".env", "*.pem")
    guest = engine.next_guest()
    guest.greet()
    for _ in "put", "scan", "label":
        serve(guest)
    first = play.hear()

    for name, (output, words) in REFUSED.items():
        play.tell("take")
        serve(guest, output)
        assert words in play.hear(), name

    play.tell("take")
    channel = guest.next_channel()
    guest.pour(Kind.DATA, channel, item(FILE, b"large", b"x", goes_on=True))
    piece = item(PIECE, b"", bytes(MIB // 16), goes_on=True)
    assert not guest.pour(Kind.DATA, channel, piece * 6, times=400, spent=100)
    assert "over the limit" in play.hear()
    guest.send(Frame(Kind.END, channel))

    for output in DROPPED:
        play.tell("take")
        serve(guest, output)
        serve(guest)
        assert play.hear() == first

    play.tell("take")
    for _ in range(2):
        guest.send(Frame(Kind.END, guest.next_channel(), u32(errno.ESTALE) + text(b"lost")))
    assert "lost" in play.hear()
    assert play.running.finish().code == 0
