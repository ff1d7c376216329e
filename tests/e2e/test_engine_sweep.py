"""Containers whose keeper died before they started, and engines that have gone silent since."""

import json
import socket
import threading

import pytest

from lab.engine import BUSYBOX
from lab.engine_proxy import EngineProxy
from lab.marks import on, slow
from lab.wait import PATIENCE_S, eventually

pytestmark = on("docker")

HOUR_MS = 3_600_000


@pytest.fixture
def proxy(hutch):
    hutch.env["HUTCH_IMAGE"] = BUSYBOX
    with EngineProxy(hutch.root / "proxy.sock", hutch.place.engine) as server:
        yield server


def claims(hutch):
    return list(hutch.runtime_dir.glob("hutch/*.lock"))


def age_claims(hutch, ms):
    for claim in claims(hutch):
        runtime, _, text = claim.read_text().partition("\0")[0].partition("\n")
        note = json.loads(text)
        note["written_ms"] -= ms
        note["failed_ms"] = max(note["failed_ms"] - ms, 0)
        claim.write_text(f"{runtime}\n{json.dumps(note)}\0")


def kill_during_create(hutch, proxy):
    """The engine gets the request only once the event that this returns is set."""
    arrived, released = threading.Event(), threading.Event()

    def hold(_):
        arrived.set()
        released.wait()

    proxy.edit_container = hold
    hutch.env["DOCKER_HOST"] = proxy.host
    running = hutch.start("exec", "--", "true")
    hutch.env["DOCKER_HOST"] = hutch.place.engine.host
    assert arrived.wait(PATIENCE_S)
    hutch.keeper().kill()
    assert running.finish().code == 125
    return released


def test_a_container_that_appears_after_a_sweep_is_removed_by_the_next(hutch, proxy):
    released = kill_during_create(hutch, proxy)
    assert hutch.sh("true").code == 0
    released.set()
    (claim,) = claims(hutch)
    assert eventually(lambda: hutch.place.engine.get(f"/containers/hutch-{claim.stem}/json"))
    assert hutch.sh("true").code == 0
    assert (hutch.containers(), claims(hutch)) == ([], [])


def test_a_container_that_never_appears_is_not_watched_for_ever(hutch, proxy):
    kill_during_create(hutch, proxy)
    age_claims(hutch, HOUR_MS)
    assert hutch.sh("true").code == 0
    assert claims(hutch) == []


def test_a_failed_start_whose_container_cannot_be_removed_is_left_for_the_sweep(hutch, proxy):
    def fail_all(method, path):
        if method == "PUT":
            proxy.failures[""] = "the engine is shutting down"

    proxy.on_request = fail_all
    hutch.env["DOCKER_HOST"] = proxy.host
    assert hutch.sh("true").code == 125
    assert hutch.containers()
    proxy.on_request = lambda method, path: None
    proxy.failures.clear()
    assert hutch.sh("true").code == 0
    assert (hutch.containers(), claims(hutch)) == ([], [])


@slow
def test_a_silent_engine_is_asked_once_then_left_in_peace_then_given_up(hutch, proxy):
    path = hutch.root / "silent.sock"
    hutch.env["DOCKER_HOST"] = f"unix://{path}"
    path.symlink_to(hutch.place.engine.socket_path)
    sandboxes = [hutch.start("exec", "--", "sh", "-c", "echo ready; cat") for _ in range(2)]
    for running in sandboxes:
        running.expect("ready")
    for running in sandboxes:
        hutch.keeper().kill()
        running.finish()
    path.unlink()
    hutch.env["DOCKER_HOST"] = hutch.place.engine.host

    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(str(path))
        silent.listen()
        silent.setblocking(False)
        assert hutch.sh("true").code == hutch.sh("true").code == 0
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()
    assert len(claims(hutch)) == 2
    age_claims(hutch, 8 * 24 * HOUR_MS)
    assert hutch.sh("true").code == 0
    assert claims(hutch) == []
