"""The agent of acp_puppet.py behind `hutch acp -- CMD`, with an editor and a session."""

import concurrent.futures
import contextlib
import json
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lab.acp import Editor
from lab.hutch import Hutch
from lab.wait import PATIENCE_S

PUPPET = "python3", "-S", "-c", Path(__file__).with_name("acp_puppet.py").read_text()


class Wrapped:
    def __init__(self, editor: Editor, project: Path) -> None:
        self.editor = editor
        editor.initialize()
        self.session = editor.new(project)

    @property
    def reports(self) -> list[Any]:
        return [json.loads(line) for line in self.editor.text(self.session).splitlines()]

    @property
    def notes(self) -> str:
        """What hutch itself has said in the session."""
        titles = (call.get("title", "") for call in self.editor.calls(self.session))
        return "\n".join(title for title in titles if title.startswith("hutch: "))

    def begin(self, code: str) -> "concurrent.futures.Future[Any]":
        return self.editor.begin_prompt(self.session, textwrap.dedent(code))

    def do(self, code: str) -> list[Any]:
        """Has the agent run this as one prompt, and returns what it has reported."""
        earlier = len(self.reports)
        self.begin(code).result(PATIENCE_S)
        return self.reports[earlier:]


@contextlib.contextmanager
def wrapped(hutch: Hutch, *options: str) -> Iterator[Wrapped]:
    with Editor(hutch.start("acp", *options, "--", *PUPPET)) as editor:
        yield Wrapped(editor, hutch.project)
