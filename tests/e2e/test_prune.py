"""`hutch prune`: what goes, what stays, and which flag says so."""

import os
import shutil

import pytest

from lab.marks import on
from lab.replies import bash, calls, say
from lab.workspaces import DEV, listed

pytestmark = [on("native-user"), pytest.mark.usefixtures("removes_workspaces")]


def bytes_in(folder):
    return sum(path.lstat().st_size for path in folder.rglob("*") if path.is_file())


def test_with_nothing_stored_it_succeeds_and_makes_nothing(hutch):
    outcome = hutch("prune")
    assert outcome.code == 0 and "0 conversations" in outcome.err
    assert bytes_in(hutch.home) < 100


def test_recent_snapshots_take_all_and_unapplied_work_takes_force(hutch):
    hutch.write("large", os.urandom(2_000_000))
    hutch.model.script(calls(bash("rm large")), say("Done."))
    live = hutch.run().json["session"]
    assert hutch.sh("echo work >made", "--mount=copy").code == 0

    assert hutch("prune").code == 0
    assert "would remove the snapshots of 1 conv" in hutch("prune", "--all", "--dry-run").err
    assert "large" in hutch("diff", live).out

    assert "never applied" in hutch("prune", "--all").err
    assert "large" not in hutch("diff", live).out
    assert "+work" in hutch("diff").out
    assert bytes_in(hutch.home) < 1_000_000

    assert hutch("prune", "--all", "--force").code == 0
    assert "+work" not in hutch("diff").out
    assert hutch("session", "show", live).code == 0


def test_only_all_removes_a_workspace_and_only_if_its_project_is_gone(hutch):
    other = hutch.mkdir(hutch.root / "other")
    assert hutch.sh("true", *DEV).code == hutch.sh("true", "--workspace=old", "-w", other).code == 0
    shutil.rmtree(other)
    assert "kept the workspace old" in hutch("prune").err
    assert hutch("prune", "--all", "--dry-run").code == 0
    assert listed(hutch, "--all").keys() == {"dev", "old"}
    assert hutch("prune", "--all").code == 0
    assert listed(hutch, "--all").keys() == {"dev"}


def test_a_workspaces_copy_keeps_its_work_until_the_workspace_is_removed(hutch):
    hutch.write("large", os.urandom(2_000_000))
    assert hutch.sh("echo work >made", *DEV, "--mount=copy").code == 0
    assert hutch("prune", "--all", "--force").code == 0
    hutch.write("new", "host\n")
    assert hutch.sh("cat made new", *DEV).out == "work\nhost\n"

    assert hutch("sandbox", "stop", "dev", "--rm").code == 0
    assert hutch("prune", "--all", "--force").code == 0
    assert bytes_in(hutch.home) < 1_000_000
