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
NOT_SEARCHED = ("/proc/", "/sys/", "/dev/")

WORDS = {errno.ENOENT: "path_not_found", errno.ENOTDIR: "not_a_directory"}

# The syntax that means the same to the guest as to deepagents, but for leading dots.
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


def _for_guest(pattern: str) -> str:
    """A pattern that matches at least what this one does."""
    if pattern.endswith("/") or not COMMON_SYNTAX.fullmatch(pattern):
        return "*"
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
    folder, matches = view.inside(top), _compile(pattern)
    found = await view.box.glob(_for_guest(pattern), folder, ignored=True, limit=CANDIDATES_MAX)
    paths = []
    for entry in found:
        way = _below(folder, entry.path)
        if (folder == "/" and entry.path.startswith(NOT_SEARCHED)) or not matches(way):
            continue
        if entry.kind == "file" or await _leads_to_file(view, entry.path, folder):
            paths.append(f"{top.rstrip('/')}/{way}")
    truncated = found.truncated or len(paths) > GLOB_MATCHES_MAX
    return GlobResult(
        matches=[{"path": path, "is_dir": False} for path in sorted(paths)[:GLOB_MATCHES_MAX]],
        truncated=truncated,
        truncation_reason="budget" if truncated else None,
    )


async def glob(view: View, pattern: str, path: str | None) -> GlobResult:
    top = posixpath.join("/", path or "")
    try:
        return await _glob(view, pattern, top)
    except FAILURES as error:
        return GlobResult(error=f"Path '{top}': {explain(error, WORDS)}")


def _wanted(include: str | None, excluded: tuple[str, ...]) -> Callable[[str], bool]:
    # As with grep --include, a wildcard in a bare name matches a leading dot too. A letter in
    # front of both hides that dot from the matcher.
    is_bare = "/" not in (include or "")
    matches = _compile("x" * is_bare + (include or "*"))

    def is_wanted(way: str) -> bool:
        *folders, name = way.split("/")
        if any(folder in excluded for folder in folders):
            return False
        return not way or matches("x" + name if is_bare else way)

    return is_wanted


def _any_line_of(text: str) -> str:
    """A regular expression. As with grep -F, each line of the text is sought by itself."""
    return "|".join(re.sub(r"[][\\.+*?(){}|^$]", r"\\\g<0>", line) for line in text.split("\n"))


async def _grep(
    view: View, text: str, top: str, include: str | None, most: int, excluded: tuple[str, ...]
) -> GrepResult:
    folder = view.inside(top)
    is_wanted = _wanted(include, tuple(set(excluded) - {posixpath.basename(top.rstrip("/"))}))
    # The second search is for when the first was filled by files that are not wanted.
    for limit in sorted({min(most + 1, CANDIDATES_MAX), CANDIDATES_MAX}):
        found = await view.box.grep(
            _any_line_of(text), folder, glob=_for_guest(include or "*"), ignored=True, limit=limit
        )
        matches = [
            GrepMatch(path=posixpath.join(top, way) if way else top, line=hit.line, text=hit.text)
            for hit in found
            if is_wanted(way := _below(folder, hit.path))
        ]
        if len(matches) > most or not found.truncated:
            break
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
        return await _grep(view, text, top, include, most, excluded)
    except (FileNotFoundError, NotADirectoryError):
        return GrepResult(matches=[])
    except FAILURES as error:
        return GrepResult(error=f"Path '{top}': {explain(error, WORDS)}")
