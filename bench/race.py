"""Contenders that take turns, and the rows of the summary that come of it.

HUTCH_BENCH_QUICK=1 makes each race one small round: to try a benchmark itself.
"""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from lab.hutch import Hutch
from report import print_table, report_target

IS_QUICK = bool(os.environ.get("HUTCH_BENCH_QUICK"))

Sample = TypeVar("Sample")


@dataclass(frozen=True)
class Row:
    """Less is better. hutch's figure must be at most `limit` times the peer's."""

    work: str
    unit: str
    ours: float
    peer: str
    theirs: float
    limit: float

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    @property
    def is_met(self) -> bool:
        return self.ratio <= self.limit


def take_turns(
    contenders: Mapping[str, Callable[[], Sample]], rounds: int
) -> dict[str, list[Sample]]:
    """A first round warms the caches, and is not counted. The order is reversed in every other, so
    that no contender always pays for what the kernel has left to clear up after the same one."""
    samples: dict[str, list[Sample]] = {name: [] for name in contenders}
    for number in range(1 + (1 if IS_QUICK else rounds)):
        for name in list(contenders)[:: -1 if number % 2 else 1]:
            samples[name].append(contenders[name]())
    return {name: taken[1:] for name, taken in samples.items()}


def print_medians(title: str, samples: Mapping[str, list[float]]) -> dict[str, float]:
    median = {name: statistics.median(taken) for name, taken in samples.items()}
    print_table(
        [title, "Median", "Range", "Rounds"],
        [
            [name, f"{median[name]:,.1f}", f"{min(each):,.1f} to {max(each):,.1f}", str(len(each))]
            for name, each in samples.items()
        ],
    )
    return median


def report_rows(rows: list[Row]) -> list[bool]:
    return [
        report_target(f"{row.work}, {row.limit:g} times {row.peer} ({row.ratio:.3g})", row.is_met)
        for row in rows
    ]


def timed_ms(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


def output_of(hutch: Hutch, argv: Sequence[str | Path]) -> bytes:
    """Runs it as hutch would be. With no timeout, which would make Python poll for the exit."""
    return subprocess.check_output(argv, env=hutch.env, cwd=hutch.project, stdin=subprocess.DEVNULL)
