"""Workspaces outlive their clients, so a test that makes one must also remove it."""

import json
from pathlib import Path

from lab.history import Json
from lab.hutch import Hutch, Running

DEV = ("--workspace", "dev")


def listed(hutch: Hutch, *options: str) -> dict[str, Json]:
    outcome = hutch("sandbox", "list", "--json", *options)
    assert outcome.code == 0, outcome
    return {each["name"]: each for each in json.loads(outcome.out)}


def folders(hutch: Hutch) -> list[Path]:
    return sorted((hutch.home / "workspaces").glob("*"))


def occupy(hutch: Hutch, *options: str) -> Running:
    """A client of `dev` that runs each line that it is given."""
    client = hutch.start("exec", *DEV, *options, "--", "sh")
    client.type(b"echo inside\n")
    client.expect("inside")
    return client


def remove_all(hutch: Hutch) -> None:
    for workspace in json.loads(hutch("sandbox", "list", "--all", "--json").out):
        outcome = hutch("sandbox", "stop", workspace["name"], "--rm", "-w", workspace["project"])
        assert outcome.code == 0, outcome
    assert not folders(hutch)
