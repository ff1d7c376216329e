"""The agents that are scored. Each works on a project in a container with no network."""

import json
import os
import subprocess
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tasks.task import GIT_IDENTITY, Broken, sandbox_options

COMMAND_TIMEOUT_S = 30
# A slow server must not cost an agent its score.
REQUEST_TIMEOUT_S = 24 * 3600


@dataclass(frozen=True)
class Terms:
    """What is the same for every agent."""

    model: str
    image: str
    max_turns: int
    temperature: float  # always sent: Ollama takes a missing one for 1, whatever the Modelfile says


@dataclass(frozen=True)
class Rig:
    """Where things are on this machine. None of it bears on a score."""

    hutch: Path
    mini: Path
    base_url: str
    api_key: str
    env: dict[str, str]


@dataclass(frozen=True)
class Attempt:
    ending: str  # in the agent's own words
    turns: int
    version: str


def last_line(path: Path) -> str:
    return (path.read_text(errors="replace").strip().splitlines() or [""])[-1]


def run_hutch(rig: Rig, terms: Terms, prompt: str, folder: Path) -> Attempt:
    transcript, log = folder / "transcript.jsonl", folder / "log"
    argv = [
        *(str(rig.hutch), "run", "--events", *sandbox_options(folder / "project")),
        *(f"--base-url={rig.base_url}", "--provider=openai", f"--model={terms.model}"),
        f"--idle-timeout={REQUEST_TIMEOUT_S}",
        *(f"--max-turns={terms.max_turns}", f"--command-timeout={COMMAND_TIMEOUT_S}"),
        *(f"--temperature={terms.temperature}", "--", prompt),
    ]
    env = rig.env | {"HUTCH_API_KEY": rig.api_key}
    with transcript.open("wb") as out, log.open("wb") as err:
        subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
    result = json.loads(transcript.read_bytes().splitlines()[-1] if last_line(transcript) else "{}")
    if result.get("type") != "result":
        raise Broken(f"hutch gave no result: see {log}")
    # A failure after the first reply may be the agent's own doing, so it counts.
    never_ran = result["status"] in ("model_error", "sandbox_error") and result["turns"] <= 1
    if never_ran or result["status"] in ("usage_error", "interrupted"):
        raise Broken(f"{result['status']}: {result['error']}")
    version = subprocess.check_output([rig.hutch, "--version"], text=True).split()[-1]
    return Attempt(result["status"], result["turns"], version)


def mini_settings(rig: Rig, terms: Terms, project: Path, label: str) -> dict[str, object]:
    """What is laid over a stock config. No prompt is."""
    docker_options = [
        *("--rm", "--pull=never", "--network=none", "--pids-limit=4096", f"--label={label}"),
        *(f"--user={os.getuid()}:{os.getgid()}", f"--volume={project}:/workspace"),
    ]
    return {
        "agent": {"step_limit": terms.max_turns},
        "environment": {
            "environment_class": "docker",
            "image": terms.image,
            "cwd": "/workspace",
            "env": GIT_IDENTITY,
            "timeout": COMMAND_TIMEOUT_S,
            "container_timeout": "infinity",
            "run_args": docker_options,
        },
        "model": {
            "cost_tracking": "ignore_errors",
            "model_kwargs": {
                "api_base": rig.base_url,
                "temperature": terms.temperature,
                "timeout": REQUEST_TIMEOUT_S,
            },
        },
    }


def remove_containers(rig: Rig, label: str) -> None:
    """mini-swe-agent stops its own in the background, which would race with the checker."""
    listing = ["docker", "ps", "--all", "--quiet", f"--filter=label={label}"]
    if found := subprocess.check_output(listing, env=rig.env, text=True).split():
        subprocess.run(["docker", "rm", "--force", *found], env=rig.env, capture_output=True)


def run_mini(
    config: str, model_class: str, rig: Rig, terms: Terms, prompt: str, folder: Path
) -> Attempt:
    transcript, log, settings = folder / "transcript.json", folder / "log", folder / "settings.yaml"
    label = f"hutch.bench={uuid.uuid4().hex}"
    settings.write_text(json.dumps(mini_settings(rig, terms, folder / "project", label)))
    argv = [
        *(str(rig.mini), "--agent-class=default", f"--config={config}", f"--config={settings}"),
        *(f"--model=openai/{terms.model}", f"--model-class={model_class}"),
        *(f"--output={transcript}", f"--task={prompt}"),
    ]
    env = rig.env | {
        "OPENAI_API_KEY": rig.api_key,
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # or it fetches a price list
        "MSWEA_CONFIGURED": "true",
        "MSWEA_GLOBAL_CONFIG_DIR": str(folder),
        "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "3",
    }
    try:
        with log.open("wb") as out:
            code = subprocess.call(
                argv, env=env, cwd=folder, stdin=subprocess.DEVNULL, stdout=out, stderr=out
            )
    finally:
        remove_containers(rig, label)
    if not transcript.exists():
        raise Broken(f"mini-swe-agent left no transcript: see {log}")
    info = json.loads(transcript.read_bytes())["info"]
    turns = info["model_stats"]["api_calls"]
    if not info["exit_status"] or (code and turns <= 1):
        raise Broken(f"{info['exit_status'] or 'mini-swe-agent was interrupted'}: see {log}")
    return Attempt(info["exit_status"], turns, info["mini_version"])


AGENTS: dict[str, Callable[[Rig, Terms, str, Path], Attempt]] = {
    "hutch": run_hutch,
    "mini": partial(run_mini, "mini.yaml", "litellm"),
    "mini-text": partial(run_mini, "mini_textbased.yaml", "litellm_textbased"),
}
