"""What hutch costs: time per command, beside `docker exec`, and memory while idle.

A command's time is taken through the whole product. The scripted model asks for many bash calls in
one turn, and the clock runs from that request to the next, which carries all their results. So it
includes parsing the calls, carrying the shell's state over, and building the request; it leaves
out starting the sandbox, as the peers' times leave out starting their container.
Exits with 1 if a target is missed.
"""

import contextlib
import shlex
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator

import docker

from lab.engine import DEBIAN, Engine
from lab.hutch import hutch_on
from lab.replies import Reply, bash, calls, say
from report import print_table, report_target, run_benchmark

COMMAND, OUTPUT = "echo $((6 * 7))", "42"
SHELL = ["bash", "-c", COMMAND]
ROUNDS, HUTCH_CALLS, PEER_CALLS = 15, 300, 12
TARGET_SPEEDUP, TARGET_MB = 20, 25

HUTCH_DOCKER, DOCKER_EXEC, DOCKER_PY = "hutch, docker", "`docker exec`", "docker-py `exec_run`"


@contextlib.contextmanager
def idle_container(engine: Engine) -> Iterator[str]:
    started = engine.docker("run", "--detach", "--rm", "--network=none", DEBIAN, "sleep", "900")
    container = started.decode().strip()
    try:
        yield container
    finally:
        engine.docker("rm", "--force", container)


def hutch_command_ms(runtime: str) -> float:
    with hutch_on(runtime) as hutch:
        batch = calls(*[bash(COMMAND)] * HUTCH_CALLS)
        batch = Reply([b"".join(batch.pieces)])  # or the clock would time the scripted server
        hutch.model.script(calls(bash(COMMAND)), batch, say("Done."))
        assert hutch.run().code == 0
        _, asked, answered = hutch.model.requests
        assert [text.strip() for text in answered.texts("tool")] == [OUTPUT] * (HUTCH_CALLS + 1)
        return (answered.arrived - asked.arrived) * 1000 / HUTCH_CALLS


def spawn(argv: list[str]) -> bytes:
    """With no timeout, which would make Python poll for the exit and so slow the peer."""
    return subprocess.check_output(argv, stdin=subprocess.DEVNULL)


def peer_command_ms(run: Callable[[], bytes]) -> float:
    run()
    start = time.monotonic()
    outputs = [run() for _ in range(PEER_CALLS)]
    elapsed = time.monotonic() - start
    assert {output.decode().strip() for output in outputs} == {OUTPUT}
    return elapsed * 1000 / PEER_CALLS


def floor_ms(engine: Engine, container: str) -> float:
    """Starting the same shell from a loop inside the container, which no tool can beat."""
    loop = f"for _ in {{1..{HUTCH_CALLS}}}; do {shlex.join(SHELL)}; done >/dev/null"
    script = f"TIMEFORMAT=%R; {{ time {loop}; }} 2>&1"
    return float(engine.docker("exec", container, "bash", "-c", script)) * 1000 / HUTCH_CALLS


def command_times(engine: Engine) -> dict[str, list[float]]:
    """The contenders take turns, so that a busy moment does not fall on one alone."""
    with idle_container(engine) as container:
        handle = docker.DockerClient(engine.host, version="auto").containers.get(container)
        cli = ["docker", "--host", engine.host, "exec", container, *SHELL]
        contenders: dict[str, Callable[[], float]] = {
            HUTCH_DOCKER: lambda: hutch_command_ms("docker"),
            "hutch, native": lambda: hutch_command_ms("native"),
            DOCKER_EXEC: lambda: peer_command_ms(lambda: spawn(cli)),
            DOCKER_PY: lambda: peer_command_ms(lambda: handle.exec_run(SHELL).output),
            "floor: bash alone, in the container": lambda: floor_ms(engine, container),
            "floor: bash alone, on the host": lambda: peer_command_ms(lambda: spawn(SHELL)),
        }
        rounds = [{name: run() for name, run in contenders.items()} for _ in range(ROUNDS)]
    return {name: [each[name] for each in rounds] for name in contenders}


def idle_megabytes(runtime: str) -> dict[str, list[float]]:
    """For RSS and PSS: the client, the keeper, and the guest with its workers."""
    with hutch_on(runtime) as hutch:
        hutch.model.script(calls(bash("seq 100000")), say("Finished."))
        conversation = hutch.start()
        conversation.type(b"Count.\n")
        conversation.expect("Finished.")
        time.sleep(0.5)
        sizes = {}
        for field in ("Rss", "Pss"):
            client, keeper, *guest = (
                each.kibibytes("smaps_rollup", field) * 1024 / 1e6 for each in hutch.own()
            )
            sizes[field.upper()] = [client, keeper, sum(guest)]
        assert conversation.finish().code == 0
        return sizes


def report_speed(engine: Engine) -> bool:
    times = command_times(engine)
    median = {name: statistics.median(samples) for name, samples in times.items()}
    print_table(
        ["One command", "Median ms", f"Range of {ROUNDS} rounds", f"Against {HUTCH_DOCKER}"],
        [
            [
                name,
                f"{median[name]:.2f}",
                f"{min(samples):.2f} to {max(samples):.2f}",
                f"{median[name] / median[HUTCH_DOCKER]:.1f}x",
            ]
            for name, samples in times.items()
        ],
    )
    speedup = median[DOCKER_EXEC] / median[HUTCH_DOCKER]
    return report_target(f"{TARGET_SPEEDUP}x {DOCKER_EXEC}", speedup >= TARGET_SPEEDUP)


def report_memory() -> bool:
    sizes = {
        f"{runtime}, {measure}": parts
        for runtime in ("docker", "native")
        for measure, parts in idle_megabytes(runtime).items()
    }
    print_table(
        ["Idle after a turn, MB", "Client", "Keeper", "Guest", "Total"],
        [[name, *(f"{mb:.1f}" for mb in (*parts, sum(parts)))] for name, parts in sizes.items()],
    )
    largest = max(sum(parts) for parts in sizes.values())
    return report_target(f"every total under {TARGET_MB} MB", largest < TARGET_MB)


if __name__ == "__main__":
    run_benchmark(lambda engine: [report_speed(engine), report_memory()])
