"""Tests against the real agent frameworks. scripts/test-interop installs those, and runs these.

The fixtures are in ../conftest.py. In `world` or `class_world`, a Sandbox() and any child process
get the test's runtime, image and folders, and nothing may be left at the end. `world.model` is the
scripted model. Choose places with `marks.in_process` or `marks.class_on`.
"""

import os
import shutil
import uuid

import pytest

from lab.engine import Unavailable, find_engine
from lab.hutch import OFFLINE

os.environ.update(OFFLINE)  # some frameworks read these when they are imported

TOOLS_PATH = os.pathsep.join([os.environ.get("HUTCH_TEST_TOOLS", ""), os.environ["PATH"]])


@pytest.fixture
def compose(world):
    """Makes `docker compose` work in the world, with the builder that needs no further plugin."""
    plugins = world.mkdir(world.root / "docker-config/cli-plugins")
    if found := shutil.which("docker-compose", path=TOOLS_PATH):
        (plugins / "docker-compose").symlink_to(found)
    world.env |= {"DOCKER_CONFIG": str(plugins.parent), "DOCKER_BUILDKIT": "0"}


@pytest.fixture(scope="session")
def engine():
    """Found before any world hides it."""
    try:
        return find_engine()
    except Unavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture
def label(engine, world):
    """Lets any world build. An image with this line in its Dockerfile is removed afterwards."""
    mark = f"hutch.test={uuid.uuid4().hex}"
    world.env["DOCKER_HOST"] = os.environ["DOCKER_HOST"] = engine.host
    yield f"LABEL {mark}"
    engine.docker("image", "prune", "--all", "--force", "--filter", f"label={mark}")
