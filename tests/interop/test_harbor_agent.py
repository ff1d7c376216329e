"""HutchAgent by itself, as Harbor calls it. A native sandbox stands in for the environment."""

import asyncio
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from harbor.agents.installed.base import ApiError
from harbor.models.agent.context import AgentContext
from harbor.models.task.config import MCPServerConfig
from harbor.utils.trajectory_validator import TrajectoryValidator

from hutch import Sandbox, program, version
from hutch.harbor import HutchAgent
from lab.model import MODEL_NAME
from lab.replies import Call, bash, calls, http_error, say


class Environment:
    auto_mounting = True

    def __init__(self, box, workdir=None, **variables):
        self.box, self.variables = box, variables
        self.task_env_config = SimpleNamespace(workdir=workdir)

    def connect_command(self):
        return [program(), "exec", "--id", self.box.id, "--"]

    def _merge_env(self, _):
        return self.variables

    async def is_dir(self, _):
        return True

    async def download_dir(self, source, target):
        shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)


@pytest.fixture
def box(world):
    with Sandbox(project=world.project) as sandbox:
        yield sandbox


def make_agent(world, model_name=f"openai/{MODEL_NAME}", **options):
    return HutchAgent(world.root / "logs", model_name, **options)


async def attempt(agent, environment, context):
    await agent.setup(environment)
    await agent.run("Do the task.", environment, context)


def trajectory(world):
    validator = TrajectoryValidator()
    assert validator.validate(world.root / "logs/trajectory.json"), validator.get_errors()
    return json.loads((world.root / "logs/trajectory.json").read_text())


def test_it_works_where_the_task_says_and_keeps_the_key_on_the_host(world, box):
    given = {"OPENAI_API_KEY": "sk-for-the-host", "OPENAI_BASE_URL": world.model.url, "A": "b"}
    agent = make_agent(world, extra_env=given, temperature=0.25)
    odd = 'say "é"\n\\\x7f'
    script = 'pwd; printf %s "$ODD" >/workspace/odd; env; sleep 600 & echo $! >/tmp/pid'
    world.model.script(calls(bash(script)), say("Done."))
    context = AgentContext()

    asyncio.run(attempt(agent, Environment(box, "/usr", ODD=odd, **agent.extra_env), context))

    (output,) = world.model.last.texts("tool")
    assert output.startswith("/usr\n") and "\nA=b\n" in output and "sk-for" not in output
    assert world.read("odd").decode() == odd
    assert world.model.last.headers["Authorization"] == "Bearer sk-for-the-host"
    assert world.model.last.body["temperature"] == 0.25
    assert box.exec("kill $(cat /tmp/pid)").exit_code == 0, "a service outlives the run"
    metrics = trajectory(world)["final_metrics"]
    assert context.n_input_tokens == metrics["total_prompt_tokens"] > 0
    assert context.n_output_tokens == metrics["total_completion_tokens"] > 0
    assert agent.to_agent_info().version == trajectory(world)["agent"]["version"] == version()


def test_a_cancel_ends_the_command_and_leaves_the_trajectory(world, box):
    world.model.script(calls(bash("echo $$ >/tmp/pid; touch /workspace/began; exec sleep 600")))
    context = AgentContext()

    async def cancel():
        task = asyncio.create_task(attempt(make_agent(world), Environment(box), context))
        await asyncio.to_thread(world.await_file, "began")
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel())
    assert box.exec("kill -0 $(cat /tmp/pid)").exit_code != 0
    assert any(step.get("tool_calls") for step in trajectory(world)["steps"])
    assert context.n_input_tokens and context.metadata["status"] == "interrupted"


def test_a_later_step_goes_on_with_the_conversation(world, box):
    agent = make_agent(world)
    world.model.script(say("First."), say("Second."))
    asyncio.run(attempt(agent, Environment(box), AgentContext()))
    asyncio.run(agent.resume("Go on.", Environment(box), AgentContext()))
    assert world.model.last.texts("assistant") == ["First."]


def test_it_offers_the_tasks_skills_and_servers_and_none_of_the_hosts(world, box):
    skill = "---\nname: {0}\ndescription: About {0}.\n---\nStir well.\n"
    world.write("skills/soup/SKILL.md", skill.format("soup"))
    private = world.write(world.root / "home/.claude/skills/own/SKILL.md", skill.format("own"))
    (world.project / "skills/own").symlink_to(private.parent)
    shutil.copy(Path(__file__).parents[1] / "lab/mcp_stand_in.py", world.project / "server.py")
    server = MCPServerConfig(
        name="kit", transport="stdio", command="python3", args=["/workspace/server.py", "plain"]
    )
    agent = make_agent(world, skills_dir=str(world.project / "skills"), mcp_servers=[server])
    world.model.script(calls(Call("skill", {"name": "soup"})), say("Done."))

    asyncio.run(attempt(agent, Environment(box), AgentContext()))

    assert "Stir well." in world.model.last.texts("tool")[0]
    assert "About own." not in json.dumps(world.model.last.body)
    assert "kit__" in json.dumps(world.model.last.body["tools"])


def test_a_link_among_the_logs_is_not_followed(world, box):
    precious = world.write("precious", "kept")
    (world.mkdir(world.root / "logs") / "trajectory.json").symlink_to(precious)
    world.model.script(say("Done."))
    asyncio.run(attempt(make_agent(world), Environment(box), AgentContext()))
    assert precious.read_text() == "kept" and trajectory(world)


def test_a_providers_key_does_not_go_to_hutchs_own_url(world, box):
    world.model.script(say("Done."))
    agent = make_agent(world, extra_env={"OPENAI_API_KEY": "sk-for-openai"})
    asyncio.run(attempt(agent, Environment(box), AgentContext()))
    assert "sk-for-openai" not in str(world.model.last.headers)


def test_failures_are_told_in_hutchs_words(world, box):
    with pytest.raises(RuntimeError, match="/absent"):
        asyncio.run(attempt(make_agent(world), Environment(box, "/absent"), AgentContext()))
    world.model.script(http_error(401, "no such key"))
    with pytest.raises(ApiError, match="no such key"):
        asyncio.run(attempt(make_agent(world), Environment(box), AgentContext()))


def test_a_key_that_the_server_echoes_is_not_in_the_logs_that_harbor_uploads(world, box):
    world.model.script(http_error(401, "sk-for-the-host is wrong"))
    agent = make_agent(world, extra_env={"HUTCH_API_KEY": "sk-for-the-host"})
    with pytest.raises(ApiError, match="is wrong"):
        asyncio.run(attempt(agent, Environment(box), AgentContext()))
    assert not [log for log in agent.logs_dir.iterdir() if "sk-for" in log.read_text()]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"version": "0.0.1"}, "hutch-sandbox==0.0.1"),
        ({"max_turn": 3}, "Unknown option 'max_turn'"),
        ({"mcp_servers": [MCPServerConfig(name="web", url="http://mcp.test")]}, "only stdio"),
    ],
)
def test_what_cannot_be_honoured_is_refused_up_front(world, options, complaint):
    with pytest.raises(ValueError, match=complaint):
        make_agent(world, **options)


def test_another_environment_is_refused(world):
    with pytest.raises(ValueError, match="--env docker"):
        asyncio.run(make_agent(world).setup(object()))
