import sys

import pytest

from hutch import Sandbox


@pytest.fixture
def box(world):
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def runs(world):
    """Whether a process of the sandbox has this as its last argument."""
    return lambda word: any(each.argv[-1:] == [word] for each in world.processes())


@pytest.fixture
def start_python(world):
    """Starts a script in a session of its own, as a shell starts a job."""

    def start(script):
        world.program = sys.executable
        return world.start("-u", "-c", f"import hutch, os, sys, time\n{script}")

    return start
