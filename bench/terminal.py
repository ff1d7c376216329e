"""How soon the terminal UI answers: from Esc to the word "Stopped", and from a key to its echo.

Times are taken at the far end of a pseudo-terminal, so they leave out a terminal's own drawing.
They include the 25 ms for which Esc could still be the start of another key. Needs root.
Exits with 1 if a target is missed.
"""

import statistics
import time

from lab.engine import Engine
from lab.hutch import hutch_on
from lab.internet import WWW, private_internet
from lab.replies import Reply, bash, calls, delta, stall, tool
from lab.terminal import Terminal
from lab.tmux import IDLE
from report import print_table, report_target, run_benchmark

ROUNDS, TARGET_MS = 15, 200
ESCAPE = "\x1b"
QUESTION = "Type an answer"
FLOOD = "A command that floods"

# What the model does, and what the screen shows once that is under way.
SCENES: dict[str, tuple[Reply, str]] = {
    "A reply that streams": (stall(delta(content="Early words")), "Early words"),
    "A command": (calls(bash("echo $((6*7))s; sleep 600")), "42s"),
    "A command that ignores TERM": (calls(bash("trap '' TERM; echo $((6*7))s; sleep 600")), "42s"),
    FLOOD: (calls(bash("yes $((6*7))s")), "42s"),
    "An approval": (calls(tool("list_dir")), QUESTION),
    "A network question": (calls(bash(f"exec 3<>/dev/tcp/{WWW}/80; sleep 600")), QUESTION),
}


def time_key(terminal: Terminal, key: str, effect: str) -> float:
    began = time.monotonic()
    terminal.type(key)
    terminal.expect(effect)
    return 1000 * (time.monotonic() - began)


def measure_runtime(place: str) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {}
    with hutch_on(place) as hutch:
        _, terminal = hutch.on_terminal("--ask=list_dir", "--context=1000000")
        terminal.expect(IDLE)
        for name, (reply, sign) in [*SCENES.items()] * ROUNDS:
            hutch.model.script(reply)
            terminal.type("Go.\r")
            terminal.expect(sign)
            if name == FLOOD:
                times.setdefault("A key's echo in that flood", []).append(
                    time_key(terminal, "#", "#")
                )
                terminal.type("\x15")
            times.setdefault(name, []).append(time_key(terminal, ESCAPE, "Stopped"))
            terminal.expect(IDLE)
    return times


def measure(_: Engine) -> list[bool]:
    with private_internet():
        columns = [measure_runtime("native"), measure_runtime("docker")]
    print(f"### Esc to a stopped turn: the median and the slowest of {ROUNDS}, in ms\n")
    print_table(
        ["During", "native", "docker"],
        [
            [name, *(f"{statistics.median(c[name]):.0f}, {max(c[name]):.0f}" for c in columns)]
            for name in columns[0]
        ],
    )
    slowest = max(max(times) for column in columns for times in column.values())
    return [report_target(f"each within {TARGET_MS} ms", slowest <= TARGET_MS)]


if __name__ == "__main__":
    run_benchmark(measure)
