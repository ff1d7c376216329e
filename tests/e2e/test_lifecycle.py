"""However a run ends, its sandbox goes; however the sandbox ends, the run says so."""

import os
import signal
from pathlib import Path

import pytest

from lab.marks import everywhere
from lab.replies import bash, calls, say, stall
from lab.wait import eventually

pytestmark = everywhere

BUSY = bash("(setsid sleep 600 &); trap '' TERM INT HUP; touch started; sleep 600")


def sockets(hutch):
    return [path for path in hutch.runtime_dir.rglob("*") if path.is_socket()]


@pytest.fixture
def busy(hutch, model):
    """A run in the middle of a command that does not want to stop."""
    model.script(calls(BUSY))
    running = hutch.start("run", "--json", "Work.")
    hutch.await_file("started")
    assert hutch.guests() != []
    assert len(hutch.containers()) == (hutch.place.runtime == "docker")
    return running


def test_a_normal_exit_takes_background_jobs_with_it(hutch):
    hutch.use(bash("(setsid sleep 600 &); nohup sleep 600 &"))
    assert hutch.leftovers() == []
    assert sockets(hutch) == []


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_during_a_command_interrupts_the_run(hutch, busy, name):
    busy.signal(signal.Signals[name])
    assert busy.finish().verdict == ("interrupted", 128 + signal.Signals[name])
    assert hutch.leftovers() == []
    assert sockets(hutch) == []


def test_a_signal_while_the_model_is_silent_interrupts_the_run(hutch, model):
    model.script(stall())
    running = hutch.start("run", "--json", "Work.")
    assert eventually(lambda: model.requests)
    running.signal(signal.SIGINT)
    assert running.finish().verdict == ("interrupted", 130)


def test_killing_the_client_leaves_nothing(hutch, busy):
    busy.signal(signal.SIGKILL)
    assert hutch.leftovers() == []
    assert sockets(hutch) == []


def test_killing_the_keeper_fails_exec_and_leaves_nothing(hutch):
    running = hutch.start("exec", "--", "sh", "-c", "echo ready; sleep 600")
    running.expect("ready")
    hutch.keeper().kill()
    outcome = running.finish()
    assert (outcome.code, "keeper" in outcome.err) == (125, True)
    assert hutch.leftovers() == []


def test_killing_both_at_once_leaves_nothing(hutch, busy):
    keeper = hutch.keeper()
    os.kill(keeper.pid, signal.SIGSTOP)  # so that it has no moment to tidy up in
    busy.signal(signal.SIGKILL)
    keeper.kill()
    assert hutch.leftovers() == []


@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_signal_during_the_start_leaves_nothing(hutch, name):
    running = hutch.start("exec", "--", "sleep", "600")
    assert eventually(lambda: len(hutch.processes()) > 1)
    running.signal(signal.Signals[name])
    assert running.finish().code in (128 + signal.Signals[name], -signal.Signals[name])
    assert hutch.leftovers() == []


def test_closing_the_terminal_leaves_nothing(hutch, model):
    model.script(calls(BUSY))
    _, terminal = hutch.on_terminal()
    terminal.type("Work.\r")
    hutch.await_file("started")
    terminal.close()
    assert hutch.leftovers() == []


def test_a_command_that_kills_all_it_can_does_not_end_the_sandbox(hutch):
    inside = "grep -q hutch-guest /proc/1/cmdline"
    *_, result = hutch.use(bash(f"{inside} && kill -KILL -1 1"), bash("echo alive"))
    assert result.strip() == "alive"


def test_the_keeper_has_a_session_of_its_own_and_no_model_key(hutch, model):
    hutch.env |= {"HUTCH_API_KEY": "canary-1", "LM_STUDIO_API_KEY": "canary-2"}
    model.script(say("Ready."))
    running = hutch.start()
    running.type(b"Hello.\n")
    running.expect("Ready.")
    keeper = hutch.keeper()
    assert keeper.session == keeper.pid
    assert "HUTCH_HOME=" in keeper.read("environ")
    assert "canary" not in keeper.read("environ") + keeper.read("cmdline")


def test_two_sandboxes_at_once_do_not_disturb_each_other(hutch):
    first = hutch.start("exec", "--", "sh", "-c", "touch /tmp/first; echo ready; cat")
    first.expect("ready")
    assert hutch.sh("test -e /tmp/first").code == 1
    assert first.finish(b"still here\n").out == "ready\nstill here\n"


def test_no_mount_is_made_on_the_host(hutch, busy):
    assert str(hutch.root) not in Path("/proc/self/mountinfo").read_text()
