"""Snapshots of a live mount: what counts as the agent's, and how it is shown and taken back."""

import json
import os
import signal
import subprocess
import time

import pytest

from lab.marks import on
from lab.replies import bash, calls, say, tool
from lab.trees import tree_of

pytestmark = on("native-user")

TEN_LINES = "".join(f"line {n}\n" for n in range(10))


def work(hutch, *commands, options=()):
    hutch.model.script(*(calls(bash(command)) for command in commands), say("Done."))
    outcome = hutch.run(*options)
    assert outcome.verdict == ("done", 0), outcome.err
    return outcome


def kinds(outcome):
    return {change["path"]: change["kind"] for change in outcome.json["changes"]}


def names(hutch):
    return sorted(os.listdir(hutch.project))


def test_a_run_reports_its_changes_and_the_next_command(hutch):
    hutch.on_host("echo a >a; echo b >b; echo c >c")
    command = "rm a; echo more >>b; mkdir d; touch d/e \"$(printf '\\377')\"; touch t; rm t"
    outcome = work(hutch, command, options=("--check=chmod +x c",))
    assert kinds(outcome) == {
        "a": "deleted",
        "b": "modified",
        "c": "modified",
        "d/e": "added",
        "\ufffd": "added",
    }
    assert "2 files added, 2 modified, 1 deleted" in outcome.err
    assert "hutch undo" in outcome.err
    assert hutch("diff", "--json").json["changes"] == outcome.json["changes"]
    assert hutch("diff", "--stat", "--", "b", hutch.project / "d/").out.split() == [
        *("modified", "+1", "-0", "b"),
        *("added", "+0", "-0", "d/e"),
    ]
    assert hutch("diff", "--", "../x").code == 2
    assert hutch("diff", "b").code == 1
    assert hutch("run", "--json").json["changes"] == []


def test_a_terminal_gets_colours_and_no_escape_from_a_file(hutch):
    work(hutch, r"printf 'hi \033[2J\r\n' >a; printf '\0' >b; echo the-end >c")
    running, terminal = hutch.on_terminal("diff")
    shown = terminal.expect("the-end")
    assert running.wait() == 0
    assert "\x1b[32m+hi ^[[2J^M\x1b[m" in shown
    assert "literal" not in shown
    assert hutch("diff", "--stat", "--", "b").out.split() == ["added", "binary", "b"]
    assert b"+hi \x1b[2J\r\n" in hutch("diff").stdout


def test_the_users_edits_before_between_and_after_the_calls_stay(hutch, model):
    def edit(old, new, then):
        def step():
            hutch.write("f", hutch.read("f").replace(old, new))
            hutch.write(new.decode(), "mine")
            return then

        return step

    hutch.write("f", TEN_LINES)
    model.script(
        edit(b"line 0", b"early", calls(bash("sed -i 's/line 2/agent/' f"))),
        edit(b"line 4", b"between", calls(bash("sed -i 's/line 6/agent/' f"))),
        edit(b"line 8", b"late", say("Done.")),
    )
    assert kinds(hutch.run()) == {"f": "modified"}
    assert "between" not in hutch("diff").out
    assert hutch("undo").code == 0
    assert hutch.read("f").decode() == (
        TEN_LINES.replace("line 0", "early").replace("line 4", "between").replace("line 8", "late")
    )
    assert names(hutch) == ["between", "early", "f", "late"]


def test_what_changes_during_a_question_is_the_users(hutch, model):
    model.script(calls(tool("write_file", path="a", content="a"), bash("touch b")), say("Done."))
    running, terminal = hutch.on_terminal("run", "--ask=bash", "Work.")
    terminal.expect("touch b")
    hutch.write("mine", "mine")
    terminal.expect("]")
    terminal.type("y\n")
    assert running.wait() == 0
    assert kinds(hutch("diff", "--json")) == {"a": "added", "b": "added"}


def test_a_file_tool_answers_only_for_its_own_file(hutch, model):
    """A loop stands in for a user who saves at just that moment."""
    hutch.on_host("echo old >target; ln -s target link; echo old >one; ln one two")
    busy = subprocess.Popen(["sh", "-c", "while :; do echo >>busy; done"], cwd=hutch.project)
    try:
        hutch.use(tool("write_file", path="d/new", content="new"))
    finally:
        busy.kill()
        busy.wait()
    assert kinds(hutch("diff", "--json")) == {"d/new": "added"}
    hutch.use(*(tool("write_file", path=path, content="new") for path in ("link", "one")))
    assert sorted(kinds(hutch("diff", "--json"))) == ["one", "target", "two"]


def test_a_conflict_writes_nothing_and_force_can_be_taken_back(hutch):
    hutch.write("f", "old\n")
    work(hutch, "echo agent >f; touch g")
    hutch.write("f", "mine\n")
    edited = tree_of(hutch.project)
    refused = hutch("undo", "--json")
    assert (refused.verdict, refused.json["conflicts"]) == (("conflict", 1), ["f"])
    assert "  f\n" in refused.err
    assert hutch("undo", "--force", "--dry-run").code == 0
    assert tree_of(hutch.project) == edited

    assert hutch("undo", "--force", "--json").json["overwritten"] == ["f"]
    assert (names(hutch), hutch.read("f")) == (["f"], b"old\n")
    hutch.write("f", "mine again\n")
    assert hutch("undo", "--redo").code == 1
    assert hutch("undo", "--redo", "--force").code == 0
    assert tree_of(hutch.project) == edited
    assert hutch("undo").code == 0
    assert (names(hutch), hutch.read("f")) == (["f"], b"mine again\n")


def test_a_file_that_the_user_has_put_back_is_no_conflict(hutch):
    hutch.write("f", "old\n")
    work(hutch, "echo one >f; touch g", "echo two >f")
    hutch.write("f", "old\n")
    assert hutch("undo").code == 0
    assert names(hutch) == ["f"]


def test_turns_go_one_by_one_and_the_model_is_told_once(hutch, model):
    session = work(hutch, "touch one").json["session"]
    assert kinds(work(hutch, "touch two", options=("--continue",))) == {"two": "added"}
    work(hutch, "touch t", "rm t", options=("--continue",))
    assert hutch("undo").code == 0
    assert names(hutch) == ["one"]
    assert list(kinds(hutch("diff", "--json"))) == ["one"]
    assert list(kinds(hutch("diff", "--json", "--all"))) == ["one", "two"]
    assert hutch("apply").code == 0
    assert names(hutch) == ["one", "two"]
    assert hutch("undo").code == 0

    work(hutch, options=("--continue",))
    work(hutch, "touch three", options=("--continue",))
    (news,) = [text for text in model.last.texts("user") if "undone" in text]
    assert news.count("undone your latest changes to: two.") == 1
    assert hutch("undo", session[:4]).code == 0
    assert names(hutch) == []
    assert hutch("undo", "--json").verdict == ("nothing", 1)
    assert hutch("apply", session, cwd=hutch.root).code == 0
    assert names(hutch) == ["one", "three"]


def test_an_open_conversation_can_be_undone_between_its_turns_only(hutch, model):
    waits = "touch a; until [ -e go ]; do sleep 0.01; done; rm go"
    model.script(calls(bash(waits)), say("First."), say("Second."))
    running = hutch.start()
    running.type(b"One.\n")
    hutch.await_file("a")
    assert "is at work" in hutch("undo").err
    assert hutch("diff").code == 0
    hutch.write("go", "")
    running.expect("First.")
    assert hutch("undo").code == 0
    assert running.finish(b"Two.\n").code == 0
    assert "undone" in "".join(model.last.texts("user"))
    assert names(hutch) == []


@pytest.mark.parametrize("option", ["--no-snapshot", "--tools=read_file"])
def test_a_conversation_with_no_changes_does_not_pass_for_the_one_before(hutch, model, option):
    work(hutch, "touch first", options=("--no-store",))
    first = hutch("diff", "--json")
    assert list(kinds(first)) == ["first"]
    second = work(hutch, "touch second", options=(option,))
    assert (kinds(second), second.json["changes_known"]) == ({}, option != "--no-snapshot")
    refused = hutch("undo")
    assert (hutch("diff").out, refused.code) == ("", 1)
    assert refused.err.endswith(f"hutch undo {first.json['session']}\n")
    assert "first" in names(hutch)


def test_no_snapshot_and_exec_keep_nothing(hutch):
    work(hutch, "touch a", options=("--no-snapshot", "--no-store"))
    assert hutch.sh("touch b").code == 0
    assert not list(hutch.home.iterdir())
    assert hutch("undo").code == 1
    for other in ("--patch=p", "--mount=copy"):
        assert hutch.run("--no-snapshot", other).verdict == ("usage_error", 2)


@pytest.mark.parametrize("ending", ["interrupt", "sandbox"])
def test_a_command_that_is_cut_short_can_be_undone(hutch, model, ending):
    model.script(calls(bash("touch a; sleep 600")), then=say("Done."))
    running = hutch.start("run", "--json", "Work.")
    hutch.await_file("a")
    if ending == "interrupt":
        running.signal(signal.SIGINT)
    else:
        hutch.guests()[0].kill()
    assert kinds(running.finish()) == {"a": "added"}
    hutch.write("mine", "")
    assert hutch("undo").code == 0
    assert names(hutch) == ["mine"]


def test_after_a_kill_undo_loses_nothing_and_spares_later_conversations(hutch, model):
    hutch.on_host("touch old other")
    model.script(calls(bash("rm old; sleep 0.5; touch a; sleep 600")))
    running = hutch.start("run", "Work.")
    hutch.await_file("a")
    running.kill()
    assert not hutch.leftovers()
    (killed,) = json.loads(hutch("session", "list", "--json").out)
    time.sleep(0.5)  # what is written sooner could still be the command's
    hutch.write("mine", "")
    work(hutch, "touch later; rm other")
    undone = hutch("undo", killed["id"])
    assert (undone.code, names(hutch)) == (0, ["later", "mine", "old"])
    assert "was killed" in undone.err
    assert hutch("undo", "--redo").code == 0
    assert names(hutch) == ["a", "later", "mine"]


def test_what_the_agent_shuts_its_owner_out_of_can_be_undone(hutch):
    hutch.on_host("mkdir -p d/e x; for f in f kept d/a d/e/b x/c; do echo old >$f; done")
    hutch.on_host("echo key >private; chmod 0 private")
    untouched = (hutch.project / "private").stat().st_ctime_ns
    work(hutch, "chmod 0 kept")
    before = tree_of(hutch.project)
    shuts = "echo new | tee f d/e/b >n; chmod 0 f n d/e/b d/e d/a d; chmod 644 x; chmod 0 ."
    outcome = work(hutch, shuts, "touch later", options=("--continue",))
    assert sorted(kinds(outcome)) == ["d/a", "d/e/b", "f", "later", "n"]
    shut = tree_of(hutch.project)
    assert [shut[path][1] for path in (b"f", b"d", b"d/e/b", b"x")] == [0, 0, 0, 0o644]
    for args, wanted in [("--dry-run", shut), ("--json", before), ("--redo", shut)]:
        assert (hutch("undo", args).code, tree_of(hutch.project)) == (0, wanted)
    assert (hutch.project / "private").stat().st_ctime_ns == untouched


def test_the_agents_fifos_go_and_the_users_stay(hutch):
    hutch.on_host("mkdir -p e/e; echo old | tee f >e/e/f; mkfifo mine")
    work(hutch, "touch g; mkdir d", "rm -r e f g; mkfifo e f g d/pipe")
    assert hutch("undo", "--json").json["skipped"] == []
    assert (names(hutch), hutch.read("f") + hutch.read("e/e/f")) == (
        ["e", "f", "mine"],
        b"old\n" * 2,
    )


def test_the_only_copy_of_an_ignored_file_is_not_deleted(hutch):
    hutch.on_host("echo .env >.gitignore; echo key >.env; echo old >a; sleep 0.06")
    work(hutch, "mv .env env.old; mv a b; echo new >c; touch -d 2001-01-01 c")
    hutch.write("a", "old\n")
    assert hutch("undo", "--json").json["conflicts"] == ["env.old"]
    assert hutch("undo", "--json", "--force", "--dry-run").json["overwritten"] == ["env.old"]
    hutch.on_host("mv env.old .env")
    assert (hutch("undo").code, names(hutch)) == (0, [".env", ".gitignore", "a"])


def test_undo_names_a_conversation_whose_commands_ran_at_the_same_time(hutch, model):
    earlier = work(hutch, "touch early").json["session"]
    model.script(calls(bash("touch a; until [ -e b ]; do sleep 0.01; done")), then=say("Done."))
    running = hutch.start("run", "--json", "Work.")
    hutch.await_file("a")
    model.script(calls(bash("touch b")), then=say("Done."))
    rival = hutch.run().json["session"]
    undone = hutch("undo", running.finish().json["session"])
    assert (names(hutch), rival in undone.err, earlier in undone.err) == (["early"], True, False)


def test_the_user_is_told_what_undo_cannot_restore(hutch):
    hutch.on_host("printf '.env\\nout\\n' >.gitignore; echo key >.env; truncate -s 1G huge")
    outcome = work(hutch, "rm .env; touch a out", "touch b")
    assert kinds(outcome) == {"a": "added", "b": "added"}
    told = [
        line.rpartition(": ")[2] for line in outcome.err.splitlines() if "cannot restore" in line
    ]
    assert told == ["huge", ".env"]
    assert hutch("undo", "--json").json["skipped"] == [".env", "out"]
    assert names(hutch) == [".gitignore", "huge", "out"]


def test_with_no_room_for_snapshots_a_live_mount_goes_on_and_a_copy_does_not_start(hutch):
    hutch.home.chmod(0o500)
    outcome = work(hutch, "touch a", "touch b", options=("--no-store",))
    assert (outcome.err.count("undo is off"), outcome.json["changes_known"]) == (1, False)
    assert names(hutch) == ["a", "b"]
    assert hutch.run("--no-store", "--mount=copy").verdict == ("sandbox_error", 125)
    hutch.model.script(calls(bash("touch c")), say("Done."))
    assert hutch.run("--no-store", "--patch=p").verdict == ("store_error", 6)


def test_a_patch_is_checked_first_and_written_through_no_link(hutch, model):
    victim = hutch.write(hutch.root / "victim", "safe")
    hutch.on_host("ln -s .. up")
    for bad in ("missing/p", ".", "up/p", "-"):
        assert hutch.run("--patch", bad).verdict == ("usage_error", 2)
    assert not model.requests

    (hutch.project / "p").symlink_to(victim)
    work(hutch, f"echo new >a; ln -sf {victim} p", options=("--patch=p",))
    assert victim.read_text() == "safe"
    assert hutch.read("p") == hutch("diff").stdout != b""
    work(hutch, options=("--patch", victim))
    assert victim.read_text() == ""
