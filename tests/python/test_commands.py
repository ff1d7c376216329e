"""Commands, from threads and from coroutines."""

import asyncio
import logging
import socket
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hutch import AsyncSandbox, CommandFailed, Result, Sandbox, SandboxLost, StartError, UsageError
from lab.marks import in_process
from lab.wait import eventually

MIB = 1 << 20
STUBBORN = "trap '' TERM; (setsid sleep 7001 &); sleep 7002"


@in_process
def test_a_command_gets_its_options_and_gives_its_result(world):
    options = {"cwd": "/tmp", "env": {"INNER": "你好"}, "input": b"\0\xff"}
    with Sandbox(env={"OUTER": "a=b c"}) as box:
        assert (box.runtime, box.cwd, box.closed) == (world.place.runtime, "/workspace", False)
        said = box.exec('echo "$OUTER $INNER $PWD"; cat >&2; exit 3', **options)
        assert said == Result(3, "a=b c 你好 /tmp\n".encode(), b"\0\xff")
        assert box.exec(["echo", "$HOME;", Path("a b"), "\udcff\U0010ffff"]).stdout == (
            b"$HOME; a b \xff\xf4\x8f\xbf\xbf\n"
        )
        assert box.exec("echo a; echo b >&2", merge=True) == Result(0, b"a\nb\n")
        assert box.exec("cat", input="") == box.exec("cat") == Result(0)
        assert box.exec(["no-such-program"]).exit_code == 127
        assert not any("a=b c" in " ".join(each.argv) for each in world.processes())
    assert box.closed
    assert not world.containers()


def test_check_raises_with_the_last_words(box):
    with pytest.raises(CommandFailed, match=r"exited with 4\nbroken\\x1b") as caught:
        box.exec("echo broken\x1b >&2; exit 4", check=True)
    assert caught.value.result.exit_code == 4


def test_a_timeout_kills_all_that_the_command_started(box, runs):
    result = box.exec("(setsid sleep 7001 &); sleep 7002", timeout=0.1)
    assert (result.exit_code, result.timed_out) == (124, True)
    assert not runs("7001")


def test_input_may_be_larger_than_its_window_and_need_not_be_read(box):
    data = bytes(range(251)) * (9 * MIB // 251)
    assert box.exec("cat", input=data).stdout == data
    assert box.exec("head -c 2", input=data).stdout == b"\0\1"


def test_of_too_much_output_the_ends_are_kept(box):
    for limit, kept in {0: b"", 1: b"9", 5: b"01789", 9: b"012356789", 10: b"0123456789"}.items():
        result = box.exec("printf 0123456789", max_output=limit)
        assert (result.stdout, result.omitted, result.truncated) == (kept, 10 - limit, limit < 10)


def test_a_flood_of_output_takes_little_memory(box):
    tracemalloc.start()
    try:
        with box.spawn("yes") as unread:
            result = box.exec(f"head -c {64 * MIB} /dev/zero; printf end", max_output=1000)
            assert unread.read()[1].startswith(b"y\ny\n")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.stdout == bytes(997) + b"end"
    assert peak < 6 * MIB


def test_bad_arguments_are_refused_and_the_sandbox_goes_on(box):
    for command, options in [
        ("a\0b", {}),
        ("\ud800", {}),
        ("x" * 32 * MIB, {}),
        ([], {}),
        (object(), {}),
        ("true", {"timeout": float("nan")}),
        ("true", {"timeout": 10**30}),
        ("true", {"timeout": -1}),
        ("true", {"env": {"A\0": ""}}),
        ("true", {"env": {"A": 1}}),
        ("true", {"max_output": -1}),
    ]:
        with pytest.raises(UsageError):
            box.exec(command, **options)
    assert box.exec("true").exit_code == 0


def test_a_process_talks_while_it_runs(box):
    with box.spawn("read word; echo $word >&2; cat; exit 5", input=True) as process:
        process.write("hello\n")
        assert process.read() == ("stderr", b"hello\n")
        process.write(bytearray(b"rest"))
        assert process.wait() == Result(5, b"rest")
        with pytest.raises(UsageError, match="input is closed"):
            process.write("late")
    with box.spawn(f"head -c {5 * MIB} /dev/zero") as process:
        assert sum(len(data) for _, data in process) == 5 * MIB


def test_leaving_a_process_kills_it(box, runs):
    with box.spawn(STUBBORN) as process:
        assert eventually(lambda: runs("7001") and runs("7002"))
    assert not runs("7001")
    assert process.wait().exit_code == 137


def test_threads_and_loops_share_a_sandbox(box):
    def work(n):
        data = bytes([n]) * (n * 40_000)
        if n % 2:
            return asyncio.run(box.aio.exec("cat", input=data)).stdout == data
        return box.exec("cat", input=data).stdout == data

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(32)))


def test_coroutines_run_at_once_and_take_no_thread(world):
    async def main():
        async with AsyncSandbox() as box:
            threads = threading.active_count()
            await box.exec("mkfifo meeting")
            listener = asyncio.create_task(box.exec("cat meeting"))
            async with await box.spawn("cat >meeting; echo sent", input=True) as speaker:
                await speaker.write("hello")
                assert threading.active_count() <= threads
                await speaker.close_input()
                assert [piece async for piece in speaker] == [("stdout", b"sent\n")]
            assert (await listener).stdout == b"hello"
            assert box.sync.exec("true").exit_code == 0

    asyncio.run(main())


@in_process
def test_a_cancelled_task_ends_once_its_command_is_dead(box, runs):
    async def main():
        task = asyncio.create_task(box.aio.exec(STUBBORN))
        await asyncio.to_thread(eventually, lambda: runs("7001") and runs("7002"))
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert not runs("7001")
        assert not runs("7002")

    asyncio.run(main())


def test_closing_fails_the_calls_that_wait(box, runs):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(box.exec, "sleep 7001")
        assert eventually(lambda: runs("7001"))
        box.close()
        assert isinstance(waiting.exception(), SandboxLost)
    with pytest.raises(SandboxLost, match="closed"):
        box.exec("true")


def test_the_network_is_refused_until_it_is_allowed(box):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        target = f"host.hutch.internal:{port}"
        knock = f"exec 3<>/dev/tcp/host.hutch.internal/{port} && echo knock >&3 && cat <&3"
        (refusal,) = box.exec(knock).blocked
        assert (refusal.port, refusal.allow) == (port, target)
        assert [each.outcome for each in box.network_log()] == ["blocked"]
        box.allow(target)
        with box.spawn(knock), server.accept()[0] as caller:
            assert caller.recv(100) == b"knock\n"


def test_published_ports_are_known(world):
    with Sandbox(ports={8000: 0}) as box:
        second = box.publish(8001)
        assert box.ports == {8000: box.ports[8000], 8001: second}
        for port in box.ports.values():
            socket.create_connection(("127.0.0.1", port)).close()


def test_notices_go_to_logging(world, caplog):
    with caplog.at_level(logging.INFO, "hutch"), pytest.raises(StartError, match="setup"):
        Sandbox(setup=r"printf '100%%s \033[2Jsure\n'; false")
    assert any(each.startswith("100%s ") for each in caplog.messages)
    assert "\x1b" not in "".join(caplog.messages)
