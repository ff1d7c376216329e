"""What a batch costs: time per task, and what each running sandbox holds.

A task is two requests to a scripted server, with one command between them that writes a file, on a
copy of a project of 50 files. Its conversation is stored, and its result is synced to --out. Times
include that server, which is Python on the same cores. Then, with all those conversations in the
store, N more tasks are held at their second request, and their processes are counted.

    BENCH_BATCH_SCALE=0.1         a tenth of the tasks, and of the native sandboxes at a time
    BENCH_BATCH_RUNTIMES=native   only these, between commas. The cluster is HUTCH_TEST_CLUSTER.

Exits with 1 if a target is missed.
"""

import os
import platform
import subprocess
import sys
import threading
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from lab.batch import obey, read_results, write_tasks
from lab.engine import Unavailable
from lab.hutch import Hutch, hutch_on
from lab.processes import Process
from lab.replies import Reply
from report import print_table, report_target

SCALE = float(os.environ.get("BENCH_BATCH_SCALE", "1"))
RUNTIMES = os.environ.get("BENCH_BATCH_RUNTIMES", "native,docker,kubernetes").split(",")
PROJECT_FILES = 50
PATIENCE_S = 600

TARGET_GROWTH = 1.2
TARGET_MB = 3


@dataclass(frozen=True)
class Plan:
    runtime: str
    tasks: int
    jobs: int


@dataclass(frozen=True)
class Trial:
    plan: Plan
    seconds: float
    cpu_s: float  # of the client and the keepers, and natively of the sandboxes
    retries: int
    faults: list[str]
    census: dict[str, float]  # for each sandbox


def scaled(count: int, least: int) -> int:
    return max(round(count * SCALE), least)


NATIVE_JOBS = scaled(100, 2)
PLANS = [
    Plan("native", NATIVE_JOBS, NATIVE_JOBS),
    Plan("native", 10 * NATIVE_JOBS, NATIVE_JOBS),
    Plan("docker", scaled(100, 10), 10),
    Plan("kubernetes", scaled(40, 10), 10),
]


def start(hutch: Hutch, tasks: int, jobs: int, out: Path) -> "subprocess.Popen[bytes]":
    path = write_tasks(hutch, ({"id": n, "task": f"echo {n} > made-{n}"} for n in range(tasks)))
    command = ("batch", path, "-j", str(jobs), "--out", out)
    return hutch.start(*command, stderr=subprocess.DEVNULL).process


def find_faults(hutch: Hutch, tasks: int, out: Path) -> list[str]:
    results = read_results(out)
    counts = Counter(each["id"] for each in results)
    faults = [f"task {n} has {counts[n]} results" for n in range(tasks) if counts[n] != 1]
    for each in results:
        made = [change["path"] for change in each["changes"]]
        if each["status"] != "done":
            faults.append(f"task {each['id']} is {each['status']}: {each['error']}")
        elif made != [f"made-{each['id']}"] or not each["patch"].endswith(f"+{each['id']}\n"):
            faults.append(f"task {each['id']} has another's changes")
    faults += hutch.leftovers()
    left = [*hutch.runtime_dir.glob("hutch/*"), *hutch.home.glob("scratch/*")]
    return faults + [f"{path} is left" for path in [*left, *hutch.project.glob("made-*")]]


def count_entries(processes: list[Process], folder: str) -> int:
    return sum(len(os.listdir(f"/proc/{each.pid}/{folder}")) for each in processes)


def megabytes(processes: list[Process], file: str = "smaps_rollup", field: str = "Pss") -> float:
    return sum(each.kibibytes(file, field) for each in processes) * 1024 / 1e6


def kernel_megabytes() -> float:
    """The whole machine's, so only a quiet one tells anything by it."""
    fields = dict(line.split(":") for line in Path("/proc/meminfo").read_text().splitlines())
    names = ("SUnreclaim", "KernelStack", "PageTables", "Percpu")
    return sum(int(fields[name].split()[0]) for name in names) * 1024 / 1e6


def namespaces_of(pid: int | str) -> set[str]:
    return {os.readlink(path) for path in Path(f"/proc/{pid}/ns").iterdir()}


def take_census(hutch: Hutch, client_pid: int) -> dict[str, float]:
    everyone = hutch.processes()
    client = [each for each in everyone if each.pid == client_pid]
    keepers = [each for each in everyone if each.argv[1:2] == ["keeper"]]
    guests = hutch.guests()
    own = client + keepers + guests
    kubectls = [each for each in everyone if each.argv and each.argv[0].endswith("kubectl")]
    by_mounts = {os.readlink(f"/proc/{each.pid}/ns/mnt"): each for each in guests}
    namespaces = {name for each in guests for name in namespaces_of(each.pid)}
    return {
        "hutch's memory, MB": megabytes(own),
        "of that: the client": megabytes(client),
        "of that: the keeper": megabytes(keepers),
        "of that: the guest": megabytes(guests),
        "kubectl's memory, MB": megabytes(kubectls),
        "hutch's processes": len(keepers + guests),
        "their threads, and the client's": count_entries(own, "task"),
        "the client's descriptors": count_entries(client, "fd"),
        "the others' descriptors": count_entries(keepers + guests, "fd"),
        "the client's memory mappings": client[0].read("maps").count("\n"),
        "mounts": sum(each.read("mountinfo").count("\n") for each in by_mounts.values()),
        "namespaces": len(namespaces - namespaces_of("self")),
    }


def hold_and_count(hutch: Hutch, jobs: int) -> tuple[dict[str, float], list[str]]:
    meeting = threading.Barrier(jobs + 1, timeout=PATIENCE_S)

    def step() -> Reply:
        if hutch.model.current.texts("tool"):
            meeting.wait()
            meeting.wait()
        return obey(hutch.model)

    hutch.model.script(then=step)
    out, kernel_before = hutch.root / "held.jsonl", kernel_megabytes()
    client = start(hutch, jobs, jobs, out)
    meeting.wait()
    census = take_census(hutch, client.pid)
    census["the kernel's memory, MB"] = kernel_megabytes() - kernel_before
    meeting.wait()
    client.wait(PATIENCE_S)
    return {name: total / jobs for name, total in census.items()}, find_faults(hutch, jobs, out)


def children_cpu_s() -> float:
    return os.times().children_user + os.times().children_system


def try_plan(plan: Plan) -> Trial:
    with hutch_on(plan.runtime) as hutch:
        for n in range(PROJECT_FILES):
            hutch.write(f"src/file-{n}.txt", f"line of file {n}\n" * 200)
        hutch.model.script(then=lambda: obey(hutch.model))
        out = hutch.root / "out.jsonl"
        began, cpu_before = time.monotonic(), children_cpu_s()
        start(hutch, plan.tasks, plan.jobs, out).wait()
        seconds, cpu_s = time.monotonic() - began, children_cpu_s() - cpu_before
        retries = sum(each["attempts"] - 1 for each in read_results(out))
        faults = find_faults(hutch, plan.tasks, out)
        census, later_faults = ({}, []) if faults else hold_and_count(hutch, plan.jobs)
    return Trial(plan, seconds, cpu_s, retries, faults + later_faults, census)


def report(trials: list[Trial]) -> list[bool]:
    print("### Batches\n")
    print_table(
        ["Runtime", "Tasks", "-j", "Seconds", "ms per task", "CPU ms per task", "Retries"],
        [
            [
                each.plan.runtime,
                f"{each.plan.tasks:,}",
                str(each.plan.jobs),
                f"{each.seconds:.1f}",
                f"{1000 * each.seconds / each.plan.tasks:.1f}",
                f"{1000 * each.cpu_s / each.plan.tasks:.1f}",
                str(each.retries),
            ]
            for each in trials
        ],
    )
    faults = [f"{each.plan.runtime}: {fault}" for each in trials for fault in each.faults]
    if faults:
        print(*faults[:20], "", sep="\n")
    if not report_target("no result lost or doubled, and nothing left behind", not faults):
        return [False]
    latest = {each.plan.runtime: each for each in trials}.values()
    print_table(
        ["For each running sandbox", *(f"{t.plan.runtime}, -j {t.plan.jobs}" for t in latest)],
        [[name, *(f"{t.census[name]:.2f}" for t in latest)] for name in trials[0].census],
    )
    most_mb = max(each.census["hutch's memory, MB"] for each in trials)
    met = [report_target(f"under {TARGET_MB} MB for each running sandbox", most_mb < TARGET_MB)]
    if times := [t.seconds / t.plan.tasks for t in trials if t.plan.runtime == "native"]:
        growth = times[1] / times[0]
        target = f"ten times the tasks take at most {TARGET_GROWTH} times as long each"
        met.append(report_target(f"{target} ({growth:.2f})", growth <= TARGET_GROWTH))
    return met


def main() -> bool:
    print(f"{os.cpu_count()} cores ({platform.machine()}), load {os.getloadavg()[0]:.1f}.\n")
    trials = []
    for plan in (each for each in PLANS if each.runtime in RUNTIMES):
        try:
            trials.append(try_plan(plan))
        except Unavailable as reason:
            print(f"Not run on {plan.runtime}: {reason}\n")
    return bool(trials) and all(report(trials))


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
