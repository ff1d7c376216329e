"""Programs that the test image lacks. On Docker they are the host's too, handed in as volumes."""

import shutil
from pathlib import Path

import pytest

from lab.hutch import PATH, Hutch


def toolchain_options(hutch: Hutch, name: str) -> list[str]:
    if not shutil.which(name, path=PATH):
        pytest.skip(f"{name} is not installed in {PATH}")
    folders = ["/usr", "/etc/alternatives", *Path("/etc").glob("java*")]
    return [f"--volume={each}:{each}:ro" for each in folders if hutch.place.runtime == "docker"]
