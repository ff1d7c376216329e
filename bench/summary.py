"""Measures every row of the summary in docs/performance.md, and writes it there with its chart.

With HUTCH_BENCH_QUICK, both go to the build folder instead. Exits with 1 if a target is missed.
"""

import re
from pathlib import Path

import backends
import cold
import first
import search
from chart import draw
from lab.engine import Engine
from lab.hutch import built_program
from race import IS_QUICK, Row, report_rows
from report import describe_machine, format_table, run_benchmark

PAGE = Path(__file__).resolve().parents[1] / "docs/performance.md"
CHART = "performance.svg"
PLACE = re.compile(r"(?<=<!-- bench/run summary -->\n).*?(?=<!-- end -->)", re.DOTALL)


def figure(value: float, unit: str) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def table(rows: list[Row]) -> str:
    return format_table(
        ["Work", "hutch", "Peer", "The peer's", "Ratio", "At most", "Met"],
        [
            [
                *(row.work, figure(row.ours, row.unit), row.peer, figure(row.theirs, row.unit)),
                *(f"{row.ratio:.3g}", f"{row.limit:g}", "yes" if row.is_met else "**no**"),
            ]
            for row in rows
        ],
    )


def measure(engine: Engine) -> list[bool]:
    machine = describe_machine(engine)
    rows = [row for each in (cold, backends, search, first) for row in each.measure_rows(engine)]
    section = f"\n![The ratios of the table below]({CHART})\n\n{table(rows)}\n{machine}\n\n"
    page, count = PLACE.subn(lambda _: section, PAGE.read_text())
    print(section)
    assert count == 1, f"{PAGE} has lost the place for the summary"
    folder = built_program().parent if IS_QUICK else PAGE.parent
    (folder / PAGE.name).write_text(page)
    (folder / CHART).write_text(draw(rows))
    return report_rows(rows)


if __name__ == "__main__":
    run_benchmark(measure)
