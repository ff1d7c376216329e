"""The messages of `hutch rpc`: a line of JSON, and perhaps raw bytes. No I/O.

A line that hutch cannot parse ends the connection, so whatever would make one is refused here.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hutch._errors import UsageError

PROTOCOL = 1
PIECE_MAX = 1 << 20
INPUT_WINDOW = 4 << 20
LINE_MAX = 32 << 20

Message = dict[str, Any]

# Python spells a byte that is not UTF-8 as a surrogate. The protocol spells it _STRAY + byte.
_STRAY = 0x10FF00
_OURS = re.compile("[\ud800-\udfff\U0010ff00-\U0010ffff]")
_THEIRS = re.compile("[\U0010ff80-\U0010ffff]+")

_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def to_bytes(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise UsageError(f"the text is not Unicode: {error}") from None


def _spell_theirs(found: re.Match[str]) -> str:
    return "".join(chr(_STRAY + byte) for byte in to_bytes(found[0]))


def _spell_ours(found: re.Match[str]) -> str:
    return bytes(ord(each) - _STRAY for each in found[0]).decode(errors="surrogateescape")


def _text(name: str, text: str) -> str:
    if "\0" in text:
        raise UsageError(f"{name} cannot hold a NUL")
    return text if text.isascii() else _OURS.sub(_spell_theirs, text)


def _plain(name: str, value: object) -> object:
    if isinstance(value, str):
        return _text(name, value)
    if isinstance(value, (int, float)):
        if not -(2**63) < value < 2**63:
            raise UsageError(f"{name} is out of range")
        return value
    if value is None:
        return None
    if isinstance(value, Mapping):
        return {_text(name, str(key)): _plain(key, each) for key, each in value.items()}
    if isinstance(value, (bytes, os.PathLike)):
        return _text(name, os.fsdecode(value))
    if isinstance(value, Sequence):
        return [_plain(name, each) for each in value]
    raise UsageError(f"{name} cannot be a {type(value).__name__}")


def encode_params(params: Mapping[str, object]) -> bytes:
    given = {name: _plain(name, value) for name, value in params.items() if value is not None}
    encoded = _to_json(given).encode()
    if len(encoded) > LINE_MAX - 1000:
        raise UsageError(f"the arguments are over {LINE_MAX >> 20} MiB; send that much as a file")
    return encoded


def _decode(line: bytearray) -> Message:
    text = line.decode()
    message = json.loads(text if text.isascii() else _THEIRS.sub(_spell_ours, text))
    if not isinstance(message, dict):
        raise ValueError("a line is not a JSON object")
    return message


class Reader:
    """Splits the stream. Raw bytes are passed on as they come, and are never copied here."""

    def __init__(self) -> None:
        self.buffer = bytearray(256 << 10)
        self._line = bytearray()
        self._message: Message = {}
        self._bytes_due = 0

    def take(self, count: int) -> Iterator[tuple[Message, memoryview | None]]:
        """What the first `count` bytes of the buffer complete."""
        view, at = memoryview(self.buffer), 0
        while at < count:
            if self._bytes_due:
                piece = view[at : min(count, at + self._bytes_due)]
                at += len(piece)
                self._bytes_due -= len(piece)
                yield self._message, piece
                continue
            end = self.buffer.find(b"\n", at, count)
            self._line += view[at : count if end < 0 else end]
            if end < 0:
                return
            at = end + 1
            self._message, self._line = _decode(self._line), bytearray()
            self._bytes_due = self._message.get("bytes", 0)
            if not self._bytes_due:
                yield self._message, None
