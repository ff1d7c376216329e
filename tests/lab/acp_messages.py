"""What the tests of `hutch acp` say to it and read from it. Unlike lab.acp, it imports no SDK."""

from __future__ import annotations

from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lab.hutch import Hutch
from lab.replies import bash, calls
from lab.wait import PATIENCE_S

if TYPE_CHECKING:
    from lab.acp import Editor


def text(words: str) -> list[dict[str, str]]:
    return [{"type": "text", "text": words}]


def shown(call: dict[str, Any]) -> str:
    return str(call["content"][0]["content"]["text"])


def refusal(editor: Editor, method: str, **params: Any) -> tuple[int, str]:
    error = editor.request(method, params)["error"]
    return error["code"], error["message"]


def where(folder: Path, session: str | None = None) -> dict[str, Any]:
    return {"cwd": str(folder), "mcp_servers": []} | ({"session_id": session} if session else {})


def stop_reason(pending: Future[Any]) -> str:
    return str(pending.result(PATIENCE_S).stop_reason)


def begin_long_command(hutch: Hutch, editor: Editor) -> tuple[str, str]:
    """Returns the session and the prompt's request, once the command runs."""
    session = editor.new(hutch.project)
    hutch.model.script(calls(bash("touch began; sleep 600")))
    request = editor.post("session/prompt", {"sessionId": session, "prompt": text("Wait.")})
    hutch.await_file("began")
    (hutch.project / "began").unlink()
    return session, request
