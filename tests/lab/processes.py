"""Finds the processes that a test caused, however they detached themselves.

This process adopts its orphaned descendants, so nothing that it starts can leave its tree.
"""

import contextlib
import ctypes
import os
import select
import signal
from dataclasses import dataclass
from pathlib import Path

from lab.wait import PATIENCE_S

PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    session: int
    is_zombie: bool

    def read(self, name: str) -> str:
        return Path(f"/proc/{self.pid}/{name}").read_text(errors="replace")

    @property
    def argv(self) -> list[str]:
        """Empty once the process is gone."""
        try:
            return self.read("cmdline").split("\0")[:-1]
        except OSError:
            return []

    def kibibytes(self, file: str, field: str) -> int:
        """A figure from `status` or `smaps_rollup`."""
        return int(self.read(file).partition(f"\n{field}:")[2].split()[0])

    def signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, number)

    def kill(self) -> None:
        """Returns once it has ended: until then it still holds its locks and sockets."""
        with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(self.pid), "rb") as handle:
            signal.pidfd_send_signal(handle.fileno(), signal.SIGKILL)
            assert select.select([handle], [], [], PATIENCE_S)[0], f"{self} outlives SIGKILL"


def _read_small(path: str) -> bytes:
    """For scans of /proc, where open() would cost several times as much."""
    fd = os.open(path, os.O_RDONLY)
    try:
        return b"".join(iter(lambda: os.read(fd, 4096), b""))
    finally:
        os.close(fd)


def everything() -> list[Process]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            stat = _read_small(f"/proc/{name}/stat").rpartition(b")")[2].split(maxsplit=4)
            found.append(Process(int(name), int(stat[1]), int(stat[3]), stat[0] == b"Z"))
    return found


def _has_ended(child: int) -> bool:
    """With all its threads, which being a zombie in /proc does not mean. It is not reaped."""
    try:
        return os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
    except ChildProcessError:
        return not os.path.exists(f"/proc/{child}")


def _own_children() -> set[int]:
    """The first thread is asked last, since it inherits the children of any that ends meanwhile."""
    me = os.getpid()
    if not os.path.exists(f"/proc/self/task/{me}/children"):  # a kernel may be built without it
        return {each.pid for each in everything() if each.parent == me}
    found: set[int] = set()
    for thread in sorted(map(int, os.listdir("/proc/self/task")), key=lambda each: each == me):
        with contextlib.suppress(OSError):
            found.update(map(int, _read_small(f"/proc/self/task/{thread}/children").split()))
    return found


def with_descendants(roots: list[Process], among: list[Process]) -> list[Process]:
    family = list(roots)
    for member in family:
        family += [each for each in among if each.parent == member.pid]
    return family


def tree(pid: int) -> list[Process]:
    among = everything()
    return with_descendants([each for each in among if each.pid == pid], among)


class Offspring:
    """The processes started since this object was made."""

    def __init__(self) -> None:
        if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
            raise OSError(ctypes.get_errno(), "cannot adopt orphans")
        self._older = _own_children()

    def are_gone(self) -> bool:
        """Cheap enough to poll with. Whatever lives descends from a living child, since a child's
        own children become ours before it has ended: the second look would show them."""
        children = _own_children() - self._older
        return all(map(_has_ended, children)) and _own_children() - self._older == children

    def living(self) -> list[Process]:
        if self.are_gone():
            return []
        among = everything()
        children = [p for p in among if p.parent == os.getpid() and p.pid not in self._older]
        return [p for p in with_descendants(children, among) if not p.is_zombie]

    def reap(self) -> None:
        for child in _own_children() - self._older:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(child, os.WNOHANG)
