"""`hutch rpc`: the framing, the life of its sandboxes, commands and the network."""

import random
import signal
import socket

import pytest

from lab.marks import on_both
from lab.rpc import BYTES_MAX, INPUT_WINDOW, Rpc, rpc_with_sandbox
from lab.wait import eventually

SLEEPER = "echo up; sleep 1000"


def sleepers(rpc):
    return rpc.sh("cat /proc/[0-9]*/comm 2>/dev/null; true").split().count("sleep")


@on_both
def test_a_command_gets_its_input_directory_and_variables(hutch):
    rpc = Rpc(hutch)
    assert rpc.greeting["protocol"] == 1
    assert rpc.call("create").result["runtime"] == hutch.place.runtime
    command = 'cat; pwd; echo "$A" >&2; exit 3'
    call = rpc.call("exec", b"\xff\0\n", command=command, input=True, cwd="/tmp", env={"A": "$b"})
    assert call.streams == {"stdout": b"\xff\0\n/tmp\n", "stderr": b"$b\n"}
    assert call.result == {"exit_code": 3, "timed_out": False, "exhausted": None, "blocked": []}
    assert rpc.sh("pwd; echo ${A-unset}") == "/workspace\nunset\n"
    assert rpc.close() == 0


def test_what_a_shell_would_mistake_still_runs_as_written(hutch):
    rpc = rpc_with_sandbox(hutch)
    assert rpc.sh(f"echo {'x' * 300_000} | wc -c") == "300001\n"
    assert rpc.call("exec", command="-x").result["exit_code"] == 127
    assert rpc.call("exec", argv=["no-such"]).result["exit_code"] == 127
    assert rpc.call("exec", argv=["/etc/passwd"]).result["exit_code"] == 126
    stray = rpc.call("exec", argv=["printf", "%s", "$a \U0010ffff"])
    assert stray.streams["stdout"] == b"$a \xff"
    assert rpc.call("exec", command="true", cwd="absent").error["code"] == "ENOTDIR"
    assert rpc.close() == 0


def test_a_timeout_and_a_cancel_end_all_that_their_call_started_and_nothing_else(hutch):
    rpc = rpc_with_sandbox(hutch)
    spared, cancelled = (rpc.begin("exec", command=f"setsid sleep 1000 & {SLEEPER}") for _ in "ab")
    rpc.expect(spared, b"up")
    rpc.expect(cancelled, b"up")
    late = rpc.call("exec", command="setsid sleep 1000 & sleep 1000", timeout=0.1).result
    assert (late["exit_code"], late["timed_out"]) == (124, True)
    rpc.send(id=cancelled, cancel=True)
    assert rpc.finish(cancelled).error["code"] == "ECANCELED"
    eventually(lambda: sleepers(rpc) == 2)
    assert rpc.close() == 0


def test_bulk_bytes_travel_whole_in_both_directions(hutch):
    rpc = rpc_with_sandbox(hutch)
    content = random.Random(1).randbytes(3 * INPUT_WINDOW + 1)
    assert rpc.call("write", content, path="a/b").result == {}
    assert rpc.call("read", path="/workspace/a/b").streams["data"] == content
    assert rpc.call("exec", content, command="cmp - a/b", input=True).result["exit_code"] == 0
    assert rpc.close() == 0


def test_a_stalled_stream_holds_up_no_other_call_and_can_be_cancelled(hutch):
    rpc = rpc_with_sandbox(hutch)
    deaf = rpc.begin("exec", command=SLEEPER, input=True)
    rpc.feed(deaf, bytes(INPUT_WINDOW), end=False)
    loud = rpc.begin("exec", command="yes", window=10)
    rpc.expect(loud, b"y\n" * 5)
    rpc.send(id=loud, credit=4)
    rpc.expect(loud, b"y\n" * 7)
    assert rpc.sh("echo free") == "free\n"
    for number in deaf, loud:
        rpc.send(id=number, cancel=True)
        assert rpc.finish(number).error["code"] == "ECANCELED"
    assert len(rpc.calls[loud].streams["stdout"]) == 14
    assert rpc.close() == 0


def test_commands_past_the_limit_wait_and_hold_up_nothing_else(hutch):
    rpc = Rpc(hutch)
    name = rpc.call("create").result["sandbox"]
    running = [rpc.begin("exec", command="echo up; read _", input=True) for _ in range(100)]
    for number in running:
        rpc.expect(number, b"up")
    waiting = [rpc.begin("exec", command=f"echo >{n}", timeout=600) for n in range(40)]
    while not all(rpc.calls[number].notices for number in waiting):
        rpc.receive()
    for number in waiting[1:]:
        rpc.send(id=number, cancel=True)
        assert rpc.finish(number).error["code"] == "ECANCELED"
    assert rpc.call("list").result["entries"] == []

    # Another client takes the keeper's last places, and then gives up on a call.
    other = Rpc(hutch)
    other.call("attach", sandbox=name)
    for _ in range(28):
        other.expect(other.begin("exec", command="echo up; read _", input=True), b"up")
    late = other.begin("mkdir", path="late")
    other.send(id=late, cancel=True)
    assert other.finish(late).error["code"] == "ECANCELED"

    rpc.feed(running[0], b"")
    assert rpc.finish(waiting[0]).result["exit_code"] == 0
    assert [each["name"] for each in rpc.call("list").result["entries"]] == ["0"]
    assert (other.close(), rpc.close()) == (0, 0)


def test_hundreds_of_calls_run_at_once(hutch):
    rpc = rpc_with_sandbox(hutch)
    rpc.call("write", b"x", path="a")
    numbers = [rpc.begin("read", path="a") for _ in range(400)]
    assert {bytes(rpc.finish(each).streams["data"]) for each in numbers} == {b"x"}
    assert rpc.close() == 0


def test_with_no_project_nothing_of_the_current_folder_counts(hutch):
    hutch.write("landmark", "")
    hutch.write(".hutch/config.toml", "broken")
    rpc = rpc_with_sandbox(hutch)
    assert rpc.sh("ls -A") == ""
    assert "config.toml" in rpc.call("create", project=".").error["message"]
    assert "needs a project" in rpc.call("create", options={"mount": "rw"}).error["message"]
    assert rpc.close() == 0


def test_options_beat_flags_and_each_sandbox_has_its_own(hutch):
    rpc = Rpc(hutch, "-e", "A=flag", "-e", "B=flag")
    one = rpc.call("create", options={"env": ["A=option", "PAGER=mine"], "cpus": None}).result
    other = rpc.call("create", project=str(hutch.project)).result
    assert rpc.sh("echo $A $B $PAGER", sandbox=one["sandbox"]) == "option flag mine\n"
    assert rpc.sh("touch new; echo $A $PAGER", sandbox=other["sandbox"]) == "flag cat\n"
    assert hutch.read("new") == b""
    assert rpc.call("exec", command="true").error["code"] == "usage"
    assert rpc.close() == 0


@pytest.mark.parametrize("says_goodbye", [True, False])
def test_the_work_in_a_copy_is_kept_for_apply(hutch, says_goodbye):
    rpc = rpc_with_sandbox(hutch, project=".", options={"mount": "copy"})
    rpc.sh("echo made >new")
    if says_goodbye:
        assert rpc.call("detach").result["session"]
    assert rpc.close() == 0
    assert not (hutch.project / "new").exists()
    assert hutch("apply").code == 0
    assert hutch.read("new") == b"made\n"


@on_both
def test_a_sandbox_lives_while_any_client_holds_it(hutch):
    first, second = Rpc(hutch), Rpc(hutch)
    made = first.call("create").result
    first.sh("echo kept >a")
    assert second.call("attach", sandbox=made["sandbox"]).result == made
    assert first.close() == 0
    assert second.sh("cat a") == "kept\n"
    assert second.call("detach").result == {}
    assert not hutch.containers()
    assert second.call("attach", sandbox=made["sandbox"]).error["code"] == "lost"
    assert second.close() == 0


def test_destroy_ends_it_for_every_client_in_mid_command(hutch):
    first, second = Rpc(hutch), Rpc(hutch)
    second.call("attach", sandbox=first.call("create").result["sandbox"])
    running = [(rpc, rpc.begin("exec", command=SLEEPER)) for rpc in (first, second)]
    for rpc, number in running:
        rpc.expect(number, b"up")
    assert second.call("destroy").result == {}
    assert not hutch.guests()
    assert [rpc.finish(number).error["code"] for rpc, number in running] == ["lost", "lost"]
    assert "destroyed" in first.call("network_log").error["message"]
    assert first.close() == second.close() == 0


@pytest.mark.parametrize("ending", ["stdin", "stdout", signal.SIGTERM, signal.SIGKILL])
def test_however_the_client_goes_no_sandbox_is_left(hutch, ending):
    rpc = rpc_with_sandbox(hutch)
    rpc.expect(rpc.begin("exec", command="yes"), b"y")
    if isinstance(ending, str):
        getattr(rpc.running.process, ending).close()
    else:
        rpc.running.signal(ending)
    assert rpc.running.wait() == {signal.SIGTERM: 143, signal.SIGKILL: -9}.get(ending, 0)
    assert not hutch.leftovers()


def test_a_port_can_be_published_later(hutch):
    rpc = rpc_with_sandbox(hutch)
    server = "import socket; s = socket.create_server(('', 8000)); print('up')"
    number = rpc.begin("exec", argv=["python3", "-c", f"{server}; s.accept()[0].send(b'hi')"])
    rpc.expect(number, b"up")
    port = rpc.call("publish", port=8000).result["host_port"]
    assert rpc.call("publish", port=8000).result["host_port"] == port
    assert rpc.call("publish", port=81, host_port=port).error["code"] == "EADDRINUSE"
    with socket.create_connection(("127.0.0.1", port)) as connection:
        assert connection.recv(2) == b"hi"
    assert rpc.close() == 0


def test_a_refusal_names_the_rule_that_cures_it(hutch, model):
    rpc = rpc_with_sandbox(hutch)
    fetch = f"curl -fsS http://host.hutch.internal:{model.server_port}/v1/models"
    for _ in range(2):
        (blocked,) = rpc.call("exec", command=fetch).result["blocked"]
    assert rpc.call("allow", host=blocked["allow"]).result == {}
    assert model.models[0] in rpc.sh(fetch)
    outcomes = {each["outcome"] for each in rpc.call("network_log").result["records"]}
    assert outcomes == {"blocked", "allowed"}
    assert rpc.call("allow", host="no host").error["code"] == "usage"
    assert rpc.close() == 0


def test_a_bad_call_is_refused_by_name_and_the_connection_goes_on(hutch):
    rpc = rpc_with_sandbox(hutch)
    for method, params, code, words in [
        ("exek", {}, "usage", 'no method "exek"'),
        ("exec", {"comand": "x"}, "usage", "nearest is command"),
        ("exec", {}, "usage", "needs either"),
        ("exec", {"command": "a\0b"}, "usage", "no NUL"),
        ("exec", {"command": "x", "timeout": 0}, "usage", "above 0"),
        ("exec", {"command": "x", "env": {"A=": "b"}}, "usage", "variable"),
        ("exec", {"command": "x", "sandbox": "nope"}, "lost", "nope"),
        ("read", {}, "usage", 'needs "path"'),
        ("read", {"path": "absent"}, "ENOENT", "absent"),
        ("attach", {"sandbox": "../x"}, "lost", "is running"),
        ("create", {"options": {"imag": "x"}}, "usage", "nearest is image"),
        ("create", {"options": {"model": "x"}}, "usage", "no option"),
        ("create", {"options": {"memory": "lots"}}, "usage", "--memory"),
        ("create", {"options": {"setup": "echo no; false"}}, "start", "ends:\nno"),
    ]:
        error = rpc.call(method, **params).error
        assert (error["code"], words in error["message"]) == (code, True), error
    rpc.send(b"late", id=999, stream="input")
    rpc.write(b"\r\n")
    assert rpc.sh("echo fine") == "fine\n"
    assert rpc.close() == 0


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (b"{broken\n", "not JSON"),
        (b"[]\n", "not a JSON object"),
        (b'{"method": "exec"}\n', '"id"'),
        (b'{"id": 2, "method": "exec"}\n', "has not ended"),
        (b'{"id": 9, "bytes": %d}\n' % (BYTES_MAX + 1), '"bytes"'),
        (b'{"id": 9, "bytes": -1}\n', '"bytes"'),
        (b" " * (32 * 2**20 + 1), "longer than 32 MiB"),
        (
            (b'{"id": 2, "bytes": %d}\n' % BYTES_MAX + bytes(BYTES_MAX)) * 4
            + b'{"id": 2, "bytes": 1}\n.',
            "credit",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_broken_framing_ends_the_connection_with_its_reason(hutch, message, words):
    rpc = rpc_with_sandbox(hutch)
    rpc.expect(rpc.begin("exec", command=SLEEPER), b"up")
    rpc.write(message)
    error = rpc.finish(None).error
    assert (error["code"], words in error["message"]) == ("protocol", True), error
    assert rpc.close() == 2
