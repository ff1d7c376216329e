"""More fixtures. Most need only `hutch` and `model`: see ../conftest.py."""

import contextlib

import pytest

from lab.box import Box
from lab.engine import Unavailable
from lab.internet import private_internet
from lab.tmux import Tmux
from lab.workspaces import remove_all


@pytest.fixture(scope="module")
def module_internet():
    try:
        with private_internet() as internet:
            yield internet
    except Unavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture
def internet(module_internet):
    """From its first use to the end of the module, all tests run in there."""
    module_internet.forget()
    return module_internet


@pytest.fixture
def tmux(hutch):
    with Tmux(hutch) as terminal:
        yield terminal


@pytest.fixture
def open_box(internet, hutch):
    """Starts a sandbox with these options, in which the private internet's authority counts."""
    return lambda *options: Box(hutch, f"--ca-file={internet.ca_file}", *options)


@pytest.fixture
def removes_workspaces(hutch):
    yield
    remove_all(hutch)


@pytest.fixture
def open_editor(hutch):
    """Starts `hutch acp` with these options, and by default sends it `initialize`."""
    from lab.acp import Editor  # the SDK takes a second to import

    with contextlib.ExitStack() as stack:

        def start(*options, greets=True):
            editor = stack.enter_context(Editor(hutch.start("acp", *options)))
            if greets:
                editor.initialize()
            return editor

        yield start
