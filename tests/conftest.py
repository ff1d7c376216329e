"""What holds for every test that pytest runs, and the fixtures that several folders share."""

import contextlib
import gc
import os
import shutil
import signal
import tempfile
from collections import defaultdict
from pathlib import Path

import pytest

from lab.engine import Unavailable
from lab.hutch import Hutch, built_program
from lab.model import ModelServer
from lab.network import empty_network
from lab.places import find_place
from lab.scene import new_scene
from lab.shares import SHARES

SHARE = os.environ.get("HUTCH_TEST_SHARE") or "all"


def pytest_configure():
    if SHARE not in SHARES:
        raise pytest.UsageError(f"HUTCH_TEST_SHARE={SHARE} is none of {', '.join(SHARES)}")


def pytest_collection_modifyitems(config, items):
    chosen = set(SHARES[SHARE](items))
    config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
    items[:] = [item for item in items if item in chosen]


def pytest_collection_finish():
    gc.freeze()  # what was collected lasts the whole run, and need not be searched again and again


def fail_if_skipped(report):
    # A peer's own suite may contradict its library.
    if hasattr(report, "wasxfail") and report.nodeid.startswith("tests/interop/"):
        return report
    if report.skipped and os.environ.get("HUTCH_TEST_REQUIRE_ALL") == "1":
        report.outcome = "failed"
        report.longrepr = f"HUTCH_TEST_REQUIRE_ALL=1 allows no skip: {report.longrepr}"
        vars(report).pop("wasxfail", None)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))


def pytest_terminal_summary(terminalreporter):
    """Names what was skipped by its reason: with no engine, a line for each would be hundreds."""
    skipped = defaultdict(list)
    for report in terminalreporter.stats.get("skipped", []):
        skipped[report.longrepr[2].removeprefix("Skipped: ")].append(Path(report.fspath).stem)
    for reason, files in sorted(skipped.items()):
        terminalreporter.line(f"SKIPPED {len(files)}, {reason}: {', '.join(sorted(set(files)))}")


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


def find_or_skip(request):
    try:
        return find_place(getattr(request, "param", "any"))
    except Unavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture
def place(request):
    return find_or_skip(request)


@pytest.fixture
def scene():
    with new_scene() as made:
        yield made


@pytest.fixture
def network(request):
    with contextlib.ExitStack() as stack:
        if request.node.get_closest_marker("empty_network"):
            try:
                stack.enter_context(empty_network())
            except PermissionError:
                pytest.skip("an empty network namespace needs root")
        yield


@pytest.fixture
def model(network):
    with ModelServer() as server:
        yield server


@pytest.fixture
def hutch(program, place, model):
    with Hutch(program, place, model) as runner:
        yield runner


@pytest.fixture
def world(hutch):
    """`hutch`, with this process inside: a Sandbox() gets the test's runtime, image and folders."""
    with hutch.inhabited():
        yield hutch


@pytest.fixture(scope="class")
def class_world(request, program):
    """One `world` for a whole class, in the places that `marks.class_on` names."""
    place = find_or_skip(request)
    with ModelServer() as model, Hutch(program, place, model) as hutch, hutch.inhabited():
        yield hutch
