"""What the methods of a sandbox return."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, TypeVar

T = TypeVar("T")
Kind = Literal["file", "folder", "link", "other"]
Stream = Literal["stdout", "stderr"]


@dataclass(frozen=True, slots=True)
class Blocked:
    """A connection that was refused. `allow` is the rule that would let it through, if any."""

    host: str
    port: int
    reason: str | None
    allow: str | None


@dataclass(frozen=True, slots=True)
class NetworkRecord:
    """A host and port that the sandbox tried. `reason` and `allow` are as in Blocked."""

    host: str
    port: int
    reason: str | None
    allow: str | None
    outcome: Literal["allowed", "blocked", "failed"]
    count: int
    sent_bytes: int
    received_bytes: int


@dataclass(frozen=True, slots=True)
class Result:
    """How a command ended. Of a stream longer than max_output, the two ends are joined."""

    exit_code: int
    stdout: bytes = b""
    stderr: bytes = b""
    timed_out: bool = False
    truncated: bool = False
    exhausted: str | None = None  # in words, the limit that it ran into
    blocked: list[Blocked] = field(default_factory=list)
    omitted: int = 0  # bytes, of both streams


@dataclass(frozen=True, slots=True)
class Lines:
    data: bytes
    total_lines: int | None  # None if more than 64 MiB follow
    size: int  # of the whole file
    truncated: bool  # by `length`


@dataclass(frozen=True, slots=True)
class Stat:
    kind: Kind
    size: int
    mode: int
    mtime: float
    real_path: str
    is_folder: bool  # through a link too
    is_file: bool


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    path: str  # absolute
    kind: Kind
    size: int
    mtime: float
    is_folder: bool  # through a link too
    is_file: bool
    mode: int


@dataclass(frozen=True, slots=True)
class Match:
    path: str
    line: int
    text: str


@dataclass(frozen=True, slots=True)
class ImageConfig:
    user: str  # each is empty if the image does not set it
    workdir: str
    entrypoint: list[str]


@dataclass(frozen=True, slots=True)
class Transfer:
    count: int
    bytes: int
    left_out: list[str]  # the first few special or unreadable files, with reasons
    left_out_count: int


class Found(list[T]):
    """A list that knows whether a limit cut it short, and how much could not be read."""

    def __init__(
        self, items: Iterable[T] = (), truncated: bool = False, unreadable: int = 0
    ) -> None:
        super().__init__(items)
        self.truncated, self.unreadable = truncated, unreadable
