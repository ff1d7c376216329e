"""What snapshots cost, beside `cp -r` and `git status` on the same tree in the same run.

The tree has files of 12.5 kB on average, about fifteen to a folder, and is in the page cache. A
first snapshot goes into an empty vault. git has every file in its index, and its default settings.
Arguments are the numbers of files (default: 30000 300000; the second needs 13 GB of disk).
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
from collections.abc import Callable
from pathlib import Path

from lab.camera import Camera
from lab.hutch import Hutch, hutch_on
from lab.processes import tree as family
from report import print_table, report_target

TARGET_RATIO = 1.5
FIRST_ROUNDS, LATER_ROUNDS, CHANGED_FILES = 3, 11, 5
GIT_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}


def fill(project: Path, count: int) -> list[Path]:
    chance = random.Random(1)
    pool, folders, files = chance.randbytes(1 << 21), [project], []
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


def timed_ms(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


def take_in_new_process(hutch: Hutch, *tracked: str) -> None:
    with Camera(hutch.project, hutch.home) as camera:
        camera.take(*tracked)
        assert not camera.left_out


def empty_vault(hutch: Hutch) -> None:
    shutil.rmtree(hutch.home / "snapshots", ignore_errors=True)
    os.sync()


def time_first(hutch: Hutch) -> tuple[float, float]:
    """Each copy has a new name and all stay until the end: ext4 is slow to reuse fresh inodes."""
    ours, copies = [], []
    command = ["cp", "-r", "--reflink=never", hutch.project]
    for round in range(FIRST_ROUNDS):
        empty_vault(hutch)
        ours.append(timed_ms(lambda: take_in_new_process(hutch)))
        os.sync()
        copy = hutch.root / f"copy-{round}"
        copies.append(timed_ms(lambda: subprocess.run([*command, copy], check=True)))  # noqa: B023
        subprocess.run(
            ["find", copy, "-type", "f", "-exec", "truncate", "-s0", "{}", "+"], check=True
        )
    return statistics.median(ours), statistics.median(copies)


def time_later(hutch: Hutch, files: list[Path]) -> tuple[dict[str, tuple[float, float]], int]:
    """Also returns what the process has resident between snapshots, in KiB."""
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
        resident_kib = family(camera.process.pid)[0].kibibytes("status", "VmRSS")
    return {
        name: (statistics.median(a for a, _ in pairs), statistics.median(b for _, b in pairs))
        for name, pairs in samples.items()
    }, resident_kib


def row(name: str, peer: str, ours_ms: float, peer_ms: float) -> list[str]:
    return [name, f"{ours_ms:,.0f} ms", f"`{peer}` {peer_ms:,.0f} ms", f"{ours_ms / peer_ms:.2f}"]


def measure(count: int) -> list[bool]:
    with hutch_on("native") as hutch:
        files = fill(hutch.project, count)
        size = sum(file.stat().st_size for file in files)
        first = time_first(hutch)
        commit_all(hutch.project, files)
        os.sync()
        later, resident_kib = time_later(hutch, files)
    print(f"### {count:,} files, {size / 1e6:,.0f} MB\n")
    rows = [row(name, "git status", *times) for name, times in later.items()]
    print_table(["Snapshot", "hutch", "Peer", "Ratio"], [row("first", "cp -r", *first), *rows])
    print(f"Resident between snapshots: {resident_kib / 1024:.1f} MiB.\n")
    return [
        report_target(
            f"the first within {TARGET_RATIO} times `cp -r`", first[0] <= TARGET_RATIO * first[1]
        ),
        report_target(
            f"a later one within {TARGET_RATIO} times `git status`",
            all(ours <= TARGET_RATIO * peer for ours, peer in later.values()),
        ),
    ]


if __name__ == "__main__":
    print(f"{os.cpu_count()} cores ({platform.machine()}), load {os.getloadavg()[0]:.1f}.\n")
    counts = [int(word) for word in sys.argv[1:]] or [30_000, 300_000]
    verdicts = [met for count in counts for met in measure(count)]
    sys.exit(0 if all(verdicts) else 1)
