"""What a chat request must look like: each rule is one that some real server enforces."""

import json
import re
from typing import Any, NoReturn

Json = dict[str, Any]

PARAMETERS = {
    "max_completion_tokens",
    "max_tokens",
    "messages",
    "model",
    "parallel_tool_calls",
    "reasoning_effort",
    "response_format",
    "stream",
    "stream_options",
    "temperature",
    "tool_choice",
    "tools",
}
ECHOES = {"reasoning_content", "reasoning", "reasoning_details", "extra_content"}
FIELDS = {
    "system": {"role", "content"},
    "user": {"role", "content"},
    "assistant": {"role", "content", "tool_calls", *ECHOES},
    "tool": {"role", "content", "tool_call_id", "name"},
}
MAY_FOLLOW = {
    "the start": {"system", "user"},
    "system": {"user"},
    "user": {"assistant"},
    "assistant": {"user", "tool"},
    "tool": {"tool", "assistant"},
}
SCHEMA_TYPES = ("array", "boolean", "integer", "null", "number", "object", "string")


class Refusal(Exception):
    pass


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Refusal(complaint)


def is_text(value: object) -> bool:
    return isinstance(value, str) and value != ""


def is_filled_list(value: object) -> bool:
    return isinstance(value, list) and value != []


def parse_object(text: str, what: str) -> Json:
    def refuse_constant(name: str) -> NoReturn:
        raise ValueError(name)

    try:
        value = json.loads(text, parse_constant=refuse_constant)
        json.dumps(value, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise Refusal(f"{what} holds a lone surrogate") from None
    except ValueError as error:
        raise Refusal(f"{what} is not valid JSON: {error}") from None
    require(isinstance(value, dict), f"{what} is not a JSON object")
    return dict(value)


def parse_body(body: bytes) -> Json:
    try:
        return parse_object(body.decode(), "the body")
    except UnicodeDecodeError:
        raise Refusal("the body is not valid UTF-8") from None


def check_request(body: bytes) -> Json:
    """Returns the parsed request, or raises Refusal."""
    request = parse_body(body)
    require(request.keys() <= PARAMETERS, f"unknown parameters: {request.keys() - PARAMETERS}")
    require(is_text(request.get("model")), "no model is named")
    require(request.get("stream") is True, "this server only streams")
    require(not request.keys() >= {"max_tokens", "max_completion_tokens"}, "two output limits")
    temperature = request.get("temperature", 1)
    require(type(temperature) in (int, float) and 0 <= temperature <= 2, "bad temperature")
    if "tools" in request:
        check_tools(request["tools"])
    check_messages(request.get("messages"))
    return request


def check_function(holder: Any) -> Json:
    """The shape that a tool and a call to one share."""
    require(isinstance(holder, dict) and holder.get("type") == "function", "type is not function")
    function = holder.get("function")
    require(isinstance(function, dict), "function is not an object")
    name = function.get("name")
    require(is_text(name) and re.fullmatch(r"[\w-]{1,64}", name, re.ASCII), f"bad name {name!r}")
    return dict(function)


def check_tools(tools: Any) -> None:
    require(is_filled_list(tools), "tools is not a list with something in it")
    functions = [check_function(tool) for tool in tools]
    require(len({each["name"] for each in functions}) == len(tools), "two tools share a name")
    for function in functions:
        check_schema(function.get("parameters"))
        require(function["parameters"]["type"] == "object", "parameters must describe an object")


def check_schema(schema: Any) -> None:
    require(isinstance(schema, dict), "a schema is missing")
    require(schema.get("type") in SCHEMA_TYPES, f"a schema has no valid type: {schema}")
    if schema["type"] == "array":
        check_schema(schema.get("items"))
    if schema["type"] == "object":
        properties, required = schema.get("properties"), schema.get("required", [])
        require(isinstance(properties, dict), "an object's schema has no properties")
        require(
            isinstance(required, list) and all(name in properties for name in required),
            "required names an unknown property",
        )
        for each in properties.values():
            check_schema(each)


def check_messages(messages: Any) -> None:
    require(is_filled_list(messages), "there are no messages")
    previous = "the start"
    used_ids: set[str] = set()
    unanswered: set[str] = set()
    for message in messages:
        role = check_message(message)
        require(role in MAY_FOLLOW[previous], f"{role} may not follow {previous}")
        if role == "tool":
            call_id = message.get("tool_call_id")
            require(call_id in unanswered, f"the result for {call_id} answers no open call")
            unanswered.remove(call_id)
        else:
            require(not unanswered, f"calls without a result: {unanswered}")
        for call in message.get("tool_calls", []):
            require(call["id"] not in used_ids, f"the id {call['id']} is used twice")
            used_ids.add(call["id"])
            unanswered.add(call["id"])
        previous = role
    require(not unanswered, f"calls without a result: {unanswered}")
    require(previous in ("user", "tool"), f"the last message is from {previous}")


def check_part(part: Json) -> None:
    if part.get("type") == "image_url":
        url = part["image_url"]["url"]
        require(re.fullmatch(r"data:image/(png|jpeg|gif|webp);base64,[\w+/=]+", url), "bad image")
    else:
        require(part.get("type") == "text" and is_text(part.get("text")), f"bad part {part}")


def check_message(message: Any) -> str:
    """Checks one message by itself, and returns its role."""
    require(isinstance(message, dict) and message.get("role") in FIELDS, "unknown role")
    role, content = message["role"], message.get("content")
    require(message.keys() <= FIELDS[role], f"unknown fields: {message.keys() - FIELDS[role]}")
    if "tool_calls" in message:
        require(content is None or isinstance(content, str), "content is not text")
        require(is_filled_list(message["tool_calls"]), "tool_calls is empty")
        for call in message["tool_calls"]:
            arguments: Any = check_function(call).get("arguments")
            require(is_text(call.get("id")), "a call has no id")
            require(isinstance(arguments, str), "arguments is not a string")
            parse_object(arguments, "arguments")
    elif role == "user" and is_filled_list(content):
        for part in content:
            check_part(part)
    else:
        require(isinstance(content, str), "content is not text")
        require(content or role == "tool", f"an empty message from {role}")
    return str(role)
