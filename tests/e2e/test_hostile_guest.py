"""Whatever a guest sends, the host shrugs it off or names the fault, in bounded memory."""

import contextlib
import errno
import fcntl
import random
import socket
import subprocess
import termios
import time

import pytest

from lab import wire
from lab.hutch import Hutch
from lab.marks import in_both_builds, slow
from lab.mock_guest import GREETING, STDERR, MockEngine
from lab.places import Place, current_user
from lab.replies import bash, calls, say, tool
from lab.rpc import Rpc
from lab.scale import is_sanitized
from lab.wire import BODY_MAX, CREDIT_MIN, MIB, WINDOW, Frame, Kind, text, texts, u32

pytestmark = in_both_builds

# How far peak memory may grow, in MiB.
USUAL_MIB = 32
CLIENT_MAX_MIB = 192
KEEPER_MAX_MIB = 300

IMPATIENT = ("--json", "--command-timeout", "0.1")
FLOOD = 128 * MIB
ESCAPES = b"before\x1b]0;title\x07\x1b[2J\xc2\x9b6n\xff\xfeafter"
FULL_FRAME = b"x" * (BODY_MAX - wire.HEADER.size)  # four of them fill a window exactly


@pytest.fixture
def hutch(program, model):
    with Hutch(program, Place("docker", "mock/image:1", current_user()), model) as runner:
        yield runner


@pytest.fixture
def engine(hutch):
    with MockEngine(hutch.root / "mock.sock") as mock:
        hutch.env["DOCKER_HOST"] = mock.host
        yield mock


def start_exec(hutch, engine, *options, greet=True):
    running = hutch.start("exec", *options, "--", "true", stdout=subprocess.DEVNULL)
    guest = engine.next_guest()
    if greet:
        guest.greet()
    return running, guest


def start_run(hutch, engine, *wanted, options=("--json",), stderr=subprocess.PIPE):
    hutch.model.script(*map(calls, wanted), say("Done."))
    running = hutch.start("run", *options, "Work.", stdin=subprocess.DEVNULL, stderr=stderr)
    guest = engine.next_guest()
    guest.greet()
    # A run surveys the system, lists the project, and seeks AGENTS.md twice and skills thrice.
    for reply in exec_reply(), *[search_reply()] * 6:
        answer(guest, guest.next_channel(), reply)
    return running, guest


def finish(running, guest, client_mib=USUAL_MIB, keeper_mib=USUAL_MIB):
    outcome = running.finish()
    overhead = 2 if is_sanitized(running.process.args[0]) else 1  # red zones and shadow memory
    assert guest.growth_mib["client"] < client_mib * overhead
    assert guest.growth_mib["keeper"] < keeper_mib * overhead
    return outcome


def assert_fails(running, guest, words, **bounds):
    outcome = finish(running, guest, **bounds)
    assert (outcome.code, words in outcome.err) == (125, True), outcome
    return outcome


def results(hutch, running, guest, **bounds):
    """What the model was told, in a run that went on to its end in the same sandbox."""
    assert finish(running, guest, **bounds).verdict == ("done", 0)
    return hutch.model.last.texts("tool")


def exec_reply(status=0, exhausted=b"", cwd=b"", env=None):
    flags = b"\0\0"
    return u32(status) + flags + text(exhausted) + text(b"") + b"\0" + text(cwd) + (env or texts())


def entry(path=b"name"):
    return text(path) + u32(2) + bytes(8) + u32(4) + b"text\1\1" + bytes(20)


def search_reply(entries=b""):
    return u32(len(entries)) + entries + bytes(9)


def answer(guest, channel, reply):
    guest.pour(Kind.REPLY, channel, reply)
    guest.send(Frame(Kind.END, channel))


def error(channel, number, message):
    return Frame(Kind.END, channel, u32(number) + text(message))


def assert_harmless(output):
    assert "before" in output and "after" in output
    assert not set(output) & set("\x1b\x07\x9b")


GREETINGS = {
    "a login banner": (b"Welcome to Ubuntu!\n", "it sent garbage"),
    "another frame": (Frame(Kind.DATA, 0, GREETING), "greeting was malformed"),
    "another channel": (Frame(Kind.HELLO, 1, GREETING), "greeting was malformed"),
    "another version": (Frame(Kind.HELLO, 0, u32(99) + GREETING[4:]), "greeting was malformed"),
    "cut short": (Frame(Kind.HELLO, 0, GREETING[:-1]), "greeting was malformed"),
    "too long to pass on": (
        Frame(Kind.HELLO, 0, GREETING.ljust(BODY_MAX)),
        "greeting was malformed",
    ),
    "an empty ending": (Frame(Kind.END, 0), "greeting was malformed"),
    "a malformed error": (Frame(Kind.END, 0, b"?"), "malformed error"),
    "an imitated time limit": (error(0, errno.ETIME, b"not really"), "not really"),
}


@pytest.mark.parametrize("name", GREETINGS)
def test_a_bad_greeting_fails_the_start(hutch, engine, name):
    greeting, words = GREETINGS[name]
    running, guest = start_exec(hutch, engine, greet=False)
    guest.write(bytes(greeting))
    assert_fails(running, guest, words)


def test_a_guest_that_never_greets_does_not_outlast_the_time_limit(hutch, engine):
    assert hutch("exec", "--timeout", "0.5", "--", "true").code == 124


def test_last_words_are_cut_short_and_made_harmless(hutch, engine):
    running, guest = start_exec(hutch, engine, greet=False)
    guest.write(ESCAPES, STDERR)
    for _ in range(FLOOD // MIB):
        guest.write(b"x" * MIB, STDERR)
    guest.socket.shutdown(socket.SHUT_WR)
    assert_harmless(assert_fails(running, guest, "exited with status 1").err)


GARBAGE = {
    "type zero": wire.HEADER.pack(0, 1),
    "an unknown type": wire.HEADER.pack(200 << 24, 1),
    "one byte too long": wire.HEADER.pack(Kind.DATA << 24 | BODY_MAX + 1, 1),
    "the greatest length": wire.HEADER.pack(Kind.DATA << 24 | 0xFFFFFF, 1),
}


@pytest.mark.parametrize("name", GARBAGE)
def test_garbage_destroys_the_sandbox(hutch, engine, name):
    running, guest = start_exec(hutch, engine)
    guest.next_channel()
    guest.write(GARBAGE[name])
    assert_fails(running, guest, "it sent garbage")


BREACHES = {
    "a second greeting": lambda _: [Frame(Kind.HELLO, 0, GREETING)],
    "a notice": lambda channel: [Frame(Kind.NOTICE, channel)],
    "an opening": lambda channel: [Frame(Kind.OPEN, channel, u32(wire.READ) + u32(0))],
    "a control": lambda channel: [Frame(Kind.CONTROL, channel, bytes(16))],
    "credit for nothing": lambda channel: [Frame(Kind.CREDIT, channel, u32(CREDIT_MIN))],
    "credit in crumbs": lambda channel: [Frame(Kind.CREDIT, channel, u32(0))],
    "credit cut short": lambda channel: [Frame(Kind.CREDIT, channel, b"\2")],
    "an overlong error": lambda channel: [error(channel, errno.EIO, b"x" * 65536)],
}


@pytest.mark.parametrize("name", BREACHES)
def test_a_frame_out_of_line_destroys_the_sandbox(hutch, engine, name):
    running, guest = start_exec(hutch, engine)
    guest.send(*BREACHES[name](guest.next_channel()))
    assert_fails(running, guest, "it broke the protocol")


@pytest.mark.parametrize("last", [Kind.DATA, Kind.END], ids=["past the window", "after the end"])
def test_one_frame_too_many_destroys_the_sandbox(hutch, engine, last):
    running, guest = start_exec(hutch, engine)
    guest.next_channel()
    reader = wire.open_file(hutch.runtime_dir, wire.READ, "/file")
    with reader.socket:
        channel = guest.next_channel()
        allowed = [Frame(last, channel, FULL_FRAME)] * 4 if last == Kind.DATA else []
        for frame in allowed or [Frame(last, channel)]:
            guest.send(frame)
            assert reader.receive() == frame
        guest.send(Frame(Kind.DATA, channel))
        assert_fails(running, guest, "it broke the protocol")


def test_a_flood_on_unknown_channels_is_dropped(hutch, engine):
    running, guest = start_exec(hutch, engine)
    channel = guest.next_channel()
    for number in range(FLOOD // BODY_MAX):
        guest.send(Frame(1 + number % len(Kind), channel + 1 + number, FULL_FRAME))
    answer(guest, channel, exec_reply(status=7))
    assert finish(running, guest).code == 7


def send_and_await_reading(client, frame):
    client.send(frame)
    while fcntl.ioctl(client.socket, termios.TIOCOUTQ, bytes(4)) != bytes(4):
        time.sleep(0)


def test_credit_without_reading_destroys_the_sandbox_with_every_queue_full(hutch, engine):
    """The keeper's worst case: no client reads, and the guest lags as far behind as it may."""
    running, guest = start_exec(hutch, engine)
    guest.next_channel()
    with contextlib.ExitStack() as stack:
        for _ in range(wire.OPERATIONS_MAX - 2):
            stack.enter_context(wire.open_file(hutch.runtime_dir, wire.READ, "/file").socket)
            guest.pour(Kind.DATA, guest.next_channel(), FULL_FRAME, times=4)
        writer = wire.open_file(hutch.runtime_dir, wire.WRITE, "/file")
        stack.enter_context(writer.socket)
        channel = guest.next_channel()

        def write(size, guest_reads):
            for _ in range(size // BODY_MAX):
                send_and_await_reading(writer, Frame(Kind.DATA, 0, FULL_FRAME))
                guest.send(Frame(Kind.CREDIT, channel, u32(BODY_MAX)))
                writer.receive(Kind.CREDIT)
                if guest_reads:
                    guest.receive(Kind.DATA)

        write(wire.OPERATIONS_MAX * WINDOW, guest_reads=False)
        write(FLOOD, guest_reads=True)
        with pytest.raises(ConnectionError):
            write(FLOOD, guest_reads=False)
        assert_fails(running, guest, "it stopped reading", keeper_mib=KEEPER_MAX_MIB)


def test_an_endless_reply_fails_its_call_alone(hutch, engine):
    running, guest = start_run(hutch, engine, bash("first"), bash("second"))
    assert not guest.pour(Kind.REPLY, guest.next_channel(), FULL_FRAME, times=4096)
    answer(guest, guest.next_channel(), exec_reply(status=7))
    first, second = results(hutch, running, guest, client_mib=CLIENT_MAX_MIB)
    assert "malformed reply" in first
    assert second == "[exit status 7]"


def test_millions_of_empty_variables_do_not_multiply_in_memory(hutch, engine):
    count = 6_000_000
    running, guest = start_run(hutch, engine, bash("true"))
    answer(guest, guest.next_channel(), exec_reply(cwd=b"/", env=u32(count) + text(b"") * count))
    assert "malformed reply" in results(hutch, running, guest, client_mib=CLIENT_MAX_MIB)[0]


def test_the_largest_environment_is_carried_in_bounded_memory(hutch, engine):
    """The client's worst case: the old variables, a request with them, a reply and the new."""
    count = 1 << 18
    reply = exec_reply(cwd=b"/", env=u32(count) + text(b"x" * 121) * count)
    running, guest = start_run(hutch, engine, *(bash(f"true {n}") for n in range(3)))
    for _ in range(3):
        answer(guest, guest.next_channel(), reply)
    assert results(hutch, running, guest, client_mib=CLIENT_MAX_MIB) == ["[no output]"] * 3


def test_a_malformed_reply_fails_its_call_alone(hutch, engine):
    edit = tool("edit_file", path="file", old_string="a", new_string="b")
    cases = [
        (bash("none"), b""),
        (bash("cut short"), exec_reply()[:-1]),
        (bash("a NUL inside"), exec_reply(cwd=b"/a\0b")),
        (bash("a count that lies"), exec_reply(env=u32(0xFFFFFFFF))),
        (edit, bytes(15)),
        (tool("list_dir", path="."), search_reply(entry() + entry()[:-1])),
        (tool("grep", pattern="x"), u32(0xFFFFFFFF)),
    ]
    running, guest = start_run(hutch, engine, *(call for call, _ in cases))
    for _, reply in cases:
        answer(guest, guest.next_channel(), reply)
    expected = "Error: the sandbox sent a malformed reply"
    assert results(hutch, running, guest) == [expected] * len(cases)


def test_a_program_is_sent_no_more_than_it_asked_for_nor_paths_from_elsewhere(hutch, engine):
    rpc = Rpc(hutch)
    created = rpc.begin("create")
    guest = engine.next_guest()
    guest.greet()
    assert rpc.finish(created).result["sandbox"]
    for method, params, reply in [
        ("list", {}, search_reply(entry(b"a/b"))),
        ("glob", {"pattern": "*"}, search_reply(entry(b"../a"))),
        ("grep", {"pattern": "x"}, search_reply(entry(b"/a"))),
        ("stat", {"path": "a"}, entry(b"relative")),
        ("realpath", {"path": "a"}, b""),
    ]:
        number = rpc.begin(method, **params)
        answer(guest, guest.next_channel(), reply)
        assert rpc.finish(number).error["code"] == "EPROTO"
    number = rpc.begin("read", path="a", length=3)
    guest.pour(Kind.DATA, channel := guest.next_channel(), b"four")
    answer(guest, channel, bytes(18))
    assert (rpc.finish(number).error["code"], rpc.calls[number].streams) == ("EPROTO", {})
    assert rpc.close() == 0


def test_replies_with_random_bytes_changed_never_end_the_run(hutch, engine):
    chance = random.Random(1)
    cases = 10 * [
        (bash("true"), exec_reply(1, b"memory", b"/tmp", texts(b"HOME=/", b"A=b"))),
        (tool("list_dir", path="~"), search_reply(entry() * 2)),
        (tool("glob", pattern="*"), search_reply(entry() * 2)),
        (tool("grep", pattern="x"), search_reply(entry() * 2)),
    ]
    running, guest = start_run(hutch, engine, *(call for call, _ in cases))
    for _, reply in cases:
        changed = bytearray(reply)
        changed[chance.randrange(len(reply))] = chance.randrange(256)
        answer(guest, guest.next_channel(), bytes(changed))
    assert len(results(hutch, running, guest)) == len(cases)


@pytest.mark.parametrize("name", ["ECANCELED", "ETIME", "ESHUTDOWN"])
def test_an_error_cannot_pass_for_a_cancel_or_the_loss_of_the_sandbox(hutch, engine, name):
    running, guest = start_run(hutch, engine, bash("true"), tool("read_file", path="file"))
    for _ in range(2):
        guest.send(error(guest.next_channel(), getattr(errno, name), b"not really"))
    assert results(hutch, running, guest) == ["Error: not really"] * 2


@pytest.mark.parametrize("number", [0, 4096, 0x80000000, 0xFFFFFFFF])
def test_an_error_needs_a_real_number(hutch, engine, number):
    running, guest = start_exec(hutch, engine)
    guest.send(error(guest.next_channel(), number, b"not really"))
    assert_fails(running, guest, "malformed error")


def test_escapes_in_messages_do_not_reach_the_terminal(hutch, engine):
    running, guest = start_exec(hutch, engine)
    guest.send(error(guest.next_channel(), errno.EIO, ESCAPES))
    assert_harmless(finish(running, guest).err)

    running, guest = start_exec(hutch, engine)
    answer(guest, guest.next_channel(), exec_reply(exhausted=ESCAPES))
    assert_harmless(finish(running, guest).err)

    running, guest = start_run(hutch, engine, bash("true"), options=("--verbose",))
    guest.send(error(guest.next_channel(), errno.EIO, ESCAPES))
    assert_harmless(finish(running, guest).err)


def test_silence_does_not_outlast_a_calls_timeout(hutch, engine):
    wanted = bash("true"), tool("read_file", path="file"), tool("grep", pattern="x")
    running, guest = start_run(hutch, engine, *wanted, options=IMPATIENT)
    command, *file_tools = results(hutch, running, guest)
    assert "did not end when its time was up" in command
    assert ["timed out after 0.1 s" in each for each in file_tools] == [True, True]


@slow
def test_endless_output_does_not_outlast_a_calls_timeout(hutch, engine):
    wanted = tool("read_file", path="file"), bash("true")
    running, guest = start_run(hutch, engine, *wanted, options=IMPATIENT, stderr=subprocess.DEVNULL)
    with contextlib.suppress(ConnectionError):  # the run may be over before the guest has heard
        for _ in wanted:
            guest.pour(Kind.DATA, guest.next_channel(), FULL_FRAME, times=1 << 40)
    reading, command = results(hutch, running, guest)
    assert "timed out after 0.1 s" in reading
    assert "did not end when its time was up" in command
