"""Docker's options, as `docker run` and docker-py spell them, turned into hutch.Sandbox's.

An option is honoured or refused with its alternative. None is dropped that could matter.
"""

import contextlib
import os
import posixpath
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

from hutch import UsageError

_NO_PRIVILEGE = "hutch grants no privileges or devices; for a GPU, use gpus="
_NO_RESOLVER = "names are looked up on the host, with its resolvers; leave it out"
_NO_NAME = (
    'the container is named f"hutch-{sandbox.id}", and HutchSandbox.attach(id) joins it. '
    'For a sandbox that is found again by name, use workspace="NAME"'
)
_HOST_NETWORK = (
    'the sandbox has a network of its own. allow=["host.hutch.internal:PORT"] leads to a '
    'port of the host, allow=["10.0.0.0/8"] to a private network, and ports=[PORT] leads in'
)

ALTERNATIVES = {
    "container_name": _NO_NAME,
    "name": _NO_NAME,
    "dns": _NO_RESOLVER,
    "network_mode": _HOST_NETWORK,
    "extra_hosts": _HOST_NETWORK,
    "add_host": _HOST_NETWORK,
    "privileged": _NO_PRIVILEGE,
    "cap_add": _NO_PRIVILEGE,
    "device": _NO_PRIVILEGE,
    "devices": _NO_PRIVILEGE,
    "device_requests": _NO_PRIVILEGE,
    "shm_size": "/dev/shm takes its size from memory=",
    "mount": "use volumes=",
    "mounts": "use volumes=",
    "tmpfs": "private=[FOLDER] gives an empty folder that ends with the sandbox",
    "base_url": "set DOCKER_HOST before the sandbox starts",
    "environment": "set DOCKER_HOST and the like before the sandbox starts",
    "tls": "set DOCKER_TLS_VERIFY and DOCKER_CERT_PATH before the sandbox starts",
}


def refuse(name: str, shown: str = "") -> NoReturn:
    cure = ALTERNATIVES.get(name, "leave it out, or use an argument of hutch.Sandbox")
    raise UsageError(f"DockerSandbox cannot honour {shown or name}: {cure}")


class Plan:
    """Gathers the arguments of HutchSandbox. Of two values for one, the later wins."""

    def __init__(self, **options: Any) -> None:
        self.options = options
        self._mounts_project = False

    @contextlib.contextmanager
    def arguments(self) -> Iterator[dict[str, Any]]:
        """A volume at /workspace has to be the project, but its config file was not asked for."""
        if not self._mounts_project:
            yield self.options
            return
        with tempfile.NamedTemporaryFile(suffix=".toml") as empty:
            flags = {"config": empty.name, **(self.options.get("options") or {})}
            yield self.options | {"options": flags}

    def set(self, name: str, value: Any) -> None:
        self.options[name] = value

    def add(self, name: str, values: Any) -> None:
        more = [values] if isinstance(values, str) else list(values)
        self.options[name] = [*self.options.get(name, ()), *more]

    def merge(self, options: Mapping[str, Any]) -> None:
        """Takes hutch's own arguments, and copies those that Docker's are added to."""
        for name, value in options.items():
            self.set(name, dict(value) if isinstance(value, Mapping) else value)
        if isinstance(ports := self.options.get("ports"), Mapping):
            self.set("ports", [f"{on_host}:{inside}" for inside, on_host in ports.items()])

    def network(self, mode: str) -> None:
        if mode not in ("bridge", "default", "none"):
            refuse("network_mode", f"the network {mode!r}")
        if mode == "none":
            self.set("net", "none")

    def variables(self, given: Mapping[str, Any] | Iterable[str]) -> None:
        if isinstance(given, Mapping):
            given = [name if value is None else f"{name}={value}" for name, value in given.items()]
        for name, has_value, value in (item.partition("=") for item in given):
            if has_value or name in os.environ:
                self.options.setdefault("env", {})[name] = value if has_value else os.environ[name]

    def variables_file(self, path: str) -> None:
        lines = [line.lstrip() for line in Path(path).read_text("utf-8-sig").split("\n")]
        self.variables(line for line in lines if line and not line.startswith("#"))

    def volume(self, host: str, inside: str = "", mode: str = "rw") -> None:
        if not host.startswith(("/", ".")) or not inside:
            raise UsageError(
                f"DockerSandbox cannot honour the volume {host!r}: give a folder of the host "
                "by its absolute path, and a path inside"
            )
        flags = set(mode.split(",")) - {"rw", "cached", "delegated", "consistent"}
        if flags - {"ro"}:
            raise UsageError(f'DockerSandbox cannot honour the mode {mode!r}: use "rw" or "ro"')
        if not os.path.lexists(host):
            os.makedirs(host)  # as Docker does
        if posixpath.normpath(inside) == "/workspace":
            self.options.update(project=host, mount="ro" if flags else "rw")
            self._mounts_project = True
        else:
            self.add("volumes", f"{os.path.abspath(host)}:{inside}" + ":ro" * len(flags))

    def volumes(self, given: Mapping[Any, Mapping[str, str] | str] | Iterable[str]) -> None:
        if not isinstance(given, Mapping):
            for text in [given] if isinstance(given, str) else given:
                self.volume(*text.split(":", 2))
            return
        for host, how in given.items():
            if isinstance(how, str):
                self.volume(os.fspath(host), how)
            else:
                self.volume(os.fspath(host), how.get("bind", ""), how.get("mode", "rw"))

    def port(self, text: str) -> None:
        *on_host, inside = text.removesuffix("/tcp").removeprefix("127.0.0.1:").split(":")
        if len(on_host) > 1 or not inside.isdigit():
            raise UsageError(
                f"DockerSandbox cannot honour the port {text!r}: hutch publishes single TCP ports "
                "on 127.0.0.1, as HOSTPORT:PORT"
            )
        self.add("ports", f"{''.join(on_host) or 0}:{inside}")

    def ports(self, given: Mapping[int | str, Any]) -> None:
        for inside, places in given.items():
            for place in places if isinstance(places, list) else [places]:
                parts = place if isinstance(place, tuple) else (place,)
                self.port(":".join([*(str(part or 0) for part in parts), str(inside)]))

    def run_arguments(self, arguments: Iterable[str]) -> None:
        if isinstance(arguments, str):
            raise UsageError('extra_run_args must be a list of words, as in ["--env", "A=b"]')
        words = iter(arguments)
        for word in words:
            if word in ("--init", "--rm", "-i", "-d"):  # as things are anyway
                continue
            is_long = word.startswith("--")
            flag, value = word.partition("=")[::2] if is_long else (word[:2], word[2:])
            if flag not in RUN_FLAGS:
                refuse(flag.lstrip("-").replace("-", "_"), flag if word[:1] == "-" else repr(word))
            if not (value := value.removeprefix("=") or next(words, "")):
                raise UsageError(f"extra_run_args: {flag} needs a value")
            RUN_FLAGS[flag](self, value)

    def container_arguments(self, arguments: Mapping[str, Any]) -> None:
        for name, value in arguments.items():
            if value is None or value is False or value in ([], {}) or name == "init":
                continue
            if name not in CONTAINER_KEYS:
                refuse(name, f"container_kwargs[{name!r}]")
            CONTAINER_KEYS[name](self, value)


def _sets(name: str) -> Callable[[Plan, Any], None]:
    return lambda plan, value: plan.set(name, value)


RUN_FLAGS: dict[str, Callable[[Plan, Any], None]] = {
    **dict.fromkeys(["-e", "--env"], lambda plan, text: plan.variables([text])),
    **dict.fromkeys(["-v", "--volume"], Plan.volumes),
    **dict.fromkeys(["-p", "--publish"], Plan.port),
    **dict.fromkeys(["-u", "--user"], _sets("user")),
    **dict.fromkeys(["-w", "--workdir"], _sets("working_dir")),
    **dict.fromkeys(["-m", "--memory"], _sets("memory")),
    **dict.fromkeys(["--net", "--network"], Plan.network),
    "--env-file": Plan.variables_file,
    "--cpus": _sets("cpus"),
    "--pids-limit": _sets("pids"),
    "--gpus": _sets("gpus"),
    "--runtime": _sets("oci_runtime"),
}

CONTAINER_KEYS: dict[str, Callable[[Plan, Any], None]] = {
    "environment": Plan.variables,
    "ports": Plan.ports,
    "user": _sets("user"),
    "mem_limit": _sets("memory"),
    "nano_cpus": lambda plan, nanos: plan.set("cpus", nanos / 1e9),
    "pids_limit": _sets("pids"),
    "runtime": _sets("oci_runtime"),
    "network": Plan.network,
    "network_mode": Plan.network,
    "network_disabled": lambda plan, _: plan.network("none"),
}


def check_client(arguments: Mapping[str, Any]) -> None:
    """hutch finds the engine as the docker command does, and tunes the connection itself."""
    for name, value in arguments.items():
        is_tuning = name in ("timeout", "version", "max_pool_size", "use_ssh_client")
        is_same_engine = name == "base_url" and value == os.environ.get("DOCKER_HOST")
        if not (is_tuning or is_same_engine or value is None):
            refuse(name, f"docker_client_kwargs[{name!r}]")
