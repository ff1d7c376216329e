"""A Harbor task's environment in a hutch sandbox, for any agent.

The sandbox's own user is root, as uploads and downloads need, and each command names its user.
Nothing of the host enters unless the job asks for it, whatever hutch's config holds. Where Harbor
leaves a matter open, this does as its Docker environment does.
"""

import codecs
import errno
import inspect
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harbor.environments.base import BaseEnvironment, ExecResult, OutputCallback
from harbor.environments.capabilities import (
    EnvironmentCapabilities,
    EnvironmentResourceCapabilities,
)
from harbor.environments.definition import (
    COMPOSE_FILE_NAME,
    DOCKERFILE_NAME,
    require_agent_environment_definition,
    should_use_prebuilt_docker_image,
)
from harbor.models.task.config import NetworkMode, NetworkPolicy, TaskConfig
from harbor.models.trial.config import ResourceMode, ServiceVolumeConfig

from hutch import AsyncProcess, AsyncSandbox, ImageConfig, Transfer, program
from hutch.harbor._pin import pinned_version

_ROOT = ("", "0", "root", "0:0", "root:root")
_NOBODY = 65534
_CANNOT_RUN = 126
_KEEP_ALIVE = ("sh", "-c", "sleep infinity")  # what Harbor gives an entrypoint to run


class HutchEnvironment(BaseEnvironment):
    def __init__(
        self,
        *args: Any,
        runtime: str | None = None,
        version: str | None = None,
        allow: str | Sequence[str] = (),
        oci_runtime: str | None = None,
        pids: int | None = None,
        disk: str | None = None,
        **kwargs: Any,
    ) -> None:
        """The named arguments are what `--ek` takes. `allow` holds only in a public network."""
        if unknown := kwargs.keys() - inspect.signature(BaseEnvironment).parameters.keys():
            raise ValueError(  # Harbor would pass over it
                f"HutchEnvironment has no option {min(unknown)}. "
                "It takes runtime, version, allow, oci_runtime, pids and disk"
            )
        self._version = pinned_version(version)
        self._allowed = allow.split(",") if isinstance(allow, str) else list(allow)
        self._chosen: dict[str, Any] = {"runtime": runtime, "oci_runtime": oci_runtime}
        self._chosen.update(pids=pids, disk=disk)
        self._sandbox: AsyncSandbox | None = None
        self._has_started = False
        self._image = ImageConfig("", "", [])
        super().__init__(*args, **kwargs)

    @staticmethod
    def type() -> str:
        return "hutch"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities(
            gpus=True,  # a runtime that has none refuses the one trial, and not the job
            disable_internet=True,
            network_allowlist=True,
            network_allowlist_hostnames=True,
            network_allowlist_wildcard_hostnames=True,
            network_allowlist_ipv4_addresses=True,
            network_allowlist_ipv4_cidrs=True,
            dynamic_network_policy=True,
        )

    @classmethod
    def resource_capabilities(cls) -> EnvironmentResourceCapabilities:
        return EnvironmentResourceCapabilities(
            cpu_limit=True, memory_limit=True, fractional_cpus=True
        )

    @property
    def sandbox(self) -> AsyncSandbox:
        if self._sandbox is None:
            raise RuntimeError("the environment is not running")
        return self._sandbox

    # What is refused.

    def _validate_definition(self) -> None:
        image = self.task_env_config.docker_image
        require_agent_environment_definition(self.environment_dir, docker_image=image)

    def _check_definition(self) -> None:
        """Not in the constructor, where one task's refusal would end the whole job."""
        if (self.environment_dir / COMPOSE_FILE_NAME).exists():
            raise ValueError(
                f"{self.environment_name} has a {COMPOSE_FILE_NAME}, and a hutch sandbox is one "
                "container with no network of its own. Run this task with --env docker"
            )

    def _task_users(self) -> list[object]:
        """Harbor names them only when their phase begins."""
        path = self.environment_dir.parent / "task.toml"
        task = TaskConfig.model_validate_toml(path.read_text() if path.is_file() else "")
        steps = task.steps or []
        return [
            *(task.agent.user, task.verifier.user),
            *(user for step in steps for user in (step.agent.user, step.verifier.user)),
        ]

    async def _check_users(self) -> None:
        users = [self._image.user, *self._task_users()]
        if others := [user for user in users if self._user_for(user)]:
            try:
                await self.sandbox.exec(["true"], user=_NOBODY)
            except PermissionError:
                raise ValueError(
                    f"{self.environment_name} needs the user {others[0]}, who cannot be kept apart "
                    "from root while a folder of yours is writable, or on this engine. Make the "
                    "job's mounts read-only, or use --env docker"
                ) from None

    def _user_for(self, user: object) -> str | None:
        """None for the sandbox's own."""
        if user is None or str(user) in _ROOT:
            return None
        if self.sandbox.runtime == "native":
            raise ValueError(
                f"{self.environment_name} needs the user {user}, and the native runtime does not "
                "keep the owners of an image's files. Use --ek runtime=docker"
            )
        return str(user)

    # Coming and going.

    def _describe(self, force_build: bool) -> AsyncSandbox:
        image = self.task_env_config.docker_image
        is_prebuilt = should_use_prebuilt_docker_image(
            self.environment_dir, docker_image=image, force_build=force_build
        )
        memory_mb = self._resource_limit_value("memory", auto_mode=ResourceMode.LIMIT)
        return AsyncSandbox(
            image=image if is_prebuilt else None,
            dockerfile=None if is_prebuilt else (self.environment_dir / DOCKERFILE_NAME).resolve(),
            user="root",
            net="ask",
            allow=self._rules(self.network_policy),
            volumes=[_volume(mount) for mount in self._host_mounts],
            cpus=self._resource_limit_value("cpu", auto_mode=ResourceMode.LIMIT),
            memory=memory_mb and f"{memory_mb}m",
            gpus=self._effective_gpus or None,
            options={"pristine": True},
            **self._chosen,
        )

    async def start(self, force_build: bool) -> None:
        self._check_definition()
        self._sandbox = await self._describe(force_build).start()
        try:
            await self._furnish()
        except BaseException:
            await self.stop(delete=True)
            raise
        self._has_started = True

    async def _furnish(self) -> None:
        self._record()
        await self._apply_network_policy(self.network_policy)  # the user's config may allow more
        self._image = await self.sandbox.image_config()
        await self._check_users()
        for folder in (self._image.workdir or "/", self._workdir):
            await self.sandbox.mkdir(folder)
        if self._image.entrypoint:
            await self.sandbox.exec(
                ["sh", "-c", '"$@" >/dev/null 2>&1 &', "sh", *self._image.entrypoint, *_KEEP_ALIVE],
                cwd=self._image.workdir or "/",
                env=self._startup_env(),
                user=self._user_for(self._image.user),
                check=True,
            )
        made = await self.ensure_dirs(self._mount_targets(writable_only=True))
        if made and made.return_code != 0:
            raise RuntimeError(f"cannot make Harbor's folders in the sandbox: {made.stdout}")
        await self._upload_environment_dir_after_start()

    def _record(self) -> None:
        """Harbor's result has no place for this. A separate verifier adds a second sandbox."""
        path = self.trial_paths.trial_dir / "hutch.json"
        sandboxes = json.loads(path.read_text())["sandboxes"] if path.exists() else {}
        sandboxes[self.session_id] = {"runtime": self.sandbox.runtime, "image": self.sandbox.image}
        record = {"format": 1, "hutch_version": self._version, "sandboxes": sandboxes}
        path.write_text(json.dumps(record, indent=2) + "\n")

    async def stop(self, delete: bool) -> None:
        """A sandbox never outlives its client, whatever `delete` says."""
        sandbox, self._sandbox = self._sandbox, None
        if sandbox:
            await sandbox.destroy()

    # The network.

    def _rules(self, policy: NetworkPolicy) -> list[str]:
        if policy.network_mode == NetworkMode.PUBLIC:
            return ["*:*", *self._allowed]
        if policy.network_mode == NetworkMode.ALLOWLIST:
            return [f"{host}:*" for host in policy.allowed_hosts]
        return []

    async def _apply_network_policy(self, network_policy: NetworkPolicy) -> None:
        await self.sandbox.allow_only(self._rules(network_policy))

    # Commands.

    @property
    def _workdir(self) -> str:
        return _inside(self.task_env_config.workdir or self._image.workdir)

    def _choose_user(self, user: str | int | None) -> str | None:
        user = self._resolve_user(user)
        return self._user_for(self._image.user if user is None else user)

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        how: dict[str, Any] = {
            "cwd": os.path.join(self._workdir, cwd) if cwd else self._workdir,
            "env": self._merge_env(env),
            "user": self._choose_user(user),
            "timeout": timeout_sec or None,
            "merge": True,
        }
        try:
            if callback := self._output_callback():
                async with await self.sandbox.spawn(command, **how) as process:
                    output = await _relay(process, callback)
                    result = await process.wait()
            else:
                result = await self.sandbox.exec(command, **how)
                output = result.stdout.decode(errors="replace")
        except OSError as error:
            if error.errno not in (errno.ENOTDIR, errno.EINVAL):  # no such folder, or user
                raise
            return ExecResult(stdout=f"{error.strerror}\n", return_code=_CANNOT_RUN)
        if result.exhausted:
            self.logger.warning("%s", result.exhausted)
        for blocked in result.blocked:
            self.logger.debug("blocked %s:%s: %s", blocked.host, blocked.port, blocked.reason)
        if result.timed_out:
            raise RuntimeError(f"Command timed out after {timeout_sec} seconds")
        return ExecResult(stdout=output or None, return_code=result.exit_code)

    def connect_command(self) -> list[str]:
        """For HutchAgent: runs what is added to it as the default user, in the task's folder."""
        user = self._choose_user(None)
        return [
            *(os.path.abspath(program()), "exec", f"--id={self.sandbox.id}"),
            *([f"--user={user}"] if user else []),
            *("--", "sh", "-c", 'cd "$0" && exec "$@"', self._workdir),
        ]

    # Files.

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        self._report(await self.sandbox.upload(os.path.realpath(source_path), _inside(target_path)))

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        self._report(await self.sandbox.upload(f"{source_dir}/.", _inside(f"{target_dir}/")))

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        Path(target_path).parent.mkdir(parents=True, exist_ok=True)
        self._report(await self.sandbox.download(_inside(source_path), target_path))

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        Path(target_dir).mkdir(parents=True, exist_ok=True)
        if not self._has_started:
            return  # Harbor asks for the logs of a failed start, and an error would bury its cause
        self._report(await self.sandbox.download(_inside(f"{source_dir}/."), target_dir))

    def _report(self, transfer: Transfer) -> None:
        for each in transfer.left_out:
            self.logger.warning("not copied: %r", each)


def _inside(path: str) -> str:
    """To Docker a relative path starts at the root, and to a sandbox at /workspace."""
    return os.path.join("/", path)


def _volume(mount: ServiceVolumeConfig) -> str:
    if mount["type"] != "bind":
        raise ValueError(
            f"hutch mounts only folders and files, and not the {mount['type']} "
            f"{mount['source']}. Use a bind, or --env docker"
        )
    return f"{mount['source']}:{mount['target']}{':ro' if mount.get('read_only') else ''}"


async def _relay(process: AsyncProcess, callback: OutputCallback) -> str:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    pieces = []
    async for _, data in process:
        pieces.append(decoder.decode(data))
        await callback(pieces[-1], "stdout")
    return "".join(pieces) + decoder.decode(b"", final=True)
