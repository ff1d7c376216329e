"""What every checker starts with. It runs in a sandbox, in the project that an agent left."""

import json  # noqa: F401 - for the checkers
import subprocess
from pathlib import Path

FILES: dict[str, str] = {}  # the task's files, as the agent got them


def same(found: object, wanted: object) -> None:
    assert found == wanted, f"found {found!r:.200}, wanted {wanted!r:.200}"


def text(name: str) -> str:
    return Path(name).read_text()


def unchanged(*names: str) -> None:
    for name in names:
        assert text(name) == FILES[name], f"{name} was changed"


def run(command: str) -> str:
    """An agent's code runs only through this, so that it cannot end the checker with a pass."""
    done = subprocess.run(
        ["bash", "-c", command], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, f"`{command}` failed: {' '.join(done.stderr.split())[-200:]}"
    return done.stdout.strip()
