"""Each method of a sandbox, written once. Sandbox and AsyncSandbox are its two faces."""

from __future__ import annotations

import builtins
import errno
import io
import os
import posixpath
import threading
import weakref
from collections.abc import Mapping, Sequence

from hutch import _process
from hutch._calls import Data, build, result_of, stopping_on_error, view_of
from hutch._connection import Call, Connection
from hutch._errors import SandboxLost, StartError, UsageError
from hutch._output import MAX_OUTPUT, Output
from hutch._results import (
    Entry,
    Found,
    ImageConfig,
    Lines,
    Match,
    NetworkRecord,
    Result,
    Stat,
    Transfer,
)
from hutch._steps import Steps, until
from hutch._wire import Message

Path = str | os.PathLike[str]
Command = str | Sequence[Path]

MAX_READ = 1 << 30


def _exec_params(command: Command, **others: object) -> dict[str, object]:
    return {"command" if isinstance(command, str | bytes) else "argv": command, **others}


def _on_host(path: Path) -> str:
    """hutch is still in the folder that Python was in when it started."""
    path = os.fsdecode(path)
    return path if not path or os.path.isabs(path) else os.path.join(os.getcwd(), path)


class Core:
    def __init__(self, method: str, params: Mapping[str, object]) -> None:
        self._opening = method, params
        self._attempt: tuple[Connection, Call] | None = None
        self._lock = threading.RLock()  # a signal handler may call close()
        self.known: Message | None = None  # what hutch said of the sandbox, once it has started
        self._is_left = False
        self.ports: dict[int, int] = {}
        self._leaving = Call(is_last=True)

    @property
    def session(self) -> str | None:
        session: str | None = (self._leaving.ending or {}).get("result", {}).get("session")
        return session

    @property
    def facts(self) -> Message:
        if self.known is None:
            if self._is_left:
                raise SandboxLost("the sandbox is closed")
            raise UsageError("the sandbox has not started; use `async with`, or await its start()")
        return self.known

    @property
    def closed(self) -> bool:
        return self._is_left or bool(self.known and self._attempt and self._attempt[0].is_lost)

    @property
    def _connection(self) -> Connection:
        if self._is_left:
            raise SandboxLost("the sandbox is closed")
        _ = self.facts  # raises unless it has started
        assert self._attempt
        return self._attempt[0]

    # Coming and going.

    def start(self) -> Steps[None]:
        """Callers at the same time share one attempt. After one that failed, the next is new."""
        with self._lock:
            if self._is_left:
                raise SandboxLost("the sandbox is closed")
            if is_first := self._attempt is None:
                self._attempt = Connection(), Call()
                weakref.finalize(self, self._attempt[0].hang_up).atexit = False
            connection, call = self._attempt
        try:
            if is_first:
                connection.begin(call, *self._opening)
            yield from until(call.bell, call.has_ended)
            self._learn(call)
        except BaseException as error:
            if is_first and self.known is None:
                self._attempt = None
                connection.hang_up()
                if not isinstance(error, GeneratorExit):
                    yield from until(connection.bell, lambda: connection.is_gone)
                    call.end(call.ending or {"error": {"code": "start", "message": str(error)}})
            raise

    def _learn(self, call: Call) -> None:
        try:
            facts = result_of(call)
        except OSError as error:  # which SandboxLost is too
            raise StartError(error.strerror or str(error)) from None
        if self.known is None:
            self.ports = {int(inside): port for inside, port in facts["ports"].items()}
            self.known = facts

    def close(self) -> Steps[None]:
        """Leaves the sandbox. It ends, with all that runs in it, unless another client holds it."""
        return self._leave("detach")

    def destroy(self) -> Steps[None]:
        """Ends the sandbox for every client."""
        return self._leave("destroy")

    def _leave(self, method: str) -> Steps[None]:
        """An interruption ends the wait, and not the leaving. All who wait share its outcome."""
        call = self._leaving
        was_over = call.has_ended()
        with self._lock:
            was_left, self._is_left = self._is_left, True
            if not (attempt := self._attempt):
                return
            connection = attempt[0]
            if was_left or self.known is None:
                connection.hang_up()
            else:
                connection.begin(call, method, {})
        if connection.can_be_awaited:
            yield from until(connection.bell, lambda: connection.is_gone)
        if call.ending and not was_over and call.ending.get("error", {}).get("code") != "lost":
            result_of(call)

    def _ask(
        self,
        method: str,
        params: Mapping[str, object],
        data: memoryview | None = None,
        call: Call | None = None,
    ) -> Steps[Message]:
        connection, asked = self._connection, call or Call()

        def steps() -> Steps[None]:
            connection.begin(asked, method, params, data)
            yield from until(asked.bell, asked.has_ended)

        yield from stopping_on_error(connection, asked, steps())
        path = params.get("path")
        return result_of(asked, os.fspath(path) if isinstance(path, os.PathLike) else path)

    def image_config(self) -> Steps[ImageConfig]:
        """What the image says of how it is to be run. A sandbox follows none of it by itself."""
        return build(ImageConfig, (yield from self._ask("image_config", {})))

    # Commands.

    def exec(
        self,
        command: Command,
        *,
        timeout: float | None = None,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        user: str | int | None = None,
        input: Data | None = None,
        merge: bool = False,
        max_output: int | None = MAX_OUTPUT,
        check: bool = False,
    ) -> Steps[Result]:
        """Runs text in the shell, or a list as it is.

        A timeout, KeyboardInterrupt or cancellation kills all that it started. `merge` sends stderr
        to stdout. Of a stream that passes `max_output` bytes, the head and the tail are kept.
        """
        output = Output(max_output)
        params = _exec_params(command, timeout=timeout, cwd=cwd, env=env, merge=merge)
        params.update(user=None if user is None else str(user), input=input is not None)
        data = None if input is None else view_of(input)
        return output.result((yield from self._ask("exec", params, data, Call(output.add))), check)

    def spawn(
        self,
        command: Command,
        *,
        timeout: float | None = None,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        user: str | int | None = None,
        input: bool = False,
        merge: bool = False,
        max_output: int | None = MAX_OUTPUT,
        check: bool = False,
    ) -> _process.Running:
        """Starts a command as exec() does, and returns at once. `input` keeps its stdin open.

        As with a pipe, the command waits if its output is not read.
        """
        params = _exec_params(command, timeout=timeout, cwd=cwd, env=env, merge=merge)
        params.update(user=None if user is None else str(user), input=input)
        running = _process.Running(self, self._connection, Output(max_output), input, check)
        self._connection.begin(running.call, "exec", params, window=_process.WINDOW)
        return running

    # Files.

    def _read(self, params: Message, max_size: int | None) -> Steps[tuple[bytes, Message]]:
        content, connection = io.BytesIO(), self._connection

        def keep(stream: str, data: memoryview) -> None:
            content.write(data)
            if max_size is not None and content.tell() > max_size:
                content.close()
                call.sink = None
                connection.cancel(call)

        call = Call(keep)
        try:
            result = yield from self._ask("read", params, call=call)
        except OSError:
            if not content.closed:
                raise
        if content.closed:
            advice = f"More than max_size, {max_size} bytes; read a part, or use download()"
            raise OSError(errno.EFBIG, advice, os.fspath(params["path"]))
        return content.getvalue(), result

    def read(
        self,
        path: Path,
        *,
        offset: int = 0,
        length: int | None = None,
        max_size: int | None = MAX_READ,
    ) -> Steps[bytes]:
        """A file's bytes, or a range of them. More than `max_size` of them is OSError(EFBIG)."""
        params = {"path": path, "offset": offset or None, "length": length}
        return (yield from self._read(params, max_size))[0]

    def read_lines(
        self,
        path: Path,
        *,
        skip: int = 0,
        count: int | None = None,
        length: int | None = None,
        max_size: int | None = MAX_READ,
    ) -> Steps[Lines]:
        """`count` lines after the first `skip`, cut off at `length` bytes."""
        params = {"path": path, "skip_lines": skip, "lines": count, "length": length}
        data, result = yield from self._read(params, max_size)
        return build(Lines, result, data=data)

    def write(self, path: Path, data: Data, *, mode: int | None = None) -> Steps[None]:
        """Writes all of it or none, and makes the folders above it. Text is written as UTF-8."""
        yield from self._ask("write", {"path": path, "mode": mode}, view_of(data))

    def edit(
        self, path: Path, old: Data, new: Data, *, all: bool = False, binary: bool = False
    ) -> Steps[int]:
        """Replaces the one `old`, or `all` of them, and says how many. Raises EditError.

        Unless it is `binary`, the file must be UTF-8, and keeps its LF or CRLF line endings.
        """
        before = view_of(old)
        params = {"path": path, "old_bytes": len(before), "all": all, "binary": binary}
        result = yield from self._ask("edit", params, view_of(b"".join((before, view_of(new)))))
        return int(result["count"])

    def stat(self, path: Path, *, follow: bool = True) -> Steps[Stat]:
        return build(Stat, (yield from self._ask("stat", {"path": path, "follow": follow})))

    def realpath(self, path: Path) -> Steps[str]:
        """The absolute path, with no link in it. It need not exist."""
        return str((yield from self._ask("realpath", {"path": path}))["path"])

    def exists(self, path: Path) -> Steps[bool]:
        """Follows links."""
        try:
            yield from self.stat(path)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                raise
            return False
        return True

    def list(self, path: Path = ".") -> Steps[Found[Entry]]:
        """What a folder holds."""
        result = yield from self._ask("list", {"path": path})
        parts = posixpath.join(self.facts["cwd"], os.fsdecode(path)).split("/")
        folder = "".join(f"/{part}" for part in parts if part not in ("", "."))
        entries = (build(Entry, e, path=f"{folder}/{e['name']}") for e in result["entries"])
        return Found(entries, result["truncated"])

    def glob(
        self,
        pattern: str,
        path: Path = ".",
        *,
        ignored: bool = False,
        folders: bool = False,
        hidden: bool = True,
        exclude: Sequence[str] = (),
        limit: int | None = None,
        timeout: float | None = None,
    ) -> Steps[Found[Entry]]:
        """The files under `path` that match. `ignored` takes in what .gitignore leaves out.

        Unless `hidden`, no wildcard matches the dot that starts a name. What matches `exclude` is
        not entered. After `timeout` seconds, it returns what it has, as truncated.
        """
        params: Message = {"pattern": pattern, "path": path, "ignored": ignored, "hidden": hidden}
        params.update(exclude=exclude, limit=limit, timeout=timeout)
        result = yield from self._ask("glob", {**params, "folders": folders})
        entries = (build(Entry, e, name=posixpath.basename(e["path"])) for e in result["entries"])
        return Found(entries, result["truncated"], result["unreadable"])

    def grep(
        self,
        pattern: str,
        path: Path = ".",
        *,
        glob: str | None = None,
        literal: bool = False,
        ignored: bool = False,
        hidden: bool = True,
        exclude: Sequence[str] = (),
        limit: int | None = None,
        timeout: float | None = None,
    ) -> Steps[Found[Match]]:
        """The lines that match a regular expression, or hold a `literal` text. See glob()."""
        params: Message = {"pattern": pattern, "path": path, "ignored": ignored, "hidden": hidden}
        params.update(exclude=exclude, limit=limit, timeout=timeout)
        result = yield from self._ask("grep", {**params, "glob": glob, "literal": literal})
        matches = (build(Match, each) for each in result["matches"])
        return Found(matches, result["truncated"], result["unreadable"])

    def mkdir(self, path: Path) -> Steps[None]:
        """Makes the folder, and those above it, unless it is there."""
        yield from self._ask("mkdir", {"path": path})

    def remove(self, path: Path, *, recursive: bool = False) -> Steps[None]:
        """Never follows a link."""
        yield from self._ask("remove", {"path": path, "recursive": recursive})

    def upload(self, source: Path, target: Path) -> Steps[Transfer]:
        """Copies a file or folder of the host into the sandbox."""
        params = {"from": _on_host(source), "to": target}
        return build(Transfer, (yield from self._ask("upload", params)))

    def download(
        self, source: Path, target: Path, *, max_size: int | None = None, trusted: bool = False
    ) -> Steps[Transfer]:
        """Copies a file or folder of the sandbox to the host. Past `max_size` is OSError(EFBIG).

        Unless it is `trusted`, a link that may lead out of the copy is left out.
        """
        params = {"from": source, "to": _on_host(target), "max_size": max_size, "trusted": trusted}
        return build(Transfer, (yield from self._ask("download", params)))

    # The network.

    def publish(self, port: int, host_port: int = 0) -> Steps[int]:
        """Shows a port of the sandbox on 127.0.0.1, and returns its number there."""
        result = yield from self._ask("publish", {"port": port, "host_port": host_port})
        self.ports[port] = result["host_port"]
        return int(result["host_port"])

    def allow(self, host: str) -> Steps[None]:
        """Lets the sandbox reach HOST[:PORT] from now on."""
        yield from self._ask("allow", {"host": host})

    def allow_only(self, hosts: Sequence[str]) -> Steps[None]:
        """Replaces all that is allowed, and cuts the connections that no longer are."""
        yield from self._ask("allow_only", {"hosts": hosts})

    def network_log(self) -> Steps[builtins.list[NetworkRecord]]:
        """Each host and port that the sandbox has tried to reach."""
        result = yield from self._ask("network_log", {})
        return [build(NetworkRecord, each) for each in result["records"]]
