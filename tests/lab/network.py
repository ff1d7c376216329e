"""Moves the calling thread, and what it then starts, to other namespaces. Needs root."""

import contextlib
import ctypes
import fcntl
import os
import socket
import struct
from collections.abc import Iterator
from pathlib import Path

CLONE_FS, CLONE_NEWNS, CLONE_NEWNET = 0x200, 0x20000, 0x40000000
MS_BIND, MS_REC, MS_SLAVE = 0x1000, 0x4000, 0x80000
SIOCSIFFLAGS = 0x8914
IFF_UP = 1

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), "cannot change namespaces")


@contextlib.contextmanager
def empty_network(of_pid: int | None = None) -> Iterator[None]:
    """A new namespace with loopback alone, or the one that a private engine lives in."""
    with open("/proc/thread-self/ns/net") as original:
        if of_pid is None:
            _check(_libc.unshare(CLONE_NEWNET))
        else:
            with open(f"/proc/{of_pid}/ns/net") as other:
                _check(_libc.setns(other.fileno(), CLONE_NEWNET))
        try:
            with socket.socket() as handle:
                fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
            yield
        finally:
            _check(_libc.setns(original.fileno(), CLONE_NEWNET))


@contextlib.contextmanager
def replaced_files(replacements: dict[Path, Path]) -> Iterator[None]:
    """A new mount namespace, in which each key shows its value's content."""
    folder = os.getcwd()
    with open("/proc/thread-self/ns/mnt") as original:
        _check(_libc.unshare(CLONE_NEWNS))
        try:
            _check(_libc.mount(None, b"/", None, MS_REC | MS_SLAVE, None))
            for path, replacement in replacements.items():
                _check(_libc.mount(bytes(replacement), bytes(path), None, MS_BIND, None))
            yield
        finally:
            _check(_libc.unshare(CLONE_FS))  # from the threads that were started meanwhile
            _check(_libc.setns(original.fileno(), CLONE_NEWNS))
            os.chdir(folder)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
