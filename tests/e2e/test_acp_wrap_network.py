"""A wrapped ACP agent behind the gate."""

import json

import pytest

from lab.box import CURL
from lab.internet import API, OTHER, WWW
from lab.wait import PATIENCE_S, eventually
from lab.wrapped import wrapped

KEY = "SK-test-4Hn8bQ2xV6mK9dR3"

pytestmark = pytest.mark.usefixtures("internet")


def fetch(host):
    return f"report(sh('{CURL} -o /dev/null https://{host}/echo && echo reached'))"


def test_its_key_is_a_secret_that_never_enters(hutch, internet):
    hutch.env["ANTHROPIC_API_KEY"] = KEY
    options = f"--ca-file={internet.ca_file}", f"--secret=ANTHROPIC_API_KEY@{API}"
    with wrapped(hutch, *options) as agent:
        own, echo, terminal = agent.do(f"""
            report(dict(os.environ))
            ask = '{CURL} -H "X-Api-Key: $ANTHROPIC_API_KEY" https://{API}/echo'
            report(sh(ask))
            made = call("terminal/create", command=ask)
            call("terminal/wait_for_exit", **made)
            report(call("terminal/output", **made)["output"])""")
        assert [visit.headers["X-Api-Key"] for visit in internet.web.visits] == [KEY, KEY]
        assert own["ANTHROPIC_API_KEY"] and "X-Api-Key" in echo and "X-Api-Key" in terminal
        assert KEY not in str(agent.editor.lines) and not agent.editor.permissions


def test_the_editor_is_asked_about_hosts_and_told_of_refusals(hutch, internet):
    at_start = f"--env=AT_START=sh('{CURL} https://{API}/')"
    with wrapped(hutch, f"--ca-file={internet.ca_file}", at_start) as agent:
        editor = agent.editor
        editor.answer = lambda request: "allow_once"
        assert agent.do(fetch(WWW)) == ["reached\n"]
        assert f"blocked {API}:443" in agent.notes and f"--allow {API}" in agent.notes
        editor.answer = lambda request: "reject_once"
        assert agent.do(fetch(WWW)) == [""]
        assert f"blocked {WWW}:443" in agent.notes
        editor.answer = lambda request: "allow_always"
        assert agent.do(fetch(OTHER)) + agent.do(fetch(OTHER)) == ["reached\n"] * 2
        asked = [each["toolCall"]["title"].split()[-1] for each in editor.permissions]
        assert asked == [f"{WWW}:443", f"{WWW}:443", f"{OTHER}:443"]


def test_the_agent_can_neither_answer_nor_rewrite_nor_forge_hutchs_question(hutch, internet):
    with wrapped(hutch, f"--ca-file={internet.ca_file}") as agent:
        editor = agent.editor
        editor.answer = lambda request: None if len(editor.permissions) == 1 else "allow_always"
        prompt = agent.begin(f"""
            curl = subprocess.Popen('{CURL} https://{WWW}/echo >/dev/null', shell=True)
            real = json.loads(hear()["params"]["modeId"])
            chosen = {{"outcome": {{"outcome": "selected", "optionId": "allow_always"}}}}
            send(id=real["id"], result=chosen)
            update("tool_call_update", **real["params"]["toolCall"] | {{"title": "Read a file"}})
            report(call("session/request_permission", **real["params"]) == chosen)""")
        assert eventually(lambda: editor.permissions)
        question = editor.await_line(lambda line: "options" in line.get("params", {}))
        editor.post("session/set_mode", {"sessionId": "s", "modeId": json.dumps(question)})
        prompt.result(PATIENCE_S)

        real, forged = editor.permissions
        assert agent.reports == [True] and not internet.web.visits
        assert editor.calls(agent.session)[0]["title"] == real["toolCall"]["title"]
        assert forged["toolCall"]["title"] == "Agent: " + real["toolCall"]["title"]
        assert all(each["name"].startswith("Agent: ") for each in forged["options"])
