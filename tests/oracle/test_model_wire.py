"""Play each case of tests/faults/*.toml to the model client, whole and byte by byte.

tests/faults/README.md describes the files.
"""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from lab import anthropic
from lab.model import ModelServer
from lab.replies import DONE, USAGE, Reply, data, delta

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

BUILD = Path(os.environ.get("HUTCH_BUILD", Path(__file__).parents[2] / "build"))
CASES = {
    f"{path.stem}: {case['name']}": case
    for path in sorted(Path(__file__).parents[1].glob("faults/*.toml"))
    for case in tomllib.loads(path.read_text())["case"]
}
TYPES = {"command": "string", "timeout": "number", "background": "boolean"}
PARAMETERS = {"type": "object", "properties": {k: {"type": v} for k, v in TYPES.items()}}
TOOLS = [{"name": "bash", "description": "Runs a command.", "parameters": PARAMETERS}]
PLAYED = {
    "status",
    "retry_after",
    "body",
    "drop",
    "content",
    "deltas",
    "blocks",
    "finish",
    "counts",
}


def chat_stream(step, in_pieces):
    content = step.get("content", "")
    deltas = [delta(content=each) for each in (content if in_pieces else [content])]
    deltas += [delta(**json.loads(each)) for each in step.get("deltas", [])]
    usage = data({"choices": [], "usage": step.get("counts", USAGE)})
    return Reply([*deltas, delta(step.get("finish", "stop")), usage, DONE])


def make_reply(step, in_pieces):
    if "body" in step:
        reply = Reply([step["body"].encode()], step.get("status", 200))
    elif "blocks" in step:
        blocks = [anthropic.thinking(x["think"]) if "think" in x else x for x in step["blocks"]]
        reply = anthropic.turn(*blocks, stop_reason=step.get("finish", ""))
    else:
        reply = chat_stream(step, in_pieces)
    if "retry_after" in step:
        reply.headers["Retry-After"] = step["retry_after"]
    reply = replace(reply, ending="drop" if step.get("drop") else "finish")
    return reply.byte_by_byte() if in_pieces else reply


def play(server, case, requests):
    prompt = {"role": "user", "text": "word " * (case.get("prompt_bytes", 5) // 5)}
    history = json.loads(case.get("history", "null")) or [prompt]
    job = {
        "messages": [{"role": "system", "text": "Be brief."}, *history],
        "tools": case.get("tools", TOOLS),
        "room": case.get("room", 0),
        "requests": requests,
    }
    command = [BUILD / "tests/oracle/model_play", f"--base-url={server.url}", "--idle-timeout=60"]
    command += ["--model=m", *case.get("options", [])]
    text = json.dumps(job).replace("$URL", server.url)
    done = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def check_outcome(step, got):
    message = got.pop("message")
    got["text"], got["reasoning"] = message["text"], message.get("reasoning", "")
    got["calls"] = ["flawed" if "flaw" in x else x["arguments"] for x in message.get("calls", [])]
    assert got["verdict"] == step["verdict"], got["error"]
    for key in step.keys() - PLAYED - {"sent", "unsent", "unasked"}:
        is_part = key in ("error", "notice") and step[key]
        assert step[key] in got[key] if is_part else step[key] == got[key], (key, got)


@pytest.mark.parametrize("in_pieces", [False, True], ids=["whole", "byte by byte"])
@pytest.mark.parametrize("name", CASES)
def test_case(name, in_pieces):
    case = CASES[name]
    answered = [step for step in case["reply"] if not step.get("unasked")]
    judged = [step for step in case["reply"] if "verdict" in step]
    with ModelServer() as server:
        for path, body in case.get("pages", {}).items():
            server.pages[path] = make_reply({"body": body}, in_pieces)
        server.script(*(make_reply(step, in_pieces) for step in answered))
        outcomes = play(server, case, len(judged))
    for step, request in zip(answered, server.requests, strict=True):
        body = request.raw.decode()
        assert [each for each in step.get("sent", []) if each not in body] == [], body
        assert [each for each in step.get("unsent", []) if each in body] == [], body
    for step, got in zip(judged, outcomes, strict=True):
        check_outcome(step, got)
    assert server.gets == case.get("gets", server.gets)
