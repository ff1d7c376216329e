"""`hutch acp` and an editor that sends nonsense, stops reading or vanishes."""

import fcntl
import json
import os
import signal

import pytest

from lab.acp_messages import begin_long_command, refusal, text
from lab.marks import on, on_both
from lab.replies import say
from lab.wait import eventually

native = on("native")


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
def test_an_editor_that_vanishes_in_a_turn_leaves_no_sandbox(hutch, open_editor):
    editor = open_editor()
    begin_long_command(hutch, editor)
    assert editor.finish().code == 0
    assert not hutch.containers()
