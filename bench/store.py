"""What storing a conversation adds to a start and to a turn: runs with it and without, in turn."""

import statistics
import time
from collections.abc import Callable
from functools import partial

from lab.hutch import Hutch, hutch_on
from lab.replies import Reply, calls, say, tool

TURNS = 40


def short_run_ms(hutch: Hutch, store: str) -> float:
    hutch.model.script(say("Done."))
    began = time.perf_counter()
    assert hutch.run("--store", store).code == 0
    return (time.perf_counter() - began) * 1000


def turn_ms(hutch: Hutch, store: str, size: int) -> float:
    """The client's time on a processor, which leaves out the scripted server's."""
    hutch.write("file", ("x" * 79 + "\n") * (size // 80))
    spent_ns = []

    def noting(reply: Reply) -> Reply:
        spent_ns.append(int(hutch.own()[0].read("schedstat").split()[0]))
        return reply

    first, *rest = (calls(tool("read_file", path="file", limit=1000 + n)) for n in range(TURNS))
    hutch.model.script(partial(noting, first), *rest, partial(noting, say("Done.")))
    assert hutch.run("--store", store, "--context=9000000").code == 0
    hutch.model.requests.clear()
    return (spent_ns[1] - spent_ns[0]) / TURNS / 1e6


def compare(name: str, measure: Callable[[str], float], rounds: int) -> None:
    samples = [(measure("off"), measure("on")) for _ in range(rounds)]
    off, on = (statistics.median(column) for column in zip(*samples, strict=True))
    print(f"| {name} | {off:.2f} ms | {on:.2f} ms |")


def main() -> None:
    print("| | Not stored | Stored |\n|---|---|---|")
    with hutch_on("native-user") as hutch:
        compare("a whole run of one turn", partial(short_run_ms, hutch), 41)
        compare("a turn that reads 2 kB", partial(turn_ms, hutch, size=2000), 9)
        compare("a turn that reads 24 kB", partial(turn_ms, hutch, size=24000), 9)


if __name__ == "__main__":
    main()
