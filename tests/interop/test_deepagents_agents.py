"""Real agents of deepagents, LangChain and the deepagents CLI, against the scripted model."""

import io
import json
import runpy
import sys
from pathlib import Path

import pytest
import tomllib
from deepagents import create_deep_agent
from deepagents.middleware.filesystem import FilesystemMiddleware
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from hutch import SandboxLost
from hutch.deepagents import DockerSandbox, HutchSandbox
from lab import marks
from lab.model import MODEL_NAME
from lab.replies import calls, say, tool

ROOT = Path(__file__).parents[2]
PROMPT = "请写一个脚本来计算一到一百的和。然后运行它。"
SCRIPT = 'print("总和是", sum(range(101)))\n'
WRITE = calls(tool("write_file", file_path="/workspace/求和.py", content=SCRIPT))
RUN = calls(tool("execute", command="python3 /workspace/求和.py | tee /workspace/结果"))


def scripted(world, *steps):
    world.model.is_strict = False
    world.model.script(*steps)
    return ChatOpenAI(model=MODEL_NAME, base_url=world.model.url, api_key="none", streaming=True)


def last_result(world):
    return json.dumps(world.model.last.texts("tool")[-1], ensure_ascii=False)


@marks.in_process
def test_a_deep_agent_waits_for_approval_then_runs_its_script(world):
    config = {"configurable": {"thread_id": "one"}}
    with HutchSandbox() as backend:
        agent = create_deep_agent(
            model=scripted(world, WRITE, RUN, say("完成了。")),
            backend=backend,
            interrupt_on={"execute": True},
            checkpointer=InMemorySaver(),
        )
        state = agent.invoke({"messages": [{"role": "user", "content": PROMPT}]}, config)
        assert state["__interrupt__"][0].value["action_requests"][0]["name"] == "execute"
        assert backend.execute("ls").output == "求和.py\n"

        state = agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config)
        assert backend.read("/workspace/结果").file_data["content"] == "总和是 5050"
    assert world.model.last.texts("user") == [PROMPT]
    assert "总和是 5050" in last_result(world)
    assert state["messages"][-1].text == "完成了。"


@pytest.mark.asyncio
async def test_langchains_middleware_drives_a_docker_sandbox_and_finds_long_output(world):
    long = calls(tool("execute", command="seq 50000"))
    search = calls(tool("grep", pattern="25000", path="/large_tool_results", output_mode="content"))
    async with DockerSandbox(world.place.image) as sandbox:
        agent = create_agent(
            model=scripted(world, WRITE, RUN, long, search, say("Done.")),
            middleware=[FilesystemMiddleware(backend=sandbox)],
        )
        state = await agent.ainvoke({"messages": [{"role": "user", "content": PROMPT}]})
    _, ran, kept, found = (each.text for each in state["messages"] if each.type == "tool")
    assert "总和是 5050" in ran
    assert "25000" not in kept
    assert "25000: 25000" in found


def test_the_example(world, monkeypatch, capsys):
    scripted(world, WRITE, calls(tool("execute", command="rm *.py")), RUN, say("It is 5050."))
    monkeypatch.setattr(sys, "argv", ["deep_agent.py", PROMPT])
    monkeypatch.setattr(sys, "stdin", io.StringIO("\ny\n"))
    runpy.run_path(str(ROOT / "examples/python/deep_agent.py"), run_name="__main__")
    assert capsys.readouterr().out.endswith("It is 5050.\n")
    assert "总和是 5050" in last_result(world)


def register_entry_points(world):
    """As installing the package would. Returns the folder to put on Python's path."""
    groups = tomllib.loads((ROOT / "python/pyproject.toml").read_text())["project"]["entry-points"]
    lines = [f"[{group}]\n{k} = {v}\n" for group in groups for k, v in groups[group].items()]
    record = world.root / "site/hutch_sandbox-0.dist-info"
    world.write(record / "entry_points.txt", "".join(lines))
    world.write(record / "METADATA", "Metadata-Version: 2.1\nName: hutch-sandbox\nVersion: 0\n")
    return record.parent


def test_the_cli_finds_the_provider_and_its_server_joins_the_sandbox(world, monkeypatch):
    """As the CLI and its server call their factory. deepagents_cli.py runs the two themselves."""
    monkeypatch.syspath_prepend(register_entry_points(world))
    from deepagents_code.integrations.sandbox_factory import create_sandbox  # it reads HOME

    with create_sandbox("hutch", snapshot_name=world.place.image) as made:
        assert made.write("/workspace/求和.py", SCRIPT).error is None
        with create_sandbox("hutch", sandbox_id=made.id) as joined:
            assert joined.execute("python3 求和.py; hostname").output == "总和是 5050\nhutch\n"
    with pytest.raises(SandboxLost):
        joined.execute("true")
    joined.close()  # the server would have exited
    assert not (world.project / "求和.py").exists()
