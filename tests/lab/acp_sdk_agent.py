"""An agent on the official ACP SDK, which uses all that a client can do for it.

It checks every line that it gets against the SDK's schema types, and exits at a wrong one.
"""

import asyncio
import json
import os
import sys
from typing import Any

import acp
from acp import schema
from acp.connection import StreamDirection, StreamEvent
from pydantic import BaseModel

KINDS: dict[str, type[BaseModel]] = {
    "initialize": schema.InitializeRequest,
    "session/new": schema.NewSessionRequest,
    "session/list": schema.ListSessionsRequest,
    "session/prompt": schema.PromptRequest,
    "session/cancel": schema.CancelNotification,
    "session/request_permission": schema.RequestPermissionResponse,
    "fs/read_text_file": schema.ReadTextFileResponse,
    "fs/write_text_file": schema.WriteTextFileResponse,
    "terminal/create": schema.CreateTerminalResponse,
    "terminal/output": schema.TerminalOutputResponse,
    "terminal/wait_for_exit": schema.WaitForTerminalExitResponse,
    "terminal/kill": schema.KillTerminalResponse,
    "terminal/release": schema.ReleaseTerminalResponse,
}
asked: dict[Any, str] = {}


def check(event: StreamEvent) -> None:
    message = event.message
    if event.direction == StreamDirection.OUTGOING:
        if "method" in message and "id" in message:
            asked[message["id"]] = message["method"]
        return
    try:
        method = message.get("method") or asked.pop(message["id"])
        body = message["params" if "method" in message else "result"]
        back = KINDS[method].model_validate(body)
        assert back.model_dump(mode="json", by_alias=True, exclude_unset=True) == body
    except Exception as fault:
        print(f"{fault!r} in {message}", file=sys.stderr, flush=True)
        os._exit(9)


class Agent:
    def on_connect(self, client: Any) -> None:
        self.client = client
        self.seen: dict[str, Any] = {}
        self.cancelled = asyncio.Event()

    async def initialize(self, client_capabilities: Any, **_: Any) -> schema.InitializeResponse:
        self.seen["offered"] = [
            client_capabilities.fs.write_text_file,
            client_capabilities.terminal,
        ]
        return schema.InitializeResponse(protocol_version=1)

    async def new_session(self, cwd: str, mcp_servers: Any, **rest: Any) -> Any:
        self.seen |= {"cwd": cwd, "servers": mcp_servers, "more": rest["additional_directories"]}
        return schema.NewSessionResponse(session_id="s")

    async def list_sessions(self, cwd: str, **_: Any) -> schema.ListSessionsResponse:
        sessions = [schema.SessionInfo(session_id="s", cwd=each) for each in (cwd, "/etc")]
        return schema.ListSessionsResponse(sessions=sessions)

    async def cancel(self, **_: Any) -> None:
        self.cancelled.set()

    async def say(self, text: str) -> None:
        await self.client.session_update(
            "s", schema.AgentMessageChunk(content=schema.TextContentBlock(text=text))
        )

    async def edit(self, path: str) -> None:
        old = (await self.client.read_text_file("s", path)).content
        self.seen["second line"] = (await self.client.read_text_file("s", path, 2, 1)).content
        call = schema.ToolCallUpdate(
            tool_call_id="edit",
            content=[schema.FileEditToolCallContent(path=path, old_text=old, new_text=old.upper())],
            locations=[schema.ToolCallLocation(path=path, line=2)],
        )
        options = [schema.PermissionOption(option_id="yes", name="Edit", kind="allow_once")]
        answer = await self.client.request_permission("s", call, options)
        if answer.outcome.option_id == "yes":
            await self.client.write_text_file("s", path, old.upper())

    async def run(self) -> None:
        script = 'echo "$WORD in $(pwd -P)" >&2; exit 3'
        word = schema.EnvVariable(name="WORD", value="hello")
        made = await self.client.create_terminal("s", "sh", ["-c", script], [word])
        shown: Any = [schema.TerminalToolCallContent(terminal_id=made.terminal_id)]
        await self.client.session_update(
            "s", schema.ToolCallStart(tool_call_id="run", title="Run", content=shown)
        )
        ending = await self.client.wait_for_terminal_exit("s", made.terminal_id)
        output = await self.client.terminal_output("s", made.terminal_id)
        self.seen["ran"] = [output.output, ending.exit_code]
        await self.client.kill_terminal("s", made.terminal_id)
        await self.client.release_terminal("s", made.terminal_id)

    async def prompt(self, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        if prompt[0].text == "wait":
            await self.say("waiting")
            await self.cancelled.wait()
            return schema.PromptResponse(stop_reason="cancelled")
        self.seen["uri"] = prompt[1].uri
        await self.edit(self.seen["cwd"] + "/a b.txt")
        await self.run()
        await self.say(json.dumps(self.seen))
        return schema.PromptResponse(stop_reason="end_turn")


if __name__ == "__main__":
    agent: Any = Agent()
    asyncio.run(acp.run_agent(agent, observers=[check]))
