"""How the benchmarks print their Markdown, and how they end."""

import os
import platform
import sys
from collections.abc import Callable
from typing import NoReturn

from lab.engine import Engine, Unavailable, find_engine


def format_table(heads: list[str], rows: list[list[str]]) -> str:
    lines = (heads, ["---"] + ["---:"] * (len(heads) - 1), *rows)
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def print_table(heads: list[str], rows: list[list[str]]) -> None:
    print(format_table(heads, rows), flush=True)


def describe_machine(engine: Engine) -> str:
    info = engine.get("/info")
    return (
        f"{os.cpu_count()} cores ({platform.machine()}), load {os.getloadavg()[0]:.1f} at the "
        f"start, Docker {info['ServerVersion']} on {info['Driver']}."
    )


def report_target(target: str, is_met: bool) -> bool:
    print(f"Target, {target}: {'met' if is_met else 'MISSED'}.\n", flush=True)
    return is_met


def run_benchmark(measure: Callable[[Engine], list[bool]]) -> NoReturn:
    """`measure` says of each target whether it was met."""
    try:
        engine = find_engine()
        print(describe_machine(engine), end="\n\n")
        sys.exit(0 if all(measure(engine)) else 1)
    except Unavailable as reason:
        sys.exit(f"error: {reason}")
