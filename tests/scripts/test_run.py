"""scripts/run, against a hub on the loopback and stand-ins for the build, hutch and the server."""

import hashlib
import json
import os
import random
import select
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest

HERE = Path(__file__).resolve().parent
DEFAULT = "Qwen3-4B-Instruct-2507-Q4_K_M.gguf"
FALLBACK = "SmolLM2-1.7B-Instruct-Q8_0.gguf"
WEIGHTS = random.Random(0).randbytes(200_000)
HALF = len(WEIGHTS) // 2
PATIENCE = 60


class Hub(ThreadingHTTPServer):
    """Serves WEIGHTS as the default model, and refuses everything else."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.has_default = True
        self.has_ranges = True
        self.body = WEIGHTS
        self.offsets: list[int] = []
        self.downloading = threading.Event()
        self.may_send = threading.Event()
        self.may_send.set()


class HubHandler(BaseHTTPRequestHandler):
    server: Hub

    def do_HEAD(self) -> None:
        found = self.server.has_default and self.path.endswith(f"/resolve/main/{DEFAULT}")
        self.send_response(200 if found else 403)
        self.send_header("X-Linked-ETag", f'"{hashlib.sha256(WEIGHTS).hexdigest()}"')
        self.end_headers()

    def do_GET(self) -> None:
        hub, size = self.server, len(WEIGHTS)
        wanted = self.headers["Range"] if hub.has_ranges else None
        offset = int(wanted.removeprefix("bytes=").rstrip("-")) if wanted else 0
        hub.offsets.append(offset)
        hub.downloading.set()
        hub.may_send.wait(PATIENCE)
        with suppress(ConnectionError):
            self.send_response(206 if wanted else 200)
            if wanted:
                self.send_header("Content-Range", f"bytes {offset}-{size - 1}/{size}")
            self.send_header("Content-Length", str(size - offset))
            self.end_headers()
            self.wfile.write(hub.body[offset:])


class Checkout:
    """A copy of the scripts, with a cache of its own."""

    def __init__(self, root: Path, hub: Hub) -> None:
        self.root = root
        self.models = root / "cache/models"
        self.started: list[subprocess.Popen[str]] = []
        self.env = {
            "PATH": f"{root}/bin:{os.environ['PATH']}",
            "HUTCH_CACHE": str(root / "cache"),
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}/",
        }
        self.models.mkdir(parents=True)
        shutil.copytree(HERE.parents[1] / "scripts", root / "scripts")
        self.install("scripts/build", "echo building; cat")
        self.install("build/hutch", f'exec "{sys.executable}" "{HERE}/stand_in_hutch.py" "$@"')
        # Without exec, as some packages' wrappers are: the server is then a grandchild.
        self.install("bin/llama-server", f'"{sys.executable}" "{HERE}/stand_in_server.py" "$@"')

    def install(self, name: str, script: str) -> None:
        path = self.root / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def start(self, *args: str) -> subprocess.Popen[str]:
        process = subprocess.Popen(
            [self.root / "scripts/run", *args],
            cwd=self.models,
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def run(self, *args: str, stdin: str = "server\n") -> subprocess.CompletedProcess[str]:
        process = self.start(*args)
        stdout, stderr = process.communicate(stdin, PATIENCE)
        return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)


@pytest.fixture
def hub() -> Iterator[Hub]:
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.may_send.set()
        server.shutdown()


@pytest.fixture
def checkout(tmp_path: Path, hub: Hub) -> Iterator[Checkout]:
    made = Checkout(tmp_path / "a checkout", hub)
    yield made
    for process in made.started:
        with process:
            process.kill()


def ask_server(process: subprocess.Popen[str]) -> Any:
    assert process.stdin
    assert process.stdout
    print("server", file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def flag(server: Any, name: str) -> str:
    return str(server["argv"][server["argv"].index(name) + 1])


@pytest.mark.parametrize("dry_run", ["0", "2", "125"])
def test_without_need_of_a_model_hutch_just_runs(checkout: Checkout, dry_run: str) -> None:
    checkout.env |= {"DRY_RUN_STATUS": dry_run, "EXIT_STATUS": "3"}
    result = checkout.run("run", "two words", "", stdin="self\n")
    assert result.returncode == 3
    assert json.loads(result.stdout) == {
        "argv": ["run", "two words", ""],
        "cwd": str(checkout.models),
        "url": None,
    }
    assert not list(checkout.models.iterdir())


def test_the_default_is_downloaded_once_and_served_privately(checkout: Checkout, hub: Hub) -> None:
    first = json.loads(checkout.run().stdout)
    hub.has_default = False
    second = json.loads(checkout.run().stdout)
    assert hub.offsets == [0]
    assert first["key"] != second["key"]
    for server in first, second:
        assert Path(flag(server, "--model")).read_bytes() == WEIGHTS
        assert flag(server, "--host") == "127.0.0.1"
        assert int(flag(server, "--port")) < 32768, "the kernel could give it to another program"
        assert server["key"] not in " ".join(server["argv"])


def test_the_fallback_is_announced_and_lasts_only_as_needed(checkout: Checkout, hub: Hub) -> None:
    (checkout.models / FALLBACK).touch()
    hub.has_default = False
    result = checkout.run()
    server = json.loads(result.stdout)
    assert "403" in result.stderr
    assert "Falling back to SmolLM2" in result.stderr
    assert flag(server, "--model").endswith(FALLBACK)
    assert Path(flag(server, "--chat-template-file")).is_file()
    hub.has_default = True
    assert flag(json.loads(checkout.run().stdout), "--model").endswith(DEFAULT)


def test_with_no_model_to_be_had_it_says_what_to_do(checkout: Checkout, hub: Hub) -> None:
    hub.has_default = False
    result = checkout.run()
    assert (result.returncode, result.stdout) == (1, "")
    assert "Set HF_ENDPOINT" in result.stderr


@pytest.mark.parametrize(("has_ranges", "offsets"), [(True, [0, HALF]), (False, [0, 0, 0])])
def test_a_broken_download_goes_on(
    checkout: Checkout, hub: Hub, has_ranges: bool, offsets: list[int]
) -> None:
    hub.has_ranges = has_ranges
    hub.body = WEIGHTS[:HALF]
    assert "the download stopped" in checkout.run().stderr
    assert not (checkout.models / DEFAULT).exists()
    hub.body = WEIGHTS
    assert checkout.run().returncode == 0
    assert (checkout.models / DEFAULT).read_bytes() == WEIGHTS
    assert hub.offsets == offsets


def test_a_damaged_download_is_not_kept(checkout: Checkout, hub: Hub) -> None:
    hub.body = WEIGHTS[::-1]
    assert "damaged" in checkout.run().stderr
    assert not list(checkout.models.iterdir())


def test_two_runs_share_one_download(checkout: Checkout, hub: Hub) -> None:
    hub.may_send.clear()
    first = checkout.start()
    assert hub.downloading.wait(PATIENCE)
    second = checkout.start()
    assert second.stderr
    assert any("Waiting for another run" in line for line in second.stderr)
    hub.may_send.set()
    assert ask_server(first)["pid"] != ask_server(second)["pid"]
    assert hub.offsets == [0]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_download_ends_with_the_script(checkout: Checkout, hub: Hub, ending: int) -> None:
    hub.may_send.clear()
    process = checkout.start()
    assert hub.downloading.wait(PATIENCE)
    process.send_signal(ending)
    # A curl that lived on would hold stderr open.
    process.communicate(timeout=PATIENCE / 4)
    assert process.returncode == -ending


@pytest.mark.parametrize(
    ("ending", "status"), [(None, 0), (signal.SIGTERM, 42), (signal.SIGKILL, -signal.SIGKILL)]
)
def test_the_server_ends_with_hutch(checkout: Checkout, ending: int | None, status: int) -> None:
    process = checkout.start()
    with os.fdopen(os.pidfd_open(ask_server(process)["pid"])) as server:
        if ending:
            process.send_signal(ending)
            process.wait(PATIENCE)
        process.communicate(timeout=PATIENCE)
        assert process.returncode == status
        assert select.select([server], [], [], PATIENCE / 4)[0]


def test_the_server_survives_ctrl_c(checkout: Checkout) -> None:
    process = checkout.start()
    before = ask_server(process)
    os.killpg(process.pid, signal.SIGINT)
    assert ask_server(process) == before


def test_a_server_that_fails_is_quoted(checkout: Checkout) -> None:
    checkout.install("bin/llama-server", "echo out of memory; exit 1")
    result = checkout.run()
    assert (result.returncode, result.stdout) == (1, "")
    assert "out of memory" in result.stderr
