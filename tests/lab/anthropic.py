"""Anthropic's Messages API for the scripted server: what it refuses, and what it can play."""

import hashlib
import itertools
import json
import re
from email.message import Message
from typing import Any

from lab.history import Json, check_schema, is_filled_list, is_text, parse_body, require
from lab.replies import Call, Reply, data, plain_json

PARAMETERS = {
    *("max_tokens", "messages", "model", "output_config", "stream", "system", "temperature"),
    *("thinking", "tool_choice", "tools"),
}
BLOCKS = {
    "user": {"text", "image", "tool_result"},
    "assistant": {"text", "thinking", "redacted_thinking", "tool_use"},
    "a result": {"text", "image"},
    "system": {"text"},
}
USAGE = {"input_tokens": 10, "cache_creation_input_tokens": 30, "cache_read_input_tokens": 60}

_call_numbers = itertools.count(1)


def sign(thought: str) -> str:
    return hashlib.sha256(thought.encode()).hexdigest()


def check_request(headers: Message, body: bytes) -> Json:
    """Returns the parsed request, or raises Refusal."""
    request = parse_body(body)
    require(headers["anthropic-version"] == "2023-06-01", "no anthropic-version header")
    require(request.keys() <= PARAMETERS, f"unknown parameters: {request.keys() - PARAMETERS}")
    require(is_text(request.get("model")), "no model is named")
    require(request.get("stream") is True, "this server only streams")
    require(type(request.get("max_tokens")) is int and request["max_tokens"] > 0, "no max_tokens")
    require(0 <= request.get("temperature", 1) <= 1, "bad temperature")
    require(body.count(b'"cache_control":') <= 4, "more than four cache breakpoints")
    thinking = request.get("thinking", {"type": "disabled"})
    require(thinking["type"] == "disabled" or "temperature" not in request, "thinking and sampling")
    if thinking["type"] == "enabled":
        require(1024 <= thinking["budget_tokens"] < request["max_tokens"], "bad thinking budget")
    for tool in request.get("tools", []):
        require(tool.keys() <= {"name", "description", "input_schema"}, "unknown field in a tool")
        check_schema(tool.get("input_schema"))
    if "system" in request:
        check_blocks("system", request["system"])
    check_messages(request.get("messages"))
    return request


def check_messages(messages: Any) -> None:
    require(is_filled_list(messages) and len(messages) % 2, "the user must speak first and last")
    used_ids: list[str] = []
    calls: list[str] = []
    for role, message in zip(itertools.cycle(["user", "assistant"]), messages):
        require(message.keys() == {"role", "content"} and message["role"] == role, "roles in turn")
        blocks = check_blocks(role, message["content"])
        results = [each["tool_use_id"] for each in blocks if each["type"] == "tool_result"]
        require(sorted(results) == sorted(calls), f"the calls {calls} have the results {results}")
        require(all("tool_use_id" in each for each in blocks[: len(results)]), "results come first")
        calls = [each["id"] for each in blocks if each["type"] == "tool_use"]
        used_ids += calls
    require(len(set(used_ids)) == len(used_ids), "an id is used twice")


def check_blocks(place: str, blocks: Any) -> list[Json]:
    require(is_filled_list(blocks), f"no content from {place}")
    for block in blocks:
        kind = block.get("type")
        require(kind in BLOCKS[place], f"a {kind} block from {place}")
        if kind == "text":
            require(block["text"].strip(), "a text block is blank")
        elif kind == "thinking":
            require(block.keys() == {"type", "thinking", "signature"}, "a thinking block changed")
            require(block["signature"] == sign(block["thinking"]), "a signature does not fit")
        elif kind == "tool_use":
            require(re.fullmatch(r"[\w-]+", block["id"], re.ASCII), f"bad id {block['id']}")
            require(isinstance(block["input"], dict), "input is not an object")
        elif kind == "tool_result" and not isinstance(block["content"], str):
            check_blocks("a result", block["content"])
        elif kind == "image":
            require(block["source"].keys() == {"type", "media_type", "data"}, "bad image")
    return list(blocks)


def event(kind: str, /, **fields: Any) -> bytes:
    return f"event: {kind}\n".encode() + data({"type": kind, **fields})


def thinking(thought: str) -> Json:
    return {"type": "thinking", "thinking": thought, "signature": sign(thought)}


def as_block(given: Json | Call | str) -> Json:
    if isinstance(given, Call):
        call_id = f"toolu_{next(_call_numbers)}"
        return {"type": "tool_use", "id": call_id, "name": given.name, "input": given.arguments}
    return {"type": "text", "text": given} if isinstance(given, str) else given


def block_events(index: int, block: Json) -> list[bytes]:
    """The block emptied, and then its contents in halves."""
    start, deltas = dict(block), []
    for key in ("text", "thinking", "signature", "input"):
        if key in block:
            is_input = key == "input"
            whole = json.dumps(block[key]) if is_input else block[key]
            kind, field = ("input_json", "partial_json") if is_input else (key, key)
            half = len(whole) // 2
            start[key] = {} if is_input else ""
            deltas += [{"type": f"{kind}_delta", field: x} for x in (whole[:half], whole[half:])]
    return [
        event("content_block_start", index=index, content_block=start),
        *(event("content_block_delta", index=index, delta=each) for each in deltas),
        event("content_block_stop", index=index),
    ]


def turn(*given: Json | Call | str, stop_reason: str = "") -> Reply:
    """A well-formed stream of these texts, calls and other blocks."""
    blocks = [as_block(each) for each in given]
    has_calls = any(block["type"] == "tool_use" for block in blocks)
    ending = {"stop_reason": stop_reason or ("tool_use" if has_calls else "end_turn")}
    opening = {"role": "assistant", "content": [], "usage": USAGE | {"output_tokens": 1}}
    return Reply(
        [
            event("message_start", message=opening),
            event("ping"),
            *(each for index, block in enumerate(blocks) for each in block_events(index, block)),
            event("message_delta", delta=ending, usage={"output_tokens": 7}),
            event("message_stop"),
        ]
    )


def overflow(tokens: int, window: int) -> Reply:
    message = f"prompt is too long: {tokens} tokens > {window} maximum"
    error = {"type": "invalid_request_error", "message": message}
    return plain_json({"type": "error", "error": error}, 400)
