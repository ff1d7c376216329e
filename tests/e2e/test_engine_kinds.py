"""Podman, rootless engines and gVisor, each for real."""

import contextlib
import os
import shutil
import socket
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from lab import engine_checks
from lab.engine import BUSYBOX, need, private_engine
from lab.engine_checks import give_busybox, install_program, skipped_if_unavailable
from lab.engine_podman import PODMAN, ROOTLESS_DOCKER, engine_run_by
from lab.marks import on, slow
from lab.places import find_place, ordinary_user, root_user
from lab.wait import PATIENCE_S

# gVisor traces every system call, and on a busy machine that outlasts any patience.
ON_REQUEST = ["gvisor"] if os.environ.get("HUTCH_TEST_GVISOR") == "1" else []

on_every_kind = on("podman", "rootless-podman", "rootless-docker", *ON_REQUEST)


@contextlib.contextmanager
def gvisor(folder):
    need("dockerd", "runsc")
    wrapper = folder / "runsc"
    wrapper.write_text(f'#!/bin/sh\nexec {shutil.which("runsc")} --network=none "$@"\n')
    wrapper.chmod(0o755)
    with private_engine(f"--add-runtime=runsc={wrapper}") as (engine, _):
        yield engine


def start(kind, folder):
    if kind == "gvisor":
        return gvisor(folder)
    if kind == "rootless-docker":
        need("dockerd", "rootlesskit", "newuidmap")
        return engine_run_by(ordinary_user(), ROOTLESS_DOCKER)
    need("podman", "runc", "newuidmap")
    return engine_run_by(root_user() if kind == "podman" else ordinary_user(), PODMAN)


@pytest.fixture(scope="module")
def engines():
    """Each kind is started when it is first wanted, and then kept."""
    with contextlib.ExitStack() as stack:
        yield stack, {}


@pytest.fixture
def place(request, engines, tmp_path_factory):
    kind, (stack, started) = request.param, engines
    with skipped_if_unavailable():
        root_user()
        usual = find_place("docker-root" if kind == "podman" else "docker-user")
        if kind not in started:
            started[kind] = stack.enter_context(start(kind, tmp_path_factory.mktemp(kind)))
            give_busybox(started[kind])
    return replace(usual, engine=started[kind], image=BUSYBOX)


@pytest.fixture
def hutch(hutch, request):
    if request.node.callspec.params["place"] == "gvisor":
        hutch.env["HUTCH_OCI_RUNTIME"] = "runsc"
    return hutch


@on_every_kind
def test_the_basic_job(hutch):
    engine_checks.check_the_basic_job(hutch)


@on("rootless-podman")
def test_bytes_cross_unchanged(hutch):
    engine_checks.check_bytes_cross_unchanged(hutch)


@on_every_kind
def test_a_kill_leaves_nothing(hutch):
    engine_checks.check_a_kill_leaves_nothing(hutch)


@on_every_kind
def test_a_program_that_knows_no_proxy_reaches_the_gate(hutch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE_S)
        host, port = "host.hutch.internal", str(server.getsockname()[1])
        running = hutch.start("exec", f"--allow={host}:{port}", "--", "nc", host, port)
        with server.accept()[0] as peer:
            peer.sendall(b"from the host\n")
            running.expect("from the host")
    assert running.finish().code == 0


@on("podman")
def test_podman_lets_an_ordinary_user_listen_on_port_80(hutch):
    outcome = hutch.sh("httpd -p 80 && id -u", "--user=1234", "--mount=none")
    assert outcome.out == "1234\n", outcome.err


@on_every_kind
def test_a_read_only_project_stays_unchanged(hutch):
    outcome = hutch.sh("touch made; echo ran", "--mount", "ro")
    assert outcome.out == "ran\n"
    assert list(hutch.project.iterdir()) == []


@on("rootless-podman", "rootless-docker")
def test_with_no_cgroups_a_demanded_limit_is_an_error_and_a_default_a_detail(hutch):
    demanded, default = hutch.sh("true", "--memory=64m"), hutch.sh("true", "-v")
    assert (demanded.code, default.code) == (125, 0)
    assert "--memory" in demanded.err
    assert "--memory" in default.err


@on("podman")
def test_podman_keeps_a_demanded_limit(hutch):
    files = "/sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max"
    assert hutch.sh(f"cat {files}", "--pids=77").out == "77\n"


@on("podman")
def test_podman_is_not_believed_to_use_another_oci_runtime(hutch):
    outcome = hutch.sh("true", "--oci-runtime=runsc")
    assert outcome.code == 125
    assert "podman --runtime" in outcome.err


@on("podman", "rootless-podman")
def test_podman_that_lacks_the_project_gets_a_copy(hutch):
    with tempfile.TemporaryDirectory(dir="/run") as unseen:  # the engine has a /run of its own
        Path(unseen).chmod(0o755)
        hutch.write(Path(unseen, "a.txt"), "")
        outcome = hutch("exec", "--", "ls", cwd=unseen)
    assert (outcome.out, "gets a copy" in outcome.err) == ("a.txt\n", True)


@on("podman")
@pytest.mark.parametrize("folder", ["$XDG_RUNTIME_DIR/podman", "/run/podman"])
@slow
def test_podmans_socket_comes_after_dockers_unless_it_is_preferred(hutch, folder):
    script = f"""
        mount -t tmpfs tmpfs /run && mkdir -p {folder}
        ln -sf {hutch.place.engine.socket_path} {folder}/podman.sock
        [ -z "$WITH_DOCKER" ] || touch /run/docker.sock
        exec {hutch.program} "$@"
    """
    install_program(hutch, "with-own-run", f"exec unshare --mount sh -ec '{script}' sh \"$@\"")
    hutch.program = hutch.root / "bin/with-own-run"
    hutch.unset("DOCKER_HOST")
    assert "podman.sock" in hutch.sh("true", "-v").err
    hutch.env["WITH_DOCKER"] = "1"
    assert "docker.sock" in hutch.sh("true", "-v").err
    hutch.env["CONTAINER_RUNTIME"] = "podman"
    assert hutch.sh("echo hi").out == "hi\n"
