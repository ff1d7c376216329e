"""The fixtures of the end-to-end tests. Most tests need only `hutch` and `model`."""

import contextlib
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from lab.box import Box
from lab.engine import Unavailable
from lab.hutch import Hutch, built_program
from lab.internet import private_internet
from lab.model import ModelServer
from lab.network import empty_network
from lab.places import find_place
from lab.tmux import Tmux
from lab.workspaces import remove_all


@pytest.fixture(scope="session")
def program():
    """A copy that any user can run, wherever the checkout is."""
    # A shell starts background jobs with SIGINT ignored, and hutch would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="hutch-program-", dir="/tmp") as folder:
        copy = Path(shutil.copy(built_program(), folder))
        copy.chmod(0o755)
        copy.parent.chmod(0o755)
        yield copy


@pytest.fixture
def place(request):
    try:
        return find_place(getattr(request, "param", "any"))
    except Unavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture
def network(request):
    with contextlib.ExitStack() as stack:
        if request.node.get_closest_marker("empty_network"):
            try:
                stack.enter_context(empty_network())
            except PermissionError:
                pytest.skip("an empty network namespace needs root")
        yield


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
def model(network):
    with ModelServer() as server:
        yield server


@pytest.fixture
def hutch(program, place, model):
    with Hutch(program, place, model) as runner:
        yield runner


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
