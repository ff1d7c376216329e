"""Sandboxes for programs that run what a model wrote, on Docker or on Linux namespaces.

>>> with hutch.Sandbox(image="python:3.12-slim") as box:
...     print(box.exec("python -V").stdout)
"""

from hutch._errors import (
    CommandFailed,
    EditError,
    HutchError,
    SandboxLost,
    StartError,
    UsageError,
)
from hutch._process import AsyncProcess, Process
from hutch._program import program, version
from hutch._results import (
    Blocked,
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
from hutch._sandbox import AsyncSandbox, Sandbox

__all__ = [
    "AsyncProcess",
    "AsyncSandbox",
    "Blocked",
    "CommandFailed",
    "EditError",
    "Entry",
    "Found",
    "HutchError",
    "ImageConfig",
    "Lines",
    "Match",
    "NetworkRecord",
    "Process",
    "Result",
    "Sandbox",
    "SandboxLost",
    "StartError",
    "Stat",
    "Transfer",
    "UsageError",
    "program",
    "version",
]
