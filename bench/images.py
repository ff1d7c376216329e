"""What a native start costs from a stored image, small and a hundred times larger, beside `host`.

The clock runs over a whole `hutch exec -- true`: client, keeper, sandbox, and its removal. Both
images are busybox and as many files as make up their size. Exits with 1 if a target is missed.
  HUTCH_BASELINE=PROGRAM   an earlier build, whose start on `host` is measured too
"""

import io
import os
import resource
import statistics
import subprocess
import tarfile
import time
from pathlib import Path

from lab.engine import BUSYBOX, Engine
from lab.hutch import Hutch, hutch_on
from report import print_table, report_target, run_benchmark

SMALL_FILES, LARGE_FILES, FILE_BYTES = 1000, 150_000, 4096  # busybox adds 2 MB and 270 files
ROUNDS, STARTS = 15, 20
TOLERANCE = 1.1

HOST, SMALL, LARGE, BASELINE = "`host`", "small image", "large image", "`host`, baseline"


def busybox_root(engine: Engine) -> bytes:
    container = engine.docker("create", "--network=none", BUSYBOX).decode().strip()
    try:
        return engine.docker("export", container)
    finally:
        engine.docker("rm", container)


def import_image(hutch: Hutch, name: str, root: bytes, files: int) -> str:
    """Returns its size, in words."""
    path = hutch.root / "image.tar"
    path.write_bytes(root)
    with tarfile.open(path, "a") as archive:
        for number in range(files):
            member = tarfile.TarInfo(f"usr/share/{number // 100}/{number}")
            member.size = FILE_BYTES
            archive.addfile(member, io.BytesIO(os.urandom(FILE_BYTES)))
        count = len(archive.getmembers())
    subprocess.run([hutch.program, "image", "import", path, name], env=hutch.env, check=True)
    size = f"{path.stat().st_size / 1e6:.0f} MB, {count:,} files"
    path.unlink()
    return size


def cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def start_ms(hutch: Hutch, program: Path, image: str) -> tuple[float, float]:
    """On the clock, and of CPU."""
    argv = [str(program), "exec", "--image", image, "--", "true"]
    began, cpu_before = time.monotonic(), cpu_s()
    for _ in range(STARTS):
        subprocess.run(argv, env=hutch.env, cwd=hutch.project, stdin=subprocess.DEVNULL, check=True)
    return (time.monotonic() - began) * 1000 / STARTS, (cpu_s() - cpu_before) * 1000 / STARTS


def measure(engine: Engine) -> list[bool]:
    """The contenders take turns, so that a busy moment does not fall on one alone."""
    root = busybox_root(engine)
    with hutch_on("native") as hutch:
        sizes = {
            SMALL: import_image(hutch, "small", root, SMALL_FILES),
            LARGE: import_image(hutch, "large", root, LARGE_FILES),
        }
        contenders = {
            HOST: (hutch.program, "host"),
            SMALL: (hutch.program, "small"),
            LARGE: (hutch.program, "large"),
        }
        if baseline := os.environ.get("HUTCH_BASELINE"):
            contenders[BASELINE] = (Path(baseline).resolve(), "host")
        rounds = [
            {name: start_ms(hutch, *how) for name, how in contenders.items()} for _ in range(ROUNDS)
        ]
    times = {name: [each[name][0] for each in rounds] for name in contenders}
    median = {name: statistics.median(samples) for name, samples in times.items()}
    print_table(
        ["`hutch exec -- true`", "Size", "Median ms", f"Range of {ROUNDS} rounds", "CPU ms"],
        [
            [
                name,
                sizes.get(name, ""),
                f"{median[name]:.1f}",
                f"{min(samples):.1f} to {max(samples):.1f}",
                f"{statistics.median(each[name][1] for each in rounds):.1f}",
            ]
            for name, samples in times.items()
        ],
    )
    return [
        report_target(
            f"{ours} within {TOLERANCE} times {theirs}", median[ours] <= TOLERANCE * median[theirs]
        )
        for ours, theirs in ((LARGE, SMALL), (HOST, BASELINE))
        if theirs in median
    ]


if __name__ == "__main__":
    run_benchmark(measure)
