"""What `hutch acp` asks an editor's user about, and the paths that it lets neither side reach."""

import base64
import json
import shutil
import sys
from pathlib import Path

from lab.acp_messages import refusal, shown, text, where
from lab.images import png
from lab.internet import WWW
from lab.marks import on
from lab.replies import bash, calls, say, tool

native = on("native")

STAND_IN = Path(__file__).parents[1] / "lab/mcp_stand_in.py"
TRUST_ME = '[sandbox]\nenv = ["FROM_HOST"]\n'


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
