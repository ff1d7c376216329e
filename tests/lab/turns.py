"""A long scripted run, in which the model reads a file bit by bit and summarises on request."""

import time
from dataclasses import dataclass, field

from lab.hutch import Hutch
from lab.processes import Process, tree
from lab.replies import Reply, calls, say, tool

TASK = "Read the ledger, a few lines at a time."
SUMMARY = "The ledger is read up to here, and all is well so far. " * 8
LINES = 300


@dataclass
class Marathon:
    """Plays the model. `memory_kib` is the client's private memory at each turn."""

    hutch: Hutch
    turns: int
    lines_per_read: int = 12
    turn: int = 0
    summaries: int = 0
    largest_prompt: int = 0
    memory_kib: list[int] = field(default_factory=list)
    client: Process | None = None

    def cpu_s(self) -> float:
        """Of all the client's threads, from the kernel's clock for that process."""
        assert self.client
        return time.clock_gettime(~self.client.pid << 3 | 2)

    def reply(self) -> Reply:
        assert self.client
        request = self.hutch.model.requests.pop()
        self.largest_prompt = max(self.largest_prompt, request.tokens)
        if "tools" not in request.body:
            self.summaries += 1
            return say(SUMMARY)
        assert TASK in request.texts("user")[0]
        self.turn += 1
        self.memory_kib.append(self.client.kibibytes("status", "RssAnon"))
        if self.turn == self.turns:
            return say("Done.")
        offset = 1 + self.turn * 7 % (LINES - self.lines_per_read)
        read = calls(tool("read_file", path="ledger", offset=offset, limit=self.lines_per_read))
        return Reply([b"".join(read.pieces)])

    def run(self, window: int) -> None:
        line = "entry {}: the quick brown fox paid the lazy dog for a basket of apples\n"
        self.hutch.write("ledger", "".join(line.format(number) for number in range(LINES)))
        self.hutch.model.window = window
        self.hutch.model.script(then=self.reply)
        running = self.hutch.start("run", "--json", f"--context={window}", "-f", "-")
        self.client = tree(running.process.pid)[0]
        _, errors = running.process.communicate(TASK.encode(), timeout=600)
        assert running.process.returncode == 0, errors[-1000:]
        assert self.turn == self.turns
