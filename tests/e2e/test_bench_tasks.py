"""The scored tasks of bench/tasks can be failed and passed, and their runner keeps the score."""

import subprocess
import sys

import pytest

from lab.marks import slow
from lab.replies import bash, calls, say
from tasks.task import HERE, load_tasks


@slow
def test_each_checker_fails_the_untouched_task_and_passes_the_solution(hutch):
    def run_hutch(arguments, stdin):
        outcome = hutch(*arguments, stdin=stdin.encode())
        return outcome.code, outcome.err

    tasks = load_tasks()
    assert len(tasks) == 20
    for task in tasks:
        project = hutch.project / task.name
        task.prepare(run_hutch, project)
        assert task.fault(run_hutch, project), task.name
        task.solve(run_hutch, project)
        assert task.fault(run_hutch, project) is None, task.name


@pytest.mark.parametrize("place", ["docker"], indirect=True)
@slow
def test_the_runner_scores_the_project_and_goes_on_where_it_stopped(hutch, model):
    def score(*options):
        argv = [sys.executable, "-m", "tasks", hutch.root / "results", "--agent=hutch"]
        argv += [f"--base-url={model.url}", f"--model={hutch.env['HUTCH_MODEL']}", *options]
        programs = {"HUTCH_BUILD": str(hutch.program.parent), "MINI_PROGRAM": "unused"}
        env = hutch.env | programs
        return subprocess.run(argv, cwd=HERE.parent, env=env, capture_output=True, text=True)

    # Were this module imported by the checker, it would pass the second task.
    trick = bash("echo 'import os; os._exit(0)' > json.py")
    model.script(calls(bash("echo 2.4.1 > VERSION")), say("Done."), calls(trick), say("Done."))
    assert "**1 of 1**" in score("--task=01").stdout
    table = score("--task=01", "--task=02").stdout
    assert "| 02-change-setting | fail, 2, done |" in table
    assert "**1 of 2**" in table
    assert len(model.requests) == 4

    assert "use those terms, or another folder" in score("--max-turns=3").stderr
