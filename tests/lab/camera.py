"""Drives tests/oracle/snapshot.c, which takes snapshots with no sandbox or model."""

import os
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

BUILD = Path(os.environ.get("HUTCH_BUILD", Path(__file__).parents[2] / "build")).absolute()
PROGRAM = BUILD / "tests" / "oracle" / "snapshot"


class Refused(Exception):
    pass


class Node(NamedTuple):
    """The kind of something that is left out is the reason."""

    kind: str
    mode: int = 0
    id: str = "0" * 40

    @classmethod
    def parse(cls, text: str) -> "Node":
        kind, mode, id = text.split()
        return cls(kind, int(mode, 8), id)


class Camera:
    """One process, with the project's vault open."""

    def __init__(self, project: Path, home: Path, *wrapper: str, **options: Any) -> None:
        self.left_out: list[str] = []
        # By its descriptor, since another user may have no way to the build folder.
        with PROGRAM.open("rb") as program:
            self.process = subprocess.Popen(
                [*wrapper, f"/proc/self/fd/{program.fileno()}", project],
                env={"HUTCH_HOME": str(home), "PATH": os.environ["PATH"]},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[program.fileno()],
                bufsize=0,
                **options,
            )
        try:
            self.answer()
        except Refused:
            self.process.communicate()
            raise

    def __enter__(self) -> "Camera":
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.returncode is None:
            self.process.communicate()
            assert self.process.returncode == 0

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()

    def send(self, *words: object) -> None:
        assert self.process.stdin
        self.process.stdin.write(" ".join(map(str, words)).encode() + b"\n")

    def answer(self) -> list[str]:
        assert self.process.stdout
        text = bytearray(b"\0")
        while not text.endswith(b"\0ok\0"):
            piece = self.process.stdout.read(1 << 16)
            assert piece, "the program has ended"
            text += piece
            last = text[text.rfind(b"\0", 0, -1) + 1 :]
            if last.startswith(b"error ") and last.endswith(b"\0"):
                raise Refused(os.fsdecode(bytes(last[6:-1])))
        return [record.removeprefix("./") for record in os.fsdecode(bytes(text)).split("\0")[1:-2]]

    def ask(self, *words: object) -> list[str]:
        self.send(*words)
        return self.answer()

    def take(self, *tracked: str) -> str:
        tree, *self.left_out = self.ask("take", *tracked)
        return tree

    def compare(self, *trees: str) -> dict[str, tuple[Node, Node]]:
        records = self.ask("compare", *trees)
        return {
            records[at]: (Node.parse(records[at + 1]), Node.parse(records[at + 2]))
            for at in range(0, len(records), 3)
        }

    def nodes(self, tree: str) -> dict[str, Node]:
        return {path: after for path, (_, after) in self.compare(tree).items()}

    def kinds(self, tree: str) -> dict[str, str]:
        return {path: node.kind for path, node in self.nodes(tree).items()}
