"""Sandboxes as workspaces of pydantic-ai.

Pass a HutchWorkspace to one run as `workspace=`, or give an Agent a HutchCapability, which makes
one for each conversation.
"""

from __future__ import annotations

import asyncio
import contextlib
import posixpath
import threading
from collections.abc import AsyncIterator, Mapping, Sequence
from concurrent.futures import Future
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import Authority
from pydantic_ai.workspaces import (
    AuthorityWorkspace,
    CommandResult,
    FileEntry,
    ReadOnlyWorkspace,
    Workspace,
    WorkspaceBackend,
    WorkspaceCommand,
    WorkspaceError,
    WorkspaceOutputLimitError,
    WorkspaceRef,
    WorkspaceTimeoutError,
    WorkspaceUnavailableError,
)

from hutch import AsyncSandbox, Entry, Result, Sandbox, SandboxLost, StartError, Stat, UsageError

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["HutchCapability", "HutchWorkspace"]

PROVIDER = "hutch"
MAX_OUTPUT = 10 << 20
_PREVIEW_BYTES = 64 << 10

# A conversation may go on with nothing but its ref, so collection must not end what was created.
_held: dict[HutchWorkspace, None] = {}


def _text(output: bytes | bytearray) -> str:
    return output.decode(errors="replace")


def _explain(result: Result) -> str:
    """What the sandbox did to a command that failed, which its own words may not tell."""
    notes = [f"blocked {each.host}:{each.port}: {each.reason}" for each in result.blocked]
    return "".join(f"[hutch: {note}]\n" for note in (*notes, result.exhausted) if note)


def _entry(path: str, found: Stat | Entry) -> FileEntry:
    size = found.size if found.kind == "file" else None
    return FileEntry(name=PurePosixPath(path).name, path=path, is_dir=found.is_folder, size=size)


class HutchWorkspace:
    """A workspace backend with commands, files and realpath, for any asyncio loop.

    Its first operation starts a sandbox with `options`, which are those of hutch.Sandbox, or joins
    the one that `ref` names. That lasts until close(), destroy() or the end of Python. To use a
    sandbox that you have, pass it in their place.
    """

    def __init__(
        self,
        sandbox: Sandbox | AsyncSandbox | None = None,
        /,
        *,
        ref: WorkspaceRef | None = None,
        max_output: int = MAX_OUTPUT,
        **options: Any,
    ) -> None:
        if sandbox and (ref or options):
            raise UsageError("pass a sandbox, or else a ref and options")
        if ref and ref.provider != PROVIDER:
            raise UsageError(f"the ref is of {ref.provider!r}, not of {PROVIDER!r}")
        self._own = sandbox.aio if isinstance(sandbox, Sandbox) else sandbox
        self._is_lent = sandbox is not None
        if not sandbox and not ref:
            self._own = AsyncSandbox(**options)
        self._ref = WorkspaceRef(provider=PROVIDER, id=sandbox.id) if sandbox else ref
        self._env = dict(options.get("env") or {}) if ref else {}  # its maker's are not shared
        self._max_output = max_output
        self._maker: object = None
        self._lock = threading.Lock()
        self._opening: Future[AsyncSandbox] | None = None
        self._is_closed = False

    @property
    def ref(self) -> WorkspaceRef | None:
        """None until the sandbox has started."""
        return self._ref

    # Coming and going.

    def _open(self, opening: Future[AsyncSandbox]) -> None:
        """On a thread, so that a caller's cancellation fails no other caller, and loses no ref."""
        try:
            if self._own:
                box = self._own.sync.__enter__()
            else:
                assert self._ref
                box = Sandbox.attach(self._ref.id)
        except BaseException as error:
            self._opening = None
            opening.set_exception(error)
            return
        if not self._ref:
            self._ref = WorkspaceRef(provider=PROVIDER, id=box.id)
            _held[self] = None
        opening.set_result(box.aio)

    async def sandbox(self) -> AsyncSandbox:
        """The sandbox itself, started if need be: for upload(), publish() and the rest."""
        with self._lock:
            if self._is_closed:
                raise WorkspaceUnavailableError("the workspace is closed")
            if not (opening := self._opening):
                opening = self._opening = Future()
                opening.set_running_or_notify_cancel()
                threading.Thread(target=self._open, args=[opening], daemon=True).start()
        try:
            return opening.result() if opening.done() else await asyncio.wrap_future(opening)
        except (SandboxLost, StartError) as error:
            if isinstance(error, StartError) and not self._ref and not self._is_closed:
                raise  # another try may succeed
            raise WorkspaceUnavailableError(str(error)) from error

    @contextlib.asynccontextmanager
    async def _using(self) -> AsyncIterator[AsyncSandbox]:
        try:
            yield await self.sandbox()
        except SandboxLost as error:
            raise WorkspaceUnavailableError(str(error)) from error

    async def close(self) -> None:
        """Leaves the sandbox, which ends unless another client holds it. One that was passed in
        stays yours to close."""
        with self._lock:
            self._is_closed, opening = True, self._opening
        box = None if self._is_lent else self._own
        if box:
            await box.close()  # which also ends a start
        if opening:
            with contextlib.suppress(Exception):  # those who waited for it have been told
                box = await asyncio.wrap_future(opening)
        _held.pop(self, None)
        if box and not self._is_lent:
            await box.close()

    async def destroy(self) -> None:
        """Ends the sandbox for every client. One that is gone already is no error."""
        if self._ref:
            with contextlib.suppress(WorkspaceUnavailableError):
                await (await self.sandbox()).destroy()
        await self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    # What pydantic-ai calls.

    async def working_dir(self) -> str:
        return await self.realpath(".")

    async def run(
        self,
        command: WorkspaceCommand,
        *,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        """A timeout, cancellation or too much output kills all that the command started."""
        if isinstance(command, str) != shell:
            raise TypeError("a string needs shell=True, and a list of arguments needs shell=False")
        output = {"stdout": bytearray(), "stderr": bytearray()}
        env = {**self._env, **(env or {})}
        async with self._using() as box, await box.spawn(command, env=env, timeout=timeout) as job:
            while piece := await job.read():
                output[piece[0]] += piece[1]
                if sum(map(len, output.values())) > self._max_output:
                    raise WorkspaceOutputLimitError(
                        f"the command printed more than {self._max_output} bytes and was killed; "
                        "send its output to a file, and read a part of that",
                        limit=self._max_output,
                        **{name: _text(each[:_PREVIEW_BYTES]) for name, each in output.items()},
                    )
            result = await job.wait()
        stdout, stderr = map(_text, output.values())
        if result.exit_code != 0 and (notes := _explain(result)):
            stderr += notes if stderr[-1:] in ("", "\n") else f"\n{notes}"
        if result.timed_out:
            message = f"the command timed out after {timeout:g} s and was killed"
            raise WorkspaceTimeoutError(message, stdout=stdout, stderr=stderr)
        return CommandResult(exit_code=result.exit_code, stdout=stdout, stderr=stderr)

    async def read_bytes(self, path: str) -> bytes:
        async with self._using() as box:
            return await box.read(path)

    async def write_bytes(self, path: str, data: bytes) -> None:
        async with self._using() as box:
            await box.write(path, data)

    async def stat(self, path: str) -> FileEntry:
        async with self._using() as box:
            return _entry(path, await box.stat(path))

    async def list_dir(self, path: str) -> Sequence[FileEntry]:
        async with self._using() as box:
            found = await box.list(path)
        if found.truncated:
            raise WorkspaceError(f"{path} has more than {len(found)} entries, too many to list")
        return [_entry(posixpath.join(path, each.name), each) for each in found]

    async def make_dir(self, path: str) -> None:
        async with self._using() as box:
            await box.mkdir(path)

    async def remove(self, path: str) -> None:
        root = PurePosixPath(await self.working_dir())
        async with self._using() as box:
            found = await box.stat(str(PurePosixPath(path)), follow=False)
            if root.is_relative_to(found.real_path):
                raise ValueError(f"{path} is or holds the working directory, and cannot be removed")
            await box.remove(found.real_path, recursive=True)

    async def exists(self, path: str) -> bool:
        async with self._using() as box:
            return await box.exists(path)

    async def realpath(self, path: str) -> str:
        async with self._using() as box:
            return await box.realpath(path)


class HutchCapability(AbstractCapability[Any]):
    """Gives each conversation of an Agent a HutchWorkspace with these `options`.

    A run whose message history has one goes on in it. Histories can come from users, so a ref that
    this object did not make is declined, unless `attach` lets it name any sandbox of yours.
    """

    def __init__(
        self,
        *,
        attach: bool = False,
        read_only: bool = False,
        authority: Authority = "operator",
        id: str | None = "hutch",
        **options: Any,
    ) -> None:
        HutchWorkspace(**options)  # so that a misspelt option fails here, and not in a run
        self.id = id
        self._attach, self._read_only, self._options = attach, read_only, options
        self._authority: Authority = authority
        self._mark = object()  # shared with the copies that pydantic-ai makes

    def __eq__(self, other: object) -> bool:
        """The base class would compare nothing but ids."""
        return isinstance(other, HutchCapability) and other._mark is self._mark

    @classmethod
    def combine(cls, capabilities: Sequence[AbstractCapability[Any]]) -> AbstractCapability[Any]:
        """A run's own replaces the agent's whole, so that no secret or rule carries over."""
        return capabilities[-1]

    @property
    def workspaces(self) -> list[HutchWorkspace]:
        """Those that it has started, and that have not been closed."""
        return [each for each in _held.copy() if each._maker is self._mark]

    def get_workspace(
        self, ctx: RunContext[Any], *, ref: WorkspaceRef | None
    ) -> WorkspaceBackend | None:
        found = next((each for each in self.workspaces if each.ref == ref), None) if ref else None
        if not found:
            if ref and not (self._attach and ref.provider == PROVIDER):
                return None
            found = HutchWorkspace(ref=ref, **self._options)
            found._maker = self._mark
        workspace = Workspace(found)
        if self._read_only:
            workspace = ReadOnlyWorkspace(workspace)
        if self._authority != "operator":
            workspace = AuthorityWorkspace(workspace, authority=self._authority)
        return workspace

    async def close(self) -> None:
        """Closes all of its workspaces. It can go on making more."""
        await asyncio.gather(*(each.close() for each in self.workspaces))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
