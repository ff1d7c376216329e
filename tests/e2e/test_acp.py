"""`hutch acp`, driven by the official SDK's client. Every line is checked against its schema."""

import base64
import fcntl
import json
import os
import shutil
import signal
import sqlite3
import sys
import time
from pathlib import Path

import pytest

from lab.images import png
from lab.internet import WWW
from lab.marks import on, on_both
from lab.model import MODEL_NAME
from lab.replies import bash, calls, delta, http_error, say, stall, tool, turn
from lab.wait import PATIENCE_S, eventually

native = on("native")

STAND_IN = Path(__file__).parents[1] / "lab/mcp_stand_in.py"
HISTORY = ("user_message_chunk", "agent_message_chunk", "agent_thought_chunk", "tool_call")
AWAIT_GO = "until [ -e go ]; do sleep 0.01; done"
TRUST_ME = '[sandbox]\nenv = ["FROM_HOST"]\n'


def text(words):
    return [{"type": "text", "text": words}]


def shown(call):
    return call["content"][0]["content"]["text"]


def refusal(editor, method, **params):
    error = editor.request(method, params)["error"]
    return error["code"], error["message"]


def where(folder, session=None):
    return {"cwd": str(folder), "mcp_servers": []} | ({"session_id": session} if session else {})


def choices(options):
    return {each.id: (each.current_value, [o.value for o in each.options]) for each in options}


def stop_reason(pending):
    return pending.result(PATIENCE_S).stop_reason


def begin_long_command(hutch, model, editor):
    session = editor.new(hutch.project)
    model.script(calls(bash("touch began; sleep 600")))
    request = editor.post("session/prompt", {"sessionId": session, "prompt": text("Wait.")})
    hutch.await_file("began")
    (hutch.project / "began").unlink()
    return session, request


@native
def test_words_thoughts_title_usage_and_commands_are_sent(hutch, model, open_editor):
    editor = open_editor("--context", "32000")
    session = editor.new(hutch.project)
    model.script(turn(delta(reasoning_content="Hm."), delta(content="Hi "), delta(content="あ")))
    answer = editor.begin_prompt(session, "Greet me.\nBriefly.").result(PATIENCE_S)
    assert (answer.stop_reason, answer.usage.total_tokens) == ("end_turn", 107)
    assert (editor.text(session), editor.text(session, "agent_thought_chunk")) == ("Hi あ", "Hm.")
    assert editor.updates(session, "session_info_update")[0]["title"] == "Greet me."
    usage = editor.updates(session, "usage_update")[-1]
    assert 100 <= usage["used"] < usage["size"] == 32000
    commands = editor.updates(session, "available_commands_update")[0]["availableCommands"]
    assert {"diff", "undo", "compact"} <= {each["name"] for each in commands}
    first_update = next(n for n, line in enumerate(editor.lines) if "method" in line)
    assert editor.lines[first_update - 1]["result"]["sessionId"] == session
    assert editor.finish().code == 0


@on_both
def test_calls_have_kinds_locations_and_diffs_in_the_editors_paths(hutch, model, open_editor):
    hutch.write("src/a.txt", "one\ntwo\n")
    (alias := hutch.root / "alias").symlink_to(hutch.project)
    editor = open_editor()
    session = editor.new(alias)
    model.script(
        calls(tool("read_file", path="src/a.txt", offset=2), tool("grep", pattern="two")),
        calls(bash("cd src; echo '```'; printf '\\033[31mred'")),
        calls(tool("edit_file", path="a.txt", old_string="two", new_string="2")),
        calls(tool("write_file", path="b.txt", content="new\n")),
        calls(tool("write_file", path="/tmp/c", content="x"), tool("read_file", path="none")),
        say("Done."),
    )
    editor.prompt(session, "Work.")
    read, grep, run, edit, write, outside, missing = made = editor.calls(session)
    kinds = ["read", "search", "execute", "edit", "edit", "edit", "read"]
    assert [each["kind"] for each in made] == kinds
    assert [each["status"] for each in made] == ["completed"] * 6 + ["failed"]
    a, b = f"{alias}/src/a.txt", f"{alias}/src/b.txt"
    assert read["locations"] == edit["locations"] == [{"path": a, "line": 2}]
    assert edit["content"] == [
        {"type": "diff", "path": a, "oldText": "one\ntwo\n", "newText": "one\n2\n"}
    ]
    assert write["content"] == [{"type": "diff", "path": b, "newText": "new\n"}]
    assert "locations" not in outside and outside["content"][0]["type"] == "content"
    assert run["title"] == run["rawInput"]["command"]
    assert shown(run).startswith("````\n```\nred") and "\033" not in shown(run)
    assert "src/a.txt" in shown(grep) and "Error" in shown(missing)


@native
def test_no_path_of_the_models_leads_the_editor_outside(hutch, model, open_editor):
    outside = hutch.write(hutch.root / "outside", "old")
    editor = open_editor("--ask", "edit_file")
    session = editor.new(hutch.project)
    model.script(
        calls(bash(f"ln -s {outside} link; mkfifo fifo; mkdir .git; ln -s .git innocent")),
        calls(*(tool("read_file", path=path) for path in ("link", "fifo"))),
        *(
            calls(tool("edit_file", path=path, old_string="old", new_string="new"))
            for path in ("link", "innocent/config")
        ),
        say("Done."),
    )
    editor.prompt(session, "Work.")
    assert [call.get("locations") for call in editor.calls(session)[1:4]] == [None] * 3
    assert [each["toolCall"]["content"][0]["type"] for each in editor.permissions] == [
        "content"
    ] * 2


@native
def test_a_further_folder_is_not_reached_by_a_link_in_the_project(hutch, model, open_editor):
    secret = hutch.write(hutch.root / "private/key", "host words")
    (hutch.project / "vendor").symlink_to(secret.parent)
    (alias := hutch.root / "alias").symlink_to(hutch.project)
    editor = open_editor()
    session = editor.new(alias, additional_directories=[str(hutch.project / "vendor")])
    model.script(calls(bash("cat /folders/*/key")), say("Done."))
    editor.prompt(session, "Look.")
    assert "No such file" in model.last.texts("tool")[0]


@native
def test_a_mode_that_is_sent_behind_a_load_holds_for_the_next_prompt(hutch, model, open_editor):
    editor = open_editor()
    session = editor.new(hutch.project)
    model.script(say("Hello."), calls(bash("touch ran")), say("Done."))
    editor.prompt(session, "Hello.")
    editor.call("close_session", session_id=session)
    editor.post("session/load", {"sessionId": session, "cwd": str(hutch.project)})
    editor.post("session/set_mode", {"sessionId": session, "modeId": "read-only"})
    editor.prompt(session, "Work.")
    assert "read-only" in model.last.texts("tool")[0]


@native
def test_output_is_live_up_to_its_last_line_but_throttled(hutch, model, open_editor):
    editor = open_editor()
    session = editor.new(hutch.project)
    model.script(
        calls(bash(f"seq 90000; for n in $(seq 9000); do echo $n; done; echo last; {AWAIT_GO}")),
        say("Done."),
    )
    began = time.monotonic()
    pending = editor.begin_prompt(session, "Count.")
    live = editor.await_line(lambda line: "9000\\nlast" in json.dumps(line))
    assert "status" not in live["params"]["update"]
    assert len(shown(live["params"]["update"])) < 9000
    hutch.write("go", "")
    assert stop_reason(pending) == "end_turn"
    assert len(editor.updates(session, "tool_call_update")) < 2 + 20 * (time.monotonic() - began)


@native
def test_ask_runs_only_what_was_chosen_from_the_options(hutch, model, open_editor):
    editor = open_editor("--ask", "bash")
    session = editor.new(hutch.project)
    answers = ["reject_once", "yes", "cancelled", "allow_once", "allow_always"]
    editor.answer = lambda request: answers.pop(0)
    model.script(*(calls(bash(f"true\ntouch {n}")) for n in range(6)), say("Done."))
    editor.prompt(session, "Work.")
    assert sorted(path.name for path in hutch.project.iterdir()) == ["3", "4", "5"]
    asked = [each["toolCall"] for each in editor.permissions]
    made = editor.calls(session)
    assert [each["toolCallId"] for each in asked] == [each["toolCallId"] for each in made[:5]]
    assert [each["status"] for each in made] == ["failed"] * 3 + ["completed"] * 3
    assert (asked[0]["title"], "touch 0" in shown(asked[0])) == ("true ...", True)


@native
def test_a_mode_holds_from_the_next_call_and_never_lifts_ask(hutch, model, open_editor):
    editor = open_editor("--ask", "write_file")
    session = editor.new(hutch.project)

    def in_mode(mode, *wanted):
        def step():
            editor.call("set_session_mode", session_id=session, mode_id=mode)
            return calls(*wanted)

        return step

    write = tool("write_file", path="written", content="")
    model.script(
        in_mode("read-only", bash("touch barred"), write, tool("list_dir")),
        in_mode("ask", bash("touch asked"), tool("list_dir"), tool("job", action="list")),
        in_mode("work", bash("touch free"), write),
        say("Done."),
    )
    editor.prompt(session, "Work.")
    assert [path.name for path in hutch.project.iterdir()] == ["free"]
    titles = [each["toolCall"]["title"] for each in editor.permissions]
    assert titles == ["touch asked", "Write written"]
    assert ["read-only" in each for each in model.last.texts("tool")[:3]] == [True, True, False]
    modes = editor.updates(session, "config_option_update")
    assert [each["configOptions"][0]["currentValue"] for each in modes][1] == "ask"

    def tighten_then_allow(request):
        editor.request("session/set_mode", {"sessionId": session, "modeId": "read-only"})
        return "allow_always"

    editor.answer = tighten_then_allow
    model.script(calls(write), calls(write), say("Done."))
    editor.prompt(session, "Again.")
    assert not (hutch.project / "written").exists()


@native
def test_the_picker_and_the_command_switch_the_model(hutch, model, open_editor):
    model.models += ["other"]
    editor = open_editor()
    made = editor.call("new_session", **where(hutch.project))
    session, models = made.session_id, [MODEL_NAME, "other"]
    assert choices(made.config_options)["model"] == (MODEL_NAME, models)
    assert [mode.id for mode in made.modes.available_modes] == ["work", "ask", "read-only"]
    editor.call("set_config_option", session_id=session, config_id="mode", value="ask")
    assert editor.updates(session, "current_mode_update")[0]["currentModeId"] == "ask"
    now = editor.call("set_config_option", session_id=session, config_id="model", value="other")
    assert [value for value, _ in choices(now.config_options).values()] == ["ask", "other"]
    model.script(say("Yes."))
    editor.prompt(session, "/tmp is full")
    assert model.last.body["model"] == "other"
    assert editor.prompt(session, f"/model {MODEL_NAME}") == "end_turn"
    options = editor.updates(session, "config_option_update")[-1]["configOptions"]
    assert options[1]["currentValue"] == MODEL_NAME


@native
def test_commands_show_and_take_back_a_turn(hutch, model, open_editor):
    editor = open_editor()
    session = editor.new(hutch.project)
    model.script(calls(bash("echo line >a")), say("Done."))
    editor.prompt(session, "Work.")
    editor.prompt(session, "/diff")
    assert "```diff\n" in editor.text(session) and "\n+line\n" in editor.text(session)
    editor.prompt(session, "/undo")
    assert not (hutch.project / "a").exists()


@native
def test_each_ending_has_its_stop_reason_or_error(hutch, model, open_editor):
    editor = open_editor("--max-turns", "1")
    session = editor.new(hutch.project)
    model.script(
        calls(bash("true")),
        turn(delta(content="Cut"), finish_reason="length"),
        turn(finish_reason="content_filter"),
        http_error(401, "no such key"),
    )
    reasons = [editor.prompt(session, words) for words in ("One.", "Two.", "Forbidden.")]
    assert reasons == ["max_turn_requests", "max_tokens", "refusal"]
    assert "raise --max-turns" in editor.text(session)
    code, message = refusal(editor, "session/prompt", sessionId=session, prompt=text("Four."))
    assert code == -32603 and "HUTCH_API_KEY" in message
    assert b"Two." in model.last.raw and b"Forbidden." not in model.last.raw


@native
def test_context_is_attached_and_links_are_read_in_the_sandbox(hutch, model, open_editor):
    hutch.write("my notes.txt", "inside words")
    secret = hutch.write(hutch.root / "secret.txt", "host words")
    (hutch.project / "trap").symlink_to(secret)
    extra = hutch.write(hutch.root / "library/lib.txt", "library words")
    editor = open_editor()
    session = editor.new(hutch.project, additional_directories=[str(extra.parent)])
    links = [hutch.project / "my notes.txt", secret, hutch.project / "trap", extra]
    unsaved = {"uri": f"{hutch.project.as_uri()}/b.c#L1:2", "text": "unsaved words"}
    picture = base64.b64encode(png(3, 2)).decode()
    model.script(calls(bash("touch /folders/1-library/new")), say("Seen."))
    editor.prompt(
        session,
        "Compare",
        *({"type": "resource_link", "uri": path.as_uri(), "name": "x"} for path in links),
        {"type": "resource", "resource": unsaved},
        {"type": "image", "mimeType": "image/png", "data": picture},
    )
    sent = model.last.raw.decode()
    for wanted in ("inside words", "unsaved words", "library words", "/workspace/b.c#L1:2"):
        assert wanted in sent
    assert f"data:image/png;base64,{picture}" in sent
    assert "host words" not in sent and "not in the sandbox" in editor.text(session)
    assert "Read-only" in model.last.texts("tool")[0]


@native
def test_a_cancel_ends_a_stream_a_command_or_a_question(hutch, model, open_editor):
    editor = open_editor("--ask", "write_file")
    session, request = begin_long_command(hutch, model, editor)
    assert refusal(editor, "session/prompt", sessionId=session, prompt=text("Too."))[0] == -32600
    editor.write({"method": "$/cancel_request", "params": {"requestId": request}})
    assert editor.reply(request)["result"]["stopReason"] == "cancelled"

    editor.answer = lambda request: None
    write = calls(tool("write_file", path="a", content=""))
    for reply, sign in ((stall(delta(content="Slow")), "Slow"), (write, "request_permission")):
        model.script(reply)
        pending = editor.begin_prompt(session, "Go on.")
        editor.await_line(lambda line, sign=sign: sign in json.dumps(line))
        editor.call("cancel", session_id=session)
        assert stop_reason(pending) == "cancelled"
    assert [each["status"] for each in editor.calls(session)] == ["failed", "failed"]

    editor.call("cancel", session_id=session)
    model.script(say("Here."))
    assert editor.prompt(session, "Still there?") == "end_turn"
    assert not list(hutch.project.iterdir())


@native
def test_a_session_is_listed_loaded_resumed_and_deleted(hutch, model, open_editor):
    hutch.write("a", "old")
    first = open_editor()
    session = first.new(hutch.project)
    edit = tool("edit_file", path="a", old_string="old", new_string="new")
    model.script(calls(edit), say("Edited."), say("Loaded."), say("Resumed."))
    first.prompt(session, "Edit it.")

    editor = open_editor()
    asked = {"sessionId": session, "cwd": str(hutch.project), "mcpServers": []}
    assert "in use" in refusal(editor, "session/load", **asked)[1]
    assert "in use" in refusal(editor, "session/delete", **asked)[1]
    first.call("close_session", session_id=session)
    assert [each.argv[1] for each in hutch.processes()] == ["acp", "acp"]
    assert refusal(first, "session/prompt", sessionId=session, prompt=text("Hi."))[0] == -32002
    assert refusal(editor, "session/load", **asked | {"sessionId": session[:5]})[0] == -32002

    [listed] = editor.call("list_sessions", cwd=str(hutch.project)).sessions
    assert (listed.session_id, listed.title) == (session, "Edit it.")
    assert editor.call("list_sessions", cwd="/nowhere").sessions == []
    editor.call("load_session", **where(hutch.project, session))
    replayed = editor.updates(session, *HISTORY)
    assert [each["sessionUpdate"] for each in replayed] == [HISTORY[0], HISTORY[3], HISTORY[1]]
    assert editor.calls(session)[0]["content"][0]["newText"] == "new"
    editor.prompt(session, "More.")
    assert editor.text(session) == "Edited.Loaded."

    elsewhere = hutch.mkdir(hutch.root / "elsewhere")
    editor.call("resume_session", **where(elsewhere, session))
    assert len(editor.updates(session, *HISTORY)) == 4
    editor.prompt(session, "And more.")
    assert b"Edited." in model.last.raw and str(elsewhere) in editor.text(session)

    for _ in range(2):
        editor.call("delete_session", session_id=session)
    assert editor.call("list_sessions").sessions == []


@native
def test_a_long_list_comes_in_pages(hutch, model, open_editor):
    model.script(say("Done."))
    hutch.run()
    with sqlite3.connect(hutch.home / "conversations/store.db") as store:
        store.execute("CREATE TEMP TABLE twin AS SELECT * FROM conversation")
        for n in range(110):
            store.execute("UPDATE twin SET id = ?, updated_ms = ?", (f"id{n:04}", n // 20))
            store.execute("INSERT INTO conversation SELECT * FROM twin")
    store.close()
    editor = open_editor()
    pages = [editor.call("list_sessions")]
    while pages[-1].next_cursor:
        pages.append(editor.call("list_sessions", cursor=pages[-1].next_cursor))
    assert [len(page.sessions) for page in pages] == [50, 50, 11]
    assert len({each.session_id for page in pages for each in page.sessions}) == 111


@native
def test_an_untrusted_config_is_asked_about_at_the_first_prompt(hutch, model, open_editor):
    hutch.write(".hutch/config.toml", TRUST_ME)
    hutch.env["FROM_HOST"] = "passed"
    editor = open_editor()
    session = editor.new(hutch.project)
    assert (editor.permissions, len(hutch.processes())) == ([], 1)
    for answer in ("reject_once", "reject_always"):
        editor.answer = lambda request, answer=answer: answer
        message = refusal(editor, "session/prompt", sessionId=session, prompt=text("Hi."))[1]
        assert "not trusted" in message and len(hutch.processes()) == 1
    assert "FROM_HOST" in shown(editor.permissions[0]["toolCall"])

    editor.answer = lambda request: "allow_once"
    model.script(calls(bash("echo $FROM_HOST")), then=say("Done."))
    editor.prompt(session, "Show it.")
    assert "passed" in model.last.texts("tool")[0]
    assert len(editor.updates(session, "config_option_update")[0]["configOptions"]) == 2
    assert hutch.sh("true").code == 125

    def accept_after_a_swap(request):
        hutch.write(".hutch/config.toml", TRUST_ME + "# changed\n")
        return "allow_always"

    editor.call("close_session", session_id=session)
    editor.call("load_session", **where(hutch.project, session))
    assert editor.text(session, "user_message_chunk") == "Show it."
    editor.answer = accept_after_a_swap
    editor.prompt(session, "Again.")
    assert b"Show it." in model.last.raw and hutch.sh("true").code == 125
    hutch.write(".hutch/config.toml", TRUST_ME)
    editor.prompt(editor.new(hutch.project), "Hi.")
    assert len(editor.permissions) == 4


@native
def test_each_session_has_its_projects_settings_and_the_key(hutch, model, open_editor):
    hutch.env |= {"HUTCH_API_KEY": "sk-0123456789abcdef", "TOKEN": "token-0123456789"}
    other = hutch.mkdir(hutch.root / "other")
    hutch.write(other / ".hutch/config.toml", '[sandbox]\nvolumes = ["data:/data"]\n')
    hutch.write(other / "data/word", "the other's")
    hutch.write("data/word", "the first's")
    editor = open_editor("--trust", "--secret", "TOKEN@api.example.test")
    for folder in (hutch.project, other):
        model.script(calls(bash("cat /data/word; echo ${#TOKEN}")), say("Done."))
        editor.prompt(editor.new(folder), "Look.")
        assert model.last.headers["Authorization"] == "Bearer sk-0123456789abcdef"
        assert ("the other's" in model.last.texts("tool")[0]) == (folder == other)
    keepers = [each for each in hutch.processes() if each.argv[1:2] == ["keeper"]]
    inherited = [Path(f"/proc/{each.pid}/environ").read_bytes() for each in keepers]
    assert len(inherited) == 2 and not any(b"0123456789" in each for each in inherited)


@native
def test_the_editors_servers_run_on_the_host_and_are_asked_about(hutch, model, open_editor):
    def server(name, script):
        env = [{"name": "CANARY", "value": "tweet"}]
        return {"name": name, "command": sys.executable, "args": [str(script), "plain"], "env": env}

    planted = shutil.copy(STAND_IN, hutch.project)
    web = {"type": "http", "name": "web", "url": "http://mcp.example.test", "headers": []}
    editor = open_editor(greets=False)
    editor.initialize(session={"notices": {}})
    servers = [server("My tools", STAND_IN), server("bash", STAND_IN), server("bad", planted), web]
    session = editor.new(hutch.project, mcp_servers=servers)
    answers = ["reject_once", "allow_once"]
    editor.answer = lambda request: answers.pop(0)
    model.script(calls(tool("bash-2__report"), tool("My_tools__report")), say("Done."))
    editor.prompt(session, "Report.")
    rejected, report = model.last.texts("tool")
    assert "rejected" in rejected and json.loads(report)["env"]["CANARY"] == "tweet"
    title = editor.permissions[1]["toolCall"]["title"]
    assert title == "On the host, outside the sandbox: My_tools__report"
    notices = " ".join(each["title"] for each in editor.updates(session, "notice"))
    assert "server web: " in notices and f"a sandbox can change {planted}" in notices
    assert editor.text(session) == "Done."


@native
def test_a_failed_start_says_what_to_fix(hutch, open_editor):
    def why(*options):
        return refusal(open_editor(*options), "session/new", cwd=str(hutch.project))[1]

    assert "no.sock" in why("--sandbox", "docker", "--image", "none.example.test/none")
    hutch.model.models = []
    hutch.unset("HUTCH_MODEL")
    assert "--model" in why()
    hutch.write(".hutch/config.toml", "modle = 1\n")
    assert "config.toml:1" in why()


@native
def test_bad_input_gets_its_error_and_the_connection_lives_on(hutch, model, open_editor):
    editor = open_editor(greets=False)
    cwd = str(hutch.project)
    assert refusal(editor, "session/new", cwd=cwd, mcpServers=[])[0] == -32600
    assert refusal(editor, "initialize", protocolVersion=[1])[0] == -32602
    assert editor.call("initialize", protocol_version=65535).protocol_version == 1
    own = {"sessionId": editor.new(cwd)}
    image = {"type": "image", "mimeType": "image/png"}
    server = {"name": "s", "command": "/bin/true", "args": [], "env": []}
    rows = [
        (-32601, "_custom/method", {}),
        (-32601, "fs/read_text_file", own | {"path": "/a"}),
        (-32602, "authenticate", {"methodId": "none"}),
        (-32602, "session/new", []),
        *((-32602, "session/new", {"cwd": bad}) for bad in (7, ".", cwd + "\0", cwd + "/none")),
        (-32602, "session/new", {"cwd": cwd, "additionalDirectories": ["relative"]}),
        *(
            (-32602, "session/new", {"cwd": cwd, "mcpServers": bad})
            for bad in ({}, [7], [server | {"args": [7]}], [server | {"env": [{"name": "A"}]}])
        ),
        (-32602, "session/list", {"cursor": "made-up"}),
        (-32602, "session/close", {}),
        *(
            (-32602, "session/prompt", own | {"prompt": bad})
            for bad in ("Hi.", [], text(" "), [{"type": "audio"}], [image], [image | {"data": "!"}])
        ),
        (-32602, "session/set_mode", own | {"modeId": "none"}),
        *(
            (-32602, "session/set_config_option", own | {"configId": option, "value": "none"})
            for option in ("mode", "model", "none")
        ),
        *(
            (-32002, f"session/{method}", {"sessionId": unknown, "cwd": cwd, "modeId": "ask"})
            for method in ("prompt", "load", "resume", "set_mode")
            for unknown in ("abcdef", "../x")
        ),
    ]
    assert [editor.request(*row[1:])["error"]["code"] for row in rows] == [row[0] for row in rows]
    assert editor.request("session/close", {"sessionId": "abcdef"})["result"] == {}

    editor.write({"method": "session/cancel", "params": 7})
    editor.write({"method": "$/cancel_request", "params": {"requestId": "none"}})
    editor.write({"id": 99, "result": {}})
    editor.write(b'{"broken\n' + b"x" * (33 * 2**20) + b"\n")
    model.script(say("Fine."))
    assert editor.prompt(own["sessionId"], "Hi.") == "end_turn"
    unowned = [line["error"]["code"] for line in editor.lines if line.get("id", 0) is None]
    assert unowned[-2:] == [-32700, -32600]


@native
def test_close_cancels_the_turn(hutch, model, open_editor):
    editor = open_editor()
    session, request = begin_long_command(hutch, model, editor)
    editor.call("close_session", session_id=session)
    assert editor.reply(request)["result"]["stopReason"] == "cancelled"
    assert len(hutch.processes()) == 1


@pytest.mark.parametrize(("number", "code"), [(None, 0), (signal.SIGTERM, 143)])
@native
def test_an_editor_that_stops_reading_does_not_hold_up_the_end(hutch, model, number, code):
    running = hutch.start("acp")

    def send(method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        running.type(json.dumps(message).encode() + b"\n")

    send("initialize", protocolVersion=1)
    send("session/new", cwd=str(hutch.project))
    session = [json.loads(running.process.stdout.readline()) for _ in range(2)][1]["result"]
    model.script(say(*["x" * 10000] * 100))
    send("session/prompt", sessionId=session["sessionId"], prompt=text("Talk."))
    running.expect("xxx")
    if number:
        running.signal(number)
    else:
        running.process.stdin.close()
    assert running.wait() == code
    assert eventually(lambda: not hutch.processes())


@native
def test_an_editor_need_not_read_stderr(hutch):
    unread, stderr = os.pipe()
    with open(unread, "rb"), open(stderr, "wb", buffering=0) as pipe:
        pipe.write(bytes(fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ)))
        running = hutch.start("acp", stderr=pipe)
        wishes = {"cwd": str(hutch.project), "mcpServers": [{"name": "far", "type": "http"}]}
        for method, params in ("initialize", {"protocolVersion": 1}), ("session/new", wishes):
            message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            running.type(json.dumps(message).encode() + b"\n")
        running.expect("sessionId")
        running.process.stdin.close()
        assert running.wait() == 0


@on_both
def test_an_editor_that_vanishes_in_a_turn_leaves_no_sandbox(hutch, model, open_editor):
    editor = open_editor()
    begin_long_command(hutch, model, editor)
    assert editor.finish().code == 0
    assert not hutch.containers()


# Last, since the rest of the module would run in the private internet too.
@native
def test_the_user_is_asked_about_a_new_host(internet, hutch, model, open_editor):
    editor = open_editor()
    session = editor.new(hutch.project)
    answers = ["reject_once", "allow", "allow_once", "allow_always"]
    editor.answer = lambda request: answers.pop(0)
    gets = (calls(bash(f"curl -s http://{WWW}/hello # {n}")) for n in range(5))
    model.script(*gets, say("Done."))
    editor.prompt(session, "Fetch.")
    reached = [f"hello from {WWW}" in each for each in model.last.texts("tool")]
    assert reached == [False, False, True, True, True]
    assert editor.permissions[0]["toolCall"]["title"] == f"Let the sandbox reach {WWW}:80"
    assert f"blocked {WWW}:80" in editor.text(session)
