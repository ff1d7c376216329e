"""Help, and mistakes on the command line."""

import os
import re

import pytest

from lab.replies import say

RUN_OPTIONS = """--sandbox --image --working-dir --mount --model --base-url --temperature
    --max-turns --timeout --command-timeout --check --schema --json --events --config --trust"""


def test_help_names_the_commands(hutch):
    outcome = hutch("--help")
    assert outcome.code == 0
    assert {"run", "exec", "doctor", "config", "trust"} <= set(outcome.out.split())


def test_the_help_of_a_command_names_its_options(hutch):
    outcome = hutch("run", "--help")
    assert outcome.code == 0
    assert set(RUN_OPTIONS.split()) <= set(re.findall(r"--[\w-]+", outcome.out))


def test_help_names_each_option_once_and_fits_80_columns(hutch):
    lines = hutch("--help").out.splitlines()
    options = [found[1] for line in lines if (found := re.match(r"  (?:-., )?(--\S+)", line))]
    assert len(options) == len(set(options))
    assert max(map(len, lines)) <= 80


def test_version(hutch):
    outcome = hutch("--version")
    assert outcome.code == 0
    assert re.match(r"hutch \d+\.\d+\.\d+", outcome.out)


@pytest.mark.parametrize(
    ("args", "facts"),
    [
        (["rnu", "Ask."], ["rnu", "run"]),
        (["run", "--modle", "x", "Ask."], ["--modle", "--model"]),
        (["run", "Ask.", "--model"], ["--model"]),
        (["run", "--max-turns", "3x", "Ask."], ["--max-turns", "3x"]),
        (["run", "--timeout", "-1", "Ask."], ["--timeout"]),
        (["run", "--mount", "rx", "Ask."], ["--mount", "rw", "ro", "none"]),
        (["config", "--base-url", "ftp://model.test"], ["--base-url", "http://"]),
        (["run", "-w", "absent", "Ask."], ["absent"]),
        (["run", "--config", "absent.toml", "Ask."], ["absent.toml"]),
        (["run", "--schema", "absent.json", "Ask."], ["absent.json"]),
        (["run", "-f", "absent.md"], ["absent.md"]),
        (["run", "--revoke", "Ask."], ["--revoke", "hutch run"]),
        (["trust", "--memory", "1g"], ["--memory", "hutch trust"]),
        (["doctor", "--pids", "many"], ["--pids", "many"]),
        (["run"], ["task"]),
        (["run", ""], ["task"]),
        (["run", " \n"], ["task"]),
        (["run", "-f", "-"], ["task"]),
    ],
    ids=lambda words: " ".join(words),
)
def test_a_mistake_gets_one_short_message_and_exit_2(hutch, args, facts):
    outcome = hutch(*args)
    assert (outcome.code, outcome.out) == (2, "")
    assert all(fact in outcome.err for fact in facts)
    assert len(outcome.err.splitlines()) <= 2


@pytest.mark.parametrize("args", [["--json", "--modle", "x"], ["--modle", "x", "--json"]])
def test_a_mistake_is_a_result_too_wherever_json_is_asked_for(hutch, args):
    outcome = hutch("run", *args, "Ask.")
    assert outcome.verdict == ("usage_error", 2)
    assert "--modle" in outcome.json["error"]


def test_a_task_that_is_not_utf8_is_refused_with_its_line(hutch):
    outcome = hutch("run", "-f", hutch.write("task.md", b"fine\ncaf\xe9\n"))
    assert outcome.code == 2
    assert "task.md:2" in outcome.err
    assert "UTF-8" in outcome.err


def test_a_mistake_in_exec_cannot_pass_for_the_status_of_the_program(hutch):
    outcome = hutch("exec", "--imgae", "x", "--", "true")
    assert outcome.code == 125
    assert "--image" in outcome.err


def test_a_dry_run_checks_the_settings_and_starts_nothing(hutch, model):
    assert hutch("exec", "--dry-run", "--", "touch", "ran").code == 0
    assert hutch("run", "--dry-run", "Ask.").code == 0
    assert hutch("run", "--dry-run", "--mount", "rx", "Ask.").code == 2
    assert not (hutch.project / "ran").exists()
    assert model.requests == []


PIPED = b'{"title": "piped"}'


@pytest.mark.parametrize("folder", ["/dev/fd", "/proc/self/fd"], ids=["bash", "zsh"])
@pytest.mark.parametrize("option", ["--file", "--attach", "--schema", "--instructions"])
def test_a_dry_run_leaves_a_pipe_for_the_real_one(hutch, model, option, folder):
    source, sink = os.pipe()
    os.write(sink, PIPED)
    os.close(sink)
    words = (option, f"{folder}/{source}", "Ask.")
    model.script(say("{}"))
    with open(source, "rb"):
        assert hutch("run", "--dry-run", *words, pass_fds=[source]).code == 0
        assert hutch("run", *words, pass_fds=[source]).code == 0
    assert "piped" in str(model.last.messages)


@pytest.mark.parametrize("option", ["--file", "--attach", "--schema"])
def test_a_dry_run_leaves_a_named_pipe_unread(hutch, option):
    os.mkfifo(hutch.root / "fifo")
    with open(hutch.root / "fifo", "r+b", buffering=0) as fifo:
        fifo.write(PIPED)
        assert hutch("run", "--dry-run", option, hutch.root / "fifo", "Ask.").code == 0
        os.set_blocking(fifo.fileno(), False)
        assert fifo.read() == PIPED


@pytest.mark.parametrize("option", ["--attach", "--instructions"])
def test_no_file_passes_for_a_pipe_by_the_start_of_its_path(hutch, option):
    path = f"/dev/fd/../../..{hutch.write('.env', 'KEY=1')}"
    outcome = hutch.run("--hide", ".env", option, path)
    assert outcome.verdict == ("usage_error", 2)
    assert "hidden by --hide" in outcome.json["error"]
