"""Folders as values, and the driver that takes the steps of an undo or an apply one by one."""

import contextlib
import os
import random
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lab.hutch import PATH, built_program
from lab.places import User


@dataclass(frozen=True)
class Node:
    mode: int
    content: bytes = b""

    def __repr__(self) -> str:
        return f"{stat.filemode(self.mode)} {self.content[:80]!r}"


Tree = dict[str, Node]


def file(content: str | bytes, mode: int = 0o644) -> Node:
    return Node(stat.S_IFREG | mode, os.fsencode(content))


def link(target: str | Path) -> Node:
    return Node(stat.S_IFLNK | 0o777, os.fsencode(target))


def folder(mode: int = 0o755) -> Node:
    return Node(stat.S_IFDIR | mode)


FIFO = Node(stat.S_IFIFO | 0o644)


def tree(spec: dict[str, Node | str]) -> Tree:
    """Text stands for a file, and the folders that lead to a path are implied."""
    parents = {str(parent): folder() for path in spec for parent in list(Path(path).parents)[:-1]}
    return parents | {path: file(it) if isinstance(it, str) else it for path, it in spec.items()}


def read_tree(root: Path) -> Tree:
    found = {}
    for path in root.rglob("*"):
        mode = path.lstat().st_mode
        content = path.read_bytes() if stat.S_ISREG(mode) else b""
        node = link(os.readlink(path)) if stat.S_ISLNK(mode) else Node(mode, content)
        found[str(path.relative_to(root))] = node
    return found


def clear(root: Path) -> None:
    for path in root.iterdir():
        if stat.S_ISDIR(path.lstat().st_mode):
            path.chmod(0o700)
            clear(path)
            path.rmdir()
        else:
            path.unlink()


def write_tree(root: Path, wanted: Tree, user: User) -> None:
    clear(root)
    for name, node in sorted(wanted.items()):
        path = root / name
        if stat.S_ISDIR(node.mode):
            path.mkdir()
        elif stat.S_ISLNK(node.mode):
            path.symlink_to(os.fsdecode(node.content))
        elif stat.S_ISFIFO(node.mode):
            os.mkfifo(path)
        else:
            path.write_bytes(node.content)
        os.lchown(path, user.uid, user.gid)
    for name, node in wanted.items():
        if not stat.S_ISLNK(node.mode):
            (root / name).chmod(stat.S_IMODE(node.mode))


NAMES = ["a", "b", "a.c", "a b", " a ", "a b b", '"q"', "'", "\\", "t\tb", "n\nl", "r\r"]
NAMES += ["é", "\udcff\udcfe", "-", "\x1b[m", "\x7f", ".a", "*", "x" * 255]
LINES = [b"one", b"two", b"three", b"", b" ", b"-- a", b"++ b", b"@@ -1 +1 @@", b"\\ No", b"\xff\f"]


class Shuffler(random.Random):
    """Makes trees of all kinds of things, and changes them in all kinds of ways."""

    def content(self) -> bytes:
        if self.random() < 0.2:
            return b"\0" + self.randbytes(self.choice([0, 1, 30, 40, 41, 42, 500, 20000]))
        end = self.choice([b"\n", b"\n", b"\r\n"])
        lines = self.choices(LINES, k=self.choice([0, 1, 2, 10, 40]))
        return self.choice([b"", b"", b"\xef\xbb\xbf"]) + end.join(lines) + self.choice([end, b""])

    def edited(self, content: bytes) -> bytes:
        lines = content.splitlines(keepends=True)
        for _ in range(self.randint(1, 3)):
            at = self.randint(0, len(lines))
            lines[at : at + self.randint(0, 2)] = [self.choice(LINES) + self.choice([b"\n", b""])]
        return b"".join(lines)

    def grow(self, path: str, depth: int = 2) -> Tree:
        kind = self.random()
        if kind < 0.15:
            # No loop of links, which git cannot replace with a folder.
            return {path: link(self.choice(["..", "/", "to/" + self.choice(NAMES)]))}
        if kind < 0.7 or depth == 0:
            return {path: file(self.content(), self.choice([0o644, 0o644, 0o755, 0o600, 0o444]))}
        made = {path: folder(self.choice([0o755, 0o755, 0o700, 0o555]))}
        for name in self.sample(NAMES, self.randint(0, 4)):
            made |= self.grow(f"{path}/{name}", depth - 1)
        return made

    def tree(self) -> Tree:
        return {path: node for name in NAMES for path, node in self.grow(name).items()}

    def changed(self, start: Tree, share: float = 0.4) -> Tree:
        now = dict(start)
        for path, node in start.items():
            if now.get(path) != node or self.random() > share:
                continue
            how = self.random()
            if how < 0.4:
                now = {p: n for p, n in now.items() if not f"{p}/".startswith(f"{path}/")}
                now |= self.grow(path) if how < 0.25 else {}
            elif how < 0.6 and not stat.S_ISLNK(node.mode):
                now[path] = Node(
                    node.mode ^ (0o020 if node.content == b"" else 0o111), node.content
                )
            elif stat.S_ISREG(node.mode):
                now[path] = Node(node.mode, self.edited(node.content))
            elif stat.S_ISDIR(node.mode) and (new := f"{path}/{self.choice(NAMES)}") not in now:
                now |= self.grow(new)
        return now


@dataclass(frozen=True)
class Result:
    code: int
    stdout: bytes
    err: str

    @property
    def id(self) -> str:
        assert self.code == 0, self
        return self.stdout.partition(b"\0")[0].decode()

    def named(self, label: str) -> list[str]:
        records = (os.fsdecode(record).partition(" ") for record in self.stdout.split(b"\0"))
        return sorted(path for first, _, path in records if first == label)


class Steps:
    """Runs tests/oracle/snapshot_steps.c on a project of its own."""

    def __init__(self, root: Path, user: User) -> None:
        self.root, self.project, self.user = root, root / "project", user
        self.program = shutil.copy(built_program().parent / "tests/oracle/snapshot_steps", root)
        self.project.mkdir()
        for path in root, self.project:
            os.chown(path, user.uid, user.gid)
        self.env = {"PATH": PATH, "HOME": str(root), "HUTCH_HOME": str(root / "hutch")}

    def __call__(self, *args: str, fault: str = "0") -> Result:
        done = subprocess.run(
            [self.program, self.project, *args],
            cwd=self.project,
            env=self.env | {"FAULT": fault},
            capture_output=True,
            **self.user.popen_arguments,
        )
        err = done.stderr.decode(errors="replace")
        assert "Sanitizer" not in err and "runtime error" not in err, err
        return Result(done.returncode, done.stdout, err)

    def write(self, wanted: Tree) -> None:
        write_tree(self.project, wanted, self.user)

    def read(self) -> Tree:
        return read_tree(self.project)

    def take(self, *trees: Tree) -> list[str]:
        """A snapshot of each. The project is left as the last."""
        ids = []
        for each in trees:
            self.write(each)
            ids.append(self("take").id)
        return ids

    def succeed(self, *args: str) -> Result:
        result = self(*args)
        assert result.code == 0, result
        return result

    @property
    def journals(self) -> list[Path]:
        return list((self.root / "hutch").rglob("landing/journal"))


@contextlib.contextmanager
def steps_as(user: User) -> Iterator[Steps]:
    with tempfile.TemporaryDirectory(prefix="hutch-steps-", dir="/tmp") as root:
        yield Steps(Path(root), user)
