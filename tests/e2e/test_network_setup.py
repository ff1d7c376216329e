"""What happens before the first command: --setup, and the certificates inside."""

import signal
import socket

import pytest

from lab.internet import API, OTHER, WWW
from lab.marks import everywhere, on
from lab.replies import bash, calls, say

pytestmark = pytest.mark.usefixtures("internet")

GET = f"curl -sf http://{WWW}/hello"
VALUE = "sk-the-real-value-0123"


def killing(hutch, reply):
    def step():
        hutch.keeper().kill()
        return reply

    return step


@on("native")
@pytest.mark.parametrize("mode", ["ask", "none"])
def test_only_setup_has_the_open_network(hutch, mode):
    outcome = hutch.sh(f"cat /tmp/got; {GET}", "--net", mode, "--setup", f"{GET} >/tmp/got")
    assert (outcome.code, outcome.out) == (22, f"hello from {WWW}\n")


@everywhere
def test_its_output_goes_to_stderr_as_plain_lines_and_it_takes_no_input(hutch):
    setup = r"cat; printf '\033[1mone\033[m\r\n10%%\r99%%\n'; printf last >&2"
    outcome = hutch("exec", "--setup", setup, "--", "cat", stdin=b"mine")
    assert outcome.out == "mine"
    assert outcome.err.splitlines()[1:] == ["  one", "  99%", "  last"]


def test_a_failure_is_the_sandboxs_and_shows_the_end_of_the_output(hutch, model):
    setup = "seq 5000; printf 'é%.0s' $(seq 3000); echo; echo no such package; exit 3"
    outcome = hutch.run("--setup", setup)
    assert outcome.verdict == ("sandbox_error", 125)
    assert outcome.json["error"].startswith("--setup failed with status 3")
    assert outcome.json["error"].endswith("éé\nno such package")
    assert "\ufffd" not in outcome.err
    assert not model.requests


@pytest.mark.parametrize("command", [("exec", "--", "touch", "ran"), ("tui",)])
def test_nothing_runs_after_a_failure(hutch, command):
    outcome = hutch("--setup", "no-such-program", *command, stdin=b"Work.\n")
    assert outcome.code == 125
    assert "status 127" in outcome.err
    assert not (hutch.project / "ran").exists()


@pytest.mark.parametrize("command", [("exec", "--", "true"), ("run", "Work."), ("tui",)])
def test_it_can_be_interrupted(hutch, command):
    running = hutch.start("--setup", "touch begun; sleep 600", *command)
    hutch.await_file("begun")
    running.signal(signal.SIGINT)
    assert running.finish().code == 130


def test_the_time_limit_covers_it(hutch):
    assert hutch.run("--setup", "sleep 600", "--timeout", "1").verdict == ("timeout", 124)


def test_events_carry_its_output(hutch, model):
    model.script(say("Done."))
    events = hutch("run", "--events", "--setup", "echo ready", "Work.").events
    assert {"type": "setup_output", "text": "ready"} in events
    assert "echo ready" in model.last.texts("user")[0]


@on("native")
def test_a_replacement_is_set_up_without_the_open_network(hutch, model, internet):
    model.script(killing(hutch, calls(bash("true"))), calls(bash("cat runs")), say("Done."))
    outcome = hutch.run("--setup", f"echo run >>runs; {GET}")
    told, runs = model.last.texts("tool")
    assert outcome.verdict == ("done", 0)
    assert "failed with status 22" in told
    assert runs == "run\nrun\n"
    assert len(internet.web.visits) == 1
    assert outcome.json["blocked"] == [{"host": WWW, "port": 80}]


@on("native")
def test_a_replacement_keeps_the_lasting_answers(hutch, model):
    both = bash(f"{GET}; curl -s http://{API}/hello")
    model.script(calls(both), killing(hutch, calls(bash("true"))), calls(both), say("Finished."))
    running, terminal = hutch.on_terminal("run", "Work.")
    for host, keys in (WWW, "a\r"), (API, "v\r"):
        terminal.expect(f"allow {host}:80?")
        terminal.type(keys)
    assert running.wait() == 0
    assert f"hello from {WWW}" in model.last.texts("tool")[2]
    assert f"{API}:80 was blocked: it is denied" in model.last.texts("tool")[2]


@on("native")
def test_a_sandbox_cannot_shed_a_live_rule_by_dying(hutch, model):
    def change_the_rules_and_die():
        assert hutch("net", "deny", WWW).code == hutch("net", "allow", API).code == 0
        hutch.guests()[0].kill()
        return calls(bash("true"))

    both = bash(f"{GET}; curl -s http://{API}/hello")
    model.script(change_the_rules_and_die, calls(both), say("Finished."))
    assert hutch.run("--allow", WWW).code == 0
    died, after = model.last.texts("tool")
    assert "new sandbox" in died
    assert f"{WWW}:80 was blocked: it is denied" in after
    assert f"hello from {API}" in after


@on("native")
def test_a_replacement_has_its_own_authority_and_the_same_ports(hutch, model, internet):
    def after_a_death():
        hutch.guests()[0].kill()
        return calls(bash("true"))

    def knock():
        socket.create_connection(("127.0.0.1", 3999)).close()
        return say("Done.")

    hutch.env["TOKEN"] = VALUE
    use = bash(f'curl -sS -H "Authorization: $TOKEN" https://{API}/hello')
    model.script(calls(use), after_a_death, calls(use), knock)
    options = ("--secret", f"TOKEN@{API}", "--ca-file", internet.ca_file, "-p", "3999")
    assert hutch.run(*options).verdict == ("done", 0)
    assert [visit.headers["Authorization"] for visit in internet.web.visits] == [VALUE, VALUE]


@on("native-root", "native-user")
@pytest.mark.parametrize(
    "client",
    [
        "curl -sSf {}",
        "sudo curl -sSf {}",
        "wget -O- {}",
        "/usr/lib/apt/apt-helper download-file {} /tmp/got && cat /tmp/got; rm /tmp/got",
        "python3 -c 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read())' {}",
    ],
    ids=["curl", "sudo", "wget", "apt", "python"],
)
def test_programs_believe_the_gate_and_the_company(hutch, internet, client):
    hutch.env["TOKEN"] = VALUE
    script = "; ".join(client.format(f"https://{host}/hello") for host in (API, OTHER))
    options = ("--secret", f"TOKEN@{API}", "--allow", OTHER, "--ca-file", internet.ca_file)
    outcome = hutch.sh(script, *options)
    assert f"hello from {API}" in outcome.out, outcome.err
    assert f"hello from {OTHER}" in outcome.out, outcome.err


@everywhere
def test_the_bundle_has_the_systems_roots_and_no_key(hutch, internet):
    company = internet.ca_file.read_text()
    hutch.write(
        hutch.home / "both.pem", (internet.ca_file.parent / "ca-key.pem").read_text() + company
    )
    bundle = hutch.sh('cat "$SSL_CERT_FILE"', "--ca-file", hutch.home / "both.pem").out
    assert bundle.count(company) == 1
    assert bundle.count("BEGIN CERTIFICATE") > 50
    assert "PRIVATE KEY" not in bundle
    assert not list(hutch.project.iterdir())


def test_the_variables_are_set_only_when_needed_and_the_user_has_the_last_word(hutch, internet):
    script = 'echo "$PIP_CERT,$GIT_SSL_CAINFO"'
    assert hutch.sh(script).out == ",\n"
    chosen = hutch.sh(script, "--ca-file", internet.ca_file, "-e", "PIP_CERT=/mine.pem")
    assert chosen.out == "/mine.pem,/.hutch/run/tls/ca-bundle.pem\n"
