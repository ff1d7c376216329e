"""A deep agent that works in a hutch sandbox, and asks before it runs a command.

pip install './python[deepagents]' langchain-openai
export HUTCH_BASE_URL=http://localhost:1234/v1 HUTCH_MODEL=qwen3-coder
python examples/python/deep_agent.py "Write a script that prints the first ten primes, and run it"
"""

import os
import sys

from deepagents import create_deep_agent
from langchain_core.runnables import RunnableConfig
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import SecretStr

from hutch.deepagents import HutchSandbox


def decide(command: str) -> dict[str, str]:
    answer = input(f"Run {command!r}? [y/N] ")
    return {"type": "approve" if answer.strip().lower() == "y" else "reject"}


def main(task: str) -> None:
    model = ChatOpenAI(
        model=os.environ["HUTCH_MODEL"],
        base_url=os.environ["HUTCH_BASE_URL"],
        api_key=SecretStr(os.environ.get("HUTCH_API_KEY", "none")),
        streaming=True,
        stream_usage=True,
    )
    with HutchSandbox(image=os.environ.get("HUTCH_IMAGE", "python:3.12-slim")) as backend:
        agent = create_deep_agent(
            model=model,
            backend=backend,
            system_prompt="Work in /workspace.",
            interrupt_on={"execute": True},
            checkpointer=InMemorySaver(),
        )
        config: RunnableConfig = {"configurable": {"thread_id": "example"}}
        state = agent.invoke({"messages": [{"role": "user", "content": task}]}, config)
        while "__interrupt__" in state:
            requests = state["__interrupt__"][0].value["action_requests"]
            decisions = [decide(request["args"]["command"]) for request in requests]
            state = agent.invoke(Command(resume={"decisions": decisions}), config)
        print(state["messages"][-1].text)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
