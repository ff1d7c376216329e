"""grep and glob over 30,000 files of text, in a running native sandbox, beside ripgrep on the host.

The files are in the page cache. ripgrep has its defaults, and so a thread for each core. Both obey
.gitignore, and must find the same lines or files. hutch's time is that of a call from Python, and
ripgrep's that of its process. Exits with 1 if a target is missed.
"""

import random
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from hutch import Sandbox
from lab.engine import Engine
from lab.hutch import Hutch, hutch_on
from race import IS_QUICK, Row, output_of, print_medians, report_rows, take_turns, timed_ms
from report import run_benchmark
from snapshots import fill

FILES, MARKED, ROUNDS = 1000 if IS_QUICK else 30_000, 100, 11
LIMIT = 2

HUTCH, RIPGREP = "hutch", "ripgrep"
WORD, PATTERN, NAMES = "retry_budget", r"[a-z]+_(budget|quota)\([0-9]+\)", "module_*77.c"


def source_text() -> bytes:
    """hutch's own, with its lines shuffled."""
    sources = sorted((Path(__file__).resolve().parents[1] / "src").rglob("*.[ch]"))
    lines = [line for path in sources for line in path.read_bytes().splitlines(keepends=True)]
    random.Random(1).shuffle(lines)
    return b"".join(lines)


def make_project(hutch: Hutch) -> None:
    files = fill(hutch.project, FILES, source_text())
    subprocess.run(["git", "init", "-q", hutch.project], env=hutch.env, check=True)
    for number, path in enumerate(random.Random(1).sample(files, MARKED)):
        with path.open("a") as file:
            file.write(f"\n    {WORD}({number});\n")


def compare(hutch: Hutch, work: str, ours: Callable[[], list[str]], *arguments: str) -> Row:
    def theirs() -> list[str]:
        lines = output_of(hutch, ["rg", *arguments]).decode().splitlines()
        return [":".join(line.split(":")[:2]) for line in lines]

    found = sorted(each.removeprefix("/workspace/") for each in ours())
    assert found and found == sorted(theirs()), f"{work}: the answers differ"
    ways = {HUTCH: partial(timed_ms, ours), RIPGREP: partial(timed_ms, theirs)}
    work = f"{work}, {FILES:,} files"
    median = print_medians(f"{work}, ms", take_turns(ways, ROUNDS))
    return Row(work, "ms", median[HUTCH], RIPGREP, median[RIPGREP], LIMIT)


def measure_rows(_: Engine) -> list[Row]:
    with hutch_on("native") as hutch:
        make_project(hutch)
        with hutch.inhabited(), Sandbox(project=hutch.project, mount="rw") as box:

            def grep(pattern: str) -> list[str]:
                return [f"{each.path}:{each.line}" for each in box.grep(pattern)]

            def glob() -> list[str]:
                return [each.path for each in box.glob(NAMES)]

            return [
                compare(hutch, "grep for a word", partial(grep, WORD), "-n", WORD),
                compare(hutch, "grep for a pattern", partial(grep, PATTERN), "-n", PATTERN),
                compare(hutch, "glob", glob, "--files", "--glob", NAMES),
            ]


if __name__ == "__main__":
    run_benchmark(lambda engine: report_rows(measure_rows(engine)))
