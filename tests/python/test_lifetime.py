"""A sandbox lasts as long as it is wanted, and no longer."""

import asyncio
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hutch import AsyncSandbox, Sandbox, SandboxLost, StartError, UsageError
from lab.marks import in_process
from lab.wait import eventually


def test_collecting_a_sandbox_ends_it_unless_a_process_needs_it(world):
    process = Sandbox().spawn("cat", input=True)
    process.write("alive")
    assert process.wait().stdout == b"alive"
    del process
    assert not world.leftovers()


def test_a_sandbox_is_gone_by_the_time_that_python_has_exited(world, start_python):
    script = "box = hutch.Sandbox(); kept = box.spawn('sleep 7001'); box.exec('true')"
    outcome = start_python(script).finish()
    assert (outcome.code, outcome.err) == (0, "")
    assert not any(each.argv[1:] == ["rpc"] for each in world.processes())


FORKS = """
box = hutch.Sandbox()
if os.fork() == 0:
    try:
        box.exec("true")
    except hutch.SandboxLost as error:
        box.close()
        print(error)
    sys.stdin.read()
    os._exit(0)
box.exec("sleep 7001")
"""


@in_process
def test_killing_python_ends_the_sandbox_though_a_forked_child_lives(world, start_python, runs):
    python = start_python(FORKS)
    python.expect("belongs to the parent process")
    assert eventually(lambda: runs("7001"))
    python.process.kill()
    assert eventually(lambda: [each.argv[:1] for each in world.processes()] == [[sys.executable]])
    assert eventually(lambda: not world.containers())


INTERRUPTED = """
with hutch.Sandbox() as box:
    try:
        box.exec("sleep 7001")
    except KeyboardInterrupt:
        print(box.exec("echo still here").stdout)
        sys.stdin.read()
"""


def test_ctrl_c_ends_the_command_and_not_the_sandbox(start_python, runs):
    python = start_python(INTERRUPTED)
    assert eventually(lambda: runs("7001"))
    python.signal(signal.SIGINT)
    python.expect("still here")
    assert not runs("7001")
    assert python.finish().code == 0


def test_a_sandbox_lives_while_any_client_holds_it(world):
    with Sandbox() as first:
        first.write("note", "shared")
        second, third = Sandbox.attach(first.id), asyncio.run(AsyncSandbox.attach(first.id)).sync
    assert second.read("note") == b"shared"
    second.destroy()
    with pytest.raises(SandboxLost), third:
        third.exec("sleep 7001")
    with pytest.raises(StartError, match=first.id):
        Sandbox.attach(first.id)


def test_the_work_on_a_copy_is_saved(world):
    world.write("file", "before")
    box = Sandbox(project=world.project, mount="copy")
    box.write("file", "after")
    with ThreadPoolExecutor(8) as closers:
        assert set(closers.map(lambda _: box.close() or box.session, range(8))) == {box.session}
    assert world.read("file") == b"before"
    assert world("apply", box.session).code == 0
    assert world.read("file") == b"after"


def test_an_async_sandbox_starts_when_asked_and_once(world):
    async def main():
        box = AsyncSandbox()
        with pytest.raises(UsageError, match="has not started"):
            await box.exec("true")
        assert not world.processes()
        await asyncio.gather(box.start(), box.start())
        assert sum(each.argv[1:] == ["rpc"] for each in world.processes()) == 1
        await asyncio.gather(box.close(), box.close())

    asyncio.run(main())


def test_a_cancelled_start_leaves_nothing(world, runs):
    async def main():
        box = AsyncSandbox(setup="sleep 7001")
        starts = [asyncio.create_task(box.start()) for _ in range(2)]
        assert await asyncio.to_thread(eventually, lambda: runs("7001"))
        starts[0].cancel()
        endings = await asyncio.gather(*starts, return_exceptions=True)
        assert [type(each) for each in endings] == [asyncio.CancelledError, StartError]
        assert not world.leftovers()

    asyncio.run(main())


def test_the_death_of_hutch_fails_every_call(world, box, runs):
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(box.exec, "sleep 7001"), pool.submit(box.spawn("sleep 7002").wait)]
        assert eventually(lambda: runs("7001") and runs("7002"))
        next(each for each in world.processes() if each.argv[1:] == ["rpc"]).kill()
        for call in calls:
            with pytest.raises(SandboxLost, match="killed by signal 9"):
                call.result()
    assert box.closed


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"memory": "lots"}, "lots"),
        ({"options": {"imag": "x"}}, "nearest is image"),
        ({"image": "x", "options": {"image": "y"}}, "both"),
        ({"hide": ".env"}, "needs a project"),
        ({"env": {"A=B": "c"}}, "A=B"),
        ({"image": object()}, "image"),
    ],
)
def test_bad_options_are_refused(world, options, words):
    with pytest.raises(UsageError, match=words):
        Sandbox(**options)


HELLO = """echo '{"hutch":"9.0.0","protocol":%d}'"""


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (None, "No such file"),
        (f"{HELLO % 2}; exec cat", "hutch 9.0.0, which speaks protocol 2"),
        ("echo Hello; exec sleep 7001", "cannot make sense"),
        ("echo libuv.so.1 is missing >&2; exit 127", "127: libuv.so.1 is missing"),
        (f"{HELLO % 1}; read call; echo out of memory >&2; exit 3", "3: out of memory"),
    ],
)
def test_a_wrong_or_broken_program_is_explained(world, monkeypatch, script, words):
    if script:
        world.write("stand-in", f"#!/bin/sh\n{script}\n").chmod(0o755)
    with monkeypatch.context() as patch, pytest.raises(StartError, match=words):
        patch.setenv("HUTCH_PROGRAM", str(world.project / "stand-in"))
        Sandbox()


def test_importing_is_light(start_python):
    assert "asyncio" not in start_python("print(*sys.modules)").finish().out.split()
