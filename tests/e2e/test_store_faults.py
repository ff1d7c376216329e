"""The store under kills, crowds, full disks and damage."""

import itertools
import json
import os
import random
import signal
import subprocess
from pathlib import Path

import pytest

from lab.marks import in_both_builds, on, slow
from lab.replies import bash, calls, say
from lab.store import change_store, install_fixture, listed, store_path, stored_messages

SEED = int(os.environ.get("HUTCH_KILL_SEED", "1"))
KILLS = int(os.environ.get("HUTCH_KILLS", "12"))


def refusal(outcome):
    assert outcome.verdict == ("store_error", 6), outcome
    return outcome.json["error"]


@on("native-user")
@in_both_builds
@slow
def test_a_kill_at_any_moment_loses_nothing_that_was_acted_on(hutch, model):
    """A reply has been acted on once its call runs, and any other message once it is sent."""
    chance, numbers = random.Random(SEED), itertools.count()
    ran = hutch.write("ran", "")

    def mark():
        number = next(numbers)
        return bash(f"echo '<{number}>' | tee -a ran; seq {number % 3 * 500}")

    model.script(say("Ready."), then=lambda: calls(mark(), mark()))
    session = hutch.run().json["session"]
    for kill in range(KILLS):
        running = hutch.start("run", "--events", "--context=9000000", "--continue", f"Go {kill}.")
        for _ in range(chance.randrange(25)):
            assert b'"result"' not in running.process.stdout.readline()
        sum(range(chance.randrange(100_000)))  # up to a few milliseconds
        running.signal(signal.SIGKILL)
        running.finish()

        stored = stored_messages(hutch, session)
        stored_calls = json.dumps([each.get("calls") for each in stored])
        assert [line for line in ran.read_text().split() if line not in stored_calls] == []
        texts = {each["text"] for each in stored}
        assert [t for t in model.last.texts("tool") if t[0] == "<" and t not in texts] == []
    assert len(set(ran.read_text().split())) == len(ran.read_text().split()) > KILLS / 2

    model.script(then=say("Done."))
    assert hutch.run("--context=9000000", "--resume", session).verdict == ("done", 0)


@on("native-user")
def test_twenty_processes_make_and_share_one_store(hutch, model):
    model.script(then=say("Done."))
    crowd = [hutch.start("run", "--json", "-f", "-") for _ in range(20)]
    for number, running in enumerate(crowd):
        running.type(f"Task {number}".encode())
    for running in crowd:  # each has been waiting for the end of its task
        running.process.stdin.close()
        running.process.stdin = None
    results = [running.finish().json for running in crowd]
    assert [each["error"] for each in results] == [None] * 20
    assert {each["id"]: (each["title"], each["messages"]) for each in listed(hutch)} == {
        each["session"]: (f"Task {number}", 3) for number, each in enumerate(results)
    }


@pytest.fixture
def small_disk(hutch):
    """hutch's folder becomes a tmpfs, in a mount namespace that each later start joins."""
    script = f"mount -t tmpfs -o size=512k tmpfs {hutch.home} && echo up && read -r _"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", script], **pipes) as holder:
        assert holder.stdout.readline() == b"up\n"
        enter = f'nsenter --mount=/proc/{holder.pid}/ns/mnt --wdns="$PWD" {hutch.program}'
        hutch.program = hutch.write(hutch.root / "enter", f'#!/bin/sh\nexec {enter} "$@"\n')
        hutch.program.chmod(0o755)
        yield Path(f"/proc/{holder.pid}/root{hutch.home}")


@on("native-root")
def test_a_full_disk_stops_the_run_and_destroys_nothing(hutch, model, small_disk):
    def fill():
        with pytest.raises(OSError, match="No space"):
            (small_disk / "filler").write_bytes(bytes(1 << 20))
        return calls(bash("touch acted"))

    model.script(say("Kept."), fill)
    session = hutch.run().json["session"]
    error = refusal(hutch.run("--continue"))
    assert f"{store_path(hutch)}: No space left on device. Free some space" in error
    assert not (hutch.project / "acted").exists()

    fill()
    assert "No space left" in refusal(hutch.run())
    assert [each["role"] for each in stored_messages(hutch, session)] == [
        *("user", "assistant", "user")
    ]
    (small_disk / "filler").unlink()
    model.script(say("Done."))
    assert hutch.run("--continue").code == 0
    assert model.last.texts("assistant") == ["Kept."]


@on("native-root")
def test_a_snapshot_that_does_not_fit_costs_neither_the_run_nor_the_undo(hutch, model, small_disk):
    hutch.write("a", "old")
    model.script(calls(bash("rm a; head -c 1M /dev/urandom >big")), say("Done."))
    outcome = hutch.run()
    assert (outcome.verdict, outcome.json["changes_known"]) == (("done", 0), False)
    assert "no room for snapshots" in hutch("undo").err
    assert os.listdir(hutch.project) == ["big"]
    (hutch.project / "big").unlink()
    assert (hutch("undo").code, hutch.read("a")) == (0, b"old")


@on("native-user")
def test_a_read_only_folder_is_named_and_can_still_be_read(hutch):
    hutch.home.chmod(0o500)
    assert "Permission denied. Make it and its folder writable" in refusal(hutch.run())
    hutch.home.chmod(0o700)
    install_fixture(hutch)
    store_path(hutch).parent.chmod(0o500)
    assert f"{store_path(hutch)}: Permission denied" in refusal(hutch.run())
    assert len(stored_messages(hutch, "k3f9x2")) == 6
    store_path(hutch).parent.chmod(0o700)


@on("native-user")
def test_a_file_that_is_not_a_sound_store_of_ours_is_left_untouched(hutch):
    path = store_path(hutch)

    def expect_refusal(words):
        before = path.read_bytes()
        assert f"{path} is {words}" in refusal(hutch.run())
        assert [hutch("session", *verb).code for verb in (["list"], ["rm", "k3"])] == [6, 6]
        assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])

    install_fixture(hutch)
    sound = path.read_bytes()
    change_store(hutch, "PRAGMA user_version = 1000")
    expect_refusal("from a newer hutch")
    change_store(hutch, "PRAGMA user_version = 0; PRAGMA application_id = 0")
    expect_refusal("another program's")
    for damaged in b"Not a database. " * 100, sound[:5000], sound[:100] + bytes(len(sound) - 100):
        path.write_bytes(damaged)
        expect_refusal("damaged")


@on("native-user")
def test_a_damaged_row_costs_only_itself(hutch, model):
    install_fixture(hutch)
    model.script(then=say("Done."))
    other = hutch.run().json["session"]
    change_store(
        hutch,
        """UPDATE entry SET body = x'7b22ff00' WHERE conversation = 'k3f9x2' AND number = 5;
        UPDATE run SET tools = 7, started_ms = 'x' WHERE conversation = 'k3f9x2';
        UPDATE conversation SET title = x'ff00', updated_ms = 'x', requests = -1e99
            WHERE id = 'k3f9x2';""",
    )
    assert [each["id"] for each in listed(hutch, "--all")] == [other, "k3f9x2"]
    assert "entry 5 of conversation k3f9x2" in refusal(hutch.run("--resume=k3f9x2"))
    for form in "markdown", "json", "atif":
        outcome = hutch("session", "export", "k3f9x2", "--format", form)
        assert (outcome.code, "And the words?" in outcome.out) == (6, True)
    assert hutch.run("--resume", other).code == 0
    assert hutch("session", "rm", "k3f9x2").code == 0
