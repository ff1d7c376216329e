"""An editor, for `hutch acp`: the official SDK's client, behind calls that block.

Every line from the agent is kept, and checked against the SDK's schema types. Those forgive unknown
keys and bad optional values, so a line passes only if it comes back from them unchanged.
"""

import asyncio
import concurrent.futures
import contextlib
import itertools
import json
import threading
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from acp import schema
from acp.client.connection import ClientSideConnection
from pydantic import BaseModel

from lab.history import Json
from lab.hutch import Outcome, Running
from lab.wait import PATIENCE_S, eventually

RESULTS: dict[str, type[BaseModel]] = {
    "initialize": schema.InitializeResponse,
    "authenticate": schema.AuthenticateResponse,
    "session/new": schema.NewSessionResponse,
    "session/load": schema.LoadSessionResponse,
    "session/resume": schema.ResumeSessionResponse,
    "session/list": schema.ListSessionsResponse,
    "session/close": schema.CloseSessionResponse,
    "session/delete": schema.DeleteSessionResponse,
    "session/prompt": schema.PromptResponse,
    "session/set_mode": schema.SetSessionModeResponse,
    "session/set_config_option": schema.SetSessionConfigOptionResponse,
}

# All that an agent may send unasked. fs/* and terminal/* act on the host, and so are a fault.
PARAMS: dict[str, type[BaseModel]] = {
    "session/update": schema.SessionNotification,
    "session/request_permission": schema.RequestPermissionRequest,
    "$/cancel_request": schema.CancelRequestNotification,
}

# Given a permission request, it returns the kind or id of an option, or None to leave it open.
Answer = Callable[[Json], str | None]


def check(kind: type[BaseModel], value: Any) -> None:
    back = kind.model_validate(value).model_dump(mode="json", by_alias=True, exclude_unset=True)
    assert back == value, f"{kind.__name__} reads it as {back}"


def check_message(message: Json, asked: dict[Any, str]) -> None:
    """`asked` has the method of each request that is still to be answered."""
    assert message["jsonrpc"] == "2.0"
    keys = message.keys() - {"jsonrpc"}
    if "method" in keys:
        is_request = message["method"] == "session/request_permission"
        assert keys == {"method", "params"} | ({"id"} if is_request else set())
        check(PARAMS[message["method"]], message["params"])
    elif "error" in keys:
        assert keys == {"id", "error"}
        assert message["id"] is None or asked.pop(message["id"])
        check(schema.Error, message["error"])
    else:
        assert keys == {"id", "result"}
        if not (method := asked.pop(message["id"])).startswith("_"):
            check(RESULTS[method], message["result"])


class Editor:
    """Use it in a `with`, which fails if any line was wrong."""

    def __init__(self, running: Running) -> None:
        self.running = running
        self.lines: list[Json] = []
        self.faults: list[str] = []
        self.answer: Answer = lambda request: "reject_once"
        self._asked: dict[Any, str] = {}
        self._raw_ids = itertools.count()
        self._writing = threading.Lock()
        self._stderr = b""
        self._loop = asyncio.new_event_loop()
        self._inbox: asyncio.Queue[Json | None] = asyncio.Queue()
        jobs = (self._loop.run_forever, self._read_stdout, self._read_stderr)
        self._threads = [threading.Thread(target=job, daemon=True) for job in jobs]
        for thread in self._threads:
            thread.start()
        self.agent = self._submit(self._connect()).result()

    # The SDK's transport and client.

    async def _connect(self) -> ClientSideConnection:
        client: Any = self
        return ClientSideConnection(client, self, use_unstable_protocol=True)

    async def send(self, message: Json) -> None:
        self.write(message)

    async def receive(self) -> Json | None:
        return await self._inbox.get()

    async def close(self) -> None:
        pass

    async def session_update(self, **_: Any) -> None:
        pass

    async def request_permission(
        self, session_id: str, tool_call: BaseModel, options: list[Any], **_: Any
    ) -> Json:
        call = tool_call.model_dump(mode="json", by_alias=True, exclude_unset=True)
        choice = self.answer({"sessionId": session_id, "toolCall": call})
        if choice is None:
            await asyncio.Event().wait()
        if choice == "cancelled":
            return {"outcome": {"outcome": "cancelled"}}
        chosen = next((each.option_id for each in options if each.kind == choice), choice)
        return {"outcome": {"outcome": "selected", "optionId": chosen}}

    def _read_stdout(self) -> None:
        assert self.running.process.stdout
        with open(self.running.process.stdout.fileno(), "rb", closefd=False) as lines:
            for line in lines:
                self._take(line)
        self._loop.call_soon_threadsafe(self._inbox.put_nowait, None)

    def _read_stderr(self) -> None:
        assert self.running.process.stderr
        self._stderr = self.running.process.stderr.read()

    def _take(self, line: bytes) -> None:
        message = None
        try:
            message = json.loads(line.decode())
            check_message(message, self._asked)
        except Exception as fault:
            self.faults.append(f"{fault!r} in {line[:2000]!r}")
        if isinstance(message, dict):
            self.lines.append(message)
            self._loop.call_soon_threadsafe(self._inbox.put_nowait, message)

    def _submit(self, work: Coroutine[Any, Any, Any]) -> "concurrent.futures.Future[Any]":
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    # Through the SDK. An error from the agent is raised as its RequestError.

    def begin(self, method: str, **params: Any) -> "concurrent.futures.Future[Any]":
        """`method` is one of ClientSideConnection's."""
        return self._submit(getattr(self.agent, method)(**params))

    def call(self, method: str, **params: Any) -> Any:
        return self.begin(method, **params).result(PATIENCE_S)

    def initialize(self, **capabilities: Any) -> Any:
        """It offers files and terminals, as a real editor does."""
        offer = {"fs": {"readTextFile": True, "writeTextFile": True}, "terminal": True}
        offered = schema.ClientCapabilities.model_validate(offer | capabilities)
        return self.call("initialize", protocol_version=1, client_capabilities=offered)

    def new(self, cwd: Path | str, **params: Any) -> str:
        params = {"cwd": str(cwd), "mcp_servers": [], **params}
        return str(self.call("new_session", **params).session_id)

    def begin_prompt(self, session: str, *blocks: str | Json) -> "concurrent.futures.Future[Any]":
        prompt = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
        return self.begin("prompt", session_id=session, prompt=prompt)

    def prompt(self, session: str, *blocks: str | Json) -> str:
        """Returns the stop reason."""
        return str(self.begin_prompt(session, *blocks).result(PATIENCE_S).stop_reason)

    # Past the SDK, for what it would never send.

    def write(self, message: Json | bytes) -> None:
        if isinstance(message, dict):
            if "method" in message and "id" in message:
                self._asked[message["id"]] = message["method"]
            message = json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n"
        assert self.running.process.stdin
        with self._writing, open(self.running.process.stdin.fileno(), "wb", closefd=False) as pipe:
            pipe.write(message)

    def post(self, method: str, params: Any) -> str:
        """Sends a request, and returns its id."""
        request = f"raw-{next(self._raw_ids)}"
        self.write({"id": request, "method": method, "params": params})
        return request

    def reply(self, request: Any) -> Json:
        return self.await_line(lambda line: "method" not in line and line["id"] == request)

    def request(self, method: str, params: Any) -> Json:
        """Returns the whole reply."""
        return self.reply(self.post(method, params))

    # Looking at what came.

    def await_line(self, wanted: Callable[[Json], object]) -> Json:
        assert eventually(lambda: any(map(wanted, self.lines))), (self.lines[-5:], self.faults)
        return next(filter(wanted, self.lines))

    def updates(self, session: str, *kinds: str) -> list[Json]:
        sent = (line["params"] for line in self.lines if line.get("method") == "session/update")
        own = (each["update"] for each in sent if each["sessionId"] == session)
        return [each for each in own if not kinds or each["sessionUpdate"] in kinds]

    def text(self, session: str, kind: str = "agent_message_chunk") -> str:
        return "".join(each["content"].get("text", "") for each in self.updates(session, kind))

    def calls(self, session: str) -> list[Json]:
        """Each tool call as the editor would now show it."""
        shown: dict[str, Json] = {}
        for update in self.updates(session, "tool_call", "tool_call_update"):
            shown.setdefault(update["toolCallId"], {}).update(update)
        return list(shown.values())

    @property
    def permissions(self) -> list[Json]:
        method = "session/request_permission"
        return [line["params"] for line in self.lines if line.get("method") == method]

    # Leaving.

    def wait(self) -> Outcome:
        """Waits for the agent's exit."""
        code = self.running.wait()
        for reader in self._threads[1:]:
            reader.join(PATIENCE_S)
        return Outcome(code, b"", self._stderr)

    def finish(self) -> Outcome:
        """Closes the agent's stdin first."""
        assert self.running.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.running.process.stdin.close()
        return self.wait()

    def __enter__(self) -> "Editor":
        return self

    def __exit__(self, *exception: Any) -> None:
        try:
            self.finish()
        finally:
            self._submit(self.agent.close()).result(PATIENCE_S)
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._threads[0].join()
            self._loop.close()
        assert not self.faults, "\n".join(self.faults)
