"""A real engine behind TLS and behind ssh, in a network of its own."""

import hashlib
import json
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from lab import engine_checks
from lab.engine import BUSYBOX, need, private_engine
from lab.engine_checks import give_busybox, install_program, skipped_if_unavailable
from lab.engine_remote import (
    SSH_PORT,
    SSH_USER,
    TLS_PORT,
    make_certificates,
    ssh_server,
    tls_options,
)
from lab.network import empty_network
from lab.places import Place, find_place
from lab.replies import bash
from lab.workspaces import DEV

TLS_HOST = f"tcp://127.0.0.1:{TLS_PORT}"
SSH_HOST = f"ssh://{SSH_USER}@127.0.0.1:{SSH_PORT}"


@dataclass
class Remote:
    place: Place
    certificates: Path
    strangers: Path  # certificates from another authority
    ssh_config: Path


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    with skipped_if_unavailable():
        need("dockerd", "openssl", "ssh", "sshd")
        usual = find_place("docker-root")
    folder = tmp_path_factory.mktemp("remote")
    ours, strangers = make_certificates(folder / "ours"), make_certificates(folder / "strangers")
    with private_engine(*tls_options(ours)) as (engine, pid):
        give_busybox(engine)
        with empty_network(of_pid=pid), ssh_server(folder, engine.host) as ssh_config:
            yield Remote(replace(usual, engine=engine, image=BUSYBOX), ours, strangers, ssh_config)


@pytest.fixture
def place(remote):
    return remote.place


@pytest.fixture
def tls(hutch, remote):
    """The client's certificates, which a test may spoil."""
    folder = shutil.copytree(remote.certificates, hutch.root / "certificates")
    hutch.env.update(DOCKER_HOST=TLS_HOST, DOCKER_TLS_VERIFY="1", DOCKER_CERT_PATH=str(folder))
    return folder


@pytest.fixture
def ssh(hutch, remote):
    """A file with a line for each login. ssh finds its settings by the account, not by HOME."""
    log = hutch.write(hutch.root / "logins", "")
    script = f'echo >>{log}; exec {shutil.which("ssh")} -F {remote.ssh_config} $SSH_OPTIONS "$@"'
    install_program(hutch, "ssh", script)
    hutch.env["DOCKER_HOST"] = SSH_HOST
    return log


@pytest.fixture(params=["tls", "ssh"])
def carrier(request):
    request.getfixturevalue(request.param)


def refusal(hutch, *options):
    outcome = hutch.sh("echo ran", *options)
    assert (outcome.code, outcome.out) == (125, "")
    return outcome.err


def test_the_basic_job(hutch, carrier):
    engine_checks.check_the_basic_job(hutch)


def test_bytes_cross_unchanged(hutch, carrier):
    engine_checks.check_bytes_cross_unchanged(hutch)


def test_a_kill_leaves_no_container_and_no_ssh(hutch, carrier):
    engine_checks.check_a_kill_leaves_nothing(hutch)


def test_nothing_is_bound_there_even_if_it_has_a_folder_of_that_name(hutch, tls):
    hutch.write("given", "project\n")
    hutch.write(hutch.home / "skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidy.\n---\n")
    data = hutch.write(hutch.root / "data/given", "volume\n").parent
    script = f"cat given /data/given; ls /.hutch/skills/*; grep -c {hutch.root} /proc/1/mountinfo"
    options = ("--mount=ro", f"--volume={data}:/data:ro")
    (shown,) = hutch.use(bash(f"touch made /data/made; {script}"), options=options)
    assert shown.split()[:4] == ["project", "volume", "SKILL.md", "0"]
    assert not (hutch.project / "made").exists() and not (data / "made").exists()
    assert "Only a folder with :ro" in refusal(hutch, f"--volume={data}:/data")


def test_a_local_socket_to_an_engine_that_lacks_the_project_gets_a_copy(hutch):
    with tempfile.TemporaryDirectory(dir="/run") as unseen:  # the engine has a /run of its own
        outcome = hutch("exec", "--", "touch", "made", cwd=unseen)
        assert (outcome.code, "gets a copy" in outcome.err) == (0, True), outcome
        assert Path(unseen, "made").exists()


def test_tls_takes_a_name_the_usual_port_and_the_usual_folder(hutch, tls):
    hutch.unset("DOCKER_CERT_PATH")
    tls.rename(Path(hutch.env["HOME"], ".docker"))
    hutch.env["DOCKER_HOST"] = "tcp://localhost"
    assert hutch.sh("echo hi").out == "hi\n"


def test_a_server_from_another_authority_is_refused_unless_the_user_opts_out(hutch, tls, remote):
    shutil.copy(remote.strangers / "ca.pem", tls)
    assert str(tls / "ca.pem") in refusal(hutch)
    hutch.env["DOCKER_TLS"] = hutch.env.pop("DOCKER_TLS_VERIFY")
    assert hutch.sh("echo hi").out == "hi\n"


@pytest.mark.parametrize("host", ["127.0.0.2", "0x7f000001"], ids=["address", "name"])
def test_a_certificate_for_another_host_is_refused(hutch, tls, host):
    hutch.env["DOCKER_HOST"] = f"tcp://{host}:{TLS_PORT}"
    assert "mismatch" in refusal(hutch)


def test_a_server_that_wants_a_client_certificate_says_so(hutch, tls):
    (tls / "cert.pem").unlink()
    message = refusal(hutch)
    assert "alert" in message
    assert "DOCKER_CERT_PATH" in message


def test_a_damaged_key_is_named(hutch, tls):
    (tls / "key.pem").write_text("not a key")
    assert str(tls / "key.pem") in refusal(hutch)


def test_plain_tcp_to_a_tls_port_points_to_the_tls_settings(hutch):
    hutch.env["DOCKER_HOST"] = TLS_HOST
    assert "DOCKER_TLS_VERIFY" in refusal(hutch)


def test_a_context_brings_its_own_certificates(hutch, tls, remote):
    contexts = Path(hutch.env["HOME"], ".docker/contexts")
    digest = hashlib.sha256(b"far").hexdigest()
    meta = {"Name": "far", "Endpoints": {"docker": {"Host": TLS_HOST, "SkipTLSVerify": False}}}
    hutch.write(contexts / "meta" / digest / "meta.json", json.dumps(meta))
    own = shutil.copytree(tls, contexts / "tls" / digest / "docker")
    hutch.unset("DOCKER_HOST")
    hutch.env.update(DOCKER_CONTEXT="far", DOCKER_CERT_PATH=str(remote.strangers))
    assert hutch.sh("echo hi").out == "hi\n"
    shutil.copy(remote.strangers / "ca.pem", own)
    assert str(own / "ca.pem") in refusal(hutch)


def test_a_dead_keepers_engine_is_reached_with_its_own_tls_settings(hutch, tls, remote):
    running = hutch.start("exec", "--", "sh", "-c", "echo ready; cat")
    running.expect("ready")
    (claim,) = hutch.runtime_dir.glob("hutch/*.lock")
    hutch.keeper().kill()
    running.finish()
    assert hutch.leftovers() == []
    engine = hutch.place.engine
    label = f"--label=hutch.home={claim.parent}"
    engine.docker("create", label, f"--name=hutch-{claim.stem}", BUSYBOX, "true")
    hutch.env.update(DOCKER_HOST=engine.host, DOCKER_CERT_PATH=str(remote.strangers))
    assert hutch.sh("true").code == 0
    assert hutch.containers() == []


def test_ssh_logs_in_three_times_and_takes_the_path_as_the_socket(hutch, ssh):
    hutch.env["DOCKER_HOST"] = f"{SSH_HOST}{hutch.place.engine.socket_path}"
    assert hutch.sh("echo hi").out == "hi\n"
    assert len(ssh.read_text().splitlines()) == 3
    hutch.env["DOCKER_HOST"] = f"{SSH_HOST}{hutch.root}/absent.sock"
    assert hutch.sh("true").code == 125


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-oPubkeyAuthentication=no", "Permission denied"),
        ("-oUserKnownHostsFile=/dev/null", "Host key verification failed"),
    ],
)
def test_ssh_never_asks_and_its_words_are_passed_on(hutch, ssh, options, words):
    install_program(hutch, "ask", f"touch {hutch.root}/asked")
    hutch.env.update(SSH_OPTIONS=options, SSH_ASKPASS="ask", SSH_ASKPASS_REQUIRE="force")
    assert words in refusal(hutch)
    assert not (hutch.root / "asked").exists()


@pytest.mark.parametrize(
    "address",
    ["ssh://-V", "ssh://-V@engine.test", "ssh://a`true`@engine.test", f"{SSH_HOST}/a;true"],
)
def test_an_ssh_address_that_a_shell_or_ssh_could_misread_is_refused(hutch, ssh, address):
    hutch.env["DOCKER_HOST"] = address
    assert "may hold only" in refusal(hutch)
    assert ssh.read_text() == ""


def test_a_password_in_the_address_is_refused_and_not_shown(hutch, ssh):
    hutch.env["DOCKER_HOST"] = f"ssh://{SSH_USER}:canary@127.0.0.1:{SSH_PORT}"
    message = refusal(hutch)
    assert "password" in message
    assert "canary" not in message


def test_a_workspace_keeps_its_engine_and_its_copy(hutch, tls, removes_workspaces):
    assert hutch.sh("touch /tmp/kept first", *DEV).code == 0
    hutch.unset("DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH")
    hutch.env["DOCKER_HOST"] = f"unix://{hutch.root}/no.sock"
    hutch.write("mine", "")
    later = hutch.sh("ls /tmp/kept first mine && touch second", *DEV)
    assert (later.code, "gets a copy" in later.err) == (0, True)
    assert (hutch.project / "second").exists()
