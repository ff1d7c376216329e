"""`hutch exec`: one program in a sandbox, through pipes or a terminal."""

import json
import random
import signal

import pytest

from lab.marks import conformance
from lab.terminal import CTRL_C

pytestmark = conformance


def test_streams_and_status_pass_through(hutch):
    outcome = hutch.sh("echo out; echo err >&2; exit 7", "--mount=none")
    assert (outcome.out, outcome.err, outcome.code) == ("out\n", "err\n", 7)


def test_arguments_arrive_untouched(hutch):
    words = ["two words", "", "$HOME", "*", "--json", "a\nb", "é'\""]
    outcome = hutch("exec", "--", "printf", "[%s]", *words)
    assert outcome.out == "".join(f"[{word}]" for word in words)


def test_binary_data_flows_both_ways_at_once(hutch):
    data = random.Random(1).randbytes(20_000_000)
    outcome = hutch("exec", "--", "cat", stdin=data)
    assert outcome.code == 0
    assert outcome.stdout == data


def test_output_arrives_while_input_is_open(hutch):
    running = hutch.start("exec", "--", "cat")
    running.type(b"ping\n")
    running.expect("ping\n")
    assert running.finish(b"pong\n").out == "ping\npong\n"


def test_it_ends_with_the_program_though_input_stays_open(hutch):
    running = hutch.start("exec", "--", "true")
    assert running.wait() == 0


def test_it_ends_when_nobody_reads_any_more(hutch):
    running = hutch.start("exec", "--", "yes")
    running.expect("y\n")
    running.process.stdout.close()
    assert running.wait() in (128 + signal.SIGPIPE, -signal.SIGPIPE)


def test_with_no_command_a_shell_reads_the_input(hutch):
    outcome = hutch("exec", stdin=b"echo $((6 * 7))\nexit 3\n")
    assert (outcome.out, outcome.code) == ("42\n", 3)


@pytest.mark.parametrize(("name", "code"), [("no-such-program", 127), ("./notes.txt", 126)])
def test_a_program_that_cannot_start_exits_as_in_a_shell(hutch, name, code):
    hutch.write("notes.txt", "not a program\n")
    outcome = hutch("exec", "--", name)
    assert outcome.code == code
    assert name in outcome.err


def test_death_by_signal_is_128_plus_its_number(hutch):
    assert hutch.sh("kill -KILL $$").code == 128 + signal.SIGKILL


def test_a_timeout_is_124(hutch):
    assert hutch.sh("trap '' TERM; sleep 600", "--timeout", "0.5").code == 124


@pytest.mark.parametrize("name", ["INT", "TERM"])
def test_a_signal_is_forwarded(hutch, name):
    script = f"trap 'echo caught; exit 9' {name}; echo ready; while :; do sleep 0.05; done"
    running = hutch.start("exec", "--", "sh", "-c", script)
    running.expect("ready")
    running.signal(signal.Signals[f"SIG{name}"])
    outcome = running.finish()
    assert (outcome.out, outcome.code) == ("ready\ncaught\n", 9)


def test_pipes_are_not_terminals(hutch):
    probe = "import json, os; print(json.dumps([os.isatty(fd) for fd in range(3)]))"
    assert json.loads(hutch("exec", "--", "python3", "-c", probe).out) == [False] * 3


def test_a_terminal_gets_a_terminal_that_follows_its_size(hutch):
    script = "trap 'stty size; exit 5' WINCH; stty size </dev/tty; while :; do sleep 0.05; done"
    running, terminal = hutch.on_terminal("exec", "--", "sh", "-c", script)
    terminal.expect("24 80")
    terminal.resize(rows=31, columns=111)
    terminal.expect("31 111")
    assert running.finish().code == 5


def test_ctrl_c_on_a_terminal_goes_to_the_program_in_front(hutch):
    running, terminal = hutch.on_terminal("exec")
    terminal.type("sh -c 'echo $((6 * 7))-started; exec sleep 600'\n")
    terminal.expect("42-started")
    terminal.type(CTRL_C)
    terminal.expect("^C")
    terminal.type("exit 6\n")
    assert running.finish().code == 6


@pytest.mark.parametrize("ending", ["exit", "SIGTERM"])
def test_the_terminal_is_left_as_it_was(hutch, ending):
    running, terminal = hutch.on_terminal("exec", "--", "sh", "-c", "echo ready; read line")
    terminal.expect("ready")
    assert terminal.modes() != terminal.first_modes
    if ending == "exit":
        terminal.type("\r")
    else:
        running.signal(signal.SIGTERM)
    running.finish()
    assert terminal.modes() == terminal.first_modes


def test_a_program_for_another_architecture_is_named_as_such(hutch):
    hutch.write("foreign", b"\x7fELF").chmod(0o755)
    outcome = hutch("exec", "--", "./foreign")
    assert outcome.code == 126
    assert "another architecture" in outcome.err
