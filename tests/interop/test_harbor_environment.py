"""HutchEnvironment by itself, as Harbor calls it."""

import asyncio
import contextlib

import pytest
from harbor.models.agent.context import AgentContext
from harbor.models.task.config import EnvironmentConfig, NetworkPolicy
from harbor.models.trial.paths import TrialPaths

from hutch import StartError
from hutch.harbor import HutchAgent, HutchEnvironment
from lab.engine import BUSYBOX
from lab.marks import on
from lab.model import MODEL_NAME
from lab.replies import bash, calls, say

ENTRYPOINT = r'["sh", "-c", "echo $(id -u) $PWD $A $0 >/tmp/began; exec $0 \"$@\""]'


def make(world, task=None, **options):
    config = EnvironmentConfig(**{"docker_image": world.place.image} | (task or {}))
    paths = TrialPaths(world.mkdir("trial"))
    return HutchEnvironment(world.mkdir("environment"), "task", "one", paths, config, **options)


@contextlib.contextmanager
def running(environment):
    asyncio.run(environment.start(force_build=False))
    try:
        yield lambda *args, **how: asyncio.run(environment.exec(*args, **how))
    finally:
        asyncio.run(environment.stop(delete=True))


def test_commands_behave_as_in_harbors_docker_environment(world):
    environment = make(world, {"workdir": "/app", "env": {"A": "task", "B": "task"}})
    heard = []

    async def listen(text, stream):
        heard.append(text)

    with running(environment) as run:
        result = run(r"echo $(id -u) $PWD $A $B; printf '\377' >&2; exit 3", env={"B": "call"})
        assert (result.stdout, result.return_code) == ("0 /app task call\n\ufffd", 3)
        assert run("true", cwd="/absent").return_code == 126
        with pytest.raises(RuntimeError, match="timed out after"):
            run("sleep 600", timeout_sec=0.05)
        with environment.scoped_output_callback(listen):
            assert run("echo é").stdout == "".join(heard) == "é\n"


def test_folders_are_merged_and_keep_their_own_modes(world):
    environment = make(world)
    world.write("up/deep/a", "new")
    with running(environment) as run:
        run("mkdir -m 777 /open; echo old >/open/b")
        asyncio.run(environment.upload_dir(world.project / "up", "/open"))
        asyncio.run(environment.upload_dir(world.project / "up", "/made/here"))
        asyncio.run(environment.upload_file(world.project / "up/deep/a", "made/c"))
        assert run("stat -c %a /open; cat /made/here/deep/a /made/c").stdout == "777\nnewnew"
        world.mkdir("down", 0o700)
        asyncio.run(environment.download_dir("/open", world.project / "down"))
        asyncio.run(environment.download_file("/made/c", world.project / "far/d"))
    assert [world.read(n) for n in ("down/deep/a", "down/b", "far/d")] == [b"new", b"old\n", b"new"]
    assert (world.project / "down").stat().st_mode & 0o777 == 0o700


def test_each_phase_has_its_own_network_whatever_the_users_config_allows(world):
    host = f"host.hutch.internal:{world.model.server_port}"
    world.write(world.home / "config.toml", f'[network]\nmode = "open"\nallow = ["{host}"]')
    closed = NetworkPolicy(network_mode="no-network")
    hosts = ["host.hutch.internal", "*.example.test", "192.0.2.0/24"]
    listed = NetworkPolicy(network_mode="allowlist", allowed_hosts=hosts)
    environment = make(world, network_policy=closed, allow=host)
    fetch = f"curl -s -o /dev/null -w %{{http_code}} http://{host}/v1/models"

    with running(environment) as run:
        for policy, status in [(closed, 403), (listed, 200), (closed, 403), (NetworkPolicy(), 200)]:
            asyncio.run(environment.set_network_policy(policy))
            assert run(fetch).stdout == str(status), policy


def test_nothing_of_the_users_config_enters(world):
    config = f'[sandbox]\nenv = ["MINE=1"]\nvolumes = ["{world.project}:/mine"]\nhide = [".env"]'
    world.write(world.home / "config.toml", config)
    with running(make(world)) as run:
        assert run("echo $MINE; test -e /mine || echo absent").stdout == "\nabsent\n"


def test_the_agents_logs_are_not_replaced_by_the_environments(world):
    environment = make(world)
    agent = HutchAgent(world.root / "logs", f"openai/{MODEL_NAME}")
    world.model.script(calls(bash("cd /logs/agent; echo x | tee trajectory.json own")), say("Ok."))
    with running(environment) as run:
        run("mkdir -p /logs/agent")
        asyncio.run(agent.run("Do the task.", environment, AgentContext()))
        asyncio.run(environment.download_dir("/logs/agent", agent.logs_dir))
    assert (agent.logs_dir / "own").exists()
    assert "steps" in (agent.logs_dir / "trajectory.json").read_text()


@on("native-root")
def test_the_tasks_resources_are_limits(world):
    quota = "cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/*/cpu.cfs_quota_us 2>/dev/null"
    with running(make(world, {"memory_mb": 32, "cpus": 0.75})) as run:
        assert run(quota).stdout.split()[0] == "75000"
        assert run("head -c 200m /dev/zero | tail").return_code == 137


@on("docker", "native")
def test_the_images_folder_user_and_entrypoint_count(world, label):
    uid = 1234 if world.place.runtime == "docker" else 0
    lines = [f"FROM {BUSYBOX}", label, "COPY kept /workspace/", "COPY kept /tmp/", "WORKDIR /srv"]
    lines += [f"USER {uid}", f"ENTRYPOINT {ENTRYPOINT}"]
    world.write("environment/kept", "k")
    world.write("environment/Dockerfile", "\n".join(lines))
    with running(make(world, {"docker_image": None, "env": {"A": "b"}})) as run:
        assert run("echo $(id -u) $PWD").stdout == f"{uid} /srv\n"
        began = run("until grep . /tmp/began 2>/dev/null; do sleep 0.01; done", timeout_sec=60)
        assert began.stdout == f"{uid} /srv b sh\n"
        if uid:
            assert run("true", user="ghost").return_code == 126
        assert run("id -u; cat /workspace/kept /tmp/kept", user="root").stdout == "0\nkk"


@on("native")
@pytest.mark.parametrize(
    ("files", "task", "options", "complaint"),
    [
        ({"environment/docker-compose.yaml": ""}, {}, {}, "--env docker"),
        ({"task.toml": '[agent]\nuser = "app"'}, {}, {}, "the user app.*runtime=docker"),
        ({"task.toml": '[[steps]]\nname = "a"\nverifier.user = 7'}, {}, {}, "the user 7"),
        ({"environment/Dockerfile": "FROM scratch"}, {"docker_image": None}, {}, "engine"),
        ({}, {"gpus": 1}, {}, "--gpus"),
        ({}, {}, {"mounts": [{"type": "volume", "source": "v", "target": "/v"}]}, "volume v"),
    ],
)
def test_what_cannot_be_honoured_fails_the_start(world, files, task, options, complaint):
    for name, content in files.items():
        world.write(name, content)
    environment = make(world, task, **options)
    with pytest.raises((ValueError, StartError), match=complaint):
        asyncio.run(environment.start(force_build=False))
    asyncio.run(environment.download_dir("/logs/agent", world.project / "logs"))


def test_another_version_and_an_unknown_option_are_refused(world):
    with pytest.raises(ValueError, match=r"hutch-sandbox==0\.0\.1"):
        make(world, version="0.0.1")
    with pytest.raises(ValueError, match="no option runtme"):
        make(world, runtme="native")
