"""Background jobs and interactive programs."""

import re

import pytest

from lab.engine import BUSYBOX
from lab.git import NEW_REPOSITORY
from lab.internet import WWW
from lab.marks import on, on_both, on_both_and_cluster
from lab.replies import bash, calls, say, tool

SERVER = "python3 -m http.server --bind 127.0.0.1 8123"
QUERY = "curl -s --retry 20 --retry-connrefused --retry-delay 1 http://127.0.0.1:8123/page"


def start(command):
    return bash(command, background=True)


def job(number, action, text=None):
    return tool("job", id=number, action=action, input=text)


def once_there_is(path):
    return f"until [ -e {path} ]; do sleep 0.02; done"


@on_both_and_cluster
def test_a_repl_takes_lines_and_keys_and_a_password_is_not_echoed(hutch):
    results = hutch.use(
        bash("cd /tmp; export WHO=rabbit"),
        start("python3 -iq"),
        job(1, "send", "import getpass, os, time; os.getcwd(), os.environ['WHO']"),
        job("1", "Write", "getpass.getpass()[::-1]\\n"),
        job(1, "send", "carrot\r\n"),
        job(1, "send", "print('asleep', end=':', flush=True); time.sleep(600)"),
        job(1, "send", "Ctrl+C"),
        job(1, "send", "'it', 'lives'"),
        tool("job", action="send", input="^D"),
        job(1, "wait"),
        job(1, "send", "1"),
    )
    text = "\n".join(results)
    for fact in ("('/tmp', 'rabbit')", "Password: ", "'torrac'", "KeyboardInterrupt"):
        assert fact in text
    assert "carrot" not in text
    assert not re.search("[\r\b\033]", text)
    assert results[-2].endswith("[job 1 ended with exit status 0]")
    assert "Error: the input was not sent: job 1 has ended" in results[-1]


@on_both
def test_a_server_is_queried_and_stopping_it_ends_its_descendants_and_no_others(hutch):
    hutch.write("page", "hello")
    *_, page, stopped, _, _, _, left, listed = hutch.use(
        start("printf 'other>'; exec sleep 601"),
        start(f"printf 'up>'; setsid sleep 602 & {SERVER} &"),
        bash(QUERY),
        job(2, "stop"),
        start("nohup sh -c \"printf '>' >/dev/tty; exec sleep 602\" >/dev/null 2>&1 &"),
        job(3, "send", "^C"),
        job(3, "wait"),
        bash("pgrep -af 'sleep 60[12]|http[.]server'"),
        tool("job", action="list"),
    )
    assert page == "hello"
    assert "GET /page" in stopped
    assert stopped.endswith("[job 2 was stopped]")
    assert [line.split(maxsplit=1)[1] for line in left.splitlines()] == ["sleep 601"]
    assert re.fullmatch(r"job 3 .* 130\njob 2 .* was stopped\njob 1 .* is running.*\n", listed)


@on("docker")
def test_with_busybox_ctrl_c_ends_a_loop_but_not_a_shell_that_catches_it(hutch):
    *_, sum_shown, _, _, ended = hutch.use(
        start("sh -i"),
        job(1, "send", "printf '>'; sleep 600"),
        job(1, "send", "\x03"),
        job(1, "send", "echo $((6 * 7))"),
        start("sh -c 'trap : INT; printf \\>; read x'; while :; do sleep 1; done"),
        job(2, "send", "^C"),
        job(2, "wait"),
        options=("--image", BUSYBOX),
    )
    assert "\n42\n" in sum_shown
    assert "[job 1 is running" in sum_shown
    assert ended.endswith("[job 2 ended with exit status 130]")


def test_a_flood_that_nobody_reads_runs_to_its_end_which_is_told_once(hutch, model):
    flood = f"printf '>'; {once_there_is('go')}; seq 300000; touch flooded; exit 3"

    def until_told():
        if "job 1" not in model.last.texts("tool")[-1]:
            return calls(bash("true"))
        model.script(say("Done."))
        return calls(bash("true"), job(1, "read"), bash("grep -c . /tmp/hutch-output/job-*"))

    model.script(
        calls(start(flood)), calls(bash(f"touch go; {once_there_is('flooded')}")), then=until_told
    )
    assert hutch.run().code == 0
    *_, told, again, newest, log = model.last.texts("tool")
    assert re.match(r"\[job 1 \(printf.*\) ended with exit status 3; it has unread", told)
    assert again == "[no output]"
    assert re.match(r"\[\d+ bytes left out; the job's log is /tmp/hutch-output/job-", newest)
    assert newest.endswith("299999\n300000\n[job 1 ended with exit status 3]")
    assert len(newest) < 31_000
    assert log == "300000\n"


def test_a_program_that_ignores_sigterm_is_killed_and_a_polite_one_may_finish(hutch):
    polite = "trap 'sleep 0.1; echo saved; exit' TERM; printf '>'; while :; do sleep 1; done"
    *_, killed, saved = hutch.use(
        start("trap '' TERM HUP; printf '>'; sleep 600"),
        start(f'sh -c "{polite}"'),
        job(1, "stop"),
        job(2, "kill"),
    )
    assert killed.endswith("[job 1 ignored SIGTERM and was killed]")
    assert saved.endswith("saved\n[job 2 was stopped]")


def test_mistakes_are_answered_with_what_would_be_right(hutch):
    none, quick, wrong_id, wrong_action, long_line, _, lost, back = hutch.use(
        job(1, "read"),
        start(r"printf '\033[1m10%%\r100%%\033[m\n'; exit 4"),
        job(7, "read"),
        job(1, "start"),
        job(1, "send", "x" * 4096),
        bash("mkdir gone && cd gone && rmdir ../gone"),
        start("touch misplaced"),
        bash("pwd; ls"),
    )
    assert "background=true" in none
    assert quick == "100%\n[job 1 ended with exit status 4]"
    assert wrong_id == "Error: there is no job 7. The jobs are 1"
    assert "read, send, wait, stop or list" in wrong_action
    assert "4095 bytes a line" in long_line
    assert "/workspace/gone" in lost
    assert back == "/workspace\n"


def test_the_number_of_running_jobs_is_limited_and_ended_ones_make_way(hutch):
    *_, refused, _, accepted, forgotten = hutch.use(
        *[start("true")] * 17,
        *[start("printf '>'; exec cat")] * 17,
        job(18, "send", "<EOF>"),
        start("true"),
        job(1, "read"),
    )
    assert "16 jobs are running" in refused
    assert accepted == "[job 34 ended with exit status 0]"
    assert "The jobs are 3, 4," in forgotten


def test_jobs_are_gone_with_their_sandbox_and_their_numbers_are_not_used_again(hutch, model):
    def after_a_death():
        hutch.guests()[0].kill()
        return calls(job(1, "wait"))

    model.script(
        calls(start("printf '>'; sleep 600")),
        after_a_death,
        calls(job(1, "read"), start("true")),
        say("Done."),
    )
    assert hutch.run().code == 0
    _, died, gone, new = model.last.texts("tool")
    assert "Lost: jobs" in died
    assert gone == "[job 1 is gone with its sandbox]"
    assert new.startswith("[job 2 ended")


def test_what_a_job_plants_is_set_aside_by_the_end_of_the_call_that_fed_it(hutch, model):
    def look():
        assert [path.name[:17] for path in hutch.project.glob(".hutch*")] == [".hutch.set-aside-"]
        return say("Done.")

    hutch.on_host(NEW_REPOSITORY)
    plant = "mkdir .hutch; touch .hutch/config.toml"
    model.script(calls(start("sh -i")), calls(job(1, "send", plant)), look)
    assert "set aside" in hutch.run().err


@on("native")
@pytest.mark.usefixtures("internet")
def test_what_the_gate_refuses_a_job_reaches_the_model_during_a_call_and_between_calls(
    hutch, model
):
    def once_it_has_tried():
        hutch.write("go", "")
        hutch.await_file("tried")
        return calls(job(1, "wait"))

    get = f"curl -so /dev/null http://{WWW}"
    command = f"{get}:81; printf '>'; {once_there_is('go')}; {get}:82; touch tried"
    model.script(calls(start(command)), once_it_has_tried, say("Done."))
    assert len(hutch.run().json["blocked"]) == 2
    during, between = model.last.texts("tool")
    assert f"{WWW}:81 was blocked" in during
    assert f"{WWW}:82 was blocked" in between


@on("native")
@pytest.mark.usefixtures("internet")
def test_a_job_is_asked_about_during_a_call_and_once_does_not_outlast_that_call(hutch, model):
    fetcher = f"while printf '>'; read line; do curl -s http://{WWW}/hello; done"
    model.script(calls(start(fetcher)), *(calls(job(1, "send")) for _ in range(2)), say("Over."))
    running, terminal = hutch.on_terminal("run", "Work.")
    for answer in ("o\r", "\r"):
        terminal.expect(f"allow {WWW}:80?")
        terminal.type(answer)
    assert running.wait() == 0
    _, allowed, refused = model.last.texts("tool")
    assert f"hello from {WWW}" in allowed
    assert f"{WWW}:80 was blocked" in refused
