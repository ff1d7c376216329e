"""hutch's sandboxes as backends of deepagents and LangChain. See docs/deepagents.md.

The names load at their first use. The deepagents CLI imports `provider` only to list it, and
should not wait the seconds that importing deepagents takes.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hutch.deepagents.backend import HutchSandbox
    from hutch.deepagents.docker import (
        DockerError,
        DockerImageNotFound,
        DockerSandbox,
        SharedDirSandbox,
    )

__all__ = [
    "DockerError",
    "DockerImageNotFound",
    "DockerSandbox",
    "HutchSandbox",
    "SharedDirSandbox",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = "backend" if name == "HutchSandbox" else "docker"
        return getattr(import_module(f"{__name__}.{module}"), name)
