"""What the tests of `hutch acp` say to it and read from it. Unlike lab.acp, it imports no SDK."""

from lab.replies import bash, calls
from lab.wait import PATIENCE_S


def text(words):
    return [{"type": "text", "text": words}]


def shown(call):
    return call["content"][0]["content"]["text"]


def refusal(editor, method, **params):
    error = editor.request(method, params)["error"]
    return error["code"], error["message"]


def where(folder, session=None):
    return {"cwd": str(folder), "mcp_servers": []} | ({"session_id": session} if session else {})


def stop_reason(pending):
    return pending.result(PATIENCE_S).stop_reason


def begin_long_command(hutch, model, editor):
    session = editor.new(hutch.project)
    model.script(calls(bash("touch began; sleep 600")))
    request = editor.post("session/prompt", {"sessionId": session, "prompt": text("Wait.")})
    hutch.await_file("began")
    (hutch.project / "began").unlink()
    return session, request
