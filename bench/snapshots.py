"""What snapshots cost, beside `cp -r` and `git status` on the same tree in the same run.

The tree has files of 12.5 kB on average, about fifteen to a folder, and is in the page cache. A
first snapshot goes into an empty vault. git has every file in its index, and its default settings.
HUTCH_BENCH_FILES has the numbers of files (default: 30000 300000; the second needs
13 GB of disk). Then `hutch run` shows how much of a first snapshot a slow first reply hides.
Exits with 1 if a target is missed.
"""

import os
import platform
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

from lab.camera import Camera
from lab.hutch import Hutch, hutch_on
from lab.replies import Reply, bash, calls, say
from race import timed_ms
from report import print_table, report_target

TARGET_RATIO = 1.5
TARGET_SHOWN = 0.25  # of the first snapshot's time, behind a reply that takes twice as long
FIRST_ROUNDS, LATER_ROUNDS, CHANGED_FILES = 3, 11, 5
GIT_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}


def fill(project: Path, count: int, text: bytes = b"") -> list[Path]:
    """The files hold the start of `text`, or else random bytes."""
    chance = random.Random(1)
    noise, folders = chance.randbytes(1 << 21), [project]
    pool = text or noise
    files: list[Path] = []
    (project / ".gitignore").write_text("*.o\n*.pyc\n/build/\nnode_modules/\n")
    while len(files) < count:
        folders.append(chance.choice(folders[: len(folders) // 8 + 1]) / f"part{len(folders)}")
        folders[-1].mkdir()
        for _ in range(min(chance.randint(1, 29), count - len(files))):
            size = min(int(chance.lognormvariate(8.59, 1.3)), len(pool))
            files.append(folders[-1] / f"module_{len(files)}.c")
            files[-1].write_bytes(b"%d" % len(files) + pool[:size])
    return files


def git(project: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    command = ["git", "-C", str(project), *arguments]
    return subprocess.run(command, env=GIT_ENV, input=stdin, capture_output=True, check=True).stdout


def commit_all(project: Path, files: list[Path]) -> None:
    """Without storing the content, which `git status` never reads and which would take minutes."""
    names = [".gitignore", *(str(file.relative_to(project)) for file in files)]
    git(project, "init", "-q")
    git(project, "update-index", "--add", "--info-only", "--stdin", stdin="\n".join(names).encode())
    tree = git(project, "write-tree", "--missing-ok").decode().strip()
    author = "-c", "user.name=A", "-c", "user.email=a@example.com"
    commit = git(project, *author, "commit-tree", "-m", "All", tree).decode().strip()
    git(project, "update-ref", "HEAD", commit)
    assert git(project, "status", "--porcelain") == b""


def take_in_new_process(hutch: Hutch, *tracked: str) -> None:
    with Camera(hutch.project, hutch.home) as camera:
        camera.take(*tracked)
        assert not camera.left_out


def empty_vault(hutch: Hutch) -> None:
    shutil.rmtree(hutch.home / "snapshots", ignore_errors=True)
    os.sync()


def time_first(hutch: Hutch) -> tuple[float, float]:
    """The fastest of each, since ext4 slows `cp` for a while after many files were removed."""
    ours, copies, copy = [], [], hutch.root / "copy"
    command = ["cp", "-r", "--reflink=never", str(hutch.project), str(copy)]
    for _ in range(FIRST_ROUNDS):
        empty_vault(hutch)
        ours.append(timed_ms(lambda: take_in_new_process(hutch)))
        os.sync()
        copies.append(timed_ms(lambda: subprocess.run(command, check=True)))
        shutil.rmtree(copy)
    return min(ours), min(copies)


def time_later(hutch: Hutch, files: list[Path]) -> dict[str, tuple[float, float]]:
    chance, samples = random.Random(2), defaultdict(list)
    with Camera(hutch.project, hutch.home) as camera:
        tree = camera.take()
        ways = {
            "new process": lambda: take_in_new_process(hutch, tree),
            "same process": lambda: camera.take(tree),
        }
        for changed in 0, CHANGED_FILES:
            for _ in range(LATER_ROUNDS):
                for way, take in ways.items():
                    for file in files[:: len(files) // CHANGED_FILES][:changed]:
                        file.write_bytes(chance.randbytes(12500))
                    status_ms = timed_ms(lambda: git(hutch.project, "status", "--porcelain"))
                    samples[f"{way}, {changed} files changed"].append((timed_ms(take), status_ms))
    return {
        name: (statistics.median(a for a, _ in pairs), statistics.median(b for _, b in pairs))
        for name, pairs in samples.items()
    }


def time_run(hutch: Hutch, thinking_s: float, *options: str) -> tuple[float, float, int]:
    """Until the first request, and from its slow reply until the next, which has a command's
    result. Also what the client has resident then, in KiB."""
    moments, resident_kib = [time.perf_counter()], []

    def slow() -> Reply:
        moments.append(time.perf_counter())
        time.sleep(thinking_s)
        moments.append(time.perf_counter())
        return calls(bash("date +%N >stamp"))

    def last() -> Reply:
        moments.append(time.perf_counter())
        resident_kib.append(hutch.own()[0].kibibytes("status", "VmRSS"))
        return say("Done.")

    hutch.model.script(slow, last)
    running = hutch.start("run", "--json", *options, "Work.")
    running.process.wait()
    outcome = running.finish()
    assert outcome.code == 0, outcome
    assert options or '"stamp"' in outcome.out, outcome
    return (moments[1] - moments[0]) * 1000, (moments[3] - moments[2]) * 1000, resident_kib[0]


def measure_hiding(hutch: Hutch, first_ms: float) -> bool:
    thinking_s, samples = 2 * first_ms / 1000, defaultdict(list)
    for _ in range(FIRST_ROUNDS):
        empty_vault(hutch)
        samples["`--no-snapshot`"].append(time_run(hutch, thinking_s, "--no-snapshot"))
        samples["empty vault"].append(time_run(hutch, thinking_s))
        os.sync()
        samples["filled vault"].append(time_run(hutch, thinking_s))
    runs = {
        name: [statistics.median(column) for column in zip(*rounds, strict=True)]
        for name, rounds in samples.items()
    }
    print(f"`hutch run` on native, with a first reply that takes {thinking_s:.1f} s:\n")
    print_table(
        ["Run", "Until the first request", "A command, with its snapshots", "Client resident"],
        [
            [name, f"{start_ms:,.0f} ms", f"{command_ms:,.0f} ms", f"{kib / 1024:.1f} MiB"]
            for name, (start_ms, command_ms, kib) in runs.items()
        ],
    )
    shown_ms = sum(runs["empty vault"][:2]) - sum(runs["filled vault"][:2])
    target = f"under {TARGET_SHOWN:.0%} of the first snapshot's time shows"
    return report_target(target, shown_ms < TARGET_SHOWN * first_ms)


def row(name: str, peer: str, ours_ms: float, peer_ms: float) -> list[str]:
    return [name, f"{ours_ms:,.0f} ms", f"`{peer}` {peer_ms:,.0f} ms", f"{ours_ms / peer_ms:.2f}"]


def measure(hutch: Hutch, count: int) -> list[bool]:
    files = fill(hutch.project, count)
    print(f"### {count:,} files, {sum(file.stat().st_size for file in files) / 1e6:,.0f} MB\n")
    first_ms, copy_ms = time_first(hutch)
    commit_all(hutch.project, files)
    os.sync()
    later = time_later(hutch, files)
    print_table(
        ["Snapshot", "hutch", "Peer", "Ratio"],
        [
            row("first", "cp -r", first_ms, copy_ms),
            *(row(name, "git status", *times) for name, times in later.items()),
        ],
    )
    return [
        report_target(
            f"the first within {TARGET_RATIO} times `cp -r`", first_ms <= TARGET_RATIO * copy_ms
        ),
        report_target(
            f"a later one within {TARGET_RATIO} times `git status`",
            all(ours <= TARGET_RATIO * peer for ours, peer in later.values()),
        ),
        measure_hiding(hutch, first_ms),
    ]


def main(counts: list[int]) -> int:
    print(f"{os.cpu_count()} cores ({platform.machine()}), load {os.getloadavg()[0]:.1f}.\n")
    verdicts = []
    for count in counts:
        with hutch_on("native") as hutch:
            verdicts += measure(hutch, count)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main([int(n) for n in os.environ.get("HUTCH_BENCH_FILES", "30000 300000").split()]))
