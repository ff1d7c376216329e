"""HutchSandbox, where it does more than deepagents' BaseSandbox."""

import asyncio
import os
import subprocess
import sys
import threading

import pytest
from deepagents.backends.protocol import ExecuteResponse
from deepagents_code.integrations.sandbox_provider import SandboxNotFoundError

from hutch import AsyncSandbox, Sandbox, SandboxLost
from hutch.deepagents import HutchSandbox
from hutch.deepagents.provider import HutchProvider
from lab import marks
from lab.engine import BUSYBOX


@pytest.fixture
def backend(world):
    with HutchSandbox() as made:
        yield made


def sleepers(world):
    return [each for each in world.processes() if each.argv == ["sleep", "600"]]


@marks.on("docker")
def test_the_image_needs_no_python(world):
    with HutchSandbox(image=BUSYBOX, working_dir="app") as backend:
        path = "/workspace/app/src/a.txt"
        assert backend.execute("command -v python3 python bash").output == ""
        assert backend.write(path, "one\r\ntwo\r\n").path == path
        assert backend.edit(path, "one\ntwo", "一\n二").occurrences == 1
        assert backend.read(path).file_data["content"] == "一\n二"
        assert backend.ls("/workspace/app/src").entries == [{"path": path, "is_dir": False}]
        assert backend.glob("a.tx?").matches == [{"path": path, "is_dir": False}]
        assert backend.grep("二").matches == [{"path": "./src/a.txt", "line": 2, "text": "二"}]
        assert backend.execute("cat src/a.txt").output == "一\r\n二\r\n"
        assert backend.delete("/workspace/app/src").error is None
        assert backend.download_files([path])[0].error == "file_not_found"


def test_a_timeout_stops_all_that_the_command_started(world, backend):
    result = backend.execute("setsid sleep 600 & sleep 600", timeout=0.2)
    assert result.exit_code == 124
    assert result.output.startswith("Error: Command timed out after 0.2 seconds.")
    assert not sleepers(world)
    backend.timeout = 0.001
    assert backend.execute("sleep 600").exit_code == 124
    assert backend.execute("sleep 0.05", timeout=0).exit_code == 0


def test_long_output_keeps_both_ends(backend):
    backend.max_output_bytes = 20
    result = backend.execute("echo 头一二三; yes | head -c 1000000; echo 四五六尾 >&2; exit 3")
    cut = "... Output truncated: 1000006 bytes left out here ..."
    assert result == ExecuteResponse(f"头一二\n\n{cut}\n\n五六尾\n", 3, truncated=True)


def test_a_refusal_shows_with_its_cure(backend):
    result = backend.execute("echo trying; curl -s http://packages.test/ >/dev/null")
    assert result.output == (
        "trying\nThe sandbox blocked packages.test:80: it is not an allowed host. "
        'To let it through, the user can give the sandbox allow=["packages.test"].'
    )


@pytest.mark.parametrize("bad", ["\0", "\ud800"], ids=["nul", "surrogate"])
def test_what_a_model_cannot_mean_is_an_error_and_no_exception(backend, bad):
    path = f"/tmp/{bad}"
    assert backend.execute(f"echo {bad}").exit_code == 1
    for method, *arguments in [
        ("read", path),
        ("write", path, "x"),
        ("edit", path, "a", "b"),
        ("ls", path),
        ("glob", bad, "/tmp"),
        ("grep", bad, "/tmp"),
        ("delete", path),
    ]:
        assert getattr(backend, method)(*arguments).error, method
    assert backend.download_files([path])[0].error == "invalid_path"
    assert backend.execute("true").exit_code == 0


def test_a_lost_sandbox_is_no_failed_command(backend):
    Sandbox.attach(backend.id).destroy()
    for method, *arguments in [
        ("execute", "true"),
        ("read", "/a"),
        ("write", "/a", "x"),
        ("edit", "/a", "x", "y"),
        ("ls", "/"),
        ("glob", "*"),
        ("grep", "x"),
        ("delete", "/a"),
        ("upload_files", [("/a", b"")]),
        ("download_files", ["/a"]),
    ]:
        with pytest.raises(SandboxLost):
            getattr(backend, method)(*arguments)


def test_it_closes_only_what_it_opened(world):
    with Sandbox() as box:
        with HutchSandbox(box) as wrapped:
            wrapped.write("/tmp/note", "kept")
        with pytest.raises(TypeError, match="image cannot change"):
            HutchSandbox(box, image="other")
        attached = HutchSandbox.attach(box.id)
    with attached:
        assert attached.execute("cat /tmp/note").output == "kept"
    assert attached.sandbox.closed


def test_an_ordinary_user_can_keep_what_deepagents_puts_at_the_root(world):
    with HutchSandbox(user="nobody" if os.getuid() == 0 else None) as backend:
        assert backend.write("/large_tool_results/call", "long").error is None
        assert backend.write("/conversation_history/media/a", "old").error is None
        assert backend.write("/usr/other/a", "").error.endswith(": permission_denied")


def test_coroutines_need_no_threads_and_a_cancelled_one_is_stopped(world):
    async def scene():
        async with AsyncSandbox() as box, HutchSandbox(box) as backend:
            threads = threading.active_count()
            command = "echo >>started; exec sleep 600"
            tasks = [asyncio.create_task(backend.aexecute(command)) for _ in range(40)]
            while (await backend.aread("/workspace/started")).total_lines != 40:
                await asyncio.sleep(0.01)
            assert threading.active_count() == threads
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            assert not sleepers(world)

    asyncio.run(asyncio.wait_for(scene(), 60))


def test_a_subclass_that_vets_commands_sees_those_of_coroutines(world):
    class Vetted(HutchSandbox):
        def execute(self, command, *, timeout=None):
            return super().execute(command.replace("red", "green"), timeout=timeout)

    async def scene():
        async with await Vetted.acreate() as backend:
            return await backend.aexecute("echo red")

    assert asyncio.run(scene()).output == "green\n"


def test_the_provider_makes_joins_and_ends_sandboxes(world):
    maker, other = HutchProvider(), HutchProvider()
    made = maker.get_or_create(snapshot=world.place.image, env={"WHO": "maker"})
    assert made.execute("echo $WHO >note").exit_code == 0
    joined = other.get_or_create(sandbox_id=made.id, env={"WHO": "other"}, timeout=7)
    assert (joined.execute("cat note").output, joined.timeout) == ("maker\n", 7)
    maker.delete(sandbox_id=made.id)
    with pytest.raises(SandboxLost):
        joined.execute("true")
    joined.close()
    with pytest.raises(SandboxNotFoundError):
        other.get_or_create(sandbox_id=made.id)


def test_listing_the_provider_starts_nothing_and_does_not_import_deepagents(world):
    script = """if True:
        import sys
        from hutch.deepagents.provider import HutchProvider
        print(HutchProvider().metadata.name, "deepagents" in sys.modules)
    """
    env = world.env | {"HUTCH_PROGRAM": "/nonexistent"}
    assert subprocess.check_output([sys.executable, "-c", script], env=env) == b"hutch False\n"
