"""A copy's work: how it waits, is applied and is taken back. And the ledger that it is kept in."""

import json
import os
import re
import signal
import time

from lab.marks import on
from lab.replies import bash, calls, say
from lab.trees import tree_of

COPY = "--mount=copy"
SELF_APPLIED = ("--mount=rw", "--hide=secret")
COMMIT = "git -c user.name=a -c user.email=a@a.test commit -q"
DAY_S = 24 * 60 * 60


def in_copy(hutch, script, *options):
    """Returns the id."""
    outcome = hutch.sh(script, COPY, *options)
    assert outcome.code == 0, outcome.err
    return re.findall(r"hutch apply (\w+)", outcome.err)[0]


def names(hutch):
    return sorted(os.listdir(hutch.project))


def ledger_of(hutch, session):
    (path,) = hutch.home.glob(f"**/ledgers/{session}/ledger")
    return path


@on("native-user", "kubernetes")
def test_paths_are_applied_one_by_one_and_each_apply_can_be_undone(hutch):
    in_copy(hutch, "echo a >a; mkdir d; echo b >d/b; echo c >c")
    assert hutch("undo").code == 1
    assert hutch("apply", "--", "a", "typo").code == 1
    assert names(hutch) == []
    assert hutch("apply", "--", "./a", "d/b").code == 0
    assert (names(hutch), hutch("diff", "--json").json["unapplied"]) == (["a", "d"], True)
    hutch.write("a", "mine\n")
    assert hutch("apply", "--", "c").code == 0
    assert (hutch.read("a"), hutch("diff", "--json").json["unapplied"]) == (b"mine\n", False)
    assert hutch("apply", "--json").verdict == ("nothing", 0)
    assert hutch("undo").code == 0
    assert names(hutch) == ["a", "d"]
    assert hutch("apply").code == 0
    assert (hutch.read("a"), hutch.read("c")) == (b"mine\n", b"c\n")


@on("native-user")
def test_a_conflict_writes_nothing_and_undo_gives_back_what_force_overwrote(hutch):
    hutch.write("f", "old\n")
    session = in_copy(hutch, "echo agent >f; touch g")
    in_copy(hutch, "touch later")
    hutch.write("f", "mine\n")
    edited = tree_of(hutch.project)
    assert hutch("apply", session, "--json").verdict == ("conflict", 1)
    assert tree_of(hutch.project) == edited
    assert hutch("apply", session, "--force").code == 0
    assert hutch.read("f") == b"agent\n"
    assert "later" in hutch("diff").out
    assert hutch("undo").code == 0
    assert tree_of(hutch.project) == edited


@on("native-user", "kubernetes")
def test_a_resumed_conversation_has_its_work_and_the_users_edits(hutch, model):
    hutch.use(bash("echo one >a"), options=(COPY, "--setup=touch set-up"))
    hutch.write("mine", "mine\n")
    (seen,) = hutch.use(bash("cat a mine; echo two >>a"), options=(COPY, "--continue"))[1:]
    assert seen.split() == ["one", "mine"]
    if hutch.place.runtime != "kubernetes":  # where the default is no mount, but a copy again
        hutch.use(options=("--continue",))
        assert "made in a copy" in "".join(model.last.texts("user"))
    assert hutch("apply").code == 0
    assert (names(hutch), hutch.read("a")) == (["a", "mine", "set-up"], b"one\ntwo\n")


@on("native-user", "kubernetes")
def test_a_new_sandbox_gets_the_last_snapshot_and_an_interrupt_loses_nothing(hutch, model):
    def after_a_death():
        hutch.guests()[0].kill()
        return calls(bash("true"))

    last = calls(bash("cp a b; echo copied-it; sleep 600"))
    model.script(calls(bash("echo a >a")), after_a_death, last)
    running = hutch.start("run", "--events", COPY, "Work.")
    running.expect('"copied-it')
    running.signal(signal.SIGINT)
    assert [change["path"] for change in running.finish().events[-1]["changes"]] == ["a", "b"]
    assert hutch("apply").code == 0
    assert hutch.read("b") == b"a\n"


@on("native-user", "kubernetes")
def test_a_copy_that_applies_itself_keeps_up_with_the_project(hutch, model):
    def turn(command, answer):
        model.script(calls(bash(command)), say(answer))
        running.type(b"Go on.\n")
        running.expect(answer)

    running = hutch.start(*SELF_APPLIED)
    turn("echo a >a", "First.")
    hutch.await_file("a")
    hutch.write("mine", "mine\n")
    turn("cat a mine >b", "Second.")
    hutch.await_file("b")
    assert hutch.read("b") == b"a\nmine\n"
    assert hutch("undo").code == 0
    turn("ls >/tmp/c; mv /tmp/c c", "Third.")
    assert running.finish().code == 0
    assert hutch.read("c").split() == [b"a", b"mine"]
    assert hutch.sh("true", *SELF_APPLIED).code == 0
    assert hutch("undo").code == 0
    assert names(hutch) == ["a", "mine"]


@on("native-user")
def test_a_workspace_keeps_its_copy_and_each_client_answers_for_its_own_work(hutch):
    in_copy(hutch, "touch a", "--workspace=plain")
    in_copy(hutch, "cp a b", "--workspace=plain")
    assert hutch("--workspace=plain").code == 0
    assert hutch("apply").code == 0
    assert names(hutch) == ["b"]

    options = ("--workspace=live", *SELF_APPLIED)
    assert hutch.sh("echo one >c", *options).code == 0
    hutch.on_host("rm b; echo mine >>c")
    assert hutch.sh("ls; echo two >>c", *options).out == "c\n"
    assert hutch.read("c") == b"one\nmine\ntwo\n"


@on("native-user")
def test_what_git_would_obey_is_named_and_never_applied_unasked(hutch):
    hutch.on_host("git init -q; git config core.hooksPath hooks")
    plant = "mkdir hooks .hutch; touch hooks/pre-commit .hutch/config.toml plain"
    held = hutch.sh(plant, *SELF_APPLIED)
    assert (held.code, names(hutch)) == (125, [".git"])
    assert "hooks/pre-commit" in held.err
    applied = hutch("apply", "--json")
    assert applied.json["obeyed"] == [".hutch/config.toml", "hooks/pre-commit"]
    assert "will obey" in applied.err


@on("native-user", "kubernetes")
def test_commits_come_back_by_the_command_that_is_shown(hutch):
    hutch.env["HUTCH_HOME"] = str(hutch.mkdir(hutch.root / "it's $HOME"))
    hutch.on_host(f"git init -qb main; {COMMIT} --allow-empty -m first")
    told = hutch.sh(f"{COMMIT} --allow-empty -m second", COPY).err
    assert hutch("session", "rm", in_copy(hutch, "touch a")).code == 0
    hutch.on_host(re.findall("git fetch .*", told)[0])
    hutch.on_host("git log --all --format=%s | grep -q second")


@on("native-user")
def test_the_ledger_has_its_first_format_and_refuses_a_later_one(hutch):
    session = in_copy(hutch, "touch a", "--hide=a b")
    assert hutch("apply").code == 0
    ledger = ledger_of(hutch, session)
    text = ledger.read_text()
    assert re.sub(r"[0-9a-f]{40}|\d{13}", "N", text).splitlines() == [
        "hutch ledger 1",
        '{"kind":"turn","time_ms":N,"message":0,"hidden":["a%20b"],"excluded":[]}',
        '{"kind":"step","time_ms":N,"trees":["N","N"],"in_copy":true}',
        '{"kind":"apply","time_ms":N,"trees":["N","N"],"of":[1]}',
    ]
    for changed, complaint in [
        (text.replace("ledger 1", "ledger 2"), "format 2"),
        (text.replace("[1]", "[7]"), "damaged"),
    ]:
        ledger.write_text(changed)
        assert complaint in hutch("undo").err
        assert ledger.read_text() == changed
    ledger.write_text(text + '{"kind":"un')
    assert hutch("undo").code == hutch("undo", "--redo").code == 0
    assert names(hutch) == ["a"]


@on("native-user")
def test_fifty_later_conversations_with_changes_push_one_out(hutch):
    oldest = in_copy(hutch, "touch a")
    assert hutch("apply").code == 0
    ledger = ledger_of(hutch, oldest)
    later = re.sub(r'(?<="time_ms":)\d+', str(int(1000 * time.time()) + 1), ledger.read_text())

    def add_ledger(name, text):
        hutch.write(ledger.parent.with_name(name) / "ledger", text)

    for number in range(49):
        add_ledger(f"copy{number}", later)
    add_ledger("idle", "".join(later.splitlines(keepends=True)[:2]))
    assert (hutch("prune").code, ledger.exists()) == (0, True)
    add_ledger("last", later)
    assert (hutch("prune").code, ledger.exists()) == (0, False)
    assert (hutch("undo", "copy0").code, names(hutch)) == (0, [])


@on("native-user")
def test_old_snapshots_go_by_themselves_but_unapplied_work_only_when_named(hutch):
    def stored_bytes():
        return sum(path.stat().st_size for path in hutch.home.rglob("*") if path.is_file())

    def age(session):
        ledger = ledger_of(hutch, session)
        then = json.dumps(int(1000 * (time.time() - 31 * DAY_S)))
        ledger.write_text(re.sub(r'(?<="time_ms":)\d+', then, ledger.read_text()))

    applied = in_copy(hutch, "head -c 900000 /dev/urandom >applied")
    assert hutch("apply").code == 0
    (hutch.project / "applied").unlink()
    waiting = in_copy(hutch, "head -c 400000 /dev/urandom >waiting")
    age(applied)
    age(waiting)
    recent = in_copy(hutch, "touch recent")
    assert hutch("apply").code == 0
    assert stored_bytes() > 1300000

    os.utime(hutch.home / "snapshots.pruned", (0, time.time() - DAY_S - 1))
    assert hutch.sh("true", COPY).code == 0
    assert [hutch("diff", each).code for each in (applied, waiting, recent)] == [1, 0, 0]
    assert 400000 < stored_bytes() < 900000
    assert hutch("session", "rm", waiting).code == 0
    assert stored_bytes() < 400000
    assert hutch("undo", recent).code == 0
