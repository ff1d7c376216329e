"""A cold start, from the spawn of the program to its exit: alone, and 200 at once.

hutch has every default on. Each peer gets what makes it comparable, and nothing that would slow it:
no network, the project mounted, and for bubblewrap /usr, /proc, /dev and /tmp.
Exits with 1 if a target is missed.
"""

import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from lab.engine import DEBIAN, Engine
from lab.hutch import Hutch, hutch_on
from race import IS_QUICK, Row, output_of, print_medians, report_rows, take_turns, timed_ms
from report import run_benchmark

NATIVE_ROUNDS, DOCKER_ROUNDS, CROWD_ROUNDS = 200, 11, 3
CROWD = 10 if IS_QUICK else 200
SETTLE_S = 1  # for the kernel, which frees a crowd's network namespaces after their end

HUTCH, BWRAP, DOCKER_RUN = "hutch", "`bwrap --unshare-all`", "`docker run --rm`"

Argv = Sequence[str | Path]


def program(name: str) -> str:
    """Found now, so that the search is not on the clock."""
    found = shutil.which(name)
    assert found, f"{name} is not installed"
    return found


def native_contenders(hutch: Hutch) -> dict[str, Argv]:
    bwrap: list[str | Path] = [program("bwrap"), "--unshare-all"]
    for path in filter(os.path.exists, ("/usr", "/bin", "/lib", "/lib64")):
        is_link = os.path.islink(path)
        bwrap += ["--symlink", os.readlink(path), path] if is_link else ["--ro-bind", path, path]
    bwrap += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    bwrap += ["--bind", hutch.project, "/workspace", "--chdir", "/workspace"]
    return {HUTCH: [hutch.program, "exec", "--"], BWRAP: bwrap}


def alone(hutch: Hutch, work: str, contenders: dict[str, Argv], rounds: int, limit: float) -> Row:
    ways = {
        name: partial(timed_ms, partial(output_of, hutch, [*argv, "true"]))
        for name, argv in contenders.items()
    }
    median = print_medians(f"{work}, ms", take_turns(ways, rounds))
    ours, peer = contenders
    return Row(work, "ms", median[ours], peer, median[peer], limit)


def crowd_ms(hutch: Hutch, argv: Argv) -> float:
    """Each sandbox echoes a line and then waits, so all are alive together before any ends."""
    time.sleep(SETTLE_S)
    began, pipe = time.perf_counter(), subprocess.PIPE
    crowd = [
        subprocess.Popen(
            [*argv, "cat"], 0, env=hutch.env, cwd=hutch.project, stdin=pipe, stdout=pipe
        )
        for _ in range(CROWD)
    ]
    ends = [(each.stdin, each.stdout) for each in crowd if each.stdin and each.stdout]
    for stdin, _ in ends:
        stdin.write(b"alive\n")
    assert [stdout.read(6) for _, stdout in ends] == [b"alive\n"] * CROWD
    for stdin, _ in ends:
        stdin.close()
    assert [each.wait() for each in crowd] == [0] * CROWD
    elapsed_s = time.perf_counter() - began
    for _, stdout in ends:
        stdout.close()
    return elapsed_s * 1000


def on_native() -> list[Row]:
    with hutch_on("native") as hutch:
        hutch.write("README.md", "A project.\n")
        contenders = native_contenders(hutch)
        single = alone(hutch, "a cold start, native", contenders, NATIVE_ROUNDS, 1.5)
        work = f"{CROWD} native sandboxes at once"
        ways = {name: partial(crowd_ms, hutch, argv) for name, argv in contenders.items()}
        median = print_medians(f"{work}, ms", take_turns(ways, CROWD_ROUNDS))
    return [single, Row(work, "ms", median[HUTCH], BWRAP, median[BWRAP], 1)]


def on_docker() -> Row:
    with hutch_on("docker") as hutch:
        hutch.write("README.md", "A project.\n")
        run = [program("docker"), "run", "--rm", "--pull=never", "--network=none"]
        run += [f"--volume={hutch.project}:/workspace", "--workdir=/workspace", DEBIAN]
        contenders: dict[str, Argv] = {HUTCH: [hutch.program, "exec", "--"], DOCKER_RUN: run}
        return alone(hutch, "a cold start, Docker", contenders, DOCKER_ROUNDS, 1.1)


def measure_rows(_: Engine) -> list[Row]:
    return [on_docker(), *on_native()]


if __name__ == "__main__":
    run_benchmark(lambda engine: report_rows(measure_rows(engine)))
