"""HutchWorkspace under pydantic-ai's own suite, and under a real Agent."""

import asyncio
import gc
import json
import runpy
from pathlib import Path

import pytest
from pydantic_ai import Agent, RunContext, UserError
from pydantic_ai.models.test import TestModel as ToolCaller
from pydantic_ai.workspaces import (
    WorkspaceOutputLimitError,
    WorkspaceReadOnlyError,
    WorkspaceRef,
    WorkspaceTimeoutError,
    WorkspaceUnavailableError,
)
from pydantic_ai.workspaces.conformance import WorkspaceBackendSuite

import hutch
from hutch.pydantic_ai import HutchCapability, HutchWorkspace
from lab.marks import class_on, in_process
from lab.replies import calls, say, tool

EXAMPLE = Path(__file__).parents[2] / "examples/python/pydantic_ai_agent.py"
UNPRIVILEGED = {"user": "1000:1000"}  # as root, the suite would skip its test of permissions


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@class_on("docker", "native")
class TestSuite(WorkspaceBackendSuite):
    @pytest.fixture(scope="class")
    @classmethod
    def backend(cls, class_world):
        workspace = HutchWorkspace(**UNPRIVILEGED)
        yield workspace
        asyncio.run(workspace.close())

    @pytest.fixture
    def fresh_backend(self, class_world):
        made = []

        def make(ref=None):
            made.append(HutchWorkspace(ref=ref, **UNPRIVILEGED))
            return made[-1]

        yield make
        for each in made:
            asyncio.run(each.close())

    @pytest.fixture
    def attach_backend(self, fresh_backend):
        return fresh_backend

    @pytest.fixture
    def destroy_environment(self):
        return lambda backend: HutchWorkspace(ref=backend.ref).destroy()


@in_process
def test_the_example_writes_a_script_in_one_run_and_runs_it_in_the_next(world, capsys):
    script = "print(sum(n for n in range(2, 100) if all(n % d for d in range(2, n))))"
    world.model.script(
        calls(tool("write_file", path="primes.py", content=script)),
        say("Written."),
        calls(tool("shell", command="python3 primes.py")),
        say("It is 1060."),
    )
    runpy.run_path(str(EXAMPLE))
    assert world.model.last.texts("tool") == ["written", "1060\n[exit code 0]"]
    assert capsys.readouterr().out == f"Written.\nIt is 1060.\n{script}\n"
    assert not list(world.project.iterdir())


async def count(ctx: RunContext[None]) -> str:
    return (await ctx.workspace.run("echo >>runs; echo $A $(wc -l <runs)", shell=True)).stdout


async def go_on(capability, ref):
    agent = Agent(ToolCaller(), tools=[count], capabilities=[capability])
    result = await agent.run("Count.", workspace=ref)
    return json.loads(result.output)["count"], result.workspace.ref


@pytest.mark.anyio
async def test_a_capability_keeps_its_conversations_apart_and_declines_other_refs(world):
    async with HutchCapability(env={"A": "a"}) as own:
        _, first = await go_on(own, None)
        gc.collect()
        assert await go_on(own, first) == ("a 2\n", first)
        assert (await go_on(own, None))[0] == "a 1\n"
        assert len(own.workspaces) == 2
        with pytest.raises(UserError, match="recognized"):
            await go_on(HutchCapability(), first)
        with pytest.raises(UserError, match="recognized"):
            await go_on(HutchCapability(attach=True), WorkspaceRef(provider="local", id=first.id))
        with pytest.raises(WorkspaceReadOnlyError):
            await go_on(HutchCapability(attach=True, read_only=True), first)
        agent = Agent(ToolCaller(), tools=[count])
        joining = HutchCapability(attach=True, authority="none", env={"A": "b"})
        result = await agent.run("Count.", workspace=first, capabilities=[joining])
        assert (result.output, result.workspace.authority) == ('{"count":"b 3\\n"}', "none")
        await result.workspace.backend.close()
    assert own.workspaces == []
    with pytest.raises(WorkspaceUnavailableError):
        await go_on(HutchCapability(attach=True), first)


@pytest.mark.anyio
async def test_a_cancelled_first_use_fails_no_other_and_a_failed_one_can_be_retried(world):
    async with HutchWorkspace(project="later") as workspace:
        with pytest.raises(hutch.HutchError):
            await workspace.working_dir()
        world.mkdir("later")
        first, second = (asyncio.create_task(workspace.working_dir()) for _ in range(2))
        await asyncio.sleep(0)
        first.cancel()
        assert await second == "/workspace"
    with pytest.raises(WorkspaceUnavailableError):
        await workspace.exists("/")

    starting = asyncio.create_task((workspace := HutchWorkspace()).working_dir())
    await asyncio.sleep(0)
    await workspace.close()
    with pytest.raises(WorkspaceUnavailableError):
        await starting


@pytest.mark.anyio
async def test_limits_and_refusals_are_told_and_a_lent_sandbox_stays(world):
    with hutch.Sandbox() as box:
        async with HutchWorkspace(box, max_output=100_000) as workspace:
            assert workspace.ref.id == box.id
            with pytest.raises(WorkspaceOutputLimitError) as flood:
                await workspace.run("echo $$ >pid; exec yes", shell=True)
            assert flood.value.stdout == "y\n" * (32 << 10)
            assert box.exec("kill -0 $(cat pid)").exit_code != 0
            with pytest.raises(WorkspaceTimeoutError) as late:
                await workspace.run("trap 'echo bye; exit' TERM; sleep 99", shell=True, timeout=1)
            assert late.value.stdout == "bye\n"
            connect = "import socket; socket.create_connection(('refused.test', 443)).recv(1); 1/0"
            assert "[hutch: blocked refused.test" in (
                (await workspace.run(["python3", "-c", connect])).stderr
            )
            box.exec("touch kept; ln -s /workspace link", check=True)
            await workspace.remove("/workspace/link/")
        assert [each.name for each in box.list()] == ["kept", "pid"]
