"""From the spawn of an agent to its first model request, and its peak memory by then.

The peers run with no sandbox, which is their default and their quickest way, from compiled
bytecode. hutch starts its sandbox first. Memory is the sum of the peak resident sizes of all of an
agent's processes, so pages that hutch's share count more than once. An engine's are left out.
The peers would look for updates and prices, so this runs only where there is no network but
loopback: bench/run sees to that. Exits with 1 if a target is missed.
"""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from lab.engine import Engine
from lab.history import Json
from lab.hutch import OFFLINE, Hutch, hutch_on
from lab.model import MODEL_NAME
from lab.replies import USAGE, Reply, plain_json, say
from race import Row, print_medians, report_rows, take_turns
from report import run_benchmark

ROUNDS = 3
TIME_LIMIT, MEMORY_LIMIT = 1 / 20, 1 / 5
TASK = "Do the task."

NATIVE, DOCKER = "hutch, native", "hutch, docker"
PYDANTIC_DEEP, MINI = "pydantic-deep", "mini-swe-agent"


@dataclass(frozen=True)
class Agent:
    place: str
    prepare: Callable[[Hutch], list[str | Path]]  # returns the command
    last_word: Json  # the message that ends its run


def prepare_hutch(hutch: Hutch) -> list[str | Path]:
    return [hutch.program, "run", TASK]


def prepare_pydantic_deep(hutch: Hutch) -> list[str | Path]:
    """As on a day when it has already looked for an update."""
    checked = {"version": "0", "checked_at": datetime.now(UTC).isoformat()}
    hutch.write(Path(hutch.env["HOME"], ".pydantic-deep/update_check.json"), json.dumps(checked))
    model = f"openai-compatible:{MODEL_NAME}"
    hutch.write(
        ".pydantic-deep/config.toml", f'model = "{model}"\nbase_url = "{hutch.model.url}"\n'
    )
    no_web = "--no-web-search", "--no-web-fetch", "--no-browser"
    return [os.environ["PYDANTIC_DEEP_PROGRAM"], "run", *no_web, TASK]


def prepare_mini(hutch: Hutch) -> list[str | Path]:
    hutch.env |= {"OPENAI_API_KEY": "none", "MSWEA_CONFIGURED": "true"}
    settings = ["mini.yaml", "model.cost_tracking=ignore_errors"]
    settings += [f"model.model_kwargs.api_base={hutch.model.url}"]
    return [
        *(os.environ["MINI_PROGRAM"], "--agent-class=default", f"--model=openai/{MODEL_NAME}"),
        *(f"--config={each}" for each in settings),
        f"--task={TASK}",
    ]


SUBMIT = {"name": "bash", "arguments": '{"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"}'}
DONE: Json = {"content": "Done."}
AGENTS = {
    NATIVE: Agent("native", prepare_hutch, DONE),
    DOCKER: Agent("docker", prepare_hutch, DONE),
    PYDANTIC_DEEP: Agent("native", prepare_pydantic_deep, DONE),
    MINI: Agent(
        "native",
        prepare_mini,
        {"tool_calls": [{"id": "1", "type": "function", "function": SUBMIT}]},
    ),
}


def completion(message: Json) -> Reply:
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}
    head = {"id": "1", "object": "chat.completion", "created": 1, "model": MODEL_NAME}
    return plain_json({**head, "choices": [choice], "usage": USAGE})


def peak_mb(hutch: Hutch) -> float:
    kibibytes = 0
    for process in hutch.processes():
        with contextlib.suppress(OSError, IndexError):  # it has just ended
            kibibytes += process.kibibytes("status", "VmHWM")
    return kibibytes * 1024 / 1e6


def run_once(agent: Agent, home: Path) -> tuple[float, float]:
    """Milliseconds and megabytes. The home lasts from run to run, with whatever is cached there."""
    with hutch_on(agent.place) as hutch:
        peaks: list[float] = []

        def answer() -> Reply:
            peaks.append(peak_mb(hutch))
            is_streamed = hutch.model.current.body.get("stream")
            return say(agent.last_word["content"]) if is_streamed else completion(agent.last_word)

        hutch.model.is_strict = False
        hutch.model.script(answer)
        hutch.env |= {"HOME": str(home), "HUTCH_HOME": str(home / "hutch"), **OFFLINE}
        hutch.write("README.md", "A project.\n")
        argv = agent.prepare(hutch)
        began = time.monotonic()
        ended = subprocess.run(
            argv, env=hutch.env, cwd=hutch.project, input=b"", capture_output=True
        )
        assert ended.returncode == 0 and peaks, (ended.stdout + ended.stderr).decode()
        return (hutch.model.requests[0].arrived - began) * 1000, peaks[0]


def measure_rows(_: Engine) -> list[Row]:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("error: the peers must have no network but loopback. Use bench/run")
    with tempfile.TemporaryDirectory(prefix="hutch-bench-") as home:
        ways = {name: partial(run_once, agent, Path(home)) for name, agent in AGENTS.items()}
        samples = take_turns(ways, ROUNDS)
    rows = []
    for index, (work, unit, limit) in enumerate(
        [
            ("to the first model request", "ms", TIME_LIMIT),
            ("peak memory by then", "MB", MEMORY_LIMIT),
        ]
    ):
        taken = {name: [each[index] for each in runs] for name, runs in samples.items()}
        median = print_medians(f"{work}, {unit}", taken)
        theirs, peer = min((median[name], name) for name in (PYDANTIC_DEEP, MINI))
        for runtime, name in ("native", NATIVE), ("Docker", DOCKER):
            rows.append(Row(f"{work}, {runtime}", unit, median[name], peer, theirs, limit))
    return rows


if __name__ == "__main__":
    run_benchmark(lambda engine: report_rows(measure_rows(engine)))
