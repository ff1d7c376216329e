"""The plain interactive prompt, through pipes and on a terminal."""

import pytest

from lab.marks import everywhere
from lab.replies import bash, calls, delta, http_error, say, stall
from lab.terminal import CTRL_C, CTRL_D
from lab.wait import eventually


@everywhere
def test_piped_lines_are_turns_in_one_conversation_and_one_sandbox(hutch, model):
    model.script(
        calls(bash("cd /tmp; echo kept >note")),
        say("Noted."),
        calls(bash("cat note")),
        say("Read."),
    )
    outcome = hutch(stdin=b"Note it.\n\nRead it.")
    assert (outcome.code, outcome.out.split()) == (0, ["Noted.", "Read."])
    assert model.last.texts("user")[1] == "Read it."
    assert model.last.texts("tool")[1].strip() == "kept"


@pytest.mark.parametrize("word", [b"exit", b"quit"])
def test_a_word_leaves(hutch, model, word):
    model.script(say("Hello."))
    assert hutch("tui", stdin=b"Hi.\n" + word + b"\nNever sent.\n").code == 0


def test_end_of_input_leaves_a_terminal(hutch, model):
    model.script(say("Hello."))
    running, terminal = hutch.at_plain_prompt()
    terminal.type("Hi.\n")
    terminal.expect("Hello.")
    terminal.type(CTRL_D)
    assert running.finish().code == 0


def test_a_model_error_does_not_end_the_conversation(hutch, model):
    model.script(calls(bash("true")), http_error(400, "not today"), say("Better."))
    running, terminal = hutch.at_plain_prompt()
    terminal.type("First.\n")
    terminal.expect("not today")
    terminal.type("Second.\nexit\n")
    terminal.expect("Better.")
    assert running.finish().code == 0


def interrupt(terminal):
    terminal.type(CTRL_C)
    terminal.expect("nterrupted")


@everywhere
def test_ctrl_c_stops_the_command_and_the_calls_after_it_but_not_the_sandbox(hutch, model):
    model.script(
        calls(
            bash("sleep 600 & echo $! >/tmp/earlier; echo first"),
            bash("echo $$ >/tmp/stopped; touch started; exec sleep 600"),
            bash("touch third"),
        ),
        calls(bash("for job in earlier stopped; do kill -0 $(</tmp/$job) 2>&- && echo $job; done")),
        say("Still here."),
    )
    running, terminal = hutch.at_plain_prompt()
    terminal.type("Work.\n")
    hutch.await_file("started")
    interrupt(terminal)
    terminal.type("Look.\nexit\n")
    terminal.expect("Still here.")
    assert running.finish().code == 0
    first, _, _, alive = model.last.texts("tool")
    assert first.strip() == "first"
    assert alive.split()[0] == "earlier"
    assert "stopped" not in alive
    assert not (hutch.project / "third").exists()


@pytest.mark.parametrize("so_far", [[], [delta(content="Let me th")]], ids=["silent", "talking"])
def test_ctrl_c_stops_the_model_and_the_history_stays_sound(hutch, model, so_far):
    model.script(stall(*so_far), say("Second answer."))
    running, terminal = hutch.at_plain_prompt()
    terminal.type("First question.\n")
    assert eventually(lambda: model.requests)
    interrupt(terminal)
    terminal.type("Second question.\nexit\n")
    terminal.expect("Second answer.")
    assert running.finish().code == 0
    assert model.last.texts("user")[-1].endswith("Second question.")


def test_text_is_shown_while_it_streams(hutch, model):
    model.script(stall(delta(content="Early words")))
    running, terminal = hutch.at_plain_prompt()
    terminal.type("Ask.\n")
    terminal.expect("Early words")
    assert running.process.poll() is None


@pytest.mark.parametrize("command", [(), ("run", "-v", "Ask.")], ids=["prompt", "run"])
def test_no_escape_from_the_model_or_the_sandbox_reaches_the_screen(hutch, model, command):
    title, clear = "\x1b]0;title\x07", "\x9b2J"
    hutch.write("trap", f"{title}{clear}\n")
    model.script(
        calls(bash(f"cat trap # {title}")), say(title[:1], title[1:], clear, " That is all.")
    )
    _, terminal = hutch.on_terminal(*command) if command else hutch.at_plain_prompt()
    terminal.type("Ask.\n")
    screen = terminal.expect("That is all.")
    assert "cat trap" in screen
    assert "\x1b]" not in screen
    assert "\x9b" not in screen
