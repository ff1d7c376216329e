"""What holds for every test that pytest runs."""

import gc
import os
from collections import defaultdict
from pathlib import Path

import pytest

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
