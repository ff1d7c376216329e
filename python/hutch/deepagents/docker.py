"""DockerSandbox, for code that was written for deepagents-docker or langchain-docker-backend."""

import posixpath
import re
import secrets
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from deepagents.backends.protocol import (
    ExecuteResponse,
    FileDownloadResponse,
    FileUploadResponse,
)

from hutch import StartError, UsageError
from hutch.deepagents import _translate
from hutch.deepagents._view import View
from hutch.deepagents.backend import DEFAULT_TIMEOUT, HutchSandbox

SHARED = "/shared"

# The defaults of langchain-docker-backend, and of deepagents-docker.
WORKSPACE_DEFAULTS = {
    "image": "ghcr.io/astral-sh/uv:python3.13-bookworm-slim",
    "max_output_bytes": 512_000,
}
SHARED_DEFAULTS = {
    "image": "python:3.12-bookworm",
    "max_output_bytes": 100_000,
    "working_dir": SHARED,
    "memory": "256m",
    "cpus": 0.5,
    "pids": 128,
}

UNSET: Any = ...


class DockerError(StartError, RuntimeError):
    """The sandbox could not be started."""


class DockerImageNotFound(DockerError):
    """The image is not here, and could not be pulled."""

    def __init__(self, image: str, reason: str = "") -> None:
        super().__init__(image, reason)
        self.image = image

    def __str__(self) -> str:
        return f"Docker image '{self.image}' not found. {self.args[1]}".strip()


def _given(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not UNSET}


def _check_positive(**numbers: Any) -> None:
    for name, number in _given(**numbers).items():
        if number is not None and number <= 0:
            raise UsageError(f"{name} must be positive, got {number}")


class DockerSandbox(HutchSandbox):
    """Takes the arguments of both packages, and any other of `hutch.Sandbox`.

    An argument that only deepagents-docker has selects its defaults and its shared folder.
    Otherwise the defaults are langchain-docker-backend's. Either way commands run as root,
    and reach every public host.
    """

    _always_shares = False

    def __init__(
        self,
        image: str = UNSET,
        container_name: str | None = None,
        volumes: Mapping[Any, Any] | list[str] | None = None,
        working_dir: str = UNSET,
        auto_remove: bool = True,
        execute_timeout: float | None = DEFAULT_TIMEOUT,
        max_output_bytes: int = UNSET,
        docker_client_kwargs: Mapping[str, Any] | None = None,
        network_mode: str | None = None,
        dns: list[str] | None = None,
        gpus: int | str | None = None,
        container_kwargs: Mapping[str, Any] | None = None,
        *,
        allow_outbound_traffic: bool = UNSET,
        shared_dir: str | Path | None = UNSET,
        timeout: float = UNSET,
        memory: str | None = UNSET,
        cpus: float | None = UNSET,
        pids_limit: int | None = UNSET,
        extra_run_args: list[str] | None = UNSET,
        **options: Any,
    ) -> None:
        _check_positive(timeout=timeout, cpus=cpus, pids_limit=pids_limit)
        refused = {"container_name": container_name, "dns": dns}
        for name in filter(refused.get, refused):
            _translate.refuse(name)
        _translate.check_client(docker_client_kwargs or {})

        limits = _given(timeout=timeout, memory=memory, cpus=cpus, pids=pids_limit)
        others = _given(net=allow_outbound_traffic, folder=shared_dir, run=extra_run_args)
        shares = self._always_shares or bool(limits or others)
        plan = _translate.Plan(user="root", net="open", timeout=execute_timeout or 0, gpus=gpus)
        plan.options |= SHARED_DEFAULTS if shares else WORKSPACE_DEFAULTS
        if options.get("dockerfile"):
            plan.set("image", None)
        plan.options |= _given(image=image, working_dir=working_dir) | limits
        plan.options |= _given(max_output_bytes=max_output_bytes)
        plan.merge(options)
        if not auto_remove and not options.get("workspace"):
            plan.set("workspace", f"sandbox-{secrets.token_hex(6)}")
        plan.network(network_mode or "bridge")
        plan.network("bridge" if allow_outbound_traffic else "none")
        plan.container_arguments(container_kwargs or {})
        plan.run_arguments(others.get("run") or [])
        plan.volumes(volumes or {})
        self._start(plan, shares, others.get("folder"))

    def _start(self, plan: _translate.Plan, shares: bool, folder: str | Path | None) -> None:
        self.workspace: str | None = plan.options.get("workspace")  # keeps the files after close()
        self._is_closed = False
        self._shared_dir: Path | None = None
        self._remove_folder = None
        if shares and folder is None:
            folder = tempfile.mkdtemp(prefix="hutch-shared-")
            self._remove_folder = weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        try:
            if folder is not None:
                self._shared_dir = Path(folder).resolve()
                plan.volume(str(self._shared_dir), SHARED)
            with plan.arguments() as arguments:
                super().__init__(**arguments)
        except BaseException as error:
            if self._remove_folder:
                self._remove_folder()
            if not isinstance(error, StartError):
                raise
            if plan.options["image"] and re.search(r"\bpull (the image |\S+: )", str(error)):
                raise DockerImageNotFound(plan.options["image"], str(error)) from error
            raise DockerError(f"failed to start sandbox container: {error}") from error
        if self.workspace and self._remove_folder:  # it could not start again without its folder
            self._remove_folder.detach()
        if shares:
            self._set_root(SHARED)

    @property
    def shared_dir(self) -> Path:
        """The host's folder that commands see at /shared, and the file tools at /."""
        if self._shared_dir is None:
            raise AttributeError(
                "this DockerSandbox shares no folder: pass shared_dir=None for a temporary one, "
                "or import SharedDirSandbox as DockerSandbox"
            )
        return self._shared_dir

    def close(self) -> None:
        self._is_closed = True
        super().close()
        if self._remove_folder:
            self._remove_folder()

    async def _execute(self, view: View, command: str, timeout: float | None) -> ExecuteResponse:
        if self._is_closed:
            return ExecuteResponse("Error: Sandbox has been closed.", exit_code=1)
        return await super()._execute(view, command, timeout)

    def _absolute(self, path: str) -> str:
        """Both packages transfer to relative paths, which deepagents' own suite forbids."""
        return path if self._shared_dir else posixpath.join(self.working_dir, path)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return super().upload_files([(self._absolute(path), data) for path, data in files])

    async def aupload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return await super().aupload_files([(self._absolute(path), data) for path, data in files])

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return super().download_files([self._absolute(path) for path in paths])

    async def adownload_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return await super().adownload_files([self._absolute(path) for path in paths])


class SharedDirSandbox(DockerSandbox):
    """A DockerSandbox that is deepagents-docker's whatever its arguments, even with none."""

    _always_shares = True
