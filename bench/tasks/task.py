"""A task: its project, checker and reference solution. None of its scripts runs on the host."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import tomli

HERE = Path(__file__).resolve().parent
SCRIPT_TIMEOUT_S = 120
TIMED_OUT, SANDBOX_ERROR, SIGNALLED = 124, 125, 128
GIT_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Sam"), ("EMAIL", "sam@example.com"))
}

# Runs hutch with these arguments and this input. Returns its exit code and its stderr.
RunHutch = Callable[[list[str], str], tuple[int, str]]


class Broken(Exception):
    """Something other than the agent's work went wrong, so there is nothing to score."""


def sandbox_options(project: Path) -> list[str]:
    variables = [f"--env={name}={value}" for name, value in GIT_IDENTITY.items()]
    config = f"--config={HERE / 'hutch.toml'}"
    return [f"--working-dir={project}", "--mount=rw", "--net=none", config, *variables]


def hutch_runner(program: Path, env: dict[str, str]) -> RunHutch:
    def run(arguments: list[str], stdin: str) -> tuple[int, str]:
        done = subprocess.run(
            [program, *arguments],
            env=env,
            input=stdin.encode(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        return done.returncode, done.stderr.decode(errors="replace")

    return run


def in_sandbox(hutch: RunHutch, project: Path, argv: list[str], stdin: str = "") -> str | None:
    """Returns None if the program succeeds, else its last word on why it did not."""
    options = [*sandbox_options(project), f"--timeout={SCRIPT_TIMEOUT_S}"]
    code, stderr = hutch(["exec", *options, "--", *argv], stdin)
    if code == SANDBOX_ERROR or not 0 <= code < SIGNALLED:
        raise Broken(stderr.strip() or f"hutch exec ended with {code}")
    if code == TIMED_OUT:
        return f"no end after {SCRIPT_TIMEOUT_S} s"
    return (stderr.strip().splitlines() or [f"exit code {code}"])[-1] if code else None


@dataclass(frozen=True)
class Task:
    name: str
    prompt: str
    check: str
    solution: str
    setup: str = ""
    files: dict[str, str] = field(default_factory=dict)

    def _script(self, hutch: RunHutch, project: Path, script: str) -> None:
        if failure := in_sandbox(hutch, project, ["bash", "-ec", script]):
            raise Broken(f"a script of {self.name} failed: {failure}")

    def prepare(self, hutch: RunHutch, project: Path) -> None:
        project.mkdir(parents=True)
        for name, content in self.files.items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text(content)
        if self.setup:
            self._script(hutch, project, self.setup)

    def solve(self, hutch: RunHutch, project: Path) -> None:
        self._script(hutch, project, self.solution)

    def fault(self, hutch: RunHutch, project: Path) -> str | None:
        """What is wrong with the project, or None if the task is done."""
        source = f"{(HERE / 'prelude.py').read_text()}\nFILES = {self.files!r}\n{self.check}"
        # Isolated, or a json.py in the project would be imported in place of Python's.
        return in_sandbox(hutch, project, ["python3", "-I", "-"], source)


def load_task(path: Path) -> Task:
    try:
        return Task(path.stem, **tomli.loads(path.read_text(encoding="utf-8-sig")))
    except (TypeError, ValueError) as reason:
        raise Broken(f"{path}: {reason}. docs/tasks.md lists a task's keys") from reason


def load_tasks() -> list[Task]:
    return [load_task(path) for path in sorted((HERE / "cases").glob("*.toml"))]
