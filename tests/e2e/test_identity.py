"""sudo and --user: who commands are, and whose their files."""

import subprocess

import pytest

from lab.marks import as_everyone, on
from lab.replies import bash

as_ordinary_user = on("docker-user", "native-user")

CONTROL = """\
Package: greeter
Version: 1.0
Architecture: all
Maintainer: Nobody <nobody@example.com>
Description: says hello
"""


def owners(hutch):
    return {(path.stat().st_uid, path.stat().st_gid) for path in hutch.project.rglob("*")}


def the_user(hutch):
    return {(hutch.place.user.uid, hutch.place.user.gid)}


@as_everyone
def test_sudo_is_root_to_the_command_and_keeps_its_directory_stdio_and_status(hutch):
    script = "id -u; whoami; pwd; cat; echo $A $B >&2; touch /etc/mark && exit 7"
    outcome = hutch(
        "exec", "--", "sh", "-c", f"cd /tmp; A=1 sudo -nE B=2 sh -c '{script}'", stdin=b"in\n"
    )
    assert (outcome.code, outcome.out, outcome.err) == (7, "0\nroot\n/tmp\nin\n", "1 2\n")


@as_ordinary_user
def test_nothing_that_sudo_makes_in_the_project_is_roots(hutch):
    outcome = hutch.sh("sudo sh -ec 'mkdir d; touch d/a; chown -R root:root d; cp -a /etc/group .'")
    assert outcome.code == 0, outcome
    assert owners(hutch) == the_user(hutch)
    hutch.on_host("rm -r d group")


@as_ordinary_user
def test_sudo_says_what_it_cannot_do(hutch):
    outcome = hutch.sh("sudo -v; sudo no-such-program; sudo -u nobody id; sudo --frobnicate id")
    assert (outcome.code, outcome.out) == (1, "")
    assert all(word in outcome.err for word in ("not found", "cannot become nobody", "usage"))


@on("native-user")
def test_sudo_takes_a_closed_stream_for_an_empty_one(hutch):
    script = "timeout 5 sudo cat <&-; echo $?; sudo sh -c 'echo; sleep 0.1' >&-; echo $?"
    assert hutch.sh(script).out == "0\n0\n"


@as_ordinary_user
def test_a_timeout_ends_what_runs_under_sudo(hutch):
    timed_out, left = hutch.use(
        bash("""sudo sh -c 'trap "" TERM; setsid sleep 601 & sleep 601'""", timeout=0.5),
        bash(
            "for _ in $(seq 100); do pgrep -x sleep >/dev/null || exit 0; sleep 0.1; done; exit 1"
        ),
    )
    assert "timed out" in timed_out
    assert left == "[no output]"


@on("docker-user", "docker-root")
def test_apt_installs_a_package_in_a_stock_image(hutch):
    package = hutch.root / "package"
    hutch.write(package / "DEBIAN/control", CONTROL)
    hutch.write(package / "DEBIAN/postinst", "#!/bin/sh -e\nuseradd -r greeter\n").chmod(0o755)
    hutch.write(package / "usr/bin/greet", "#!/bin/sh\necho hello\n").chmod(0o4755)
    deb = hutch.mkdir("repo") / "greeter.deb"
    subprocess.run(["dpkg-deb", "--root-owner-group", "-b", package, deb], check=True)
    outcome = hutch.sh(
        "set -e; cd repo; { dpkg-deb -f greeter.deb; echo Filename: greeter.deb;"
        "echo Size: $(wc -c <greeter.deb); echo SHA256: $(sha256sum <greeter.deb | cut -c-64); }"
        ">Packages; sudo rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*;"
        "echo 'deb [trusted=yes] copy:/workspace/repo ./' | sudo tee /etc/apt/sources.list;"
        "sudo apt-get update; sudo apt-get install -y greeter; greet; id -un greeter"
    )
    assert (outcome.code, outcome.out.split()[-2:]) == (0, ["hello", "greeter"]), outcome


@as_ordinary_user
def test_user_root_still_leaves_only_the_users_files(hutch):
    outcome = hutch.sh("id -u; echo $HOME; touch /etc/mark ~/mark mark", "--user", "root")
    assert (outcome.code, outcome.out) == (0, "0\n/root\n")
    assert owners(hutch) == the_user(hutch)


@on("docker-user")
def test_user_root_is_the_real_one_where_it_can_write_nothing_of_the_hosts(hutch):
    script = "touch a; chown nobody a; stat -c %U a; sudo -u nobody whoami"
    assert hutch.sh(script, "--user", "root", "--mount", "none").out == "nobody\nnobody\n"


@on("docker-user", "native-root")
@pytest.mark.parametrize(("user", "ids"), [("nobody", "65534 65534"), ("1234:77", "1234 77")])
def test_another_user_gets_a_name_a_home_and_a_workspace(hutch, user, ids):
    script = "echo $(id -u) $(id -g); whoami >/dev/null && touch a ~/a"
    outcome = hutch.sh(script, "--user", user, "--mount", "none")
    assert (outcome.code, outcome.out) == (0, f"{ids}\n")


@on("native-user")
@pytest.mark.parametrize(("user", "why"), [("stranger", "no user"), ("1234", "without root")])
def test_a_user_who_cannot_be_is_an_error(hutch, user, why):
    outcome = hutch.sh("touch ran", "--user", user)
    assert (outcome.code, why in outcome.err, "--user" in outcome.err) == (125, True, True)
    assert not (hutch.project / "ran").exists()
