"""ls, glob and grep. The guest finds candidates, and deepagents' own matcher has the last word."""

import errno
import posixpath
import re
from collections.abc import Callable
from datetime import UTC, datetime

from deepagents.backends.protocol import FileInfo, GlobResult, GrepMatch, GrepResult, LsResult
from deepagents.backends.utils import InvalidGlobPatternError, compile_grep_include_glob

from hutch import Entry
from hutch.deepagents._view import FAILURES, View, explain

GLOB_MATCHES_MAX = 10_000
CANDIDATES_MAX = 100_000
GLOB_SECONDS = 5
GREP_SECONDS = 30

WORDS = {errno.ENOENT: "path_not_found", errno.ENOTDIR: "not_a_directory"}

# The syntax that means the same to the guest as to deepagents.
COMMON_SYNTAX = re.compile(r"(?:[^][{}\\]|\[!?(?:\w-\w|[\w.])+\]|\{[\w.*-]+(?:,[\w.*-]+)+\})+")


def _describe(view: View, folder: str, entry: Entry) -> FileInfo:
    if not view.root:
        return {"path": posixpath.join(folder, entry.name), "is_dir": entry.kind == "folder"}
    # deepagents-docker lists as FilesystemBackend does.
    return {
        "path": posixpath.join("/", folder, entry.name) + "/" * entry.is_folder,
        "is_dir": entry.is_folder,
        "size": 0 if entry.is_folder else entry.size,
        "modified_at": datetime.fromtimestamp(entry.mtime, UTC).isoformat(),
    }


async def ls(view: View, path: str) -> LsResult:
    try:
        found = await view.box.list(view.inside(path))
        entries = [_describe(view, path, entry) for entry in found]
    except FAILURES as error:
        return LsResult(error=f"Path '{path}': {explain(error, WORDS)}")
    if found.truncated:
        advice = f"it has over {len(entries)} entries; use glob"
        return LsResult(error=f"Path '{path}': {advice}", entries=entries)
    return LsResult(entries=entries)


def _compile(pattern: str) -> Callable[[str], bool]:
    try:
        return compile_grep_include_glob(pattern)
    except InvalidGlobPatternError as error:
        raise ValueError("pattern_too_broad" if error.__cause__ else "invalid_pattern") from error


def _for_guest(pattern: str) -> str | None:
    """The pattern as the guest spells it, or None if the guest must report every file."""
    if pattern.endswith("/") or not COMMON_SYNTAX.fullmatch(pattern):
        return None
    return re.sub("/+", "/", "./" + pattern) if "/" in pattern else pattern


def _below(folder: str, path: str) -> str:
    """The way from a folder to what a search of it found, or "" if that is the "folder" itself."""
    return posixpath.normpath(path).removeprefix(posixpath.normpath(folder)).lstrip("/")


async def _leads_to_file(view: View, link: str, folder: str) -> bool:
    try:
        target, top = await view.box.stat(link), await view.box.stat(folder)
    except FAILURES as error:
        explain(error, {})
        return False
    return target.kind == "file" and target.real_path.startswith(top.real_path.rstrip("/") + "/")


async def _glob(view: View, pattern: str, top: str) -> GlobResult:
    folder, matches, sought = view.inside(top), _compile(pattern), _for_guest(pattern)
    found = await view.box.glob(
        sought or "*",
        folder,
        ignored=True,
        hidden=not sought,
        limit=GLOB_MATCHES_MAX + 1 if sought else CANDIDATES_MAX,
        timeout=GLOB_SECONDS,
    )
    paths = [
        f"{top.rstrip('/')}/{way}"
        for entry in found
        if matches(way := _below(folder, entry.path))
        and (entry.kind == "file" or await _leads_to_file(view, entry.path, folder))
    ]
    is_cut = found.truncated or len(paths) > GLOB_MATCHES_MAX
    return GlobResult(
        matches=[{"path": path, "is_dir": False} for path in sorted(paths)[:GLOB_MATCHES_MAX]],
        truncated=is_cut or found.unreadable > 0,
        truncation_reason="unreadable" if found.unreadable else "budget" if is_cut else None,
    )


async def glob(view: View, pattern: str, path: str | None) -> GlobResult:
    top = posixpath.join("/", path or "")
    try:
        return await _glob(view, pattern, top)
    except FAILURES as error:
        return GlobResult(error=f"Path '{top}': {explain(error, WORDS)}")


def _wanted(include: str) -> Callable[[str], bool]:
    if "/" in include:
        return _compile(include)
    # As with grep --include, a wildcard in a bare name matches a leading dot too. A letter in
    # front of both hides that dot from the matcher.
    matches = _compile("x" + include)
    return lambda way: matches("x" + posixpath.basename(way))


def _any_line_of(text: str) -> str:
    """A regular expression. As with grep -F, each line of the text is sought by itself."""
    return "|".join(re.sub(r"[][\\.+*?(){}|^$]", r"\\\g<0>", line) for line in text.split("\n"))


async def _grep(
    view: View, text: str, top: str, include: str, most: int, excluded: tuple[str, ...]
) -> GrepResult:
    folder, is_wanted, sought = view.inside(top), _wanted(include), _for_guest(include)
    found = await view.box.grep(
        _any_line_of(text),
        folder,
        glob=sought,
        ignored=True,
        hidden="/" not in (sought or ""),
        exclude=[name for name in excluded if name != posixpath.basename(top.rstrip("/"))],
        limit=min(most + 1, CANDIDATES_MAX) if sought else CANDIDATES_MAX,
        timeout=GREP_SECONDS,
    )
    matches = [
        GrepMatch(path=posixpath.join(top, way) if way else top, line=hit.line, text=hit.text)
        for hit in found
        if not (way := _below(folder, hit.path)) or is_wanted(way)
    ]
    return GrepResult(matches=matches[:most], truncated=found.truncated or len(matches) > most)


async def grep(
    view: View,
    text: str,
    path: str | None,
    include: str | None,
    max_count: int | None,
    excluded: tuple[str, ...],
) -> GrepResult:
    top = posixpath.join("/", path or "") if view.root else path or "."
    most = CANDIDATES_MAX if max_count is None else max(max_count, 0)
    try:
        return await _grep(view, text, top, include or "*", most, excluded)
    except (FileNotFoundError, NotADirectoryError):
        return GrepResult(matches=[])
    except FAILURES as error:
        return GrepResult(error=f"Path '{top}': {explain(error, WORDS)}")
