"""Images and engines of every temper."""

import errno
import hashlib
import json
import os
import socket
import uuid

import pytest

from lab.engine import BUSYBOX, DEBIAN
from lab.engine_proxy import EngineProxy, tcp_door
from lab.marks import on
from lab.oci import ARCHITECTURE, file, saved, tar
from lab.replies import bash, tool

on_docker = on("docker")


@pytest.fixture
def proxy(hutch):
    with EngineProxy(hutch.root / "proxy.sock", hutch.place.engine) as server:
        hutch.env["DOCKER_HOST"] = server.host
        yield server


@pytest.fixture
def opinionated_image(place):
    """An image that sets everything that an image can set."""
    name = f"hutch-test/opinionated:{uuid.uuid4().hex}"
    changes = ["ENV EDITOR=vi PAGER=less GREETING=hello", "USER nobody", "WORKDIR /srv", "CMD no"]
    container = place.engine.docker("create", DEBIAN, "true").decode().strip()
    place.engine.docker("commit", *(f"--change={each}" for each in changes), container, name)
    place.engine.docker("rm", container)
    yield name
    place.engine.docker("rmi", name)


@on("docker-root", "docker-user")
def test_every_tool_works_with_no_bash_no_python_and_a_failing_entrypoint(hutch, model):
    *_, shell, shown, listed, paths, matches = hutch.use(
        bash("mkdir sub && cd sub && export KEPT='a b'"),
        tool("write_file", path="a.txt", content="old\n"),
        tool("edit_file", path="a.txt", old_string="old", new_string="new"),
        bash('command -v bash python3; echo "$PWD $KEPT $(cat a.txt)"'),
        tool("read_file", path="a.txt"),
        tool("list_dir"),
        tool("glob", pattern="*.txt"),
        tool("grep", pattern="n.w"),
        options=("--image", BUSYBOX),
    )
    assert shell.strip() == "/workspace/sub a b new"
    assert shown.strip() == "1\tnew"
    assert "a.txt" in listed
    assert (paths.strip(), matches.strip()) == ("a.txt", "a.txt:1:new")
    opening = model.last.texts("user")[0]
    assert "sh" in opening.replace("/", " ").replace(",", " ").replace(".", " ").split()
    assert "python3" not in opening


@on_docker
def test_an_image_gives_its_variables_but_not_its_editor_user_or_folder(opinionated_image, hutch):
    (result,) = hutch.use(
        bash('echo "$GREETING|$PWD|$(id -u)|$EDITOR|$PAGER"'),
        options=("--image", opinionated_image),
    )
    greeting, folder, uid, editor, pager = result.strip().split("|")
    assert (greeting, folder, int(uid)) == ("hello", "/workspace", hutch.place.user.uid)
    assert editor != "vi"
    assert pager != "less"


@on_docker
def test_the_container_is_labelled_unlogged_and_removes_itself(hutch):
    hutch.start("exec", "--", "sh", "-c", "echo ready; cat").expect("ready")
    (container,) = hutch.containers()
    details = hutch.place.engine.get(f"/containers/{container}/json")
    assert details["Config"]["Labels"]["hutch.sandbox"]
    assert details["HostConfig"]["LogConfig"]["Type"] == "none"
    assert details["HostConfig"]["AutoRemove"]


@on_docker
def test_the_container_is_joined_to_no_network(hutch):
    """On an engine with no bridge, as CI's is, a container on the bridge looks the same inside."""
    hutch.start("exec", "--", "sh", "-c", "echo ready; cat").expect("ready")
    (container,) = hutch.containers()
    details = hutch.place.engine.get(f"/containers/{container}/json")
    assert details["HostConfig"]["NetworkMode"] == "none"


@on_docker
@pytest.mark.parametrize(
    ("oldest", "newest", "spoken"),
    [
        ("1.12", "1.41", "1.41"),
        ("1.24", "1.45", "1.45"),
        ("1.44", "1.52", "1.52"),
        ("1.40", "1.57", "1.57"),
        ("1.55", "1.99", "1.57"),
    ],
)
def test_the_api_version_is_negotiated(hutch, proxy, oldest, newest, spoken):
    proxy.oldest, proxy.newest = oldest, newest
    assert hutch.sh("echo hi").out == "hi\n"
    assert proxy.versions == {spoken}


@on_docker
def test_an_engine_that_is_too_old_is_told_by_its_version(hutch, proxy):
    proxy.newest = "1.39"
    outcome = hutch.sh("true")
    assert outcome.code == 125
    assert "1.39" in outcome.err


@on_docker
def test_a_server_that_states_no_version_is_no_engine(hutch, proxy):
    proxy.newest = ""
    outcome = hutch.sh("echo ran")
    assert (outcome.code, outcome.out, proxy.paths) == (125, "", ["/_ping"])
    assert "no Docker engine" in outcome.err


@on_docker
def test_an_answer_of_the_engine_past_the_limit_is_refused(hutch, proxy):
    proxy.answers["/containers/create"] = {"Padding": "x" * 2**24}
    outcome = hutch.sh("echo ran")
    assert (outcome.code, outcome.out) == (125, "")
    assert "answer is too long" in outcome.err


@on_docker
def test_the_current_docker_context_names_the_engine(hutch, proxy):
    folder = hutch.root / "docker-config"
    context = {"Name": "mine", "Metadata": {}, "Endpoints": {"docker": {"Host": proxy.host}}}
    digest = hashlib.sha256(b"mine").hexdigest()
    hutch.write(folder / "config.json", json.dumps({"currentContext": "mine"}))
    hutch.write(folder / "contexts/meta" / digest / "meta.json", json.dumps(context))
    hutch.unset("DOCKER_HOST")
    hutch.env["DOCKER_CONFIG"] = str(folder)
    assert hutch.sh("echo hi").out == "hi\n"
    assert "/containers/create" in proxy.paths


@on_docker
@pytest.mark.parametrize("step", ["/create", "/attach", "/start"])
def test_an_error_of_the_engine_is_passed_on_and_nothing_is_left(hutch, proxy, step):
    proxy.failures[step] = "no space left on device"
    outcome = hutch.run()
    assert outcome.verdict == ("sandbox_error", 125)
    assert "no space left on device" in outcome.json["error"]
    assert hutch.leftovers() == []


@on_docker
def test_a_container_that_exits_at_once_shows_its_status_and_stderr(hutch, proxy):
    dies = {"Entrypoint": ["sh", "-c", "echo wrong architecture >&2; exit 43"], "Cmd": []}
    proxy.edit_container = lambda container: container.update(dies)
    outcome = hutch.sh("true")
    assert outcome.code == 125
    assert "wrong architecture" in outcome.err
    assert "43" in outcome.err


@on("docker-root", "docker-user")
def test_the_stream_bypasses_the_engine_by_a_socket_that_nobody_else_can_use(hutch):
    knock = "import socket as s; print(s.socket(s.AF_UNIX).connect_ex('/.hutch/run/bypass'))"
    running = hutch.start("exec", "--", "sh", "-c", f'sudo python3 -c "{knock}"; cat')
    running.expect(str(errno.ECONNREFUSED))
    (container,) = hutch.containers()
    pid = hutch.place.engine.get(f"/containers/{container}/json")["State"]["Pid"]
    assert os.readlink(f"/proc/{pid}/fd/1").startswith("socket:")


@on_docker
@pytest.mark.parametrize(("source", "tries"), [("/dev/null", 1), ("/no/such/socket", 2)])
def test_without_a_bypass_the_attached_stream_serves(hutch, proxy, source, tries):
    def mount_something_else(container):
        for mount in container["HostConfig"]["Mounts"]:
            if mount["Target"].endswith("/bypass"):
                mount["Source"] = source

    proxy.edit_container = mount_something_else
    outcome = hutch.sh("seq 100000 | tail -n 99999")
    assert (outcome.code, outcome.err, len(outcome.out.split())) == (0, "", 99999)
    assert proxy.paths.count("/containers/create") == tries


@on_docker
def test_an_image_cannot_put_its_own_program_in_the_guests_place(hutch):
    name, engine = f"hutch-test/linked:{uuid.uuid4().hex}", hutch.place.engine
    plant = "mkdir /own; cp /bin/false /own/hutch-guest; ln -s /own /.hutch"
    container = f"hutch-test-{uuid.uuid4().hex}"
    options = ("--name", container, "--network=none", "--entrypoint=sh")
    engine.docker("run", *options, BUSYBOX, "-ec", plant)
    engine.docker("commit", container, name)
    engine.docker("rm", container)
    try:
        outcome = hutch.sh("stat -c %F /.hutch; cmp /bin/false /own/hutch-guest", "--image", name)
        assert hutch.leftovers() == []
    finally:
        engine.docker("rmi", name)
    assert (outcome.code, outcome.out) == (0, "directory\n")


@on_docker
def test_an_image_for_another_architecture_is_refused_before_the_model_is_asked(hutch, model):
    name, engine = f"hutch-test/foreign:{uuid.uuid4().hex}", hutch.place.engine
    engine.docker("load", stdin=saved(name, tar(file("empty")), architecture="s390x"))
    try:
        outcome = hutch.run("--image", name)
        assert hutch.leftovers() == []
    finally:
        engine.docker("rmi", name)
    assert outcome.verdict == ("sandbox_error", 125)
    facts = (name, "it is for linux/s390x", f"--platform linux/{ARCHITECTURE}")
    assert all(fact in outcome.json["error"] for fact in facts), outcome
    assert model.requests == []


@on_docker
def test_an_engine_that_cannot_see_the_project_gets_a_copy(hutch, proxy):
    def mount_an_empty_folder(container):
        text = json.dumps(container["HostConfig"]).replace(str(hutch.project), str(empty))
        container["HostConfig"] = json.loads(text)

    hutch.write("a.txt", "")
    empty = hutch.mkdir(hutch.root / "empty")
    proxy.edit_container = mount_an_empty_folder
    outcome = hutch.sh("cp a.txt b.txt")
    assert (outcome.code, outcome.err.count("gets a copy")) == (0, 1), outcome
    assert (hutch.project / "b.txt").exists()


def test_a_dead_engine_is_named_and_never_swapped_for_another_runtime(hutch):
    path = hutch.root / "dead.sock"
    hutch.env["DOCKER_HOST"] = f"unix://{path}"
    outcome = hutch.run("--sandbox", "docker", "--image", DEBIAN)
    assert outcome.verdict == ("sandbox_error", 125)
    assert str(path) in outcome.json["error"]
    assert "--sandbox native" in outcome.json["error"]


@on("native-user")
def test_a_forbidden_socket_is_not_taken_for_a_missing_image(hutch):
    path = hutch.root / "forbidden.sock"
    hutch.env["DOCKER_HOST"] = f"unix://{path}"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        path.chmod(0)
        outcome = hutch.sh("true", "--sandbox", "docker", "--image", DEBIAN)
    assert outcome.code == 125
    assert "permission" in outcome.err.lower()
    assert "group" in outcome.err
    assert DEBIAN not in outcome.err


@on_docker
@pytest.mark.empty_network
def test_an_engine_is_reached_over_plain_tcp(hutch):
    with tcp_door(hutch.place.engine) as port:
        hutch.env["DOCKER_HOST"] = f"tcp://127.0.0.1:{port}"
        assert hutch.sh("echo hi").out == "hi\n"
