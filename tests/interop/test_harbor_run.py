"""Real runs of `harbor run` on the examples. A job has one environment, so there are two jobs."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import yaml
from harbor.utils.trajectory_validator import TrajectoryValidator

from hutch import version
from lab.engine import DEBIAN
from lab.marks import on
from lab.replies import USAGE, bash, calls, say

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/harbor"
ON_DOCKER = ["count-words", "serve-status", "write-report"]
ON_NATIVE = ["count-words", "serve-status", "sort-names"]
SOLVER, IDLER = "solver", "idler"
REWARDS = {SOLVER: 1, IDLER: 0, "oracle": 1}
KEY = "sk-stays-on-the-host"

# The tests' engine has no bridge, and Harbor's process 1 does not stop when it is asked to.
SPARE = {"services": {"main": {"network_mode": "none", "stop_grace_period": "0s"}}}


def replace(path, old, new):
    if path.exists():
        path.write_text(path.read_text().replace(old, new))


def add_tasks(world, names, image, label="", prefix=""):
    """Examples, on a local image. Returns their names in the job."""
    for name in names:
        task = shutil.copytree(EXAMPLES / "tasks" / name, world.project / "tasks" / (prefix + name))
        replace(task / "task.toml", "python:3.12-slim", image)
        replace(task / "environment/Dockerfile", "python:3.12-slim", f"{image}\n{label}")
    return [prefix + name for name in names]


def answer(model):
    """The solver looks for the key, and runs the task's own solution. The idler does nothing."""
    request = model.current
    if request.body["model"] == IDLER or request.calls:
        return say("Done.")
    asked = "".join(request.texts("user"))
    (task,) = (t.parent for t in EXAMPLES.glob("tasks/*/*.md") if t.read_text().strip() in asked)
    look = "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | grep -ac sk-stays-o[n]"
    return calls(bash(f"{look}\n{(task / 'solution/solve.sh').read_text()}"))


def harbor_run(world, *more_agents, **changes):
    """Runs the example's job. Returns each trial's folder and result, by task and player."""
    world.model.models = [SOLVER, IDLER]
    world.model.script(then=lambda: answer(world.model))
    job = yaml.safe_load((EXAMPLES / "job.yaml").read_text())
    agent = job["agents"][0] | {"env": {"HUTCH_API_KEY": KEY}}
    job["agents"] = [*(agent | {"model_name": name} for name in (SOLVER, IDLER)), *more_agents]
    world.write("job.json", json.dumps(job | {"datasets": [{"path": "tasks"}]} | changes))
    command = [Path(sys.executable).with_name("harbor"), "run", "-c", "job.json", "--yes", "-q"]
    ran = subprocess.run(command, env=world.env, capture_output=True, timeout=900)
    assert ran.returncode == 0, (ran.stdout + ran.stderr).decode()
    trials = {}
    for path in world.project.glob("jobs/*/*/result.json"):
        result = json.loads(path.read_text())
        agent = result["config"]["agent"]
        trials[result["task_name"], agent["model_name"] or agent["name"]] = path.parent, result
    return trials


def check_rewards(trials, tasks, players):
    for folder, result in trials.values():
        assert not result["exception_info"], (folder / "exception.txt").read_text()
    rewards = {key: each["verifier_result"]["rewards"] for key, (_, each) in trials.items()}
    assert rewards == {(t, who): {"reward": REWARDS[who]} for t in tasks for who in players}


def check_reports(trials, tasks):
    for task in tasks:
        for model, requests in ((SOLVER, 2), (IDLER, 1)):
            folder, result = trials[task, model]
            validator = TrajectoryValidator()
            assert validator.validate(folder / "agent/trajectory.json"), validator.get_errors()
            trajectory = json.loads((folder / "agent/trajectory.json").read_text())
            assert result["agent_info"]["version"] == trajectory["agent"]["version"] == version()
            spent, metrics = result["agent_result"], trajectory["final_metrics"]
            for side, name in (("input", "prompt_tokens"), ("output", "completion_tokens")):
                assert spent[f"n_{side}_tokens"] == metrics[f"total_{name}"]
                assert spent[f"n_{side}_tokens"] == requests * USAGE[name]


def check_key(model, tasks):
    assert model.last.headers["Authorization"] == f"Bearer {KEY}"
    found = [output.split()[0] for each in model.requests for output in each.texts("tool")]
    assert found == ["0"] * len(tasks)


@on("docker")
def test_rewards_in_harbors_docker_environment(world, compose, label):
    tasks = add_tasks(world, ON_DOCKER, DEBIAN, label)
    # For a task with no network, Harbor would pull two images of its own.
    replace(world.project / "tasks/serve-status/task.toml", 'network_mode = "no-network"', "")
    spare = str(world.write("spare.json", json.dumps(SPARE)))

    trials = harbor_run(world, environment={"type": "docker", "extra_docker_compose": [spare]})

    check_rewards(trials, tasks, (SOLVER, IDLER))
    check_reports(trials, tasks)
    check_key(world.model, tasks)


@on("docker")
def test_rewards_in_hutchs_environment_on_both_runtimes(world, label):
    world.unset("HUTCH_SANDBOX")  # so the image decides: only native has `host`
    native = add_tasks(world, ON_NATIVE, "host", prefix="native-")
    tasks = native + add_tasks(world, ON_DOCKER, DEBIAN, label)

    trials = harbor_run(world, {"name": "oracle"})

    check_rewards(trials, tasks, REWARDS)
    check_reports(trials, tasks)
    check_key(world.model, tasks)
    for (task, _), (folder, _) in trials.items():
        record = json.loads((folder / "hutch.json").read_text())
        assert record["hutch_version"] == version()
        runtimes = [each["runtime"] for each in record["sandboxes"].values()]
        count = 2 if task == "native-sort-names" else 1
        assert runtimes == ["native" if task in native else "docker"] * count
