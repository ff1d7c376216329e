"""What each operation works on. They are written once, as coroutines, and serve both callers."""

import errno
import posixpath
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from hutch import AsyncSandbox, Sandbox, SandboxLost

T = TypeVar("T")

# What a bad path or a full disk raises. ValueError stands for a NUL or half a surrogate pair.
FAILURES = (OSError, ValueError)


@dataclass(frozen=True)
class View:
    box: AsyncSandbox
    cwd: str
    root: str = ""  # the folder that the file tools take for "/", if not the real one

    def inside(self, path: str) -> str:
        if self.root:
            return self.root + posixpath.normpath("/" + path.lstrip("/")).rstrip("/")
        return posixpath.join(self.cwd, path) if path else ""


class _Blocking:
    def __init__(self, box: Sandbox) -> None:
        self._box = box

    def __getattr__(self, name: str) -> Callable[..., Coroutine[Any, Any, Any]]:
        async def call(*arguments: Any, **options: Any) -> Any:
            return getattr(self._box, name)(*arguments, **options)

        return call


def blocking(box: Sandbox) -> AsyncSandbox:
    """The sandbox with coroutines that block and never suspend, so they need no event loop."""
    return cast(AsyncSandbox, _Blocking(box))


def finish(operation: Coroutine[Any, Any, T]) -> T:
    """Runs an operation on a blocking() sandbox."""
    try:
        operation.send(None)
    except StopIteration as stop:
        return cast(T, stop.value)
    raise AssertionError("a blocking operation was suspended")


def explain(error: Exception, words: Mapping[int, str]) -> str:
    """deepagents' word for a failure, else the system's. A lost sandbox is no file's fault."""
    if isinstance(error, SandboxLost):
        raise error
    if not isinstance(error, OSError):
        return str(error)
    if error.errno and error.errno in words:
        return words[error.errno]
    if error.errno in (errno.EACCES, errno.EPERM):
        return "permission_denied"
    return error.strerror or str(error)
