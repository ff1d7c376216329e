"""LangChain's own suite for sandboxes, as it stands."""

import inspect
import os

import pytest
from langchain_tests.integration_tests import SandboxIntegrationTests

from hutch.deepagents import HutchSandbox
from interop.through_shell import ThroughShell
from lab import marks

OVERWRITES = "BackendProtocol.write is documented to overwrite, and BaseSandbox does"
ABSOLUTE = "BackendProtocol.glob is documented to give absolute paths, and BaseSandbox does"
FILES_ONLY = "BackendProtocol.glob is documented never to match a directory"

# Where the suite contradicts deepagents itself.
CONTRADICTIONS = {
    "test_write_existing_file_fails": OVERWRITES,
    "test_glob": ABSOLUTE,
    "test_glob_basic_pattern": ABSOLUTE,
    "test_glob_hidden_files_explicitly": ABSOLUTE,
    "test_glob_with_character_class": ABSOLUTE,
    "test_glob_with_question_mark": ABSOLUTE,
    "test_glob_with_directories": FILES_ONLY,
}

# The suite counts on asyncio_mode=auto, which would take over the other frameworks' suites too.
for _, method in inspect.getmembers(SandboxIntegrationTests, inspect.iscoroutinefunction):
    pytest.mark.asyncio(method)


@marks.class_on("docker", "native")
@pytest.mark.usefixtures("class_world")
class TestHutchSandbox(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    @staticmethod
    def sandbox(class_world):
        # The suite expects a file of mode 000 to be unreadable, and a program named `python`.
        with HutchSandbox(user="nobody" if os.getuid() == 0 else None) as backend:
            backend.sandbox.exec("sudo ln -sf /usr/bin/python3 /usr/bin/python", check=True)
            yield backend

    @pytest.fixture(autouse=True)
    def expect_contradictions(self, request):
        if reason := CONTRADICTIONS.get(request.node.originalname):
            request.applymarker(
                pytest.mark.xfail(reason=reason, strict=True, raises=AssertionError)
            )


def test_deepagents_own_base_class_fails_the_same_tests(world):
    with HutchSandbox() as backend:
        theirs = ThroughShell(backend)
        for name in CONTRADICTIONS:
            with pytest.raises(AssertionError):
                getattr(SandboxIntegrationTests, name)(TestHutchSandbox(), theirs, f"/tmp/{name}")
