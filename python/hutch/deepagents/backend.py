"""HutchSandbox: deepagents' backend protocol on a hutch sandbox."""

import asyncio
import posixpath
from typing import Any, Self

from deepagents.backends.protocol import (
    ASYNC_GLOB_TIMEOUT,
    ASYNC_GREP_TIMEOUT,
    DeleteResult,
    EditResult,
    ExecuteResponse,
    FileDownloadResponse,
    FileUploadResponse,
    GlobResult,
    GrepResult,
    LsResult,
    ReadResult,
    SandboxBackendProtocol,
    WriteResult,
)
from deepagents.backends.sandbox import BaseSandbox

from hutch import AsyncSandbox, Sandbox
from hutch.deepagents import _execute, _files, _read, _search
from hutch.deepagents._view import View, blocking, finish

DEFAULT_TIMEOUT = 120
DEFAULT_MAX_OUTPUT_BYTES = 1 << 20

_TOO_SLOW = "Error: {} timed out after {}s. Try a more specific pattern or a narrower path."


class HutchSandbox(BaseSandbox):
    """A backend for `create_deep_agent` and `FilesystemMiddleware`. The image needs no Python.

    A failed command or file operation is a result, for the model to read. A sandbox that is
    gone raises `hutch.SandboxLost`, since nothing that the model could do would help.
    """

    def __init__(
        self,
        sandbox: Sandbox | AsyncSandbox | None = None,
        *,
        timeout: float = DEFAULT_TIMEOUT,
        max_output_bytes: int = DEFAULT_MAX_OUTPUT_BYTES,
        working_dir: str | None = None,
        **options: Any,
    ) -> None:
        """Starts a sandbox with the `options` of `hutch.Sandbox`, or uses one that you will close.

        `timeout` is for a command that names none, and 0 means no limit. Of longer output than
        `max_output_bytes`, the head and the tail are kept. `working_dir` is made if need be.
        """
        if timeout < 0:
            raise ValueError(f"timeout must be positive, or 0 for none, got {timeout}")
        if max_output_bytes <= 0:
            raise ValueError(f"max_output_bytes must be positive, got {max_output_bytes}")
        if sandbox is not None and not isinstance(sandbox, Sandbox | AsyncSandbox):
            raise TypeError(
                f"{sandbox!r} is no hutch.Sandbox: name an image with image=, "
                "and an id with HutchSandbox.attach()"
            )
        if sandbox is not None and options:
            raise TypeError(f"{', '.join(options)} cannot change a sandbox that is running")
        self.timeout = timeout
        self.max_output_bytes = max_output_bytes
        self._owns_sandbox = sandbox is None
        if isinstance(sandbox, AsyncSandbox):
            sandbox = sandbox.sync
        self.sandbox: Sandbox = sandbox or Sandbox(**options)
        self.working_dir = self.sandbox.cwd
        if working_dir:
            self._move_to(posixpath.join(self.working_dir, working_dir))
        self._set_root("")

    def __init_subclass__(cls) -> None:
        # A subclass that vets or logs in execute() expects aexecute() to go through it.
        super().__init_subclass__()
        for name in list(vars(cls)):
            threaded = getattr(SandboxBackendProtocol, f"a{name}", None)
            if threaded and f"a{name}" not in vars(cls):
                setattr(cls, f"a{name}", threaded)

    def _move_to(self, folder: str) -> None:
        try:
            self.sandbox.mkdir(folder)
        except BaseException:
            self.close()
            raise
        self.working_dir = folder

    def _set_root(self, root: str) -> None:
        self._sync = View(blocking(self.sandbox), self.working_dir, root)
        self._async = View(self.sandbox.aio, self.working_dir, root)

    @staticmethod
    def attach(sandbox_id: str, **settings: Any) -> "HutchSandbox":
        """Joins a running sandbox, which lives until its last client has closed."""
        backend = HutchSandbox(Sandbox.attach(sandbox_id), **settings)
        backend._owns_sandbox = True
        return backend

    @classmethod
    async def acreate(cls, *arguments: Any, **options: Any) -> Self:
        """The constructor, for a caller whose event loop must not wait for the start."""
        return await asyncio.to_thread(cls, *arguments, **options)

    @property
    def id(self) -> str:
        return self.sandbox.id

    def close(self) -> None:
        if self._owns_sandbox:
            self.sandbox.close()

    async def aclose(self) -> None:
        if self._owns_sandbox:
            await self.sandbox.aio.close()
        self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _execute(self, view: View, command: str, timeout: float | None) -> ExecuteResponse:
        seconds = self.timeout if timeout is None else timeout
        return await _execute.execute(view, command, seconds, self.max_output_bytes)

    def execute(self, command: str, *, timeout: float | None = None) -> ExecuteResponse:
        return finish(self._execute(self._sync, command, timeout))

    async def aexecute(self, command: str, *, timeout: float | None = None) -> ExecuteResponse:
        return await self._execute(self._async, command, timeout)

    def ls(self, path: str) -> LsResult:
        return finish(_search.ls(self._sync, path))

    async def als(self, path: str) -> LsResult:
        return await _search.ls(self._async, path)

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
        return finish(_read.read(self._sync, file_path, offset, limit))

    async def aread(self, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
        return await _read.read(self._async, file_path, offset, limit)

    def write(self, file_path: str, content: str) -> WriteResult:
        return finish(_files.write(self._sync, file_path, content))

    async def awrite(self, file_path: str, content: str) -> WriteResult:
        return await _files.write(self._async, file_path, content)

    def edit(
        self, file_path: str, old_string: str, new_string: str, replace_all: bool = False
    ) -> EditResult:
        return finish(_files.edit(self._sync, file_path, old_string, new_string, replace_all))

    async def aedit(
        self, file_path: str, old_string: str, new_string: str, replace_all: bool = False
    ) -> EditResult:
        return await _files.edit(self._async, file_path, old_string, new_string, replace_all)

    def delete(self, file_path: str) -> DeleteResult:
        return finish(_files.delete(self._sync, file_path))

    async def adelete(self, file_path: str) -> DeleteResult:
        return await _files.delete(self._async, file_path)

    def glob(self, pattern: str, path: str | None = None) -> GlobResult:
        return finish(_search.glob(self._sync, pattern, path))

    async def aglob(self, pattern: str, path: str | None = None) -> GlobResult:
        try:
            async with asyncio.timeout(ASYNC_GLOB_TIMEOUT):
                return await _search.glob(self._async, pattern, path)
        except TimeoutError:
            return GlobResult(error=_TOO_SLOW.format("glob", ASYNC_GLOB_TIMEOUT))

    def grep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
    ) -> GrepResult:
        excluded = self.grep_exclude_dirs
        return finish(_search.grep(self._sync, pattern, path, glob, max_count, excluded))

    async def agrep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
    ) -> GrepResult:
        excluded = self.grep_exclude_dirs
        try:
            async with asyncio.timeout(ASYNC_GREP_TIMEOUT):
                return await _search.grep(self._async, pattern, path, glob, max_count, excluded)
        except TimeoutError:
            return GrepResult(error=_TOO_SLOW.format("grep", ASYNC_GREP_TIMEOUT))

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return finish(_files.upload(self._sync, files))

    async def aupload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return await _files.upload(self._async, files)

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return finish(_files.download(self._sync, paths))

    async def adownload_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return await _files.download(self._async, paths)
