"""Trees of files: what one holds, and seeded shell scripts that change one at random."""

import os
import random
import stat
import subprocess
from pathlib import Path

Tree = dict[bytes, tuple[str, int, bytes]]

NAMES = [b"a", b"b.txt", b"c d", b"-rf", b"new\nline", b"tab\t", b"caf\xc3\xa9", b"\xff\xfe", b"*"]
NAMES += [b'q"\\', b".hidden", b"A", b"a.b", b"a-", b"x" * 200]
LINES = [b"one\n", b"two\r\n", b"\n", b"\xe9\n", b"-- a\n", b"\x1b[2J\n", b"no end"]


def tree_of(root: Path, with_git: bool = True) -> Tree:
    """The kind, the mode and the content of all that is there."""
    found: Tree = {}
    for folder, folders, files in os.walk(bytes(root)):
        if not with_git and b".git" in folders:
            folders.remove(b".git")
        for name in folders + files:
            path = os.path.join(folder, name)
            mode = os.lstat(path).st_mode
            if stat.S_ISLNK(mode):
                entry = ("link", 0, os.readlink(path))
            elif stat.S_ISDIR(mode):
                entry = ("folder", stat.S_IMODE(mode), b"")
            else:
                entry = ("file", stat.S_IMODE(mode), Path(os.fsdecode(path)).read_bytes())
            found[os.path.relpath(path, bytes(root))] = entry
    return found


def as_git_sees(tree: Tree) -> Tree:
    return {p: (kind, mode & 0o100, b) for p, (kind, mode, b) in tree.items() if kind != "folder"}


def _printf(content: bytes) -> str:
    return "printf '" + "".join(f"\\{byte:03o}" for byte in content) + "'"


def _word(path: bytes) -> str:
    return f'"$({_printf(b"./" + path)})"'


class Scribbler:
    """Each script is tried on a tree of its own, so that the next one knows what is there."""

    def __init__(self, seed: int, scratch: Path) -> None:
        self.random, self.scratch = random.Random(seed), scratch

    def _content(self) -> bytes:
        if self.random.random() < 0.3:
            return b"\0" + self.random.randbytes(self.random.randrange(200))
        return b"".join(self.random.choices(LINES, k=self.random.randrange(12)))

    def _command(self) -> str:
        pick, tree = self.random.choice, tree_of(self.scratch)
        old, file, folder = (
            pick(sorted(path for path in tree if tree[path][0] in kinds) or [b""])
            for kinds in (("file", "link", "folder"), ("file",), ("folder",))
        )
        new = os.path.join(pick([b"", folder, folder]), pick(NAMES))
        place = _word(new)
        vacate = f"rm -rf {place}; "
        target = pick([old or b"x", b"../../outside", b"."])
        creations = [
            f"{vacate}{_printf(self._content())} >{place}",
            f"{vacate}{_printf(self._content())} >{place}",
            f"{vacate}mkdir {place}",
            f"{vacate}ln -s {_word(target)} {place}",
        ]
        changes = []
        if file:
            changes += [
                f"{_printf(self._content())} >>{_word(file)}",
                f"{_printf(self._content())} >{_word(file)}",
                f"chmod {pick(['600', '755', '640', '711'])} {_word(file)}",
            ]
        if folder:
            changes += [f"chmod {pick(['700', '750', '777'])} {_word(folder)}"]
        if old:
            changes += [f"rm -rf {_word(old)}"]
        if old and new not in tree and not new.startswith(old + b"/"):
            changes += [f"mv {_word(old)} {place}"] * 2
        return pick(creations + changes if len(tree) > 12 else creations)

    def script(self, length: int) -> str:
        commands = []
        for _ in range(length):
            commands.append(f"umask 022; {self._command()}")
            subprocess.run(["sh", "-ec", commands[-1]], cwd=self.scratch, check=True)
        return "\n".join(commands)
