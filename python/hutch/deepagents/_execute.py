"""execute: a command's output, followed by what the model must know to make sense of it."""

from deepagents.backends.protocol import ExecuteResponse

from hutch import Blocked, Result
from hutch.deepagents._view import FAILURES, View, explain

BLOCKED_SHOWN = 10


def _refusal(blocked: Blocked) -> str:
    text = f"The sandbox blocked {blocked.host}:{blocked.port}: {blocked.reason}."
    if blocked.allow:
        text += f' To let it through, the user can give the sandbox allow=["{blocked.allow}"].'
    return text


def _text(result: Result) -> str:
    if not result.truncated:
        return result.stdout.decode(errors="replace")
    middle = len(result.stdout) // 2
    head = result.stdout[:middle].decode(errors="replace").rstrip("\ufffd")
    tail = result.stdout[middle:].decode(errors="replace").lstrip("\ufffd")
    return f"{head}\n\n... Output truncated: {result.omitted} bytes left out here ...\n\n{tail}"


def _notes(result: Result, timeout: float) -> list[str]:
    notes = [_refusal(blocked) for blocked in result.blocked[:BLOCKED_SHOWN]]
    if len(result.blocked) > BLOCKED_SHOWN:
        notes.append(f"It blocked {len(result.blocked) - BLOCKED_SHOWN} more.")
    if result.exhausted:
        notes.append(f"Error: {result.exhausted}")
    if result.timed_out:
        notes.append(
            f"Error: Command timed out after {timeout:g} seconds. All that it started was stopped."
            " Give it a longer timeout, or run it in the background."
        )
    return notes


async def execute(view: View, command: str, timeout: float, max_output: int) -> ExecuteResponse:
    if timeout < 0:
        raise ValueError(f"timeout must be positive, or 0 for none, got {timeout}")
    if not isinstance(command, str) or not command:
        return ExecuteResponse("Error: Command must be a non-empty string.", exit_code=1)
    try:
        result = await view.box.exec(
            command, cwd=view.cwd, timeout=timeout or None, merge=True, max_output=max_output
        )
    except FAILURES as error:
        return ExecuteResponse(f"Error: Command could not start: {explain(error, {})}", exit_code=1)
    output = _text(result)
    if notes := _notes(result, timeout):
        output = "\n".join([output.removesuffix("\n"), *notes] if output else notes)
    return ExecuteResponse(output, result.exit_code, result.truncated)
