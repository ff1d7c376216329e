"""hutch as a deepagents backend, beside the two Docker backends, on one engine and one image.

Every contender is called through the backend protocol and its answers are checked. They take turns
in each round. Exits with 1 if a target is missed.
"""

import contextlib
import hashlib
import random
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import deepagents_docker
import langchain_docker_backend
from deepagents.backends.protocol import SandboxBackendProtocol as Backend
from hutch.deepagents import HutchSandbox

from lab.engine import DEBIAN, Engine
from lab.hutch import hutch_on
from report import print_table, report_target, run_benchmark

ROUNDS, ROUND_S = 9, 0.4
TEXT = "".join(f"line {number:03} of a file of about four kilobytes\n" for number in range(100))
SMALL, LARGE = "/workspace/small.txt", "/workspace/large.bin"
BULK = b"".join([random.Random(1).randbytes(1 << 20)] * 256)
DIGEST = hashlib.sha256(BULK).digest()

HUTCH, NATIVE = "hutch, docker", "hutch, native"
LANGCHAIN, DEEPAGENTS = "langchain-docker-backend", "deepagents-docker"


def execute(backend: Backend) -> None:
    assert backend.execute("echo $((6 * 7))").output.strip() == "42"


def write(backend: Backend) -> None:
    assert not backend.write(SMALL, TEXT).error


def read(backend: Backend) -> None:
    data = backend.read(SMALL).file_data
    assert data and data["content"].strip() == TEXT.strip()


def edit(backend: Backend) -> None:
    assert backend.edit(SMALL, "line 050", "line 050 ").occurrences == 1


def upload(backend: Backend) -> None:
    assert not backend.upload_files([(LARGE, BULK)])[0].error


def download(backend: Backend) -> bytes | None:
    return backend.download_files([LARGE])[0].content


@dataclass(frozen=True)
class Work:
    name: str
    do: Callable[[Backend], bytes | None]
    speedup: int
    peers: tuple[str, ...] = (LANGCHAIN,)


# Each leaves the files as the next needs them.
WORKS = [
    Work("execute", execute, 20, (LANGCHAIN, DEEPAGENTS)),
    Work("write 4 kB", write, 50),
    Work("read 4 kB", read, 50),
    Work("edit", edit, 50),
    Work("upload 256 MiB", upload, 1),
    Work("download 256 MiB", download, 1),
]


def mean_ms(work: Work, backend: Backend) -> float:
    start, count = time.monotonic(), 0
    while count == 0 or time.monotonic() - start < ROUND_S:
        content = work.do(backend)
        count += 1
    elapsed = time.monotonic() - start
    assert work.do is not download or hashlib.sha256(content or b"").digest() == DIGEST
    return elapsed * 1000 / count


def start_all(stack: contextlib.ExitStack) -> dict[str, Backend]:
    """The peer's limits of half a core and 256 MB are lifted, or they would be what is measured."""
    stack.enter_context(stack.enter_context(hutch_on("docker")).inhabited())
    return {
        HUTCH: stack.enter_context(HutchSandbox()),
        NATIVE: stack.enter_context(HutchSandbox(runtime="native", image="host")),
        LANGCHAIN: stack.enter_context(
            langchain_docker_backend.DockerSandbox(DEBIAN, network_mode="none")
        ),
        DEEPAGENTS: stack.enter_context(
            deepagents_docker.DockerSandbox(
                image=DEBIAN, allow_outbound_traffic=False, memory="4g", cpus=2
            )
        ),
    }


def measure(_: Engine) -> list[bool]:
    with contextlib.ExitStack() as stack:
        backends = start_all(stack)
        rounds = [
            {(work, name): mean_ms(work, each) for work in WORKS for name, each in backends.items()}
            for _ in range(ROUNDS)
        ]
    median = {key: statistics.median(each[key] for each in rounds) for key in rounds[0]}
    speedups = {
        work: min(median[work, peer] for peer in work.peers) / median[work, HUTCH] for work in WORKS
    }
    print_table(
        [f"Median of {ROUNDS} rounds, ms", *backends, f"Speed-up of {HUTCH}"],
        [
            [work.name, *(f"{median[work, name]:.2f}" for name in backends), f"{speedup:.1f}x"]
            for work, speedup in speedups.items()
        ],
    )
    return [
        report_target(
            f"{work.name} at {work.speedup}x {' and '.join(work.peers)}", speedup >= work.speedup
        )
        for work, speedup in speedups.items()
    ]


if __name__ == "__main__":
    run_benchmark(measure)
