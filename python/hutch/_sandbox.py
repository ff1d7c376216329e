"""Sandbox and AsyncSandbox: their options, and the two faces that they give to one Core."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Coroutine, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

from hutch._core import Core, Path
from hutch._errors import UsageError
from hutch._process import AsyncProcess, Process, Running
from hutch._steps import Face, awaitable, blocking, run, run_async

if TYPE_CHECKING:
    from typing_extensions import Self

P = ParamSpec("P")


def _listed(values: object) -> list[object]:
    """A lone string is one value, and not its letters."""
    if isinstance(values, Iterable) and not isinstance(values, str | bytes):
        return list(values)
    return [] if values is None else [values]


def _variables(env: Mapping[str, str] | None) -> list[str]:
    if not isinstance(env, Mapping | None):
        raise UsageError("env must map names to values")
    for name, value in (env or {}).items():
        if not isinstance(name, str) or not name or "=" in name or not isinstance(value, str):
            raise UsageError(f'env: {name!r} needs a name with no "=", and a string as its value')
    return [f"{name}={value}" for name, value in (env or {}).items()]


def _ports(ports: Iterable[int | str] | Mapping[int, int]) -> list[object]:
    if isinstance(ports, Mapping):
        return [f"{on_host}:{inside}" for inside, on_host in ports.items()]
    return _listed(ports)


class _Base:
    def __init__(
        self,
        *,
        project: Path | None = None,
        runtime: str | None = None,
        image: str | None = None,
        dockerfile: Path | None = None,
        mount: str | None = None,
        volumes: Iterable[str] = (),
        hide: Iterable[str] = (),
        private: Iterable[Path] = (),
        workspace: str | None = None,
        setup: str | None = None,
        net: str | None = None,
        allow: Iterable[str] = (),
        deny: Iterable[str] = (),
        secrets: Iterable[str] = (),
        env: Mapping[str, str] | None = None,
        ports: Iterable[int | str] | Mapping[int, int] = (),
        user: str | int | None = None,
        memory: str | int | None = None,
        cpus: float | None = None,
        pids: int | None = None,
        disk: str | int | None = None,
        oci_runtime: str | None = None,
        gpus: str | int | None = None,
        connect: str | None = None,
        kube_context: str | None = None,
        kube_namespace: str | None = None,
        kube_pull_secrets: Iterable[str] = (),
        kube_patch: Path | None = None,
        options: Mapping[str, object] | None = None,
    ) -> None:
        """Each argument is the flag of that name in `hutch rpc --help`, and `options` takes any
        other by its long name. Without a `project`, the sandbox sees no folder of yours."""
        flags: dict[str, object] = {
            "sandbox": runtime,
            "image": image,
            "dockerfile": dockerfile,
            "mount": mount,
            "volume": _listed(volumes),
            "hide": _listed(hide),
            "private": _listed(private),
            "workspace": workspace,
            "setup": setup,
            "net": net,
            "allow": _listed(allow),
            "deny": _listed(deny),
            "secret": _listed(secrets),
            "env": _variables(env),
            "publish": _ports(ports),
            "user": user,
            "memory": memory,
            "cpus": cpus,
            "pids": pids,
            "disk": disk,
            "oci-runtime": oci_runtime,
            "gpus": gpus,
            "connect": connect,
            "kube-context": kube_context,
            "kube-namespace": kube_namespace,
            "kube-pull-secret": _listed(kube_pull_secrets),
            "kube-patch": kube_patch,
        }
        flags = {name: value for name, value in flags.items() if value not in (None, [])}
        if twice := flags.keys() & (options or {}).keys():
            raise UsageError(f"{min(twice)} is given both as an argument and in options")
        folder = project and os.path.expanduser(project)
        self._core = Core("create", {"options": {**flags, **(options or {})}, "project": folder})
        self._on_creation()

    __init__.__qualname__ = "Sandbox"  # as the TypeError for a wrong argument names it

    def _on_creation(self) -> None:
        pass

    @classmethod
    def _around(cls, core: Core) -> Self:
        face = cls.__new__(cls)
        face._core = core
        return face

    @property
    def id(self) -> str:
        """For attach(), and for `hutch exec --id`."""
        return str(self._core.facts["sandbox"])

    @property
    def runtime(self) -> str:
        return str(self._core.facts["runtime"])

    @property
    def image(self) -> str:
        return str(self._core.facts["image"] or "")

    @property
    def cwd(self) -> str:
        """Where commands and relative paths start."""
        return str(self._core.facts["cwd"])

    @property
    def shell(self) -> str | None:
        """None if the image has none."""
        return str(shell) if (shell := self._core.facts["shell"]) else None

    @property
    def user(self) -> str:
        return str(self._core.facts["user"] or "")

    @property
    def ports(self) -> dict[int, int]:
        """The port on 127.0.0.1 of each published port."""
        return self._core.ports.copy()

    @property
    def closed(self) -> bool:
        return self._core.closed

    @property
    def session(self) -> str | None:
        """After close(), if a copied project changed: its name for `hutch diff` and `apply`."""
        return self._core.session

    def __repr__(self) -> str:
        known = self._core.known
        state = "closed" if self.closed else known["runtime"] if known else "not started"
        return f"<{type(self).__name__} {known['sandbox'] + ' ' if known else ''}{state}>"


def _spawning(
    spawn: Callable[Concatenate[Core, P], Running],
) -> Callable[Concatenate[Face[Core], P], Process]:
    @functools.wraps(spawn)
    def call(self: Face[Core], /, *args: P.args, **kwargs: P.kwargs) -> Process:
        return Process(spawn(self._core, *args, **kwargs))

    return call


def _spawning_async(
    spawn: Callable[Concatenate[Core, P], Running],
) -> Callable[Concatenate[Face[Core], P], Coroutine[Any, Any, AsyncProcess]]:
    @functools.wraps(spawn)
    async def call(self: Face[Core], /, *args: P.args, **kwargs: P.kwargs) -> AsyncProcess:
        return AsyncProcess(spawn(self._core, *args, **kwargs))

    return call


class Sandbox(_Base):
    """A sandbox, started by the constructor. Any number of threads may use it at once.

    It ends with close(), with a `with` block, when it is collected, or when Python dies.
    """

    def _on_creation(self) -> None:
        run(self._core.start())

    @classmethod
    def attach(cls, id: str) -> Self:
        """Joins a running sandbox, which lives for as long as any client holds it."""
        return cls._around(Core("attach", {"sandbox": id})).__enter__()

    @property
    def aio(self) -> AsyncSandbox:
        """The same sandbox, for coroutines."""
        return AsyncSandbox._around(self._core)

    def __enter__(self) -> Self:
        run(self._core.start())
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    spawn = _spawning(Core.spawn)
    exec = blocking(Core.exec)
    read = blocking(Core.read)
    read_lines = blocking(Core.read_lines)
    write = blocking(Core.write)
    edit = blocking(Core.edit)
    stat = blocking(Core.stat)
    realpath = blocking(Core.realpath)
    exists = blocking(Core.exists)
    list = blocking(Core.list)
    glob = blocking(Core.glob)
    grep = blocking(Core.grep)
    mkdir = blocking(Core.mkdir)
    remove = blocking(Core.remove)
    upload = blocking(Core.upload)
    download = blocking(Core.download)
    publish = blocking(Core.publish)
    allow = blocking(Core.allow)
    allow_only = blocking(Core.allow_only)
    image_config = blocking(Core.image_config)
    network_log = blocking(Core.network_log)
    close = blocking(Core.close)
    destroy = blocking(Core.destroy)


class AsyncSandbox(_Base):
    """A Sandbox whose methods are coroutines, for any number of asyncio loops at once.

    The constructor does no I/O: use `async with`, or await start().
    """

    async def start(self) -> Self:
        """Does nothing if it has started."""
        await run_async(self._core.start())
        return self

    @classmethod
    async def attach(cls, id: str) -> Self:
        """Joins a running sandbox, which lives for as long as any client holds it."""
        return await cls._around(Core("attach", {"sandbox": id})).start()

    @property
    def sync(self) -> Sandbox:
        """The same sandbox, with methods that block."""
        return Sandbox._around(self._core)

    async def __aenter__(self) -> Self:
        return await self.start()

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    spawn = _spawning_async(Core.spawn)
    exec = awaitable(Core.exec)
    read = awaitable(Core.read)
    read_lines = awaitable(Core.read_lines)
    write = awaitable(Core.write)
    edit = awaitable(Core.edit)
    stat = awaitable(Core.stat)
    realpath = awaitable(Core.realpath)
    exists = awaitable(Core.exists)
    list = awaitable(Core.list)
    glob = awaitable(Core.glob)
    grep = awaitable(Core.grep)
    mkdir = awaitable(Core.mkdir)
    remove = awaitable(Core.remove)
    upload = awaitable(Core.upload)
    download = awaitable(Core.download)
    publish = awaitable(Core.publish)
    allow = awaitable(Core.allow)
    allow_only = awaitable(Core.allow_only)
    image_config = awaitable(Core.image_config)
    network_log = awaitable(Core.network_log)
    close = awaitable(Core.close)
    destroy = awaitable(Core.destroy)
