"""Batches for a scripted model that takes each task for a shell command."""

import json
from collections.abc import Iterable
from pathlib import Path

from lab.history import Json
from lab.hutch import Hutch
from lab.model import ModelServer
from lab.replies import Reply, bash, calls, say


def task_of(model: ModelServer) -> str:
    """For a step: the task whose request it answers. A survey of the sandbox stands before it."""
    return model.current.texts("user")[0].partition("The task:\n")[2].strip().split("\n\n")[0]


def obey(model: ModelServer) -> Reply:
    """Runs the task, and then answers with its output."""
    results = model.current.texts("tool")
    return say(results[-1]) if results else calls(bash(task_of(model)))


def write_tasks(hutch: Hutch, lines: Iterable[Json], path: Path | None = None) -> Path:
    text = "".join(json.dumps(line) + "\n" for line in lines)
    return hutch.write(path or hutch.root / "tasks" / "tasks.jsonl", text)


def read_results(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]
