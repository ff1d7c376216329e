"""The sessions of `hutch acp`: how they start, and are stored, listed, closed and deleted."""

import json
import sqlite3
from pathlib import Path

from lab.acp_messages import begin_long_command, refusal, text, where
from lab.marks import on
from lab.replies import bash, calls, say, tool

native = on("native")

HISTORY = ("user_message_chunk", "agent_message_chunk", "agent_thought_chunk", "tool_call")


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
def test_a_deleted_session_leaves_no_prompt_in_the_terminals_history(hutch, model, open_editor):
    model.script(say("Done."))
    editor = open_editor()
    session = editor.new(hutch.project)
    editor.prompt(session, "Hello.")
    entries = [{"version": 1}, {"conversation": session, "text": "gone"}, {"text": "kept"}]
    lines = [json.dumps(each) + "\n" for each in entries]
    history = hutch.write(hutch.home / "history/project.jsonl", "".join(lines))
    editor.call("delete_session", session_id=session)
    assert history.read_text() == lines[0] + lines[2]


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
def test_close_cancels_the_turn(hutch, open_editor):
    editor = open_editor()
    session, request = begin_long_command(hutch, editor)
    editor.call("close_session", session_id=session)
    assert editor.reply(request)["result"]["stopReason"] == "cancelled"
    assert len(hutch.processes()) == 1
