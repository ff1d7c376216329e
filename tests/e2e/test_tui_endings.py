"""However the terminal UI ends or pauses, the terminal is as it was found."""

import os
import signal
import termios
import time

import pytest

from lab.replies import bash, calls, delta, say, stall
from lab.tmux import IDLE, SHELL_PROMPT
from lab.wait import eventually

BUSY = bash("touch started; sleep 600")


def assert_restored(tmux):
    tmux.await_shell()
    assert tmux.modes() == tmux.first_modes
    assert tmux.ask("cursor_flag") + tmux.ask("wrap_flag") == "11"
    tmux.paste("pasted")
    assert "200~" not in tmux.expect("pasted")
    tmux.press("C-u")


@pytest.mark.parametrize("keys", ["\x04", "quit\r", "/exit\r", "text\x03\x03"])
def test_leaving(tmux, keys):
    tmux.start()
    tmux.type(keys)
    assert tmux.exit_code() == 0
    assert IDLE not in tmux.history()
    assert_restored(tmux)


def test_one_ctrl_c_only_clears_the_text(model, tmux):
    model.script(say("Hello."))
    tmux.start()
    tmux.type("wrong\x03also wrong\x03Hi.\r")
    tmux.expect("Hello.")
    assert model.last.texts("user")[-1].endswith("\nHi.")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGABRT])
def test_a_signal_in_a_turn(hutch, model, tmux, number):
    model.script(calls(BUSY))
    tmux.start(lead="ulimit -c 0;")
    tmux.send("Work.")
    hutch.await_file("started")
    os.kill(tmux.client().pid, number)
    assert tmux.exit_code() == 128 + number
    assert_restored(tmux)


def test_a_start_shows_its_setup_and_can_be_stopped_or_fail(tmux):
    tmux.launch("--setup=echo step-$((6*7)); sleep 600")
    tmux.expect("step-42", "Esc stops")
    tmux.type("Early words\x03")
    assert tmux.exit_code() == 130
    assert "Not sent: Early words" in tmux.screen()
    tmux.launch("--resume=zzz")
    tmux.wait_until(lambda screen: "zzz" in screen.partition("\nhutch: ")[2])
    assert tmux.exit_code() == 2
    assert_restored(tmux)


def test_suspending_gives_the_terminal_back_until_fg(model, tmux):
    model.script(say("Hello."))
    tmux.start()
    tmux.type("Half\x1a")
    assert_restored(tmux)
    tmux.send("bg")
    tmux.send("fg")
    tmux.expect("› Half")
    tmux.send(" and half.")
    tmux.expect("Hello.", IDLE)
    assert model.last.texts("user")[-1].endswith("\nHalf and half.")

    client = tmux.client()
    os.kill(client.pid, signal.SIGTSTP)
    tmux.await_shell()
    tmux.send("kill %1; kill -CONT %1")
    assert eventually(lambda: not client.argv)
    assert tmux.modes() == tmux.first_modes


def test_a_terminal_that_takes_no_output_does_not_hold_up_sigterm(hutch, model):
    model.script(stall(delta(content="A line.")))
    running, terminal = hutch.on_terminal()
    terminal.type("Talk.\r")
    terminal.expect("A line.")
    termios.tcflow(terminal.device, termios.TCOOFF)
    running.process.terminate()
    assert running.wait() == 128 + signal.SIGTERM
    assert terminal.modes() == terminal.first_modes


def test_an_idle_prompt_never_wakes(tmux):
    tmux.start()
    client = tmux.client()

    def effort():
        """Its time on a processor, and how often it has left one."""
        return client.read("stat").split()[13:15], client.read("status").partition("voluntary")[2]

    def sleeps_on():
        before = effort()
        time.sleep(0.25)  # longer than the spinner's beat
        return effort() == before

    assert eventually(sleeps_on)


@pytest.mark.parametrize("lead", ["TERM=dumb", "echo Hi. |"])
def test_a_dumb_terminal_and_a_pipe_get_the_plain_prompt(model, tmux, lead):
    model.script(say("**Hello.**"))
    tmux.launch(lead=lead)
    if lead == "TERM=dumb":
        tmux.expect("\n>")
        tmux.type("Hi.\rexit\r")
    tmux.expect("**Hello.**", SHELL_PROMPT)
