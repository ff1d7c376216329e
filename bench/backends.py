"""hutch from Python, beside the other ways to use a container, on one engine and one image.

First as a deepagents backend, beside the two Docker backends; then as a plain Sandbox, beside
`docker exec`. Every answer is checked, and the contenders take turns in each round.
Exits with 1 if a target is missed.
    HUTCH_BENCH_QUICK=1   one round, and transfers of 8 MiB: to try the benchmark itself
"""

import contextlib
import os
import random
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import deepagents_docker
import docker
import langchain_docker_backend
from deepagents.backends.protocol import SandboxBackendProtocol as Backend

from hutch import Sandbox
from hutch.deepagents import HutchSandbox
from lab.engine import DEBIAN, Engine
from lab.hutch import hutch_on
from overhead import COMMAND, OUTPUT, SHELL, idle_container, spawn
from race import IS_QUICK, Row
from report import print_table, report_target, run_benchmark

ROUNDS, BULK_ROUNDS, BULK_MIB = (1, 1, 8) if IS_QUICK else (9, 3, 256)
TURN_S = 0.2

TEXT = "".join(f"line {number:03} of a file of about four kilobytes\n" for number in range(100))
SMALL, LARGE = "/workspace/small.txt", "/workspace/large.bin"
READER = ["python3", "-c", f"import sys; sys.stdout.buffer.write(open('{SMALL}', 'rb').read())"]

HUTCH, NATIVE = "hutch, docker", "hutch, native"
LANGCHAIN, DEEPAGENTS = "langchain-docker-backend", "deepagents-docker"
DOCKER_EXEC, DOCKER_PY, BARE = "`docker exec`", "docker-py's `exec_run`", "a spawn on the host"


@dataclass(frozen=True)
class Work:
    """hutch on Docker must be `speedup` times as fast as the faster of the `peers`."""

    name: str
    ways: Mapping[str, Callable[[], object]]
    answer: object
    speedup: int
    peers: tuple[str, ...] = (LANGCHAIN,)


def mean_ms(way: Callable[[], object], answer: object) -> float:
    """Of as many calls as fit in a turn. The check of an answer is not timed."""
    times: list[float] = []
    while sum(times) < TURN_S:
        start = time.perf_counter()
        got = way()
        times.append(time.perf_counter() - start)
        assert got == answer, f"the answer was {got!r:.200}"
    return statistics.mean(times) * 1000


def compare(works: list[Work], rounds: int) -> tuple[list[bool], dict[tuple[str, str], float]]:
    """Prints a table. Returns whether each target was met, and the medians."""
    samples = [
        {(w.name, name): mean_ms(way, w.answer) for w in works for name, way in w.ways.items()}
        for _ in range(rounds)
    ]
    median = {key: statistics.median(each[key] for each in samples) for key in samples[0]}
    names = list(works[0].ways)
    rows, targets = [], {}
    for work in works:
        peer_ms, peer = min((median[work.name, name], name) for name in work.peers)
        speedup = peer_ms / median[work.name, HUTCH]
        cells = [f"{median[work.name, name]:,.2f}" if name in work.ways else "" for name in names]
        rows.append([work.name, *cells, f"{speedup:.1f}", str(work.speedup)])
        targets[f"{work.name}, {work.speedup} times as fast as {peer}"] = speedup >= work.speedup
    print_table([f"Median of {rounds} rounds, ms", *names, "Speed-up on Docker", "Target"], rows)
    return [report_target(*each) for each in targets.items()], median


def execute(backend: Backend) -> str:
    return backend.execute(COMMAND).output.strip()


def write(backend: Backend) -> str | None:
    return backend.write(SMALL, TEXT).error


def read(backend: Backend) -> str | None:
    data = backend.read(SMALL).file_data
    return data["content"].strip() if data else None


def edit(backend: Backend) -> int | None:
    return backend.edit(SMALL, "line 050", "line 050 ").occurrences


def start_backends(stack: contextlib.ExitStack) -> dict[str, Backend]:
    """deepagents-docker's limits of half a core and 256 MB are lifted, as no other has them."""
    enter = stack.enter_context
    return {
        HUTCH: enter(HutchSandbox()),
        NATIVE: enter(HutchSandbox(runtime="native", image="host")),
        LANGCHAIN: enter(langchain_docker_backend.DockerSandbox(DEBIAN, network_mode="none")),
        DEEPAGENTS: enter(
            deepagents_docker.DockerSandbox(
                image=DEBIAN, allow_outbound_traffic=False, memory="4g", cpus=os.cpu_count() or 1
            )
        ),
    }


def as_backends() -> list[bool]:
    with contextlib.ExitStack() as stack:
        backends = start_backends(stack)

        def on_each(do: Callable[[Backend], object]) -> dict[str, Callable[[], object]]:
            return {name: partial(do, backend) for name, backend in backends.items()}

        small = [  # each leaves the file as the next needs it
            Work("execute", on_each(execute), OUTPUT, 20, (LANGCHAIN, DEEPAGENTS)),
            Work("write 4 kB", on_each(write), None, 50),
            Work("read 4 kB", on_each(read), TEXT.strip(), 50),
            Work("edit", on_each(edit), 1, 50),
        ]
        met = compare(small, ROUNDS)[0]
        bulk = random.Random(1).randbytes(1 << 20) * BULK_MIB
        upload = on_each(lambda backend: backend.upload_files([(LARGE, bulk)])[0].error)
        download = on_each(lambda backend: backend.download_files([LARGE])[0].content)
        large = [
            Work(f"upload {BULK_MIB} MiB", upload, None, 1),
            Work(f"download {BULK_MIB} MiB", download, bulk, 1),
        ]
        return met + compare(large, BULK_ROUNDS)[0]


def as_sandboxes(engine: Engine) -> list[Row]:
    with (
        Sandbox() as box,
        Sandbox(runtime="native", image="host") as native,
        idle_container(engine) as container,
    ):
        handle = docker.DockerClient(engine.host, version="auto").containers.get(container)
        cli = ["docker", "--host", engine.host, "exec"]
        fill = ["sh", "-c", f"mkdir -p /workspace; cat >{SMALL}"]
        subprocess.run([*cli, "-i", container, *fill], input=TEXT.encode(), check=True)
        for each in box, native:
            each.write(SMALL, TEXT)
        commands: dict[str, Callable[[], object]] = {
            HUTCH: lambda: box.exec(COMMAND).stdout,
            NATIVE: lambda: native.exec(COMMAND).stdout,
            DOCKER_EXEC: lambda: spawn([*cli, container, *SHELL]),
            DOCKER_PY: lambda: handle.exec_run(SHELL).output,
            BARE: lambda: spawn(SHELL),
        }
        reads: dict[str, Callable[[], object]] = {
            HUTCH: lambda: box.read(SMALL),
            NATIVE: lambda: native.read(SMALL),
            DOCKER_EXEC: lambda: spawn([*cli, container, *READER]),
            DOCKER_PY: lambda: handle.exec_run(READER).output,
        }
        command = Work("a command in bash", commands, f"{OUTPUT}\n".encode(), 25, (DOCKER_EXEC,))
        small_read = Work("read 4 kB", reads, TEXT.encode(), 100, (DOCKER_EXEC, DOCKER_PY))
        median = compare([command, small_read], ROUNDS)[1]
    for name in HUTCH, NATIVE:
        ratio = median[command.name, name] / median[command.name, BARE]
        print(f"Aim, a command in 1.2 times {BARE}: {ratio:.2f} for {name}.\n")
    rows = []
    for work in command, small_read:
        theirs, peer = min((median[work.name, name], name) for name in work.peers)
        ours = median[work.name, HUTCH]
        rows.append(
            Row(f"{work.name} from Python, Docker", "ms", ours, peer, theirs, 1 / work.speedup)
        )
    return rows


def measure_rows(engine: Engine) -> list[Row]:
    with hutch_on("docker") as hutch, hutch.inhabited():
        return as_sandboxes(engine)


def measure(engine: Engine) -> list[bool]:
    with hutch_on("docker") as hutch, hutch.inhabited():
        return as_backends() + [row.is_met for row in as_sandboxes(engine)]


if __name__ == "__main__":
    run_benchmark(measure)
