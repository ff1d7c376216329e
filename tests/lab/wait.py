"""Waiting. Limits here only guard against hangs: no test depends on how fast the machine is."""

import os
import select
import time
from collections.abc import Callable

PATIENCE_S = 40


def eventually(condition: Callable[[], object], longest_pause_s: float = 0.025) -> bool:
    """Whether the condition comes to hold."""
    deadline = time.monotonic() + PATIENCE_S
    pause_s = 0.005
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause_s)
        pause_s = min(1.25 * pause_s, longest_pause_s)
    return True


def read_until(fd: int, text: bytes, seen: bytes = b"") -> bytes:
    """Adds to `seen` from the descriptor until it holds `text`."""
    deadline = time.monotonic() + PATIENCE_S
    while text not in seen:
        left = deadline - time.monotonic()
        assert left > 0, f"waited in vain for {text!r} after {seen!r}"
        if select.select([fd], [], [], left)[0]:
            more = os.read(fd, 65536)
            assert more, f"the output ended without {text!r}: {seen!r}"
            seen += more
    return seen
