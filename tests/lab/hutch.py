"""Runs the built program with its own folders and a clean environment, and cleans up after it."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab.cluster import Namespace
from lab.history import Json
from lab.leftover_cgroups import remove_claimed_cgroups
from lab.model import MODEL_NAME, ModelServer
from lab.places import Place, find_place
from lab.processes import Offspring, Process, tree
from lab.replies import Call, calls, say
from lab.terminal import Terminal
from lab.wait import PATIENCE_S, eventually, read_until

PATH = "/usr/local/bin:/usr/bin:/bin"
PACKAGE = Path(__file__).resolve().parents[2] / "python"

# What keeps the agent frameworks from calling their makers.
OFFLINE = {
    "DO_NOT_TRACK": "1",
    "HARBOR_TELEMETRY": "0",
    "HF_HUB_OFFLINE": "1",
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "DEEPAGENTS_CODE_NO_UPDATE_CHECK": "1",
    "DEEPAGENTS_CODE_OFFLINE": "1",
    "DEEPAGENTS_CODE_PRICES_AUTO_UPDATE": "0",
}


def built_program() -> Path:
    default = Path(__file__).resolve().parents[2] / "build"
    return Path(os.environ.get("HUTCH_BUILD", default)).resolve() / "hutch"


@dataclass(frozen=True)
class Outcome:
    code: int
    stdout: bytes
    stderr: bytes

    @property
    def out(self) -> str:
        return self.stdout.decode()

    @property
    def err(self) -> str:
        return self.stderr.decode()

    @property
    def json(self) -> Json:
        """The one object on stdout."""
        return dict(json.loads(self.out))

    @property
    def events(self) -> list[Json]:
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def verdict(self) -> tuple[str, int]:
        """The status in the result, and the exit code."""
        return self.json["status"], self.code


class Running:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self.process = process
        self._stdout = b""

    def type(self, data: bytes) -> None:
        assert self.process.stdin
        self.process.stdin.write(data)

    def expect(self, text: str) -> None:
        """Waits until stdout holds the text."""
        assert self.process.stdout
        self._stdout = read_until(self.process.stdout.fileno(), text.encode(), self._stdout)

    def signal(self, number: signal.Signals) -> None:
        """Signals the whole process group, as a terminal or a CI runner does."""
        os.killpg(self.process.pid, number)

    def kill(self) -> None:
        """Returns once it has ended: until then it still holds its locks and sockets."""
        self.signal(signal.SIGKILL)
        self.wait()

    def wait(self) -> int:
        """Unlike `finish`, leaves stdin open."""
        return self.process.wait(PATIENCE_S)

    def finish(self, stdin: bytes | None = None) -> Outcome:
        stdout, stderr = self.process.communicate(stdin, timeout=PATIENCE_S)
        return Outcome(self.process.returncode, self._stdout + (stdout or b""), stderr or b"")


class Hutch:
    """The runtime, image and model come from variables in `env`, which a test may change."""

    def __init__(self, program: Path, place: Place, model: ModelServer) -> None:
        self.program, self.place, self.model = program, place, model
        # Not under TMPDIR: socket paths must be short, and other users must get here.
        self.root = Path(tempfile.mkdtemp(prefix="hutch-test-", dir="/tmp"))
        self._give_to_user(self.root)
        self.project = self.mkdir(self.root / "project")
        self.home = self.mkdir(self.root / "hutch-home")
        self.runtime_dir = self.mkdir(self.root / "run", mode=0o700)
        reports = f"log_path={self.root}/sanitizer"
        self.env = {
            "PATH": PATH,
            "HOME": str(self.mkdir(self.root / "home")),
            "TERM": "xterm",
            "XDG_RUNTIME_DIR": str(self.runtime_dir),
            "HUTCH_HOME": str(self.home),
            "HUTCH_SANDBOX": place.runtime,
            "HUTCH_IMAGE": place.image,
            "HUTCH_BASE_URL": model.url,
            "HUTCH_MODEL": MODEL_NAME,
            "DOCKER_HOST": place.engine.host if place.engine else f"unix://{self.root}/no.sock",
            # A large quarantine would look like a leak to the tests of memory.
            "ASAN_OPTIONS": f"{reports}:quarantine_size_mb=4",
            "UBSAN_OPTIONS": f"{reports}:print_stacktrace=1",
            "TSAN_OPTIONS": f"{reports}:second_deadlock_stack=1",
        }
        if place.runtime == "external":
            connect = f"{program} exec --sandbox native --mount rw -- sh"
            self.env |= {"HUTCH_CONNECT": connect, "HUTCH_MOUNT": "none"}
        self.namespace = Namespace(place.cluster, self.root) if place.cluster else None
        if self.namespace:
            self.env |= self.namespace.env(PATH)
        self._offspring = Offspring()
        self._started: list[Running] = []
        self._terminals: list[Terminal] = []

    # Setting the scene. Relative paths start in the project, and what is made is the user's.

    def _give_to_user(self, path: Path) -> None:
        os.chown(path, self.place.user.uid, self.place.user.gid)

    def mkdir(self, name: str | Path, mode: int = 0o755) -> Path:
        path = self.root / "project" / name
        if not path.exists():
            self.mkdir(path.parent)
            path.mkdir(mode)
            self._give_to_user(path)
        return path

    def write(self, name: str | Path, content: str | bytes) -> Path:
        path = self.project / name
        self.mkdir(path.parent)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        self._give_to_user(path)
        return path

    def read(self, name: str) -> bytes:
        return (self.project / name).read_bytes()

    def on_host(self, script: str) -> None:
        user = self.place.user.popen_arguments
        subprocess.run(["sh", "-ec", script], cwd=self.project, env=self.env, check=True, **user)

    def unset(self, *names: str) -> None:
        for name in names:
            del self.env[name]

    # Running.

    @contextlib.contextmanager
    def inhabited(self) -> Iterator[None]:
        """Gives this process the environment and the folder that the program would have."""
        assert self.place.user.uid == os.getuid(), "this process cannot become another user"
        outer_env, outer_folder = dict(os.environ), os.getcwd()
        self.env |= {"HUTCH_PROGRAM": str(self.program), "PYTHONPATH": str(PACKAGE), **OFFLINE}
        os.environ.clear()
        os.environ.update(self.env)
        os.environ.update({k: v for k, v in outer_env.items() if k.startswith("PYTEST_")})
        os.chdir(self.project)
        try:
            yield
        finally:
            os.chdir(outer_folder)
            os.environ.clear()
            os.environ.update(outer_env)

    def _spawn(self, argv: list[str | Path], **options: Any) -> Running:
        options = {"cwd": self.project, **self.place.user.popen_arguments, **options}
        self._started.append(Running(subprocess.Popen(argv, env=self.env, bufsize=0, **options)))
        return self._started[-1]

    def start(self, *args: str | Path, **options: Any) -> Running:
        """Options are those of Popen. By default all three streams are pipes."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return self._spawn([self.program, *args], start_new_session=True, **(pipes | options))

    def on_terminal(self, *args: str) -> tuple[Running, Terminal]:
        terminal = Terminal()
        self._terminals.append(terminal)
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal.device)
        return self._spawn(["setsid", "--ctty", self.program, *args], **streams), terminal

    def at_plain_prompt(self, *options: str) -> tuple[Running, Terminal]:
        """A conversation on a terminal that cannot be drawn on. lab.tmux is for one that can."""
        self.env["TERM"] = "dumb"
        return self.on_terminal(*options)

    def __call__(self, *args: str | Path, stdin: bytes = b"", **options: Any) -> Outcome:
        return self.start(*args, **options).finish(stdin)

    def run(self, *options: str | Path) -> Outcome:
        return self("run", "--json", *options, "Do the task.")

    def sh(self, script: str, *options: str | Path) -> Outcome:
        return self("exec", *options, "--", "sh", "-c", script)

    def use(self, *wanted: Call, options: tuple[str, ...] = ()) -> list[str]:
        """Has the model make these calls, one a turn, and returns the results that it was sent."""
        self.model.script(*(calls(call) for call in wanted), say("Done."))
        outcome = self.run(*options)
        assert outcome.code == 0, outcome
        return self.model.last.texts("tool")

    def await_file(self, name: str) -> None:
        assert eventually((self.project / name).exists), f"{name} never appeared"

    # Looking at what runs.

    def containers(self) -> list[str]:
        label = f"hutch.home={self.runtime_dir}/hutch"
        return self.place.engine.containers(label) if self.place.engine else []

    def local_processes(self) -> list[Process]:
        return self._offspring.living()

    def processes(self) -> list[Process]:
        """Every process of this test, those in its containers too, parents first."""
        found = self.local_processes()
        if engine := self.place.engine:
            for container in self.containers():
                if details := engine.get(f"/containers/{container}/json"):
                    found += tree(details["State"]["Pid"])
        return found + (self.namespace.processes() if self.namespace else [])

    def keeper(self) -> Process:
        return next(each for each in self.processes() if each.argv[1:2] == ["keeper"])

    def guests(self) -> list[Process]:
        """PID 1 of the sandbox, then its workers."""
        names = ((each, each.argv[:1]) for each in self.processes())
        return [each for each, name in names if name and Path(name[0]).name == "hutch-guest"]

    def own(self) -> list[Process]:
        """The client that was started last, the keeper and the guest: no commands."""
        return [tree(self._started[-1].process.pid)[0], self.keeper(), *self.guests()]

    def leftovers(self) -> list[str]:
        """What is still there after time to go away."""
        if eventually(lambda: self._offspring.are_gone() and not self.containers()):
            return self.namespace.leftovers() if self.namespace else []
        processes = [f"process {each.pid} {each.argv}" for each in self._offspring.living()]
        return processes + [f"container {each}" for each in self.containers()]

    def __enter__(self) -> "Hutch":
        return self

    def __exit__(self, *exception: Any) -> None:
        """Fails if a process, container or Job is left, or if a sanitizer reported anywhere."""
        for running in self._started:
            with running.process:
                running.process.kill()
        for terminal in self._terminals:
            terminal.close()
        leftovers = self.leftovers()
        for process in self._offspring.living():
            process.signal(signal.SIGKILL)
        if self.place.engine and (containers := self.containers()):
            self.place.engine.docker("rm", "--force", *containers)
        if self.namespace and leftovers:  # removal costs half a sandbox, and an empty one nothing
            self.namespace.remove()
        self._offspring.reap()
        remove_claimed_cgroups(self.runtime_dir)
        reports = [path.read_text() for path in self.root.glob("sanitizer.*")]
        shutil.rmtree(self.root)
        assert not reports, "\n".join(reports)
        assert not leftovers, f"left behind: {leftovers}"


@contextlib.contextmanager
def hutch_on(place: str) -> Iterator[Hutch]:
    """For what runs outside pytest."""
    with ModelServer() as model, Hutch(built_program(), find_place(place), model) as hutch:
        yield hutch
