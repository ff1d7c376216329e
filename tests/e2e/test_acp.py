"""A turn of `hutch acp`, driven by the official SDK's client, which checks every line's schema."""

import json
import time

from lab.acp_messages import begin_long_command, refusal, shown, stop_reason, text, where
from lab.marks import on, on_both
from lab.model import MODEL_NAME
from lab.replies import bash, calls, delta, http_error, say, stall, tool, turn
from lab.wait import PATIENCE_S

native = on("native")

AWAIT_GO = "until [ -e go ]; do sleep 0.01; done"


def choices(options):
    return {each.id: (each.current_value, [o.value for o in each.options]) for each in options}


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
def test_a_cancel_ends_a_stream_a_command_or_a_question(hutch, model, open_editor):
    editor = open_editor("--ask", "write_file")
    session, request = begin_long_command(hutch, editor)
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
