"""What a long conversation costs hutch: memory over 1,000 turns, and time per turn.

Each turn reads a few lines of a 21 kB file, in a native sandbox and with the conversation stored. A
turn's wall time runs from the scripted server having its reply ready to its having the next
request. So it includes the tool's work, the store, both transfers and the server's own HTTP code.
CPU time is the client's alone, and is the steadier figure on a busy machine.
Exits with 1 if a target is missed.
"""

import os
import platform
import statistics
import sys
import time
from typing import Any

from lab.hutch import hutch_on
from lab.replies import Reply
from lab.turns import Marathon
from report import print_table, report_target

TURNS, WINDOW = 1000, 8000
TARGET_GROWTH_KIB = 256

HISTORIES, TIMED_TURNS = (10_000, 100_000), 100
TARGET_MS = 2


def measure_endurance() -> list[bool]:
    with hutch_on("native") as hutch:
        marathon = Marathon(hutch, TURNS)
        marathon.run(WINDOW)
        refused = len(hutch.model.overflows) + len(hutch.model.faults)
    # The store's cache of 512 KiB fills in the first half.
    first, early, late = (max(marathon.memory_kib[end - 100 : end]) for end in (100, 500, TURNS))
    print(f"### {TURNS:,} turns in a window of {WINDOW:,} tokens\n")
    print_table(
        ["Measure", "Value"],
        [
            ["compactions", str(marathon.summaries)],
            ["largest prompt, tokens", f"{marathon.largest_prompt:,}"],
            ["refused requests", str(refused)],
            ["private memory, first 100 turns", f"{first:,} KiB"],
            ["private memory, turns 401 to 500", f"{early:,} KiB"],
            ["private memory, last 100 turns", f"{late:,} KiB"],
        ],
    )
    return [
        report_target("no refused request", refused == 0),
        report_target(
            f"under {TARGET_GROWTH_KIB} KiB of growth after turn 500",
            late - early < TARGET_GROWTH_KIB,
        ),
    ]


def time_turns() -> list[tuple[int, float, float]]:
    """For each turn of a growing history: its tokens, then the wall and the CPU time in ms."""
    asked: list[tuple[float, float]] = []
    answered: list[tuple[int, float]] = []
    with hutch_on("native") as hutch:
        marathon = Marathon(hutch, turns=900, lines_per_read=5)
        answer = hutch.model.answer

        def timed(*request: Any) -> Reply:
            asked.append((time.monotonic(), marathon.cpu_s()))
            reply = answer(*request)
            answered.append((marathon.largest_prompt, time.monotonic()))
            return reply

        hutch.model.answer = timed  # type: ignore[method-assign, assignment]
        marathon.run(window=1_000_000)
    return [
        (tokens, (arrival - ready) * 1000, (cpu_after - cpu_before) * 1000)
        for (tokens, ready), (_, cpu_before), (arrival, cpu_after) in zip(
            answered, asked, asked[1:], strict=False
        )
    ]


def measure_speed() -> list[bool]:
    turns, rows = time_turns(), []
    for history in HISTORIES:
        timed = [turn for turn in turns if turn[0] >= history][:TIMED_TURNS]
        assert len(timed) == TIMED_TURNS
        tokens, walls, cpus = zip(*timed, strict=True)
        wall, cpu = statistics.median(walls), statistics.mean(cpus)
        rows.append([f"{tokens[0]:,} to {tokens[-1]:,}", f"{wall:.2f} ms", f"{cpu:.2f} ms"])
    print(f"### Time per turn, over {TIMED_TURNS} turns\n")
    print_table(["History, tokens", "Wall, median", "Client's CPU, mean"], rows)
    target = f"under {TARGET_MS} ms of the client's CPU at {HISTORIES[-1]:,} tokens"
    return [report_target(target, cpu < TARGET_MS)]


if __name__ == "__main__":
    print(f"{os.cpu_count()} cores ({platform.machine()}), load {os.getloadavg()[0]:.1f}.\n")
    sys.exit(0 if all(measure_endurance() + measure_speed()) else 1)
