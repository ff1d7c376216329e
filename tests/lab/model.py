"""A model server on loopback that plays a script and refuses what a real one would.

It speaks the Chat Completions API and, at /v1/messages, Anthropic's.
"""

import contextlib
import json
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from lab import anthropic
from lab.history import Json, Refusal, check_request, parse_body, require
from lab.replies import USAGE, Reply, data, http_error, plain_json

MODEL_NAME = "scripted-model"

# A function runs when its turn comes, while hutch waits: the moment to look at a live sandbox.
Step = Reply | Callable[[], Reply]


@dataclass(frozen=True)
class Request:
    headers: Message
    body: Json
    arrived: float
    raw: bytes = b""

    @property
    def messages(self) -> list[Json]:
        return list(self.body["messages"])

    def texts(self, role: str) -> list[str]:
        return [each["content"] for each in self.messages if each["role"] == role]

    @property
    def tokens(self) -> int:
        """The size of the prompt, at four characters a token."""
        return len(json.dumps([self.body.get("tools"), self.messages], ensure_ascii=False)) // 4

    @property
    def calls(self) -> list[Json]:
        return [call for each in self.messages for call in each.get("tool_calls", [])]


def overflow(tokens: int, window: int) -> Reply:
    message = f"request ({tokens} tokens) exceeds the available context size ({window} tokens)"
    kind = "exceed_context_size_error"
    return http_error(400, message, code=400, type=kind, n_prompt_tokens=tokens, n_ctx=window)


def counted(reply: Reply, tokens: int) -> Reply:
    """The reply, with the true size of its prompt in place of the stock figure."""
    stock = data({"choices": [], "usage": USAGE})
    usage = USAGE | {"prompt_tokens": tokens, "total_tokens": tokens + USAGE["completion_tokens"]}
    true = data({"choices": [], "usage": usage})
    return replace(reply, pieces=[true if piece == stock else piece for piece in reply.pieces])


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 1024  # a batch connects many times at once

    def __init__(self, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.address}/v1"
        self.models = [MODEL_NAME]
        self.pages: dict[str, Reply] = {}  # what other paths give
        self.gets: list[str] = []
        self.requests: list[Request] = []
        # With a window, usage follows the size of the prompt. A prompt that does not fit is refused
        # as llama.cpp does it: that uses no step, and is listed in `overflows`, not in `requests`.
        self.window: int | None = None
        self.overflows: list[Request] = []
        self.faults: list[str] = []
        self.is_strict = True  # another's client need not suit every server, as hutch must
        self._steps: deque[Step] = deque()
        self._then: Step | None = None
        self._own = threading.local()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, *steps: Step, then: Step | None = None) -> None:
        """Each step answers one request, and must be used. `then` answers any number more."""
        self._steps.extend(steps)
        self._then = then

    @property
    def last(self) -> Request:
        return self.requests[-1]

    @property
    def current(self) -> Request:
        """For a step: the request that it answers, though others arrive meanwhile."""
        request: Request = self._own.request
        return request

    def answer(self, headers: Message, body: bytes, is_anthropic: bool = False) -> Reply:
        try:
            require(headers.get_content_type() == "application/json", "the body's type is not JSON")
            check = check_request if self.is_strict else parse_body
            parsed = anthropic.check_request(headers, body) if is_anthropic else check(body)
            request = Request(headers, parsed, time.monotonic(), body)
            if self.window and request.tokens >= self.window:
                self.overflows.append(request)
                return (anthropic.overflow if is_anthropic else overflow)(
                    request.tokens, self.window
                )
            self.requests.append(request)
            self._own.request = request
            step = self._steps.popleft() if self._steps else self._then
            if step is None:
                raise Refusal("the script has no reply left")
            reply = step if isinstance(step, Reply) else step()
            return counted(reply, request.tokens) if self.window else reply
        except Refusal as refusal:
            self.faults.append(f"{refusal}; the request ended {body[-600:]!r}")
            return http_error(400, str(refusal), type="invalid_request_error")
        except Exception:
            self.faults.append(traceback.format_exc())
            return http_error(400, "the test's script failed")

    def __exit__(self, *exception: Any) -> None:
        """Fails if a request was refused or a step was never reached."""
        self.shutdown()
        self.server_close()
        if self._steps:
            self.faults.append(f"{len(self._steps)} scripted replies were never asked for")
        assert not self.faults, "\n".join(self.faults)


class Handler(BaseHTTPRequestHandler):
    server: ModelServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # many tests kill the client
            super().handle()

    def do_GET(self) -> None:
        self.server.gets.append(self.path)
        if self.path in self.server.pages:
            self.play(self.server.pages[self.path])
        elif self.path == "/v1/models":
            listed = [{"id": name, "object": "model"} for name in self.server.models]
            self.play(plain_json({"object": "list", "data": listed}))
        else:
            self.play_unknown_path()

    def do_POST(self) -> None:
        length = int(self.headers["Content-Length"])
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionResetError
        if self.path in ("/v1/chat/completions", "/v1/messages"):
            self.play(self.server.answer(self.headers, body, self.path == "/v1/messages"))
        elif self.path in self.server.pages:
            self.play(self.server.pages[self.path])
        else:
            self.play_unknown_path()

    def play_unknown_path(self) -> None:
        """As LM Studio does it: an error under status 200."""
        self.play(plain_json({"error": f"Unexpected endpoint or method. ({self.command})"}))

    def play(self, reply: Reply) -> None:
        self.send_response(reply.status)
        for name, value in {**reply.headers, "Transfer-Encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in reply.pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        if reply.ending == "finish":
            self.wfile.write(b"0\r\n\r\n")
            return
        if reply.ending == "stall":
            self.rfile.read()
        self.close_connection = True

    def log_message(self, format: str, *args: Any) -> None:
        pass
