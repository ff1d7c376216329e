"""A pydantic-ai agent that writes and runs code in a sandbox, and goes on there in a second run.

pip install './python[pydantic-ai]' 'pydantic-ai-slim[openai]'
export HUTCH_BASE_URL=http://localhost:1234/v1 HUTCH_MODEL=qwen3-coder
python examples/python/pydantic_ai_agent.py
"""

import asyncio
import os

from pydantic_ai import Agent, ModelRetry, RunContext
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.workspaces import WorkspaceOutputLimitError, WorkspaceTimeoutError

from hutch.pydantic_ai import HutchCapability


async def shell(ctx: RunContext[None], command: str) -> str:
    """Run a shell command."""
    try:
        result = await ctx.workspace.run(command, shell=True, timeout=60)
    except (WorkspaceTimeoutError, WorkspaceOutputLimitError) as error:
        raise ModelRetry(str(error)) from error
    return f"{result.stdout}{result.stderr}[exit code {result.exit_code}]"


async def write_file(ctx: RunContext[None], path: str, content: str) -> str:
    """Create or replace a file."""
    try:
        await ctx.workspace.write_text(path, content)
    except OSError as error:
        raise ModelRetry(str(error)) from error
    return "written"


async def main() -> None:
    provider = OpenAIProvider(os.environ["HUTCH_BASE_URL"], os.environ.get("HUTCH_API_KEY", "none"))
    model = OpenAIChatModel(os.environ["HUTCH_MODEL"], provider=provider)

    async with HutchCapability(net="none") as sandboxes:
        agent = Agent(model, tools=[shell, write_file], capabilities=[sandboxes])
        history = None
        for prompt in "Write primes.py, which prints the sum of the primes below 100.", "Run it.":
            async with agent.run_stream(prompt, message_history=history) as run:
                print(await run.get_output())
            history = run.all_messages()
        print(await run.workspace.read_text("primes.py"))


asyncio.run(main())
