"""hutch's agent on a Harbor task.

It runs on the host, with the model's key, and works in the task's environment through
`--sandbox external`. Nothing is installed there. The environment is not trusted, and may be able
to write in the folder of logs.
"""

import asyncio
import contextlib
import json
import os
import shlex
import tempfile
from pathlib import Path
from typing import IO, Annotated, Any, Protocol, runtime_checkable

from harbor.agents.agent_auth_resolution import PROVIDERS, ModelConnectionSpec, provider_aliases
from harbor.agents.base import BaseAgent
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import ApiError, NonZeroAgentExitCodeError
from harbor.agents.options import AgentOptions, Cli, cli_annotation
from harbor.environments.base import BaseEnvironment
from harbor.environments.docker.docker import DockerEnvironment
from harbor.models.agent.context import AgentContext
from harbor.models.model_api_format import ModelApiFormat
from pydantic import Field

from hutch._program import program
from hutch.harbor._pin import pinned_version

_STOP_PATIENCE_S = 30
_LINE_MAX = 256 << 20
_LOGS = _EVENTS, _COMPLAINTS, _TRAJECTORY = "hutch.jsonl", "hutch.txt", "trajectory.json"
_APIS = {
    ModelApiFormat.OPENAI_CHAT_COMPLETIONS: "openai",
    ModelApiFormat.ANTHROPIC_MESSAGES: "anthropic",
}
_LOCAL_PROVIDERS = ("ollama", "ollama_chat", "lm_studio", "llamafile")  # hutch looks for these

# The host's other HUTCH_* variables describe sandboxes, or would make one run unlike the next.
_INHERITED = ("API_KEY", "BASE_URL", "MODEL", "PROVIDER", "PROXY", "NO_PROXY", "CA_FILE")


@runtime_checkable
class Connectable(Protocol):
    """An environment that HutchAgent can work in, besides Harbor's own for Docker."""

    def connect_command(self) -> list[str]:
        """A command for the host, to which a program and its arguments are added.

        It runs them in the environment as its `default_user`, and passes stdin and stdout through.
        """


class HutchOptions(AgentOptions):
    """What `--ak` takes. Each is the flag of `hutch run` with the same name."""

    version: str | None = Field(None, description="Refuse to run any other version of hutch.")
    reasoning_effort: Annotated[str | None, Cli("--reasoning")] = None
    max_turns: Annotated[int | None, Cli("--max-turns")] = None
    temperature: Annotated[float | None, Cli("--temperature")] = None
    context: Annotated[int | None, Cli("--context")] = None
    max_output: Annotated[int | None, Cli("--max-output")] = None
    command_timeout: Annotated[float | None, Cli("--command-timeout")] = None
    idle_timeout: Annotated[float | None, Cli("--idle-timeout")] = None
    tools: Annotated[str | None, Cli("--tools")] = None
    check: Annotated[str | None, Cli("--check")] = None
    instructions: Annotated[Path | None, Cli("--instructions")] = None

    def flags(self) -> list[str]:
        flags = []
        for name, field in type(self).model_fields.items():
            if (cli := cli_annotation(field)) and (value := getattr(self, name)) is not None:
                flags.append(f"{cli.flag}={value.resolve() if isinstance(value, Path) else value}")
        return flags


class HutchAgent(BaseAgent):
    capabilities = AgentCapabilities(
        atif=True, resume=True, base_url=True, reasoning_effort=True, skills=True, mcp_servers=True
    )
    MODEL_CONNECTION = ModelConnectionSpec(supported_api_formats=list(_APIS))
    options_model = HutchOptions
    options: HutchOptions

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._version = _pinned_version(self.options)
        self._model_variables = self._choose_model()
        for server in self.mcp_servers:
            if server.transport != "stdio":
                raise ValueError(
                    f"the MCP server {server.name} speaks {server.transport}, and hutch only stdio"
                )
        # Its home, its project, and all else that it would take from the host. Gone with the agent.
        self._scratch = tempfile.TemporaryDirectory(prefix="hutch-harbor-")
        self._folder = Path(self._scratch.name)
        self._session: str | None = None

    @staticmethod
    def name() -> str:
        return "hutch"

    def version(self) -> str:
        return self._version

    @classmethod
    def preflight(cls, kwargs: dict[str, Any] | None = None, env: Any = None) -> None:
        _pinned_version(cls.parse_options(kwargs, env))

    # The model.

    @staticmethod
    def _parse_model_name_for_connection(
        model_name: str, *, skip_model_parsing: bool = False
    ) -> tuple[str | None, str]:
        """As Harbor's, which takes seconds to load LiteLLM for it."""
        provider, _, model = model_name.partition("/")
        is_known = provider in (*PROVIDERS, *provider_aliases(), *_LOCAL_PROVIDERS)
        if model and is_known and not skip_model_parsing:
            return provider, model
        return None, model_name

    def _choose_model(self) -> dict[str, str]:
        """A provider's key never goes to HUTCH_BASE_URL."""
        connection = self.model_connection
        access = PROVIDERS.get(connection.provider or "")
        urls = access.base_urls if access else {}
        wanted = self._model_api_format or (access and access.default_api_format)
        api = wanted if wanted in _APIS else next((each for each in _APIS if each in urls), None)
        url, key = connection.user_supplied_base_url, connection.api_key

        if not url and (url := self._get_env("HUTCH_BASE_URL")):
            key = key if self._model_api_key_name else None
        url = url or (urls.get(api) if api else None)
        if not url and connection.provider not in (None, *_LOCAL_PROVIDERS):
            raise ValueError(
                f"hutch knows no OpenAI or Anthropic endpoint of {connection.provider}; "
                "name one with --base-url"
            )
        chosen = {
            "HUTCH_MODEL": self._parsed_model_name,
            "HUTCH_PROVIDER": _APIS[api] if api else None,
            "HUTCH_BASE_URL": url,
            "HUTCH_API_KEY": key,
        }
        return {name: value for name, value in chosen.items() if value}

    def _is_for_host(self, name: str) -> bool:
        connection = self.model_connection
        return name.startswith("HUTCH_") or name in (
            self._model_api_key_name,
            *connection.api_key_candidate_names,
            *connection.base_url_candidate_names,
            *(each for access in PROVIDERS.values() for each in access.api_key_candidate_names),
        )

    @property
    def extra_env(self) -> dict[str, str]:
        """What of `--ae` Harbor may set in the environment: no model's key."""
        return {k: v for k, v in self._extra_env.items() if not self._is_for_host(k)}

    def _host_variables(self) -> dict[str, str]:
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("HUTCH_") or name.removeprefix("HUTCH_") in _INHERITED
        }
        given = {k: v for k, v in self._extra_env.items() if self._is_for_host(k)}
        own = {"HOME": str(self._folder / "home"), "HUTCH_HOME": str(self._folder / "data")}
        return inherited | given | self._model_variables | own

    # The task.

    async def setup(self, environment: BaseEnvironment) -> None:
        if not isinstance(environment, (Connectable, DockerEnvironment)):
            raise ValueError(
                f"HutchAgent needs a shell's stdin and stdout, which {type(environment).__name__} "
                "does not give. Use --env docker, or --env hutch.harbor:HutchEnvironment"
            )
        if self.skills_dir and await environment.is_dir(self.skills_dir):
            skills = self._folder / "skills"
            skills.mkdir(exist_ok=True)
            await environment.download_dir(self.skills_dir, skills)
            for link in [path for path in skills.rglob("*") if path.is_symlink()]:
                link.unlink()  # here, it would lead to the host's files

    async def run(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        self._session = None
        await self.resume(instruction, environment, context)

    async def resume(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        arguments = await self._prepare(instruction, environment)
        context.metadata = {"hutch_version": self._version}
        with self._new_log(_EVENTS) as events, self._new_log(_COMPLAINTS) as complaints:
            process = await self._start(*arguments, stderr=complaints)
            following = asyncio.create_task(self._follow(process, events, context))
            try:
                await asyncio.shield(following)
            finally:
                await _stop(process)
                result = await following
                await self._save_trajectory()
                await self._remove_namesakes(environment)
        _judge(result, process.returncode)

    async def _prepare(self, instruction: str, environment: BaseEnvironment) -> list[str]:
        """Variables go in a file, since any user can read a command line."""
        variables = environment._merge_env(None) or {}
        lines = [f"sandbox.env = {_toml([f'{k}={v}' for k, v in variables.items()])}"]
        lines += [
            f"mcp.{_toml(server.name)}.command = {_toml([server.command, *server.args])}"
            for server in self.mcp_servers
        ]
        (self._folder / "task.toml").write_text("\n".join(lines), "utf-8")
        (self._folder / "task.md").write_text(instruction, "utf-8")
        return [
            *("run", "--events", "--config=task.toml", "--file=task.md", "--mount=none"),
            *("--sandbox=external", "--leave-running", f"--connect={await _connect(environment)}"),
            *(["--skills=skills"] if (self._folder / "skills").exists() else []),
            *([f"--resume={self._session}"] if self._session else []),
            *self.options.flags(),
        ]

    async def _start(self, *arguments: str, stderr: IO[bytes] | int) -> asyncio.subprocess.Process:
        return await asyncio.create_subprocess_exec(
            os.path.abspath(program()),
            *arguments,
            cwd=self._folder,
            env=self._host_variables(),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=stderr,
            limit=_LINE_MAX,
        )

    def _new_log(self, name: str) -> IO[bytes]:
        """Never follows a link that the environment has put there."""
        self.logs_dir.mkdir(parents=True, exist_ok=True)
        (self.logs_dir / name).unlink(missing_ok=True)
        return (self.logs_dir / name).open("xb", buffering=0)

    async def _follow(
        self, process: asyncio.subprocess.Process, log: IO[bytes], context: AgentContext
    ) -> dict[str, Any]:
        """Keeps the context up to date, and returns the result."""
        assert process.stdout and context.metadata
        result: dict[str, Any] = {}
        async for line in process.stdout:
            log.write(line)
            event = json.loads(line) if line.endswith(b"\n") else {}
            self._session = event.get("session") or self._session
            if event.get("type") == "usage":
                _count(context, event)
            elif event.get("type") == "result":
                result = event
                context.n_input_tokens = context.n_output_tokens = context.n_cache_tokens = 0
                _count(context, event["usage"])
                context.metadata |= {key: event[key] for key in ("status", "turns", "session")}
        await process.wait()
        return result

    async def _save_trajectory(self) -> None:
        if not self._session:
            return
        export = ("session", "export", "--format=atif", self._session)
        process = await self._start(*export, stderr=asyncio.subprocess.PIPE)
        trajectory, complaint = await process.communicate()
        if process.returncode != 0:
            self.logger.warning("no trajectory: %s", complaint.decode(errors="replace").strip())
            return
        with self._new_log(_TRAJECTORY) as file:
            file.write(trajectory)

    async def _remove_namesakes(self, environment: BaseEnvironment) -> None:
        """Harbor copies the environment's logs over ours, and those of the last step are there."""
        if environment.auto_mounting:
            return
        command = shlex.join(["rm", "-rf", *(str(self.environment_logs_dir / n) for n in _LOGS)])
        try:
            await environment.exec(command, cwd="/", user="root", timeout_sec=_STOP_PATIENCE_S)
        except (OSError, RuntimeError) as error:  # how the run ended matters more
            self.logger.warning("cannot clear the environment's logs: %s", error)


def _pinned_version(options: AgentOptions | None) -> str:
    return pinned_version(options.version if isinstance(options, HutchOptions) else None)


async def _entrance(environment: BaseEnvironment) -> list[str]:
    if isinstance(environment, Connectable):
        return environment.connect_command()
    assert isinstance(environment, DockerEnvironment)
    listed = await environment._run_docker_compose_command(["ps", "-q", "main"])
    containers = (listed.stdout or "").split()  # after any warning
    if not containers:
        raise RuntimeError("the task's container is not running")
    user = [] if environment.default_user is None else [f"--user={environment.default_user}"]
    return environment.runtime().engine_cmd("exec", "--interactive", *user, containers[-1])


async def _connect(environment: BaseEnvironment) -> str:
    """The client of an engine finds its settings by the real home."""
    home = f"HOME={Path.home()}"
    workdir = environment.task_env_config.workdir
    shell = ["sh", "-c", 'cd "$0" && exec sh', workdir] if workdir else ["sh"]
    return shlex.join(["env", home, *await _entrance(environment), *shell])


def _toml(value: object) -> str:
    """For strings and lists of them."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _count(context: AgentContext, usage: dict[str, int]) -> None:
    context.n_input_tokens = (context.n_input_tokens or 0) + usage["request_tokens"]
    context.n_output_tokens = (context.n_output_tokens or 0) + usage["response_tokens"]
    context.n_cache_tokens = (context.n_cache_tokens or 0) + usage.get("cached_tokens", 0)


async def _stop(process: asyncio.subprocess.Process) -> None:
    """When asked, hutch ends the command that is running, and stores how far it came."""
    with contextlib.suppress(ProcessLookupError):
        process.terminate()
        try:
            await asyncio.wait_for(process.wait(), _STOP_PATIENCE_S)
        except asyncio.TimeoutError:
            process.kill()


def _judge(result: dict[str, Any], exit_code: int | None) -> None:
    """Harbor still grades a trial after its own errors, and gives it up after any other."""
    status = result.get("status")
    if status in ("done", "max_turns", "check_failed"):
        return
    cause = f"hutch exited with {exit_code}: {result.get('error') or f'see {_COMPLAINTS}'}"
    if status == "model_error":
        raise ApiError(cause)
    never_began = status in ("usage_error", "sandbox_error") and not result["turns"]
    raise (RuntimeError if never_began else NonZeroAgentExitCodeError)(cause)
