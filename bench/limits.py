"""What input costs near its limit, beside a tenth as much, and how soon more is refused.

Each case is a whole run of the program on native. Memory is the client's peak resident size.
Exits with 1 if a cost grows much faster than its input, or a refusal is slow.
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from lab.hutch import Hutch, hutch_on
from lab.replies import Call, bash, calls, say, tool
from report import print_table, report_target

KIB, MIB = 1 << 10, 1 << 20
ROUNDS = 3
GROWTH_LIMIT, REFUSAL_LIMIT_MS = 15, 2000

RUN = ["run", "--context", "20000000"]
INPUT = "../input"  # outside the project, and the program's stdin


@dataclass(frozen=True)
class Case:
    name: str
    prepare: Callable[[Hutch, int], list[str]]  # for an input of that size; gives the arguments
    near: int
    past: int | None = None  # None where more is cut, not refused
    refusal: str = ""  # among the words of the program, or of a tool's result


def lines_of(size: int, form: str) -> str:
    count = size // len(form.format(0))
    return "".join(map(form.format, range(count)))


def prose(size: int) -> str:
    return lines_of(size, "This is line {:08} of it.\n")


def calling(hutch: Hutch, *wanted: Call) -> list[str]:
    hutch.model.script(calls(*wanted), then=say("Done."))
    return [*RUN, "--no-snapshot", "Go."]


def task(hutch: Hutch, size: int) -> list[str]:
    hutch.write(INPUT, prose(size))
    return [*RUN, "-f", INPUT]


def attachment(hutch: Hutch, size: int) -> list[str]:
    return [*RUN, "--attach", str(hutch.write("notes.txt", prose(size))), "Go."]


def config(hutch: Hutch, size: int) -> list[str]:
    hutch.write(hutch.home / "config.toml", lines_of(size, "# This is line {:08}.\n"))
    return ["exec", "--", "true"]


def rules(hutch: Hutch, count: int) -> list[str]:
    hosts = [f"h{number}.example.com" for number in range(count)]
    hutch.write(hutch.home / "config.toml", f"[network]\nallow = {json.dumps(hosts)}\n")
    return ["exec", "--", "true"]


def schema(hutch: Hutch, count: int) -> list[str]:
    names = [f"p{number:06}" for number in range(count)]
    properties = {name: {"type": "integer"} for name in names}
    hutch.write(INPUT, json.dumps({"properties": properties, "required": names}))
    hutch.model.script(then=say(json.dumps(dict.fromkeys(names, 1))))
    return [*RUN, "--schema", INPUT, "Go."]


def batch(hutch: Hutch, count: int) -> list[str]:
    hutch.write(INPUT, "".join(f'{{"id": {number}, "task": "Go."}}\n' for number in range(count)))
    return ["batch", "--dry-run", INPUT]


def skills(hutch: Hutch, count: int) -> list[str]:
    for number in range(count):
        text = f"---\ndescription: Does thing {number}.\n---\n{prose(8 * KIB)}"
        hutch.write(f".hutch/skills/s{number}/SKILL.md", text)
    return [*RUN, "Go."]


def reply(hutch: Hutch, size: int) -> list[str]:
    hutch.model.script(then=say(*[prose(KIB).ljust(KIB)] * (size // KIB)))
    return [*RUN, "Go."]


def tool_calls(hutch: Hutch, count: int) -> list[str]:
    hutch.write("file", prose(MIB // 4))
    reads = (tool("read_file", path="file", offset=number + 1, limit=1) for number in range(count))
    return calling(hutch, *reads)


def output(hutch: Hutch, size: int) -> list[str]:
    return calling(hutch, bash(f"yes | head -c {size}"))


def edit(hutch: Hutch, size: int) -> list[str]:
    hutch.write("file", prose(size) + "The end.\n")
    return calling(hutch, tool("edit_file", path="file", old_string="The end", new_string="More"))


def fill(hutch: Hutch) -> None:
    for number in range(1000):
        hutch.write(f"d{number // 50}/f{number}.c", prose(4 * KIB))


def regex(hutch: Hutch, size: int) -> list[str]:
    fill(hutch)
    return calling(hutch, tool("grep", pattern=lines_of(size, "line {:04}x|") + "absent"))


def glob(hutch: Hutch, count: int) -> list[str]:
    fill(hutch)
    return calling(hutch, tool("glob", pattern=f"**/f{{{','.join(map(str, range(count)))}}}.c"))


def ignore_rules(hutch: Hutch, size: int) -> list[str]:
    fill(hutch)
    hutch.write(".gitignore", lines_of(size, "**/build{:06}/*.o\n"))
    return calling(hutch, tool("glob", pattern="**/f1.c"))


def patch(hutch: Hutch, count: int) -> list[str]:
    hutch.write("file", "".join(f"{number}\n" for number in range(count)))
    hutch.model.script(calls(bash("sed -i '0~10s/$/!/' file")), then=say("Done."))
    return [*RUN, "--patch", "../patch", "Go."]


def line_for(command: str) -> Callable[[Hutch, int], list[str]]:
    def prepare(hutch: Hutch, size: int) -> list[str]:
        version = "2025-06-18" if command == "mcp" else 1
        client = {"name": "x" * size, "version": "1"}
        params = {"protocolVersion": version, "capabilities": {}, "clientInfo": client}
        request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}
        hutch.write(INPUT, json.dumps(request) + "\n")
        return [command]

    return prepare


CASES = [
    Case("a task, bytes", task, 4_000_000, 5 * MIB, "4 MiB"),
    Case("an attachment, bytes", attachment, 4_000_000, 5 * MIB, "4 MiB"),
    Case("a config file, bytes", config, 1_000_000, 2 * MIB, "1 MiB"),
    Case("network rules", rules, 2000, 2001, "2000"),
    Case("a schema, properties", schema, 20_000, 40_000, "1 MiB"),
    Case("a batch's check, tasks", batch, 1_000_000, 1_000_001, "1000000"),
    Case("skills", skills, 200),
    Case("a reply, bytes", reply, 30_000_000, 33 * MIB, "32 MiB"),
    Case("a reply, calls", tool_calls, 4000, 4097, "4096"),
    Case("a command's output, bytes", output, 500_000_000),
    Case("an edited file, bytes", edit, 60_000_000, 65 * MIB, "64 MiB"),
    Case("a regular expression, bytes", regex, 12_000, 17 * KIB, "16384"),
    Case("a glob, alternatives", glob, 1000, 1025, "1024"),
    Case("an ignore file, bytes", ignore_rules, 1_000_000),
    Case("a patched file, lines", patch, 240_000),
    Case("a line of ACP, bytes", line_for("acp"), 30_000_000, 33 * MIB, "32 MiB"),
    Case("a line of MCP, bytes", line_for("mcp"), 30_000_000, 33 * MIB, "32 MiB"),
]


def run_once(case: Case, size: int) -> tuple[float, float]:
    """Gives milliseconds and megabytes."""
    with hutch_on("native") as hutch:
        hutch.model.script(then=say("Done."))
        hutch.write(INPUT, "")
        peak = hutch.root / "peak"
        argv = ["time", "-qf%M", f"-o{peak}", str(hutch.program), *case.prepare(hutch, size)]
        with (hutch.project / INPUT).open() as stdin:
            began = time.perf_counter()
            ran = subprocess.run(
                argv, stdin=stdin, env=hutch.env, cwd=hutch.project, capture_output=True, text=True
            )
            took_ms = (time.perf_counter() - began) * 1000
        results = hutch.model.last.texts("tool") if hutch.model.requests else []
        said = "\n".join([ran.stdout[-KIB:], ran.stderr[-KIB:], *results[-1:]])
        if size == case.past:
            assert case.refusal in said, f"{case.name}: {size} was not refused: {said}"
        else:
            assert ran.returncode == 0 and "error" not in said.lower(), f"{case.name}: {said}"
        return took_ms, int(peak.read_text()) / 1000


def run(case: Case, size: int) -> tuple[float, float]:
    times, peaks = zip(*(run_once(case, size) for _ in range(ROUNDS)), strict=True)
    return statistics.median(times), statistics.median(peaks)


def main() -> bool:
    rows, growths, refusals = [], [], []
    for case in CASES:
        (tenth_ms, tenth_mb), (ms, mb) = run(case, case.near // 10), run(case, case.near)
        growths += [ms / tenth_ms, mb / tenth_mb]
        row = [f"{case.near:,}", f"{ms:,.0f}", f"{growths[-2]:.1f}", f"{mb:,.0f}"]
        rows.append([case.name, *row, f"{growths[-1]:.1f}", ""])
        if case.past:
            refusals.append(run(case, case.past)[0])
            rows[-1][-1] = f"{refusals[-1]:,.0f}"
    against = "Against a tenth"
    print_table(["Input", "Size", "ms", against, "MB", against, "More is refused in, ms"], rows)
    return all(
        [
            report_target(f"no cost grows {GROWTH_LIMIT}-fold", max(growths) < GROWTH_LIMIT),
            report_target(f"refusals in {REFUSAL_LIMIT_MS} ms", max(refusals) < REFUSAL_LIMIT_MS),
        ]
    )


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
