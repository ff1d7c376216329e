"""What the gate costs, beside tinyproxy and a direct connection, in a private network.

One client and one server (traffic.c) serve all contenders, which take turns. The server's name is
in the hosts file, and is looked up for every connection. Exits with 1 if a target is missed.
"""

import contextlib
import itertools
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from lab import tinyproxy
from lab.box import Box
from lab.engine import Engine
from lab.hutch import built_program, hutch_on
from lab.internet import PROXY_ADDRESS, WWW, WWW_ADDRESS, private_network
from lab.network import is_listening
from lab.replies import bash, calls, say
from lab.wait import eventually
from report import print_table, report_target, run_benchmark

ROUNDS, TRANSFER_BYTES, CONNECTIONS = 7, 500 * 10**6, 500
CROWD, CROWD_ROUNDS, CROWD_S, COMMANDS = 1000, 3, 1, 100
TARGET_MB_S, TARGET_ADDED_MS, TARGET_COMMAND_MS = 300, 1, 100

PORT = 80
DIRECT, PEER, DOCKER, NATIVE = "direct", "tinyproxy", "hutch, docker", "hutch, native"
RUNTIMES = {DOCKER: "docker", NATIVE: "native"}

# As traffic.c calls them. "plain" knows of no proxy, and so goes by the sandbox's resolver.
WAYS = {"tunnel": "CONNECT", "proxy": "HTTP proxy", "plain": "resolver"}
PROXY_OF_THE_SANDBOX = "$(echo $http_proxy | sed 's,.*//,,; s,/,,; s,:, ,')"

Key = tuple[str, str]  # a contender and a way


@dataclass(frozen=True)
class Bench:
    program: Path

    @property
    def sandbox_options(self) -> tuple[str, ...]:
        return f"--allow={WWW}", f"--volume={self.program}:{self.program}:ro"

    def command(self, key: Key, job: str, amount: int) -> str:
        contender, way = key
        proxy = f"{PROXY_ADDRESS} {tinyproxy.PORT}" if contender == PEER else PROXY_OF_THE_SANDBOX
        words = shlex.join(map(str, [self.program, job, amount, WWW, PORT, way]))
        return words if way == "plain" else f"{words} {proxy}"


def label(key: Key) -> str:
    return DIRECT if key[0] == DIRECT else f"{key[0]}, {WAYS[key[1]]}"


def peer_of(key: Key) -> Key:
    """tinyproxy has no resolver. Its nearest is the other way in which it reads HTTP."""
    return PEER, "tunnel" if key[1] == "tunnel" else "proxy"


def on_host(script: str) -> str:
    return subprocess.check_output(["bash", "-ec", script], text=True, env={})


@contextlib.contextmanager
def sandboxes(bench: Bench) -> Iterator[dict[str, Callable[[str], str]]]:
    with contextlib.ExitStack() as stack:
        runners: dict[str, Callable[[str], str]] = {}
        for name, runtime in RUNTIMES.items():
            box = Box(stack.enter_context(hutch_on(runtime)), *bench.sandbox_options)
            stack.callback(box.close)
            runners[name] = box.out
        yield runners


def measure_jobs(bench: Bench, jobs: dict[str, int]) -> dict[str, dict[Key, list[float]]]:
    """The seconds that each round took."""
    keys = [(DIRECT, "plain"), (PEER, "tunnel"), (PEER, "proxy")]
    keys += itertools.product(RUNTIMES, WAYS)
    seconds: dict[str, dict[Key, list[float]]] = {job: {key: [] for key in keys} for job in jobs}
    with sandboxes(bench) as runners:
        for _, job, key in itertools.product(range(ROUNDS), jobs, keys):
            run = runners.get(key[0], on_host)
            seconds[job][key].append(float(run(bench.command(key, job, jobs[job]))))
    return seconds


def report_throughput(job: str, seconds: dict[Key, list[float]]) -> list[bool]:
    rates = {key: [TRANSFER_BYTES / 1e6 / s for s in each] for key, each in seconds.items()}
    rate = {key: median(each) for key, each in rates.items()}
    ratio = {key: rate[key] / rate[peer_of(key)] for key in rate}
    print_table(
        [job.capitalize(), "Median MB/s", f"Range of {ROUNDS} rounds", f"Against {PEER}"],
        [
            [label(k), f"{rate[k]:.0f}", f"{min(r):.0f} to {max(r):.0f}", f"{ratio[k]:.2f}x"]
            for k, r in rates.items()
        ],
    )
    is_fast = all(rate[DOCKER, way] >= TARGET_MB_S for way in WAYS)
    keeps_up = all(ratio[NATIVE, way] >= 1 for way in WAYS)
    return [
        report_target(f"{job} at {TARGET_MB_S} MB/s on Docker", is_fast),
        report_target(f"{job} as fast as {PEER} on native", keeps_up),
    ]


def report_connections(seconds: dict[Key, list[float]]) -> bool:
    times = {key: [s * 1000 / CONNECTIONS for s in each] for key, each in seconds.items()}
    ms = {key: median(each) for key, each in times.items()}
    added = {key: ms[key] - ms[DIRECT, "plain"] for key in ms}
    heads = ["Connect, ask for a byte, close", "Median ms", f"Range of {ROUNDS} rounds"]
    print_table(
        [*heads, "Added ms", f"Against {PEER}"],
        [
            [
                label(key),
                f"{ms[key]:.3f}",
                f"{min(each):.3f} to {max(each):.3f}",
                f"{added[key]:.3f}",
                f"{ms[key] / ms[peer_of(key)]:.2f}x",
            ]
            for key, each in times.items()
        ],
    )
    most = max(added[name, way] for name in RUNTIMES for way in WAYS)
    return report_target(f"under {TARGET_ADDED_MS} ms added", most < TARGET_ADDED_MS)


@dataclass(frozen=True)
class Crowd:
    opening_ms: float
    replies_per_s: float
    idle_ms: list[float]  # of each command before the crowd came, and while it was there
    busy_ms: list[float]


def measure_crowd(bench: Bench, key: Key) -> Crowd:
    """A command's time runs from one request to the model to the next, so it is all of a turn."""
    start = f"{bench.command(key, 'crowd', CROWD)} >rounds 2>&1 & echo $! >pid"
    gather = f"{start}; until [ -s rounds ]; do sleep 0.05; done; sleep {CROWD_S}"
    disperse = "kill $(cat pid) && cat rounds"
    if key[0] not in RUNTIMES:
        rounds = on_host(f"cd {bench.program.parent}; rm -f rounds; {gather}; {disperse}")
        gaps = []
        time.sleep(CROWD_S)  # for the peer's threads to end
    else:
        # Each differs, or the model would be told that it repeats itself.
        commands = [bash(f"echo $((6 * 7)) # {number}") for number in range(2 * COMMANDS)]
        with hutch_on(RUNTIMES[key[0]]) as hutch:
            script = [*commands[:COMMANDS], bash(gather), *commands[COMMANDS:], bash(disperse)]
            hutch.model.script(*map(calls, script), say("Done."))
            assert hutch.run(*bench.sandbox_options).code == 0
            *results, rounds = hutch.model.last.texts("tool")
            assert [text.strip() for text in results].count("42") == 2 * COMMANDS
            moments = [request.arrived * 1000 for request in hutch.model.requests]
        gaps = [after - before for before, after in itertools.pairwise(moments)]
    first_s, *later_s = map(float, rounds.split())
    return Crowd(first_s * 1000, CROWD / median(later_s), gaps[1:COMMANDS], gaps[COMMANDS + 1 : -1])


def report_crowd(bench: Bench) -> bool:
    keys = [(DIRECT, "plain"), *((name, "tunnel") for name in (PEER, *RUNTIMES))]
    crowds: dict[Key, list[Crowd]] = {key: [] for key in keys}
    for _, key in itertools.product(range(CROWD_ROUNDS), keys):
        crowds[key].append(measure_crowd(bench, key))
    rate = {key: median(crowd.replies_per_s for crowd in each) for key, each in crowds.items()}
    heads = [f"{CROWD} busy connections", "All answered, ms", "16 KiB replies/s", f"Against {PEER}"]
    rows, slowest = [], 0.0
    for key, each in crowds.items():
        opening_ms = median(crowd.opening_ms for crowd in each)
        row = [f"{opening_ms:.0f}", f"{rate[key]:.0f}", f"{rate[key] / rate[PEER, 'tunnel']:.2f}x"]
        idle = [ms for crowd in each for ms in crowd.idle_ms]
        busy = [ms for crowd in each for ms in crowd.busy_ms]
        turns = [f"{ms:.1f}" for ms in (median(idle), median(busy), max(busy))] if busy else []
        rows.append([label(key), *row, *(turns or [""] * 3)])
        slowest = max(slowest, median(busy or [0]))
    print_table([*heads, "A command before, ms", "Meanwhile", "At worst"], rows)
    return report_target(f"a command under {TARGET_COMMAND_MS} ms", slowest < TARGET_COMMAND_MS)


@contextlib.contextmanager
def serving(program: Path) -> Iterator[None]:
    with subprocess.Popen([program, "serve", str(PORT)]) as server:
        try:
            assert eventually(lambda: is_listening(PORT))
            yield
        finally:
            server.kill()


def measure(_: Engine) -> list[bool]:
    with private_network(hosts=f"{WWW_ADDRESS} {WWW}\n") as folder:
        bench = Bench(Path(shutil.copy(built_program().parent / "traffic", folder)))
        with serving(bench.program), tinyproxy.tinyproxy(folder, f"MaxClients {2 * CROWD}"):
            jobs = {"download": TRANSFER_BYTES, "upload": TRANSFER_BYTES, "connect": CONNECTIONS}
            seconds = measure_jobs(bench, jobs)
            return [
                *report_throughput("download", seconds["download"]),
                *report_throughput("upload", seconds["upload"]),
                report_connections(seconds["connect"]),
                report_crowd(bench),
            ]


if __name__ == "__main__":
    run_benchmark(measure)
