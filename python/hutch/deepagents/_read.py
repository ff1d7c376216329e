"""read: a page of a text file, or a small binary one, as deepagents' BaseSandbox shapes it."""

import base64
import codecs
import errno

from deepagents.backends.protocol import FileData, ReadResult
from deepagents.backends.sandbox import MAX_BINARY_BYTES, MAX_OUTPUT_BYTES, TRUNCATION_MSG
from deepagents.backends.utils import (
    EMPTY_CONTENT_WARNING,
    _get_backend_read_file_type,
    normalize_read_bounds,
)

from hutch.deepagents._view import FAILURES, View, explain

# A file up to this size comes in one round trip, and has its lines counted.
SMALL_BYTES = 1 << 20
CHUNK_BYTES = 8 << 20
SNIFF_BYTES = 8192
PAGE_BYTES = MAX_OUTPUT_BYTES - len(TRUNCATION_MSG.encode())

WORDS = {errno.ENOENT: "file_not_found", errno.EISDIR: "not_a_file", errno.EINVAL: "not_a_file"}


class Page:
    """Keeps one window of the lines that it is fed. LF, CRLF and a lone CR each end a line."""

    def __init__(self, offset: int, limit: int) -> None:
        self.offset, self.limit = offset, limit
        self.text = b""  # from the window's first line on
        self._newlines = 0
        self._last = b"\n"

    def feed(self, chunk: bytes) -> None:
        ends_crlf = self._last == b"\r" and chunk.startswith(b"\n")
        self._last = chunk[-1:] or self._last
        chunk = chunk[ends_crlf:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        to_skip, count = max(self.offset - self._newlines, 0), chunk.count(b"\n")
        self._newlines += count
        if to_skip <= count:
            self.text += chunk.split(b"\n", to_skip)[-1]

    @property
    def lines_seen(self) -> int:
        return self._newlines + (self._last not in b"\r\n")

    @property
    def is_full(self) -> bool:
        return self.lines_seen > self.offset + self.limit or len(self.text) > PAGE_BYTES + 1

    def result(self, *, at_end: bool, is_small: bool) -> ReadResult:
        count = min(self.limit, self.lines_seen - self.offset)
        text = b"\n".join(self.text.split(b"\n", count)[:count])
        if len(text) > PAGE_BYTES:
            # The line that is cut is read again by the next page, unless it is the only one.
            count = max(text.count(b"\n", 0, PAGE_BYTES + 1), 1)
            content = _decoder("replace").decode(text[:PAGE_BYTES]) + TRUNCATION_MSG
        else:
            content = text.decode(errors="replace")
        end = self.offset + count
        is_last = at_end and end == self.lines_seen
        return ReadResult(
            file_data=FileData(content=content, encoding="utf-8"),
            total_lines=self.lines_seen if is_small or is_last else None,
            start_line=self.offset + 1,
            end_line=end,
            next_offset=None if is_last else end,
        )


def _decoder(errors: str) -> codecs.IncrementalDecoder:
    """Unlike bytes.decode, it does not mind a last character that is cut."""
    return codecs.getincrementaldecoder("utf-8")(errors)


def _is_text(path: str, head: bytes) -> bool:
    try:
        _decoder("strict").decode(head[:SNIFF_BYTES])
    except UnicodeDecodeError:
        return False
    return _get_backend_read_file_type(path) == "text"


async def _read(view: View, path: str, offset: int, limit: int) -> ReadResult:
    head = await view.box.read(view.inside(path), length=SMALL_BYTES + 1)
    if not head:
        return ReadResult(file_data=FileData(content=EMPTY_CONTENT_WARNING, encoding="utf-8"))
    if not _is_text(path, head):
        if len(head) > MAX_BINARY_BYTES:
            raise ValueError(
                f"Binary file exceeds maximum preview size of {MAX_BINARY_BYTES} bytes"
            )
        content = base64.b64encode(head).decode()
        return ReadResult(file_data=FileData(content=content, encoding="base64"))
    if limit == 0:
        return ReadResult(file_data=FileData(content="", encoding="utf-8"), no_lines_requested=True)

    page = Page(offset, limit)
    page.feed(head)
    position = len(head)
    at_end = is_small = position <= SMALL_BYTES
    while not at_end and not page.is_full:
        chunk = await view.box.read(view.inside(path), offset=position, length=CHUNK_BYTES)
        page.feed(chunk)
        position += len(chunk)
        at_end = len(chunk) < CHUNK_BYTES
    if page.lines_seen <= offset:
        raise ValueError(f"Line offset {offset} exceeds file length ({page.lines_seen} lines)")
    return page.result(at_end=at_end, is_small=is_small)


async def read(view: View, path: str, offset: int, limit: int) -> ReadResult:
    try:
        return await _read(view, path, *normalize_read_bounds(offset, limit))
    except FAILURES as error:
        return ReadResult(error=f"File '{path}': {explain(error, WORDS)}")
