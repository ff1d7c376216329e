"""hutch batch: tasks side by side, their results, retries, the brake and stopping."""

import resource
import signal
import subprocess
import threading

import pytest

from lab.batch import obey, read_results, task_of, write_tasks
from lab.marks import on_both, slow
from lab.model import ModelServer
from lab.replies import bash, calls, http_error, plain_json, say, stall
from lab.tmux import Tmux
from lab.wait import PATIENCE_S, eventually

THROTTLED = plain_json({"error": "slow down"}, 429, {"retry-after-ms": "10"})


@pytest.fixture
def batch(hutch):
    """Runs tasks, given as commands or as whole lines, and returns the outcome."""
    hutch.model.script(then=lambda: obey(hutch.model))

    def run(tasks, *options, **popen):
        lines = [
            {"id": n, **(task if isinstance(task, dict) else {"task": task})}
            for n, task in enumerate(tasks)
        ]
        return hutch("batch", write_tasks(hutch, lines), *options, **popen)

    return run


def by_id(outcome):
    results = {each["id"]: each for each in outcome.events}
    assert len(results) == len(outcome.events), "a result is doubled"
    return results


@on_both
def test_tasks_run_side_by_side_each_in_its_own_sandbox_and_copy(hutch, batch):
    hutch.write("shared.txt", "start\n")
    together = threading.Barrier(3, timeout=PATIENCE_S)

    def step():
        together.wait()
        return obey(hutch.model)

    hutch.model.script(then=step)
    script = "echo {0} >> shared.txt; touch /tmp/mark-{0}; cat shared.txt; ls /tmp | grep mark"
    outcome = batch([script.format(n) for n in range(3)], "-j", "3")

    assert outcome.code == 0, outcome
    results = by_id(outcome)
    for n in range(3):
        assert results[n]["output"].split() == ["start", str(n), f"mark-{n}"]
        assert results[n]["changes"] == [{"path": "shared.txt", "kind": "modified"}]
        assert results[n]["patch"].endswith(f" start\n+{n}\n")
        assert results[n]["sandbox"]["runtime"] == hutch.place.runtime
        assert (results[n]["version"], results[n]["attempts"]) == (1, 1)
    assert hutch.read("shared.txt") == b"start\n"
    assert "3 done, 0 failed, 642 tokens" in outcome.err
    assert hutch("apply", results[1]["session"]).code == 0
    assert hutch.read("shared.txt") == b"start\n1\n"


def test_no_more_than_j_run_and_threads_share_nothing_by_accident(hutch, batch):
    """Also run under ThreadSanitizer, so it has every part that threads share."""
    hutch.write(
        hutch.home / "config.toml",
        '[tools.lint]\ndescription = "Lint"\ncommand = "true"\n'
        'parameters = { type = "object", properties = { path = { type = "string" } } }\n',
    )
    lock, running, most = threading.Lock(), set(), []

    def step():
        with lock:
            task = task_of(hutch.model)
            running.add(task)
            most.append(len(running))
            if len(most) in (3, 4):
                return THROTTLED
            if hutch.model.current.texts("tool"):
                running.remove(task)
        return obey(hutch.model)

    hutch.model.script(then=step)
    out = hutch.root / "out.jsonl"
    tasks = [{"task": f"echo {n} > f{n}", "env": f"N={n}"} for n in range(12)]
    outcome = batch(tasks, "-j", "4", "--out", out, "-v")

    assert (outcome.code, outcome.out) == (0, ""), outcome
    assert max(most) <= 4
    assert sorted((each["id"], each["changes"][0]["path"]) for each in read_results(out)) == [
        (n, f"f{n}") for n in range(12)
    ]


def test_a_patch_applies_whatever_the_files_hold(hutch, batch):
    hutch.write("latin.txt", b"caf\xe9\nsame\n")
    hutch.write("crlf.txt", b"one\r\ntwo\r\n")
    hutch.write("gone", "bye\n")
    hutch.write("late-nul", b"a\n" * 5000 + b"\0\n")
    script = (
        r"printf 'th\351\n' >> latin.txt; printf 'three\r\n' >> crlf.txt; rm gone; "
        r"printf '\0\1\377' > blob; echo b >> late-nul; printf '\302\233é' > $(printf 'n\377'); "
        r"ln -s $(printf 't\377') link; touch empty; echo x > run; chmod +x run"
    )
    patch = batch([script]).json["patch"]

    subprocess.run(["git", "apply"], input=patch.encode(), cwd=hutch.project, check=True)
    assert {p.name: p.read_bytes() for p in hutch.project.iterdir() if not p.is_symlink()} == {
        "latin.txt": b"caf\xe9\nsame\nth\xe9\n",
        "crlf.txt": b"one\r\ntwo\r\nthree\r\n",
        "late-nul": b"a\n" * 5000 + b"\0\nb\n",
        "blob": b"\0\1\xff",
        "n\udcff": "\x9bé".encode(),
        "empty": b"",
        "run": b"x\n",
    }
    assert (hutch.project / "link").readlink().name == "t\udcff"
    assert (hutch.project / "run").stat().st_mode & 0o100


@slow
def test_a_patch_past_the_limit_is_null_and_the_result_says_why(batch):
    result = batch(["head -c 12000000 /dev/zero | tr -c a a > a; cp a b; cp a c"]).json
    assert (result["status"], result["patch"]) == ("done", None)
    assert any("larger than 32 MiB" in notice for notice in result["notices"])


def test_a_failed_task_stops_no_other_and_is_not_tried_again(hutch, batch):
    def step():
        task = task_of(hutch.model)
        special = {"refused": http_error(400, "no"), "slow": stall()}
        return special.get(task) or obey(hutch.model)

    hutch.model.script(then=step)
    tasks = [
        {"task": "true", "check": "false", "max-turns": 2},
        {"task": "refused"},
        {"task": "slow", "timeout": 0.3},
        {"task": "true", "max_turns": 1},
        {"task": "true", "setup": "exit 3"},
        "true",
    ]
    outcome = batch(tasks, "-j", "2", "--net", "open")

    assert outcome.code == 1
    statuses = ["check_failed", "model_error", "timeout", "max_turns", "sandbox_error", "done"]
    assert {n: (each["status"], each["attempts"]) for n, each in by_id(outcome).items()} == {
        n: (status, 1) for n, status in enumerate(statuses)
    }
    assert not any(each["retryable"] for each in outcome.events)


def test_a_wrong_key_stops_the_batch_early_and_finishes_no_task(hutch, batch):
    denials = [
        http_error(401, "bad key"),
        http_error(402, "pay"),
        http_error(404, "no such model"),
        http_error(400, "Your credit balance is too low"),
        http_error(400, "API key not valid. Please pass a valid API key."),
        http_error(429, "You exceeded your current quota"),
        http_error(429, "come back tomorrow", retry_after="86400"),
    ]
    hutch.model.script(denials[0], http_error(400, "its own"), *denials, then=denials[0])
    out = hutch.root / "out"
    command = (["true"] * 13, "--out", out, "--mount", "none", "--no-store")
    first = batch(*command)

    assert first.code == 1
    assert [each["retryable"] for each in read_results(out)] == [True, False] + [True] * 10
    assert "10 failures in a row. The last: " in first.err and "the same command" in first.err

    hutch.model.script(then=say("Done."))
    batch(*command)
    later = [(each["id"], each["status"]) for each in read_results(out)[12:]]
    assert later == [(n, "done") for n in (12, 0, *range(2, 12))]


@pytest.mark.empty_network
def test_tasks_stay_with_the_server_that_was_found_even_if_it_falters(hutch, batch):
    hutch.unset("HUTCH_BASE_URL", "HUTCH_MODEL")
    hutch.env |= {
        "ANTHROPIC_API_KEY": "paid",
        "ANTHROPIC_BASE_URL": f"http://{hutch.model.address}",
    }
    with ModelServer(1234) as local:

        def unload():
            local.models = []
            return say("Done.")

        local.script(then=unload)
        outcome = batch(["true"] * 2)
    assert (outcome.code, len(local.requests), hutch.model.requests) == (0, 2, [])


def test_a_task_whose_sandboxes_keep_dying_starts_again(hutch, batch):
    def kill():
        hutch.keeper().kill()
        return calls(bash("true"))

    hutch.model.script(*[kill] * 4, then=lambda: obey(hutch.model))
    outcome = batch(["echo ok"])

    result = outcome.json
    assert (result["status"], result["attempts"], result["turns"]) == ("done", 2, 2), outcome
    assert result["usage"]["requests"] == 6
    assert "0: attempt 1 of 3 failed" in outcome.err


def test_attempts_are_bounded(hutch, batch):
    outcome = batch(["true"], "--attempts", "2", "--sandbox", "external", "--connect", "exit 1")
    assert (outcome.json["status"], outcome.json["attempts"], outcome.code) == (
        "sandbox_error",
        2,
        1,
    )
    assert outcome.json["retryable"]


def test_changes_that_could_not_be_saved_give_no_patch(hutch, batch):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**23, 2**23))

    fill = "for f in a b c; do head -c 3000000 /dev/urandom > $f; done"
    result = batch([fill], "--attempts", "1", preexec_fn=limit_file_size).json
    assert (result["status"], result["retryable"]) == ("store_error", True)
    assert (result["changes_known"], result["patch"]) == (False, None)


def test_a_429_holds_back_every_task_for_as_long_as_it_asks(hutch, batch):
    """The other task's command ends only once hutch has told of the pause."""
    gate = hutch.mkdir(hutch.root / "gate")
    both = threading.Barrier(2, timeout=PATIENCE_S)
    refused = []

    def step():
        if len(hutch.model.requests) <= 2:
            both.wait()
        if task_of(hutch.model) == "true" and not refused:
            refused.append(hutch.model.current.arrived)
            return http_error(429, "slow down", retry_after="1")
        return obey(hutch.model)

    hutch.model.script(then=step)
    waits = "until [ -e /gate/open ]; do sleep 0.01; done"
    tasks = write_tasks(hutch, [{"id": 0, "task": "true"}, {"id": 1, "task": waits}])
    running = hutch.start(
        "batch", tasks, "-j2", "-v", "--volume", f"{gate}:/gate:ro", stderr=subprocess.STDOUT
    )
    running.expect("answered 429")
    (gate / "open").touch()

    assert running.finish().code == 0
    later = [request.arrived - refused[0] for request in hutch.model.requests[2:]]
    assert len(later) == 3 and min(later) >= 0.99


def test_a_rate_limit_uses_none_of_a_requests_own_retries(hutch, batch):
    hutch.model.script(*[THROTTLED] * 6, say("Done."))
    result = batch(["true"]).json
    assert (result["status"], result["attempts"]) == ("done", 1)


def test_a_rate_limit_that_never_lifts_ends_the_tasks(hutch, batch):
    hutch.model.script(then=THROTTLED)
    outcome = batch(["true"] * 3, "-j", "3")
    assert [(each["status"], each["attempts"]) for each in outcome.events] == [
        ("model_error", 1)
    ] * 3


@pytest.mark.parametrize(
    ("place", "number"), [("native", signal.SIGINT), ("docker", signal.SIGTERM)], indirect=["place"]
)
def test_a_signal_stops_every_sandbox_and_leaves_the_rest_for_the_next_run(hutch, number):
    hutch.model.script(then=lambda: obey(hutch.model))
    commands = ["true", "sleep 600", "sleep 600", "true"]
    tasks = write_tasks(hutch, [{"id": n, "task": each} for n, each in enumerate(commands)])
    out = hutch.root / "out.jsonl"
    running = hutch.start("batch", tasks, "-j", "2", "--out", out)
    assert eventually(lambda: sum(p.argv[:1] == ["sleep"] for p in hutch.processes()) == 2)
    running.signal(number)
    outcome = running.finish()

    assert outcome.code == 128 + number
    assert hutch.processes() == [] and hutch.containers() == []
    assert [each["id"] for each in read_results(out)] == [0]
    assert "1 done, 0 failed, 3 not finished" in outcome.err


def test_a_reader_that_has_gone_stops_the_batch(hutch):
    hutch.model.script(then=say("Done."))
    tasks = write_tasks(hutch, [{"id": n, "task": "true"} for n in range(5)])
    running = hutch.start("batch", tasks)
    running.process.stdout.close()
    assert running.wait() == 128 + signal.SIGPIPE
    assert len(hutch.model.requests) == 1


def test_the_limit_on_open_files_is_raised_or_a_j_that_cannot_fit_is_refused(batch):
    def limited(soft, hard):
        return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))

    refused = batch(["true"] * 4, "-j", "4", preexec_fn=limited(130, 130))
    assert (refused.code, refused.out) == (2, "")
    assert "the limit is 130" in refused.err and "-j 2" in refused.err
    assert batch(["true"] * 4, "-j", "4", preexec_fn=limited(20, 1024)).code == 0


def test_only_the_flag_lets_tasks_change_the_project_itself(hutch, batch):
    hutch.write(".hutch/config.toml", '[sandbox]\nmount = "rw"\n')
    assert batch(["touch made"]).code == 0
    assert not (hutch.project / "made").exists()
    assert "made" in batch(["touch made"], "--mount", "rw").json["patch"]
    assert (hutch.project / "made").exists()


def test_progress_is_plain_lines_in_which_ids_and_errors_are_text(hutch):
    hutch.model.script(http_error(400, "bad \x9b2J"))
    name = "a\x1b[2J\n[1/1] b"
    outcome = hutch("batch", write_tasks(hutch, [{"id": name, "task": "x"}]))

    assert outcome.json["id"] == name
    assert "\x1b" not in outcome.err + outcome.out and "\x9b" not in outcome.err + outcome.out
    first, last = outcome.err.splitlines()
    assert first.startswith("[1/1] a^[[2J [1/1] b: model_error in ")
    assert last.startswith("hutch: 0 done, 1 failed")


def test_on_a_terminal_the_totals_stay_beneath_the_tasks_that_have_ended(hutch):
    steps = {"ok": say("Done."), "bad": http_error(400, "no"), "slow": stall()}
    hutch.model.script(then=lambda: steps[task_of(hutch.model)])
    names = ["ok", "bad", "slow", "ok"]
    tasks = write_tasks(hutch, [{"id": f"t{n}", "task": each} for n, each in enumerate(names)])
    with Tmux(hutch) as tmux:
        tmux.launch("batch", str(tasks), "--out", str(hutch.root / "out"))
        screen = tmux.expect("1 done, 1 running, 1 failed, 1 waiting, 107 tokens", "left")
        assert screen.startswith("[1/4] t0: done in ") and screen.count(" running") == 1
        tmux.press("C-c")
        assert tmux.exit_code() == 130
        assert " running" not in tmux.screen()
