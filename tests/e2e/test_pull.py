"""Pulls and the choice of a runtime, with an engine and a registry that reach only each other."""

import base64
import json
import subprocess
from dataclasses import replace

import pytest

from lab.engine import BUSYBOX, need, private_engine
from lab.engine_checks import give_busybox, install_program, skipped_if_unavailable
from lab.engine_proxy import EngineProxy
from lab.network import empty_network
from lab.places import find_place
from lab.registry import registry
from lab.replies import say

PORT = 5000
PUBLISHED = f"127.0.0.1:{PORT}/busybox:1"
ABSENT = f"127.0.0.1:{PORT}/absent:1"
DEFAULT_IMAGE = "ubuntu:24.04"

GUARDED_PORT = 5001
GUARDED_SERVER = f"127.0.0.1:{GUARDED_PORT}"
GUARDED = f"{GUARDED_SERVER}/busybox:1"
# With a colon, and with what the two alphabets of base64 spell differently at any offset.
USER, PASSWORD = "reader", "canary:???>>>~~~"


@pytest.fixture(scope="module")
def island(tmp_path_factory):
    with skipped_if_unavailable():
        need("dockerd", "docker-registry", "htpasswd")
        usual = find_place("docker-root")
    folder = tmp_path_factory.mktemp("registry")
    subprocess.run(["htpasswd", "-Bbc", folder / "users", USER, PASSWORD], check=True)
    guard = f"auth: {{htpasswd: {{realm: test, path: '{folder}/users'}}}}\n"
    with (
        private_engine() as (engine, pid),
        empty_network(of_pid=pid),
        registry(folder, PORT),
        registry(folder, GUARDED_PORT, guard),  # the same images, behind a login
    ):
        give_busybox(engine)
        engine.docker("tag", BUSYBOX, PUBLISHED)
        engine.docker("push", PUBLISHED)
        yield replace(usual, engine=engine, image=PUBLISHED)


@pytest.fixture
def place(island):
    if images := island.engine.images():
        island.engine.docker("rmi", *images)
    return island


@pytest.fixture
def auto(hutch):
    hutch.unset("HUTCH_SANDBOX", "HUTCH_IMAGE")
    return hutch


def test_a_missing_image_is_pulled_once_and_stdout_stays_clean(hutch):
    first, second = hutch.sh("echo hi"), hutch.sh("echo hi")
    assert first.out == second.out == "hi\n"
    assert PUBLISHED in first.err
    assert not set("\r\x1b") & set(first.err)
    assert second.err == ""


def test_a_pull_on_a_terminal_draws_its_progress(hutch):
    running, terminal = hutch.on_terminal("exec", "--", "echo", "pulled-and-run")
    screen = terminal.expect("pulled-and-run")
    assert "%" in screen
    assert running.finish().code == 0


def test_a_name_with_no_tag_pulls_only_latest(hutch):
    untagged = PUBLISHED.removesuffix(":1")
    outcome = hutch.sh("true", "--image", untagged)
    assert outcome.code == 125
    assert hutch.place.engine.images() == set()


@pytest.mark.parametrize("runtime", ["docker", "auto", "native"])
def test_an_image_that_cannot_be_had_is_named_and_never_swapped(hutch, runtime):
    outcome = hutch.run("--sandbox", runtime, "--image", ABSENT)
    assert outcome.verdict == ("sandbox_error", 125)
    assert ABSENT in outcome.json["error"]
    assert "--image" in outcome.json["error"]


def test_auto_takes_docker_when_it_has_the_default_image(auto, model):
    auto.place.engine.docker("pull", PUBLISHED)
    auto.place.engine.docker("tag", PUBLISHED, DEFAULT_IMAGE)
    model.script(say("Done."))
    assert auto.run().json["sandbox"] == {"runtime": "docker", "image": DEFAULT_IMAGE}


def test_auto_takes_native_when_the_default_image_cannot_be_pulled(auto, model):
    model.script(say("Done."))
    outcome = auto.run()
    assert outcome.json["sandbox"] == {"runtime": "native", "image": "host"}
    assert "native" in outcome.err


def test_auto_takes_native_when_no_engine_answers_and_says_so_in_one_line(auto):
    auto.env["DOCKER_HOST"] = f"unix://{auto.root}/dead.sock"
    outcome = auto.sh("echo hi")
    (line,) = outcome.err.splitlines()
    assert outcome.out == "hi\n"
    assert "native" in line


def test_with_no_engine_auto_pulls_the_named_image_itself_and_only_once(auto):
    auto.env["DOCKER_HOST"] = f"unix://{auto.root}/dead.sock"
    first, second = (auto.sh("readlink /bin/sh", "--image", PUBLISHED) for _ in range(2))
    assert first.out == second.out == "busybox\n"
    assert f"pulling {PUBLISHED}" in first.err
    (line,) = second.err.splitlines()
    assert "native" in line


def test_docker_by_name_is_not_swapped_when_the_default_image_cannot_be_pulled(auto):
    outcome = auto.run("--sandbox", "docker")
    assert outcome.verdict == ("sandbox_error", 125)
    assert DEFAULT_IMAGE in outcome.json["error"]


def configure_docker(hutch, **config):
    hutch.write(f"{hutch.env['HOME']}/.docker/config.json", json.dumps(config))


def entry(password=PASSWORD):
    return {"auth": base64.b64encode(f"{USER}:{password}".encode()).decode()}


def install_helper(hutch, name, user=USER, secret=PASSWORD):
    answer = json.dumps({"Username": user, "Secret": secret})
    script = f"[ \"$1 $(cat)\" = 'get {GUARDED_SERVER}' ] && echo '{answer}'"
    install_program(hutch, f"docker-credential-{name}", script)


def test_a_build_pulls_its_base_with_the_login_to_that_registry(hutch):
    configure_docker(hutch, auths={GUARDED_SERVER: entry()})
    hutch.write("Dockerfile", f"from --platform=linux {GUARDED} AS base\n")
    outcome = hutch.sh("echo hi", "-v", "--dockerfile=Dockerfile")
    assert (outcome.out, "canary" in outcome.err) == ("hi\n", False), outcome


def pull(hutch, image=GUARDED):
    outcome = hutch.sh("true", "-v", "--image", image)
    assert "canary" not in outcome.err
    return outcome


@pytest.fixture
def proxy(hutch):
    """Sees the logins that are sent, and pulls nothing."""
    with EngineProxy(hutch.root / "proxy.sock", hutch.place.engine) as server:
        hutch.env["DOCKER_HOST"] = server.host
        server.failures["/images/create"] = "not today"
        yield server


@pytest.mark.parametrize("key", [GUARDED_SERVER, f"https://{GUARDED_SERVER}/v2/"])
def test_a_login_in_the_docker_config_opens_a_guarded_registry(hutch, key):
    assert "docker login" in pull(hutch).err
    configure_docker(hutch, auths={key: entry("canary-wrong")})
    assert pull(hutch).code == 125
    configure_docker(hutch, auths={key: entry()})
    assert pull(hutch).code == 0


def test_the_credential_store_comes_before_the_config(hutch):
    install_helper(hutch, "store")
    configure_docker(hutch, credsStore="store", auths={GUARDED_SERVER: entry("stale")})
    assert pull(hutch).code == 0


def test_a_registrys_own_helper_comes_before_the_store(hutch):
    install_helper(hutch, "store", secret="stale")
    install_helper(hutch, "own")
    configure_docker(hutch, credsStore="store", credHelpers={GUARDED_SERVER: "own"})
    assert pull(hutch).code == 0


@pytest.mark.parametrize(
    ("script", "is_named"),
    [
        (None, True),
        ("echo canary; echo canary >&2; exit 3", True),
        ("echo canary", True),
        ("yes canary", True),
        ("echo credentials not found in native keychain; exit 1", False),
    ],
)
def test_a_helper_with_nothing_to_give_does_not_stop_a_public_image(hutch, script, is_named):
    if script:
        install_program(hutch, "docker-credential-odd", script)
    configure_docker(hutch, credsStore="odd")
    outcome = pull(hutch, PUBLISHED)
    assert outcome.code == 0
    assert ("docker-credential-odd" in outcome.err) == is_named


def test_a_helpers_name_cannot_lead_into_the_project(hutch):
    hutch.write("docker-credential-x/run", "#!/bin/sh\ntouch ran\n").chmod(0o755)
    configure_docker(hutch, credsStore="x/run")
    assert pull(hutch, PUBLISHED).code == 0
    assert not (hutch.project / "ran").exists()


def test_an_identity_token_is_sent_as_one(hutch, proxy):
    configure_docker(hutch, auths={GUARDED_SERVER: entry("") | {"identitytoken": "canary-1"}})
    pull(hutch)
    install_helper(hutch, "store", user="<token>", secret="canary-2")
    configure_docker(hutch, credsStore="store")
    pull(hutch)
    assert proxy.pull_logins == [
        {"serveraddress": GUARDED_SERVER, "identitytoken": token}
        for token in ("canary-1", "canary-2")
    ]


@pytest.mark.parametrize(
    ("image", "is_sent"),
    [
        ("registry.test/team/image", True),
        ("registry.test:444/image", False),
        ("registry.test.example.com/image", False),
        ("team/registry.test", False),
        ("registry.test", False),
    ],
)
def test_a_login_goes_only_to_its_own_registry(hutch, proxy, image, is_sent):
    configure_docker(hutch, auths={"registry.test": entry()})
    pull(hutch, image)
    assert [bool(login) for login in proxy.pull_logins] == [is_sent]


def test_a_password_that_the_engine_quotes_is_not_shown(hutch, proxy):
    configure_docker(hutch, auths={GUARDED_SERVER: entry()})
    proxy.failures["/images/create"] = f"the password {PASSWORD} has expired"
    assert "has expired" in pull(hutch).err
