"""DockerSandbox, called as the users of deepagents-docker and langchain-docker-backend call it."""

import os
import socket
import tempfile
from pathlib import Path

import pytest

from hutch import StartError
from hutch.deepagents import (
    DockerError,
    DockerImageNotFound,
    DockerSandbox,
    SharedDirSandbox,
    backend,
)
from lab import marks


@pytest.fixture
def asked(monkeypatch, tmp_path):
    """What a constructor would ask of hutch.Sandbox."""
    seen = {}

    def record(self, **options):
        seen.update(options)
        raise StartError("only recorded")

    monkeypatch.setattr(backend.HutchSandbox, "__init__", record)
    monkeypatch.chdir(tmp_path)

    def ask(*arguments, kind=DockerSandbox, **options):
        seen.clear()
        with pytest.raises(DockerError, match="only recorded"):
            kind(*arguments, **options)
        return seen

    return ask


def test_defaults_follow_the_package_whose_arguments_are_given(asked):
    both = {"user": "root", "net": "open", "timeout": 120, "gpus": None}
    image = "ghcr.io/astral-sh/uv:python3.13-bookworm-slim"
    assert asked() == both | {"image": image, "max_output_bytes": 512_000}
    for options in [{"shared_dir": None}, {"timeout": 120}, {"kind": SharedDirSandbox}]:
        got = asked(**options)
        folder, inside = got.pop("volumes")[0].split(":")
        assert inside == "/shared"
        assert not os.path.exists(folder)
        assert got == both | {
            "image": "python:3.12-bookworm",
            "max_output_bytes": 100_000,
            "working_dir": "/shared",
            **{"memory": "256m", "cpus": 0.5, "pids": 128},
        }


def run(*words):
    return {"extra_run_args": list(words)}


def container(**options):
    return {"container_kwargs": options}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"allow_outbound_traffic": False}, {"net": "none"}),
        ({"network_mode": "none", "net": "open"}, {"net": "none"}),
        ({"net": "ask", "allow": ["example.com"]}, {"net": "ask", "allow": ["example.com"]}),
        ({"dockerfile": "Dockerfile"}, {"image": None}),
        ({"gpus": "all", "docker_client_kwargs": {"timeout": 5}}, {"gpus": "all"}),
        (
            run("--env", "A=b=c", "-eB=", "--env=C=é", "-e", "UNSET_"),
            {"env": {"A": "b=c", "B": "", "C": "é"}},
        ),
        (run("--rm", "--network=none", "-u", "1:2"), {"net": "none", "user": "1:2"}),
        (run("-p", "127.0.0.1:81:80/tcp", "-p", "90"), {"ports": ["81:80", "0:90"]}),
        (container(mem_limit="4g", nano_cpus=2_000_000_000), {"memory": "4g", "cpus": 2}),
        (container(environment={"A": 1}, privileged=False), {"env": {"A": "1"}}),
        (container(ports={"80/tcp": ("127.0.0.1", 81), 90: None}), {"ports": ["81:80", "0:90"]}),
        (container(network_disabled=True, cap_add=[], labels={}), {"net": "none"}),
        ({"execute_timeout": None}, {"timeout": 0}),
        ({"auto_remove": False, "workspace": "mine"}, {"workspace": "mine"}),
        ({"volumes": ["/usr:/data:ro"]}, {"volumes": ["/usr:/data:ro"]}),
    ],
)
def test_dockers_options_are_translated(asked, given, expected):
    assert expected.items() <= asked(**given).items()


def test_a_file_of_variables(asked):
    Path("vars").write_bytes('\ufeff# note\r\n\r\n  A="一" \r\nPATH\n'.encode())
    assert asked(**run("--env-file", "vars"))["env"] == {"A": '"一" ', "PATH": os.environ["PATH"]}


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ({"extra_run_args": "--env A=b"}, "list of words"),
        ({"container_name": "mine"}, r"container_name.*\.id"),
        ({"dns": ["192.0.2.1"]}, "dns.*on the host"),
        ({"network_mode": "host"}, r"'host'.*host\.hutch\.internal"),
        ({"docker_client_kwargs": {"base_url": "tcp://engine.test"}}, "DOCKER_HOST"),
        ({"volumes": {"named": {"bind": "/data"}}}, "'named'.*absolute path"),
        ({"volumes": ["/usr:/data:Z"]}, '"rw" or "ro"'),
        (container(privileged=True), "privileged.*gpus="),
        (container(shm_size="2g"), "shm_size.*memory="),
        (container(read_only=True), r"read_only.*hutch\.Sandbox"),
        (run("--cap-add=SYS_ADMIN"), "--cap-add.*no privileges"),
        (run("-p", "0.0.0.0:80:80"), r"127\.0\.0\.1"),
        (run("--env"), "--env needs a value"),
        ({"timeout": 0}, "timeout must be positive"),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_the_alternative(asked, given, advice):
    with pytest.raises(ValueError, match=advice):
        DockerSandbox(**given)


@marks.in_process
def test_as_langchain_docker_backend(world):
    data = world.write("data/in.txt", "given").parent
    world.write("work/.hutch/config.toml", "not read")
    volumes = {
        str(data): {"bind": "/data", "mode": "ro"},
        str(world.project / "work"): {"bind": "/workspace", "mode": "rw"},
    }
    with DockerSandbox(world.place.image, None, volumes, "/srv/app", True, 30, 1000) as sandbox:
        assert sandbox.execute("id -u; pwd; cat /data/in.txt").output == "0\n/srv/app\ngiven"
        assert sandbox.write("/data/in.txt", "").error.endswith("permission_denied")
        assert sandbox.write("/etc/mine.conf", "").error is None
        assert sandbox.write("/workspace/out.txt", "made").error is None
        assert sandbox.upload_files([("a.bin", b"\0\1")])[0].path == "/srv/app/a.bin"
        assert sandbox.download_files(["a.bin"])[0].content == b"\0\1"
        assert sandbox.execute("seq 1000").truncated
        with pytest.raises(AttributeError, match="shared_dir=None"):
            _ = sandbox.shared_dir
    assert world.read("work/out.txt") == b"made"


@marks.on("docker")
def test_as_deepagents_docker(world):
    secret = world.write(world.root / "secret", "of the host")
    with SharedDirSandbox(image=world.place.image, **run("--env", "FOO=bar")) as sandbox:
        folder = sandbox.shared_dir
        (folder / "in.csv").write_text("a,b\n")
        assert sandbox.write("/docs/out.md", "hello").path == "/docs/out.md"
        assert (folder / "docs/out.md").read_text() == "hello"
        assert sandbox.execute("pwd; echo $FOO; cat in.csv").output == "/shared\nbar\na,b\n"
        listed = [(each["path"], each["size"]) for each in sandbox.ls("/").entries]
        assert listed == [("/docs/", 0), ("/in.csv", 4)]
        assert [each["path"] for each in sandbox.glob("*.md").matches] == ["/docs/out.md"]
        assert sandbox.grep("ell").matches == [{"path": "/docs/out.md", "line": 1, "text": "hello"}]
        assert sandbox.download_files(["in.csv"])[0].content == b"a,b\n"
        assert sandbox.delete("/docs/../..").error.endswith("the shared folder itself")
        sandbox.execute(f"ln -s {secret} link")
        assert sandbox.read("/link").error == "File '/link': file_not_found"
    assert not folder.exists()
    assert sandbox.execute("true").output == "Error: Sandbox has been closed."
    sandbox.close()


def test_a_named_shared_folder_is_made_and_kept(world):
    unlimited = {"memory": None, "cpus": None, "pids_limit": None}
    with DockerSandbox(image=world.place.image, shared_dir="new/data", **unlimited) as sandbox:
        sandbox.execute("echo kept >file")
    assert world.read("new/data/file") == b"kept\n"


@pytest.mark.parametrize("kind", [DockerSandbox, SharedDirSandbox])
def test_without_auto_remove_the_files_outlast_close(world, kind, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(world.root))
    with kind(world.place.image, auto_remove=False) as sandbox:
        sandbox.execute("echo kept | tee here >/opt/there")
    try:
        for path in (f"{sandbox.working_dir}/here", "/opt/there"):
            assert world("cp", f"{sandbox.workspace}:{path}", ".").code == 0
        assert world.read("here") == world.read("there") == b"kept\n"
    finally:
        assert world("sandbox", "stop", sandbox.workspace, "--rm").code == 0


@marks.in_process
def test_an_image_that_cannot_be_had(world):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        image = f"127.0.0.1:{deaf.getsockname()[1]}/absent:1"
        with pytest.raises(DockerImageNotFound) as caught:
            DockerSandbox(image)
    assert caught.value.image == image
