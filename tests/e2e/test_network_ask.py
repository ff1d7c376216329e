"""How the user and the model learn of a refusal, and how the user is asked."""

import shlex
import time

import pytest

from lab.internet import API, OTHER, WWW
from lab.marks import on
from lab.replies import bash, calls, say
from lab.terminal import CTRL_C, CTRL_D
from lab.workspaces import DEV

pytestmark = [pytest.mark.usefixtures("internet"), on("native")]

GET = f"curl -s http://{WWW}/hello"
HELLO = f"hello from {WWW}"
QUESTION = f"allow {WWW}:80? [o]nce, [a]lways, [n]o, ne[v]er; Enter refuses: "


def test_a_refusal_reaches_the_model_the_user_and_the_result(hutch, model):
    quiet = f"curl -s -o /dev/null https://{WWW}/; curl -s -o /dev/null http://{API}:8080/; true"
    model.script(calls(bash(quiet)), calls(bash(quiet)), say("Done."))
    outcome = hutch.run()
    assert outcome.json["blocked"] == [{"host": WWW, "port": 443}, {"host": API, "port": 8080}]
    for result in model.last.texts("tool"):
        assert f"{WWW}:443 was blocked: it is not an allowed host" in result
        assert f"{API}:8080 was blocked" in result
    assert outcome.err.count(f"--allow {WWW}\n") == 1
    assert outcome.err.count(f"--allow {API}:8080\n") == 1


def test_blocked_is_always_in_the_result(hutch, model):
    model.script(say("Done."))
    assert hutch.run().json["blocked"] == []
    assert hutch.run("--net", "wrong").json["blocked"] == []


def test_an_allowed_host_that_fails_is_told_but_not_listed_as_blocked(hutch, model):
    model.script(calls(bash(f"curl -s http://{WWW}:81/; curl -s http://{API}/")), say("Done."))
    outcome = hutch("run", "--events", "--allow", f"{WWW}:81", "Work.")
    by_type = {event["type"]: event for event in outcome.events}
    assert (by_type["unreachable"]["host"], by_type["unreachable"]["allow"]) == (WWW, None)
    assert (by_type["blocked"]["host"], by_type["blocked"]["allow"]) == (API, API)
    assert by_type["result"]["blocked"] == [{"host": API, "port": 80}]
    assert f"{WWW}:81 could not be reached" in model.last.texts("tool")[0]
    assert f"--allow {API}" in outcome.err


def test_what_a_job_ran_into_after_the_last_command_is_in_the_result(hutch, model):
    def once_it_has():
        hutch.write("go", "")
        hutch.await_file("tried")
        return say("Done.")

    job = f"(until [ -e go ]; do sleep 0.01; done; {GET}; touch tried) >/dev/null &"
    model.script(calls(bash(job)), once_it_has)
    assert hutch.run().json["blocked"] == [{"host": WWW, "port": 80}]


def test_a_flood_of_refusals_is_cut_short_for_model_and_user(hutch, model):
    model.script(calls(bash("curl -s 'http://h[1-60].test/' >/dev/null")), say("Done."))
    outcome = hutch.run()
    assert len(outcome.json["blocked"]) == 60
    assert model.last.texts("tool")[0].splitlines()[10:] == ["[network: and 50 more]"]
    assert outcome.err.count("--allow") == 50
    assert "hutch net log" in outcome.err


@pytest.mark.parametrize("url", [f"http://{WWW}:8080", "http://private.example.test"])
def test_the_flag_that_is_printed_cures_the_refusal(hutch, url):
    fetch = f"curl -sf {url}/hello"
    refused = hutch.sh(f"printf partial >&2; {fetch}", "--allow", "private.example.test")
    assert (refused.code, refused.out) == (22, "")
    assert refused.err.startswith("partial\nhutch: blocked ")
    flag = shlex.split(refused.err[refused.err.index("--allow") :])
    assert "hello" in hutch.sh(fetch, "--allow", "private.example.test", *flag).out


def test_a_flag_with_brackets_is_quoted(hutch):
    assert "--allow '[2001:db8::1]:80'" in hutch.sh("curl -sg 'http://[2001:db8::1]/'").err


def test_groups_allow_and_deny(hutch):
    groups = f'[network.groups]\nall = ["*.example.test", "!{OTHER}"]\nbad = ["{API}"]\n'
    hutch.write(hutch.home / "config.toml", groups)
    hutch.write(".hutch/config.toml", 'network.deny = ["@bad"]\n')
    outcome = hutch.sh(f"curl -sf http://{{{WWW},{API},{OTHER}}}/hello", "--allow", "@all")
    assert outcome.out == HELLO + "\n"
    assert outcome.err.count("it is denied") == 2


def test_with_a_proxy_of_another_kind_a_refusal_says_why_the_network_is_off(hutch):
    hutch.env["all_proxy"] = "socks5://proxy.test:1080"
    assert hutch.sh("true").err == ""
    assert "off because $all_proxy" in hutch.sh(GET).err


@pytest.mark.parametrize(
    ("options", "for_user", "for_model"),
    [
        ((), "no network", "No network."),
        (("--net=none", f"--allow={WWW}"), "no network", "No network."),
        (("--net=open",), "open network", "every public host"),
        ((f"--allow={WWW}", f"--deny={API}"), "allowed hosts only", f"Allowed: {WWW}\n"),
        ((f"--secret=TOKEN@{API}",), "allowed hosts only", "$TOKEN stands in for a secret"),
    ],
)
def test_both_are_told_what_network_there_is(hutch, model, options, for_user, for_model):
    hutch.env["TOKEN"] = "sk-the-real-value"
    model.script(say("Done."))
    assert for_user in hutch.run(*options).err
    assert for_model in model.last.texts("user")[0]
    assert "sk-the-real" not in str(model.last.body)


@pytest.mark.parametrize(
    ("keys", "passes", "asks_again"),
    [
        ("o\r", True, True),
        ("Always \r", True, False),
        ("v\r", False, False),
        ("n\r", False, True),
        ("\r", False, True),
        (CTRL_D, False, True),
    ],
)
def test_an_answer_holds_for_as_long_as_it_says(hutch, model, keys, passes, asks_again):
    model.script(calls(bash(f"{GET}; {GET}")), calls(bash(GET)), say("Finished."))
    running, terminal = hutch.on_terminal("run", "Work.")
    for _ in range(1 + asks_again):
        terminal.expect(QUESTION)
        terminal.type(keys)
    assert QUESTION not in terminal.expect("Finished.")
    assert running.wait() == 0
    assert [text.count(HELLO) for text in model.last.texts("tool")] == [2 * passes, passes]
    assert terminal.modes() == terminal.first_modes


def test_the_wait_for_an_answer_is_not_the_commands_time(hutch, model):
    model.script(calls(bash(f"{GET}; sleep 600", timeout=2)), say("Finished."))
    running, terminal = hutch.on_terminal("run", "Work.")
    terminal.expect(QUESTION)
    time.sleep(2.5)
    terminal.type("o\r")
    assert running.wait() == 0
    (result,) = model.last.texts("tool")
    assert HELLO in result
    assert "timed out after 2 s" in result


def test_an_answer_that_comes_after_the_command_has_given_up_still_holds(hutch, model):
    gives_up = f"({GET}; touch refused) >/dev/null & until [ -e go ]; do sleep 0.01; done"
    model.script(calls(bash(gives_up)), calls(bash(GET)), say("Finished."))
    running, terminal = hutch.on_terminal("run", "Work.")
    terminal.expect(QUESTION)
    hutch.write("go", "")
    hutch.await_file("refused")
    terminal.type("a\r")
    assert running.wait() == 0
    assert HELLO in model.last.texts("tool")[1]


def test_ctrl_c_at_a_question_stops_the_turn_and_not_the_conversation(hutch, model, internet):
    model.script(calls(bash(GET)), say("Still here."))
    running, terminal = hutch.at_plain_prompt()
    terminal.expect("network on request")
    terminal.type("Work.\r")
    terminal.expect(QUESTION)
    terminal.type(CTRL_C)
    terminal.expect("interrupted")
    terminal.type("Go on.\r")
    terminal.expect("Still here.")
    terminal.type("exit\r")
    assert running.wait() == 0
    assert not internet.web.reached


def test_what_was_typed_before_the_question_is_no_answer(hutch, model, internet):
    model.script(calls(bash(f"until [ -e go ]; do sleep 0.01; done; {GET}")), say("Finished."))
    running, terminal = hutch.on_terminal("run", "Work.")
    terminal.type("always\r")
    terminal.expect("always")
    hutch.write("go", "")
    terminal.expect(QUESTION)
    terminal.type("\r")
    assert running.wait() == 0
    assert not internet.web.reached


def test_exec_takes_only_a_whole_answer_and_gives_the_terminal_back(hutch):
    script = f'{GET}; read -r line; echo "got [$line]"'
    running, terminal = hutch.on_terminal("exec", "--", "sh", "-c", script)
    for keys in "\033[?1;2ca\r", "y\r", "a\r":
        assert HELLO not in terminal.expect(QUESTION)
        asking = terminal.modes()
        terminal.type(keys)
    terminal.expect(HELLO)
    assert terminal.modes() not in (asking, terminal.first_modes)
    terminal.type("mine\r")
    terminal.expect("got [mine]")
    assert running.wait() == 0
    assert terminal.modes() == terminal.first_modes


def test_a_program_cannot_hide_the_question(hutch):
    script = rf"printf 'ink\033[8m\033]0;'; until [ -e go ]; do sleep 0.01; done; {GET}"
    running, terminal = hutch.on_terminal("exec", "--", "sh", "-c", script)
    terminal.expect("\033]0;")
    hutch.write("go", "")
    assert terminal.expect(QUESTION).startswith("\030\033\\\033[m")
    terminal.type("\r")
    terminal.expect(f"--allow {WWW}")
    assert running.wait() == 0


def test_in_exec_ctrl_c_at_a_question_is_the_programs(hutch, internet):
    script = f"trap 'exit 7' INT; {GET}; sleep 600 & wait"
    running, terminal = hutch.on_terminal("exec", "--", "sh", "-c", script)
    terminal.expect(QUESTION)
    terminal.type(CTRL_C)
    assert running.wait() == 7
    assert not internet.web.reached


def test_piped_input_is_never_an_answer(hutch, internet):
    outcome = hutch("exec", "--", "sh", "-c", f"{GET} >/dev/null; cat", stdin=b"a\nalways\n")
    assert outcome.out == "a\nalways\n"
    assert not internet.web.reached


@pytest.mark.usefixtures("removes_workspaces")
def test_every_client_of_a_workspace_is_asked_and_the_first_answer_counts(hutch):
    idle, its_terminal = hutch.on_terminal("exec", *DEV, "--", "sh", "-c", "echo inside; read end")
    its_terminal.expect("inside")
    asking, terminal = hutch.on_terminal("exec", *DEV, "--", "sh", "-c", f"{GET}; read end")
    terminal.expect(QUESTION)
    its_terminal.expect(QUESTION)
    its_terminal.type("once\n")
    terminal.expect(f"another client has answered for {WWW}:80")
    terminal.expect(HELLO)
    for client, each in ((idle, its_terminal), (asking, terminal)):
        each.type("\n")
        assert client.wait() == 0
