"""Changing and moving files. The errors are worded as deepagents' BaseSandbox words them."""

import errno

from deepagents.backends.protocol import (
    DeleteResult,
    EditResult,
    FileDownloadResponse,
    FileUploadResponse,
    WriteResult,
)
from deepagents.backends.utils import EMPTY_OLD_STRING_ERROR

from hutch import EditError
from hutch.deepagents._view import FAILURES, View, explain

# deepagents puts long results, old messages and pictures here, where only root can make a folder.
ARTIFACT_FOLDERS = ("/large_tool_results", "/conversation_history", "/blobs")

TRANSFER_WORDS = {
    errno.ENOENT: "file_not_found",
    errno.EISDIR: "is_directory",
    errno.ENOTDIR: "invalid_path",
    errno.ENAMETOOLONG: "invalid_path",
    errno.EROFS: "permission_denied",
}


async def _put(view: View, path: str, content: bytes) -> None:
    try:
        await view.box.write(view.inside(path), content)
    except PermissionError:
        folder = "/" + view.inside(path).split("/")[1]
        if folder not in ARTIFACT_FOLDERS:
            raise
        await view.box.exec(["sudo", "mkdir", "-p", folder])
        await view.box.write(view.inside(path), content)


async def write(view: View, path: str, content: str) -> WriteResult:
    try:
        await _put(view, path, content.encode())
    except FAILURES as error:
        return WriteResult(error=f"Failed to write file '{path}': {explain(error, TRANSFER_WORDS)}")
    return WriteResult(path=path)


def _edit_failure(path: str, error: Exception) -> str:
    denied = f"Error: Permission denied editing file '{path}'"
    irregular = f"Error: '{path}' is not a regular file"
    messages = {
        errno.ENOENT: f"Error: File '{path}' not found",
        errno.EACCES: denied,
        errno.EPERM: denied,
        errno.EISDIR: irregular,
        errno.EINVAL: irregular,
        errno.EILSEQ: f"Error: File '{path}' is not a text file",
    }
    words = explain(error, messages)
    return words if words in messages.values() else f"Error editing file '{path}': {words}"


async def edit(view: View, path: str, old: str, new: str, replace_all: bool) -> EditResult:
    if not old:
        return EditResult(error=EMPTY_OLD_STRING_ERROR)
    try:
        count = await view.box.edit(view.inside(path), old.encode(), new.encode(), all=replace_all)
    except EditError as error:
        if error.reason == "absent":
            return EditResult(error=f"Error: String not found in file: '{old}'")
        advice = "Use replace_all=True to replace all occurrences."
        return EditResult(error=f"Error: String '{old}' appears multiple times. {advice}")
    except FAILURES as error:
        return EditResult(error=_edit_failure(path, error))
    return EditResult(path=path, occurrences=count)


async def delete(view: View, path: str) -> DeleteResult:
    if view.root and view.inside(path) == view.root:
        return DeleteResult(error=f"Error deleting file '{path}': it is the shared folder itself")
    try:
        await view.box.remove(view.inside(path), recursive=True)
    except (FileNotFoundError, NotADirectoryError):
        return DeleteResult(error=f"Error: '{path}' not found")
    except FAILURES as error:
        return DeleteResult(error=f"Error deleting file '{path}': {explain(error, {})}")
    return DeleteResult(path=path)


def _transfer_failure(error: Exception) -> str:
    return explain(error, TRANSFER_WORDS) if isinstance(error, OSError) else "invalid_path"


async def _upload(view: View, path: str, content: bytes) -> FileUploadResponse:
    if not view.root and not path.startswith("/"):
        return FileUploadResponse(path, error="invalid_path")
    try:
        await _put(view, path, content)
    except FAILURES as error:
        return FileUploadResponse(path, error=_transfer_failure(error))
    return FileUploadResponse(path)


async def _download(view: View, path: str) -> FileDownloadResponse:
    if not view.root and not path.startswith("/"):
        return FileDownloadResponse(path, error="invalid_path")
    try:
        return FileDownloadResponse(path, content=await view.box.read(view.inside(path)))
    except FAILURES as error:
        return FileDownloadResponse(path, error=_transfer_failure(error))


async def upload(view: View, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
    return [await _upload(view, path, content) for path, content in files]


async def download(view: View, paths: list[str]) -> list[FileDownloadResponse]:
    return [await _download(view, path) for path in paths]
