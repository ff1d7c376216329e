"""The scored tasks of bench/tasks can be failed, and can be passed."""

import pytest

from tasks.task import load_tasks


@pytest.fixture
def run_hutch(hutch):
    def run(arguments, stdin):
        outcome = hutch(*arguments, stdin=stdin.encode())
        return outcome.code, outcome.err

    return run


def test_each_checker_fails_the_untouched_task_and_passes_the_solution(hutch, run_hutch):
    tasks = load_tasks()
    assert len(tasks) == 20
    for task in tasks:
        project = hutch.project / task.name
        task.prepare(run_hutch, project)
        assert task.fault(run_hutch, project), task.name
        task.solve(run_hutch, project)
        assert task.fault(run_hutch, project) is None, task.name
