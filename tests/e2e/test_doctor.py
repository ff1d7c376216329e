"""`hutch doctor` on machines that are well, and on ones made ill in a namespace of their own."""

import signal
import socket
import subprocess

import pytest

from lab.engine import BUSYBOX
from lab.engine_proxy import EngineProxy
from lab.marks import on
from lab.model import MODEL_NAME
from lab.replies import delta, http_error, say, stall
from lab.wait import PATIENCE_S, eventually

WALLS = ["project", "seccomp", "no_new_privileges", "capabilities", "network", "sudo", "ownership"]
LIMITS = {"memory": "512m", "cpus": "0.5", "pids": "512", "disk": "20g"}


@pytest.fixture
def model(model):
    model.script(then=say("ready"))
    return model


def checks(hutch, *options):
    outcome = hutch("doctor", "--json", *options)
    assert outcome.code == (0 if outcome.json["ready"] else 1)
    return outcome.json["checks"]


def layers(hutch, *options):
    return checks(hutch, *options)[hutch.place.runtime]["layers"]


def in_namespace(hutch, unshare, script):
    """What doctor prints, after a script that ends by running its arguments."""
    argv = ["unshare", *unshare.split(), "sh", "-ec", script, "sh", hutch.program, "doctor"]
    outcome = subprocess.run(
        argv, cwd=hutch.project, env=hutch.env, capture_output=True, text=True, timeout=PATIENCE_S
    )
    assert outcome.returncode == 1, outcome
    return " ".join(outcome.stdout.split())


@on("docker-user", "native-root", "native-user")
def test_every_wall_is_found_on_and_nothing_is_left(hutch, model):
    hutch.env["TMPDIR"] = str(scratch := hutch.mkdir(hutch.root / "tmp"))
    before = hutch.write("file", "").parent.stat().st_mtime_ns
    outcome = hutch("doctor", "--json")
    runtime = hutch.place.runtime
    assert (outcome.code, outcome.json["ready"], outcome.json["runtime"]) == (0, True, runtime)
    found = outcome.json["checks"]
    assert list(found) == ["config", "model", runtime]
    assert found["model"]["detail"] == f"{MODEL_NAME} at {model.url}"
    assert list(found[runtime]["layers"]) == [*WALLS, *LIMITS]
    assert [name for name in WALLS if found[runtime]["layers"][name]["status"] != "ok"] == []
    assert hutch.project.stat().st_mtime_ns == before
    assert list(scratch.iterdir()) == []


@on("native-root", "native-user")
def test_a_limit_is_on_if_it_can_be_had_and_else_has_the_runtimes_fix(hutch):
    found = layers(hutch)
    for name, value in LIMITS.items():
        tried = hutch.sh("true", f"--{name}", value)
        assert (found[name]["status"] == "ok") == (tried.code == 0)
        assert tried.code == 0 or found[name]["fix"] in tried.err


@on("docker")
def test_a_limit_that_the_engine_refuses_is_singled_out(hutch):
    def refuse_only_pids(container):
        limits = container["HostConfig"]
        limits.pop("StorageOpt", None)
        if limits.get("PidsLimit") == int(LIMITS["pids"]):
            limits["Memory"] = 1

    with EngineProxy(hutch.root / "proxy.sock", hutch.place.engine) as proxy:
        proxy.edit_container = refuse_only_pids
        hutch.env["DOCKER_HOST"] = proxy.host
        found = layers(hutch, "--image", BUSYBOX)
    assert [found[name]["status"] for name in ("memory", "cpus", "pids")] == ["ok", "ok", "failed"]
    assert "--pids" in found["pids"]["detail"]


@on("docker")
def test_a_pull_is_announced(hutch):
    with EngineProxy(hutch.root / "proxy.sock", hutch.place.engine) as proxy:
        proxy.failures["/images/create"] = "no such registry"
        hutch.env["DOCKER_HOST"] = proxy.host
        outcome = hutch("doctor", "--json", "--image", "registry.test/absent:1")
    assert "pulling registry.test/absent:1" in outcome.err
    assert "no such registry" in outcome.json["checks"]["docker"]["detail"]


def test_the_report_is_plain_and_fits_80_columns(hutch, model):
    model.script(http_error(401, "\x1b[2J" + "no such key " * 12))
    outcome = hutch("doctor")
    lines = outcome.out.splitlines()
    assert outcome.code == 1
    assert [line.split()[:2] for line in lines if line[:1].islower()] == [
        ["config", "ok"],
        ["model", "FAIL"],
        [hutch.place.runtime, "ok"],
    ]
    assert "        fix   Set HUTCH_API_KEY to the server's key" in lines
    assert lines[-1] == "Not ready: a conversation would have no model."
    # A path is never broken, so a long one has a line to itself.
    assert [line for line in lines if len(line) > 80 and len(line.split()) > 1] == []
    assert "\x1b" not in outcome.out


@pytest.mark.parametrize(
    ("text", "fix"), [("sandbox.user = 'root'", "hutch trust"), ("sandbox.usr = 1", "sandbox.user")]
)
def test_a_config_that_does_not_load_is_the_only_finding(hutch, model, text, fix):
    hutch.write(".hutch/config.toml", text)
    found = checks(hutch)
    assert list(found) == ["config"]
    assert ".hutch/config.toml:1" in found["config"]["detail"]
    assert fix in found["config"]["fix"]
    assert model.requests == []


def test_a_dry_run_names_the_files_and_tries_nothing(hutch, model):
    users = hutch.write(hutch.home / "config.toml", "")
    hutch.write(".hutch/config.toml", "")
    outcome = hutch("doctor", "--dry-run")
    assert outcome.code == 0
    assert outcome.out.split() == ["config", "ok", f"{users},", "then", ".hutch/config.toml"]
    assert model.requests == []


@pytest.mark.empty_network
def test_no_model_is_told_how_to_get_one(hutch):
    hutch.unset("HUTCH_BASE_URL", "HUTCH_MODEL")
    found = checks(hutch)
    assert "--base-url" in found["model"]["fix"]
    assert found[hutch.place.runtime]["status"] == "ok"


def test_a_model_that_takes_no_tools_is_found_out(hutch, model):
    model.script(http_error(400, "this model does not support tools"))
    assert "can call tools" in checks(hutch)["model"]["fix"]
    assert model.last.body["tools"]


def test_the_first_word_of_the_model_is_enough(hutch, model):
    model.script(stall(delta(reasoning_content="Hmm")))
    assert checks(hutch)["model"]["status"] == "ok"


def test_a_silent_model_is_given_up_on(hutch, model):
    model.script(then=stall())
    found = checks(hutch, "--timeout", "0.2")
    assert "--timeout" in found["model"]["fix"]
    assert found[hutch.place.runtime]["status"] == "ok"


def test_a_signal_ends_it_with_no_false_findings(hutch, model):
    model.script(stall())
    running = hutch.start("doctor")
    assert eventually(lambda: model.requests)
    running.signal(signal.SIGINT)
    outcome = running.finish()
    assert outcome.code == 128 + signal.SIGINT
    assert [line.split()[0] for line in outcome.out.splitlines()] == ["config"]


@on("native-user")
def test_a_project_that_cannot_be_written_is_found_unless_it_is_meant_to_be_so(hutch):
    hutch.project.chmod(0o555)
    assert "cannot be written" in layers(hutch)["project"]["detail"]
    assert layers(hutch, "--mount", "ro")["project"]["status"] == "ok"
    assert layers(hutch, "--mount", "none")["project"]["status"] == "skipped"
    hutch.project.chmod(0o755)


@on("native")
def test_a_sudo_that_does_not_give_root_is_found(hutch):
    hutch.write("bin/sudo", "#!/bin/sh\necho 1000\n").chmod(0o755)
    assert '"1000"' in layers(hutch, "-e", "PATH=/workspace/bin")["sudo"]["detail"]


@on("native")
@pytest.mark.empty_network
def test_with_no_engine_native_will_do_if_it_can_get_the_image(hutch):
    hutch.unset("HUTCH_SANDBOX", "HUTCH_IMAGE")
    outcome = hutch("doctor", "--json")
    assert (outcome.code, outcome.json["runtime"]) == (0, "native")
    assert "DOCKER_HOST" in outcome.json["checks"]["docker"]["fix"]
    outcome = hutch("doctor", "--json", "--image", "127.0.0.1:1/absent")
    assert (outcome.code, outcome.json["runtime"]) == (1, None)
    assert "hutch image import" in outcome.json["checks"]["native"]["fix"]


@on("native-user")
def test_a_socket_that_the_user_may_not_open_is_told_from_no_engine(hutch):
    with socket.socket(socket.AF_UNIX) as engine:
        engine.bind(str(path := hutch.root / "engine.sock"))
        engine.listen()
        path.chmod(0)
        hutch.env["DOCKER_HOST"] = f"unix://{path}"
        found = checks(hutch, "--sandbox", "docker", "--image", BUSYBOX)["docker"]
    assert "Permission denied" in found["detail"]
    assert "docker group" in found["fix"]


@on("native")
def test_user_namespaces_that_are_turned_off_are_named(hutch):
    script = """echo 0 >/proc/sys/user/max_user_namespaces
        exec setpriv --bounding-set -all --inh-caps -all "$@" """
    report = in_namespace(hutch, "--map-root-user", script)
    assert "fix User namespaces are turned off" in report
    assert "user.max_user_namespaces" in report


@on("native-user")
def test_the_restriction_of_ubuntu_leads_to_the_profile(hutch):
    """Covering part of /proc both fakes the sysctl and, as AppArmor does, fails the set-up."""
    user = hutch.place.user
    if not user.popen_arguments:
        pytest.skip("this test needs root")
    script = f"""mount -t tmpfs none /proc/sys/kernel
        echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
        exec setpriv --reuid {user.uid} --regid {user.gid} --clear-groups "$@" """
    assert "scripts/allow-namespaces" in in_namespace(hutch, "--mount", script)
