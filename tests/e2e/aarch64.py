"""The aarch64 guest under qemu-user. scripts/test-aarch64 builds it, and runs this.

This machine's hutch treats that script's container as an external sandbox, whose shell starts the
emulated guest in place of the one that it is sent. qemu-user has no seccomp, so a guest that is
process 1 cannot run there.
"""

import os
import shlex

import pytest

from lab.marks import on
from lab.replies import bash, tool

GUEST = "qemu-aarch64 /home/user/hutch/build/src/guest/hutch-guest"
SHELL = f"""read -r script; exec sh -c "${{script/'exec "$hutch_guest"'/'exec {GUEST}'}}" """

pytestmark = on("docker")


@pytest.fixture(autouse=True)
def emulated(hutch):
    enter = ["docker", "exec", "-i", "-u", "user", os.environ["HUTCH_TEST_CONTAINER"]]
    hutch.unset("HUTCH_IMAGE")
    hutch.env |= {
        "HUTCH_SANDBOX": "external",
        "HUTCH_CONNECT": shlex.join([*enter, "bash", "-c", SHELL]),
        "HUTCH_MOUNT": "copy",
    }


def test_a_command_is_started_by_the_emulated_guest(hutch):
    outcome = hutch.sh("tr '\\0' ' ' </proc/$PPID/cmdline; exit 7")
    assert outcome.code == 7, outcome
    assert outcome.out.startswith(GUEST)


def test_bytes_pass_both_ways(hutch):
    data = os.urandom(3 << 20)
    assert hutch("exec", "--", "cat", stdin=data).stdout == data


def test_every_tool_works_and_the_changes_come_back(hutch):
    hutch.write("a.txt", "old\n")
    *_, shell, shown, listed, paths, matches, late = hutch.use(
        tool("edit_file", path="a.txt", old_string="old", new_string="new"),
        tool("write_file", path="sub/b.txt", content="b\n"),
        bash("export KEPT=kept"),
        bash('echo "$KEPT $(cat a.txt)"'),
        tool("read_file", path="a.txt"),
        tool("list_dir"),
        tool("glob", pattern="**/b.*"),
        tool("grep", pattern="n.w"),
        bash("sleep 600", timeout=1),
    )
    assert shell.strip() == "kept new"
    assert "new" in shown
    assert "sub" in listed
    assert "sub/b.txt" in paths
    assert "a.txt" in matches
    assert "timed out" in late
    assert hutch("apply").code == 0
    assert (hutch.read("a.txt"), hutch.read("sub/b.txt")) == (b"new\n", b"b\n")
