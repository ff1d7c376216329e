"""`hutch cp`: files into a workspace and out of it."""

import os
import subprocess

import pytest

from lab.marks import on, on_both
from lab.workspaces import DEV, folders, listed, occupy

pytestmark = pytest.mark.usefixtures("removes_workspaces")

TREE = r"""
mkdir -p tree/empty 'tree/a b'; head -c 3000000 /dev/urandom >'tree/a b/x:y'
printf 'echo ran\r\n' >tree/$(printf 'caf\351'); chmod 750 tree/caf*; ln -s /etc/passwd tree/link
touch -h -d 2001-02-03 tree/* tree
"""


def listing(folder):
    script = "find . -printf '%p %y %m %l %TY\n' | sort; find . -type f -exec cat {} + | wc -c"
    return subprocess.check_output(script, shell=True, cwd=folder)


@on_both
def test_a_tree_comes_back_as_it_went_in_whether_the_workspace_runs_or_not(hutch):
    hutch.on_host(TREE)
    assert hutch.sh("true", *DEV).code == 0
    there = hutch("cp", "tree", "dev:~/new/place/")
    assert (there.code, there.err) == (0, "")
    assert listed(hutch)["dev"]["status"] == "stopped"

    client = occupy(hutch)
    assert hutch("cp", "dev:~/new/place/tree", "back").code == 0
    assert listing(hutch.project / "back") == listing(hutch.project / "tree")
    assert hutch.read("back/a b/x:y") == hutch.read("tree/a b/x:y")
    assert (hutch.project / "back").stat().st_uid == hutch.place.user.uid
    client.type(b"cd ~/new/place/tree && rm -r * && echo mine\n")
    client.expect("mine")


def test_what_is_not_copied_is_named_and_fails_the_command(hutch):
    client = occupy(hutch)
    client.type(b"mkdir -p /tmp/d; echo 1 >/tmp/d/kept; mkfifo '/tmp/d/\033[2J'; echo made\n")
    client.expect("made")
    partial = hutch("cp", "dev:/tmp/d", ".")
    assert partial.code == 1 and "left out" in partial.err and "\033" not in partial.err
    assert os.listdir(hutch.project / "d") == ["kept"]

    for operands in (("dev:absent", "."), ("absent", "dev:/tmp")):
        missing = hutch("cp", *operands)
        assert missing.code == 1 and "absent" in missing.err, missing


def test_it_takes_a_workspace_as_it_is_whatever_the_settings_ask_for(hutch):
    hutch.write("file", "")
    assert hutch("sandbox", "start", "dev", "--net=open").code == 0
    hutch.env |= {"HUTCH_NET": "none", "HUTCH_DENY": "bad.test", "HUTCH_PIDS": "99"}
    copied = hutch("cp", "file", "dev:/tmp")
    assert (copied.code, copied.err) == (0, "")


def test_what_goes_into_a_copy_stays_there_and_hides_no_conversation(hutch):
    hutch.write("file", "old\n")
    given = hutch.write(hutch.root / "given", "given\n")
    assert hutch.sh("echo work >made", *DEV, "--mount=copy").code == 0
    hutch.write("file", "older than the given\n")
    assert hutch("cp", given, "dev:file").code == 0
    assert "+work" in hutch("diff").out
    assert hutch.sh("cat file", *DEV).out == "given\n"
    assert hutch.read("file") == b"older than the given\n"


def test_what_goes_into_a_copy_that_stands_in_for_a_mount_reaches_the_project(hutch):
    given = hutch.write(hutch.root / "given", "given\n")
    assert hutch.sh("true", *DEV, "--mount=rw", "--hide=.env").code == 0
    assert hutch("cp", given, "dev:").code == 0
    assert hutch.read("given") == b"given\n"


@pytest.mark.parametrize(
    ("operands", "code", "said"),
    [
        ((), 2, "hutch cp FILE NAME:PATH"),
        (("a", "./b:c"), 2, "exactly one side"),
        (("dev:a", "dev:b"), 2, "exactly one side"),
        (("a", "..:b"), 2, "name"),
        (("a", "other:b"), 1, "there is no workspace other"),
    ],
)
def test_a_mistake_makes_no_workspace(hutch, operands, code, said):
    refused = hutch("cp", *operands)
    assert refused.code == code and said in refused.err, refused
    assert not folders(hutch)


@on("native-root")
def test_what_would_fill_the_disk_is_refused_and_leaves_no_half_file(hutch):
    assert hutch.sh("truncate -s 1G ~/endless", *DEV).code == 0
    script = 'mount -t tmpfs -o size=4m tmpfs small; "$0" cp dev:~/endless small; ls -A small'
    program, hutch.program = hutch.program, "unshare"
    hutch.mkdir("small")
    outcome = hutch("--mount", "sh", "-c", script, program)
    hutch.program = program
    assert (outcome.out, "would fill the disk" in outcome.err) == ("", True), outcome
