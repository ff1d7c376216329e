"""Apply and undo, when they are killed, raced by the user, or given a hostile tree."""

import itertools
import os
import resource
import shutil
import signal
import subprocess

import pytest

from lab.hutch import Running
from lab.marks import on, slow
from lab.replies import bash, say
from lab.trees import tree_of
from lab.wait import read_until

pytestmark = on("native-user")


def in_copy(hutch, script):
    outcome = hutch.sh(script, "--mount=copy")
    assert outcome.code == 0, outcome.err


def struck(hutch, call, number, sent, *args):
    """Starts hutch, to be sent a signal at one of its system calls."""
    if not shutil.which("strace"):
        pytest.skip("this test needs strace")
    inject = f"inject={call}:signal={sent.name}:when={number}"
    # LeakSanitizer cannot work in a process that is traced.
    env = hutch.env | {"ASAN_OPTIONS": hutch.env["ASAN_OPTIONS"] + ":detect_leaks=0"}
    process = subprocess.Popen(
        ["strace", "-e", f"trace={call}", "-e", inject, hutch.program, *args],
        cwd=hutch.project,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        **hutch.place.user.popen_arguments,
    )
    return Running(process)


@slow
def test_an_apply_that_is_killed_at_any_sync_or_rename_can_go_either_way(hutch):
    hutch.on_host("echo old >edited; mkdir d; echo old >d/gone")
    before = tree_of(hutch.project)
    in_copy(hutch, "echo new >edited; rm -r d; ln -s edited d; mkdir e; echo new >e/made")
    assert hutch("apply").code == 0
    after = tree_of(hutch.project)
    assert hutch("undo").code == 0

    halfway = 0
    for call in "fsync", "renameat2":
        for number in itertools.count(1):
            if struck(hutch, call, number, signal.SIGKILL, "apply").finish().code == 0:
                assert hutch("undo").code == 0
                break
            if tree_of(hutch.project) not in (before, after):
                halfway += 1
                assert "was interrupted" in hutch("diff").err
            if number % 2:
                assert (hutch("apply").code, tree_of(hutch.project)) == (0, after), (call, number)
            undone = hutch("undo")
            assert undone.code == 0 or "nothing to undo" in undone.err, undone
            assert tree_of(hutch.project) == before, (call, number)
    assert halfway >= 4


def test_an_undo_that_is_killed_spares_what_the_user_edits_next(hutch):
    hutch.on_host("for name in a b c; do echo old >$name; done")
    hutch.use(bash("rm a b; echo agent >c"))
    assert struck(hutch, "renameat2", 2, signal.SIGKILL, "undo").finish().code != 0
    hutch.model.script(say("Done."))
    assert "`hutch undo` finishes it" in hutch.run("--no-store").err
    hutch.write("c", "mine\n")
    refused = hutch("undo", "--json")
    assert (refused.verdict, refused.json["conflicts"]) == (("conflict", 1), ["c"])
    assert hutch("undo", "--force").code == 0
    contents = {path: content for path, (_, _, content) in tree_of(hutch.project).items()}
    assert contents == {b"a": b"old\n", b"b": b"old\n", b"c": b"mine\n"}


def test_edits_before_during_and_after_an_apply_stay(hutch):
    hutch.on_host("seq 9 >f; echo old >a")
    in_copy(hutch, "sed -i s/3/agent/ f; echo new >a")
    hutch.on_host("sed -i s/1/before/ f")

    running = struck(hutch, "fchmod", 1, signal.SIGSTOP, "apply", "--json")
    read_until(running.process.stderr.fileno(), b"stopped by SIGSTOP", b"")
    hutch.on_host("sed -i s/6/during/ f")
    running.signal(signal.SIGCONT)
    raced = running.finish()
    assert (raced.verdict, raced.json["conflicts"]) == (("conflict", 1), ["f"])
    assert "f has changed in the meantime" in raced.err and "--force" not in raced.err
    assert (sorted(os.listdir(hutch.project)), hutch.read("a")) == (["a", "f"], b"old\n")

    assert hutch("apply").code == 0
    assert hutch.read("f").split() == b"before 2 agent 4 5 during 7 8 9".split()
    hutch.on_host("sed -i s/9/after/ f")
    assert hutch("undo").code == 0
    assert hutch.read("f").split() == b"before 2 3 4 5 during 7 8 after".split()


def test_a_file_that_does_not_fit_changes_nothing(hutch):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50000, 50000))
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

    hutch.write("old", "old")
    before = tree_of(hutch.project)
    in_copy(hutch, "rm old; touch a; yes | head -c 99999 >big")
    failed = hutch("apply", preexec_fn=limit)
    assert (failed.code, tree_of(hutch.project)) == (1, before)
    assert "write big: File too large" in failed.err
    assert hutch("apply").code == 0


def test_what_no_snapshot_holds_is_a_conflict_that_force_passes_over(hutch):
    hutch.on_host("echo litter >.gitignore; mkdir d; echo old >d/a")
    in_copy(hutch, "rm -r d; echo new | tee d pipe fine")
    hutch.on_host("echo mine >d/litter; mkfifo pipe")
    refused = hutch("apply", "--json")
    assert (refused.verdict, refused.json["conflicts"]) == (("conflict", 1), ["d", "pipe"])
    assert not (hutch.project / "fine").exists()
    forced = hutch("apply", "--json", "--force").json
    assert (forced["skipped"], forced["overwritten"]) == (["d", "pipe"], [])
    assert (hutch.read("d/litter"), hutch.read("fine")) == (b"mine\n", b"new\n")
    assert (hutch.project / "pipe").is_fifo()


def test_undo_leaves_a_folder_of_litter_and_names_what_it_cannot_replace(hutch):
    hutch.on_host("echo __pycache__ >.gitignore; echo old >was-file")
    hutch.use(bash("mkdir -p d/__pycache__; touch d/a d/__pycache__/a; git init -q r; touch r/a"))
    assert hutch("undo").code == 0
    assert [os.listdir(hutch.project / name) for name in "dr"] == [["__pycache__"], [".git"]]

    hutch.use(bash("rm was-file; git init -q was-file; touch was-file/a other"))
    made = tree_of(hutch.project)
    refused = hutch("undo", "--force")
    assert (refused.code, tree_of(hutch.project)) == (1, made)
    assert "was-file is in the way" in refused.err
    shutil.rmtree(hutch.project / "was-file/.git")
    assert (hutch("undo").code, hutch.read("was-file")) == (0, b"old\n")


def test_what_the_conversation_itself_put_out_of_reach_is_no_conflict(hutch):
    hutch.use(bash("touch a f"), bash("truncate -s 1G f"))
    undone = hutch("undo", "--json")
    assert (undone.code, undone.json["skipped"], os.listdir(hutch.project)) == (0, ["f"], ["f"])


@pytest.fixture
def outside(hutch):
    """A folder beside the project, which must end as it began."""
    folder = hutch.write(hutch.root / "outside/victim", "safe").parent
    before = tree_of(folder)
    yield folder
    assert tree_of(folder) == before


def test_a_hostile_copy_reaches_neither_outside_nor_git(hutch, outside):
    hutch.on_host(f"""git init -q; mkdir swapped; echo old >swapped/victim
        ln -s {outside} door; ln -s {outside}/victim soft
        ln -s .git inner; ln {outside}/victim hard""")
    repository = tree_of(hutch.project / ".git")
    in_copy(
        hutch,
        f"""set -e
        rm door soft inner; mkdir door inner
        echo evil | tee door/victim soft hard inner/config .git/config
        chmod 6777 hard; rm -r swapped; ln -s {outside} swapped
        for name in .GIT 'git~1' '.git ' sub/.git; do
            mkdir -p "$name"; echo evil >"$name/config"
        done
        """,
    )
    assert "git" not in hutch("diff").out.replace("diff --git", "").replace("-.git", "").lower()
    assert hutch("apply").code == 0
    assert tree_of(hutch.project / ".git") == repository
    assert tree_of(hutch.project, with_git=False) == {
        **dict.fromkeys((b"door/victim", b"soft", b"inner/config"), ("file", 0o644, b"evil\n")),
        **dict.fromkeys((b"door", b"inner", b"sub"), ("folder", 0o755, b"")),
        b"hard": ("file", 0o777, b"evil\n"),
        b"swapped": ("link", 0, bytes(outside)),
    }
    assert os.listdir(hutch.project / "sub") == []
    assert hutch("undo").code == 0
    assert hutch.read("swapped/victim") == b"old\n"


def test_a_folder_that_turns_into_a_link_in_mid_apply_is_not_followed(hutch, outside):
    hutch.write("d/victim", "safe")
    in_copy(hutch, "touch a; echo evil | tee d/victim d/new")
    running = struck(hutch, "fchmod", 1, signal.SIGSTOP, "apply", "--json")
    read_until(running.process.stderr.fileno(), b"stopped by SIGSTOP", b"")
    hutch.on_host(f"mv d aside; ln -s {outside} d")
    running.signal(signal.SIGCONT)
    assert running.finish().verdict == ("conflict", 1)
    assert sorted(os.listdir(hutch.project)) == ["aside", "d"]
