"""Runs agents on the tasks, keeps each result as it comes, and prints the table.

Run it again with the same folder to go on. The server's key, if any, is read from HUTCH_API_KEY.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from tasks.agents import AGENTS, Rig, Terms
from tasks.task import Broken, Task, hutch_runner, load_tasks

# Provider keys and the user's settings for either agent stay out.
PASSED_ON = ("PATH", "HOME", "XDG_RUNTIME_DIR", "DOCKER_", "SSL_CERT_", "ASAN_", "UBSAN_")


@dataclass(frozen=True)
class Result:
    fault: str | None
    ending: str
    turns: int
    version: str

    def __str__(self) -> str:
        return f"{'fail' if self.fault else '**pass**'}, {self.turns}, {self.ending}"


def parse_arguments(tasks: list[Task]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/tasks/run", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="for the results, transcripts and projects")
    add("--base-url", required=True, metavar="URL", help="of an OpenAI-compatible server")
    add("--model", required=True, metavar="NAME")
    add("--agent", action="append", choices=AGENTS, help="repeatable; default: hutch and mini")
    add("--task", action="append", metavar="NAME", help="repeatable; a name or its start")
    add("--max-turns", type=int, default=30, metavar="N", help="default: %(default)s")
    add("--temperature", type=float, default=0.0, metavar="T", help="default: %(default)s")
    add("--jobs", type=int, default=1, metavar="N", help="tasks at a time; default: %(default)s")
    add("--image", default="hutch-test/debian:1", help="a local one with bash, Python, git, curl")
    arguments = parser.parse_args()
    if min(arguments.max_turns, arguments.jobs) < 1:
        parser.error("--max-turns and --jobs must be at least 1")
    for start in arguments.task or []:
        if not any(task.name.startswith(start) for task in tasks):
            parser.error(f"no task starts with {start!r}: see bench/tasks/cases")
    return arguments


def save(path: Path, record: Terms | Result) -> None:
    """A file is whole or absent, whenever the run is stopped."""
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps(asdict(record)) + "\n")
    draft.replace(path)


def claim_folder(folder: Path, terms: Terms) -> None:
    path = folder / "terms.json"
    folder.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        if any(folder.iterdir()):
            raise Broken(f"{folder} holds other files: name a new or empty folder")
        save(path, terms)
    elif (earlier := json.loads(path.read_bytes())) != asdict(terms):
        raise Broken(f"{folder} holds results for {earlier}: use those terms, or another folder")


def make_rig(base_url: str, terms: Terms, home: str) -> Rig:
    env = {name: value for name, value in os.environ.items() if name.startswith(PASSED_ON)}
    return Rig(
        hutch=Path(os.environ["HUTCH_BUILD"]) / "hutch",
        mini=Path(os.environ["MINI_PROGRAM"]),
        base_url=base_url,
        api_key=os.environ.get("HUTCH_API_KEY") or "none",
        env=env | {"HUTCH_HOME": home, "HUTCH_SANDBOX": "docker", "HUTCH_IMAGE": terms.image},
    )


def load_result(folder: Path) -> Result | None:
    path = folder / "result.json"
    return Result(**json.loads(path.read_bytes())) if path.exists() else None


def score(rig: Rig, terms: Terms, results: Path, agent: str, task: Task) -> None:
    hutch, folder = hutch_runner(rig.hutch, rig.env), results / agent / task.name
    if load_result(folder):
        return
    if folder.exists():
        shutil.rmtree(folder)  # of a run that was stopped
    task.prepare(hutch, folder / "project")
    attempt = AGENTS[agent](rig, terms, task.prompt, folder)
    fault = task.fault(hutch, folder / "project")
    save(folder / "result.json", Result(fault, **asdict(attempt)))
    # A fault quotes what an agent wrote, which must not reach a terminal raw.
    print(f"{agent} {task.name}: {ascii(fault) if fault else 'pass'}", file=sys.stderr)


def for_each(tasks: list[Task], work: Callable[[Task], None], jobs: int) -> None:
    """After a failure or Ctrl-C, no further task starts."""
    stopped = threading.Event()

    def attempt(task: Task) -> None:
        try:
            if not stopped.is_set():
                work(task)
        except BaseException:
            stopped.set()
            raise

    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(attempt, tasks))


def print_scores(folder: Path, tasks: list[Task]) -> None:
    columns = []
    for agent in AGENTS:
        results = [load_result(folder / agent / task.name) for task in tasks]
        if scored := [result for result in results if result]:
            versions = " and ".join(sorted({result.version for result in scored}))
            total = f"**{sum(not result.fault for result in scored)} of {len(scored)}**"
            cells = [str(result or "not run") for result in results]
            columns.append([f"{agent} {versions}", "---", *cells, total])
    for row in zip(
        ["Task", "---", *(task.name for task in tasks), "Passed"], *columns, strict=True
    ):
        print(f"| {' | '.join(row)} |")


def main() -> None:
    tasks = load_tasks()
    arguments = parse_arguments(tasks)
    chosen = [task for task in tasks if task.name.startswith(tuple(arguments.task or [""]))]
    folder = arguments.folder.resolve()
    terms = Terms(arguments.model, arguments.image, arguments.max_turns, arguments.temperature)
    claim_folder(folder, terms)
    with tempfile.TemporaryDirectory(prefix="hutch-tasks-") as home:
        rig = make_rig(arguments.base_url, terms, home)
        # Agent by agent, so that a server can keep the start of the prompt in its cache.
        for agent in arguments.agent or ["hutch", "mini"]:
            for_each(chosen, partial(score, rig, terms, folder, agent), arguments.jobs)
    print_scores(folder, tasks)


if __name__ == "__main__":
    try:
        main()
    except (Broken, OSError) as reason:
        sys.exit(f"error: {reason}")
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command goes on from here.")
