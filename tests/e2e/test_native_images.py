"""Native sandboxes that start from a stored image. No pull can leave the private internet."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pip
import pytest

from lab import oci
from lab.box import Box
from lab.engine import DEBIAN, debian_root
from lab.engine_checks import skipped_if_unavailable
from lab.engine_proxy import EngineProxy
from lab.internet import WWW
from lab.marks import on, slow
from lab.packages import publish_debs, publish_wheel
from lab.workspaces import DEV

pytestmark = pytest.mark.usefixtures("internet")

NAME = "only-here.test/image:1"
APPLETS = ["sh", "cat", "ls", "mv", "rm", "mkdir", "touch", "dd", "id", "stat", "sleep"]


def layer(members):
    """Bytes are a file's content, and a text is a link's target."""
    return oci.tar(
        *(
            oci.symlink(name, content)
            if isinstance(content, str)
            else oci.file(name, content, 0o755)
            for name, content in members.items()
        )
    )


def store(hutch, *upper_layers, env=()):
    """Stores busybox and these layers as the image that hutch starts."""
    base = {"bin/busybox": Path("/bin/busybox").read_bytes()}
    base |= {f"bin/{applet}": "busybox" for applet in APPLETS}
    config = {"Env": list(env), "Entrypoint": ["false"], "User": "nobody"}
    saved = oci.saved(NAME, *map(layer, (base, *upper_layers)), config=config)
    outcome = hutch("image", "import", "-", NAME, stdin=saved)
    assert outcome.code == 0, outcome
    hutch.env["HUTCH_IMAGE"] = NAME


def scratch(hutch):
    return os.listdir(hutch.home / "scratch")


@on("native-root", "native-user")
def test_layers_and_variables_are_honoured_and_nothing_written_lasts(hutch):
    first = {"data/a": b"first\n", "data/gone": b"", "tools/greet": b"#!/bin/sh\necho $WHO\n"}
    second = {"data/a": b"second\n", "data/b": b"", "data/.wh.gone": b""}
    again = {"data/a": b"again\n"}
    store(hutch, first, again, second, again, env=["PATH=/tools:/bin", "WHO=a b=c"])
    look = "greet; cat /data/a; ls /data; touch /tmp/t ~/t made"
    change = "sudo sh -ec 'mv /data /moved; mkdir /data; rm /tools/greet; ls /data /moved'"
    seen = "a b=c\nagain\na\nb\n"
    assert hutch.sh(f"{look}; {change}").out == f"{seen}/data:\n\n/moved:\na\nb\n"
    assert not scratch(hutch)
    outcome = hutch.sh(look)
    assert (outcome.out, outcome.err) == (seen, "")
    assert (hutch.project / "made").stat().st_uid == hutch.place.user.uid


@on("native-root", "native-user")
def test_no_link_in_an_image_leads_a_start_to_the_host(hutch):
    bait = hutch.mkdir(hutch.root / "bait")
    hutch.write(".git/hooks/keep", "")
    names = (".hutch", "etc", "dev", "proc", "sys", "workspace", "deep")
    links = {"home": "/workspace", "root": "/workspace"} | dict.fromkeys(names, str(bait))
    store(hutch, links | {f"{str(bait)[1:]}/inside": b""})
    script = "ls /deep; sudo id -u; test -c /dev/null -a -d /proc/1"
    outcome = hutch.sh(script, f"--volume={hutch.project}/.git:/deep/volume:ro")
    assert (outcome.code, outcome.out) == (0, "inside\nvolume\n0\n"), outcome
    assert (os.listdir(bait), os.listdir(hutch.project)) == ([], [".git"])


@on("native")
def test_files_need_not_fit_in_memory_and_a_disk_limit_still_holds(hutch):
    store(hutch)
    fill = "dd if=/dev/zero of=/tmp/large bs=1M count={} && stat -c %s /tmp/large"
    assert hutch.sh(fill.format(40), "--memory=32m").out == f"{40 << 20}\n"
    limited = hutch.sh(fill.format(8), "--disk=4m")
    assert (limited.code, "out of disk space" in limited.err) == (1, True)


@on("native-user")
@pytest.mark.parametrize("has_rebooted", [False, True])
def test_what_a_killed_keeper_leaves_is_swept_and_what_is_in_use_is_not(hutch, has_rebooted):
    store(hutch)

    def occupy():
        client = hutch.start("exec", "--", "sh")
        client.type(b"echo mine >/tmp/file; echo inside\n")
        client.expect("inside")
        return client

    killed = occupy()
    hutch.keeper().kill()
    assert killed.wait() == 125
    (left,) = scratch(hutch)
    if has_rebooted:
        (hutch.runtime_dir / f"hutch/{left}.lock").unlink()
    else:
        assert (hutch.sh("true", "--image=host").code, scratch(hutch)) == (0, [])
    living = occupy()
    assert hutch.sh("test ! -e /tmp/file").code == 0
    (own,) = scratch(hutch)
    hutch.on_host(f"cd {hutch.home}; mkdir -p snapshots ../far; ln -s ../far trust")
    for folder in f"scratch/{own}", "images/layers", "snapshots", "../far":
        assert "no sandbox may see" in hutch.sh("true", f"--volume={hutch.home}/{folder}:/x").err
    assert hutch.sh("ls -A /x/hutch-home", f"--volume={hutch.root}:/x:ro").out == ""
    assert living.finish(b"cat /tmp/file\n").out.endswith("mine\n")


@on("native-user")
def test_a_workspace_stays_on_its_image_whatever_becomes_of_the_name(hutch, removes_workspaces):
    store(hutch, {"version": b"1\n", "old/file": b""})
    assert hutch.sh("sudo sh -ec 'rm -r /old; mkdir /old; touch /old/new'", *DEV).code == 0
    store(hutch, {"version": b"2\n"})
    assert hutch.sh("cat /version").out == "2\n"
    assert hutch("image", "rm", NAME).code == 0
    assert hutch.sh("cat /version; ls /old", *DEV).out == "1\nnew\n"
    shutil.rmtree(hutch.home / "images")
    gone = hutch.sh("true", *DEV)
    assert (gone.code, "made from is gone" in gone.err) == (125, True)


@on("docker")
def test_auto_asks_docker_for_no_pull_of_an_image_that_only_hutch_has(hutch):
    store(hutch)
    with EngineProxy(hutch.root / "proxy.sock", hutch.place.engine) as proxy:
        proxy.failures["/images/create"] = "no such registry"
        hutch.env["DOCKER_HOST"] = proxy.host
        outcome = hutch.sh("echo hi", "--sandbox=auto")
    (line,) = outcome.err.splitlines()
    assert (outcome.out, "native" in line, "/images/create" in proxy.paths) == ("hi\n", True, False)


POSTINST = """useradd --system keeper
install -d -o keeper -g keeper -m 2750 /var/lib/keeper
chown keeper: /usr/share/keeper
mv /usr/share/base-files /usr/share/base-files.old
"""


@pytest.fixture
def data_in_memory(hutch):
    """Where memory can hold layers: flushing and removing a whole Debian takes a disk a minute."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        os.chown(folder, hutch.place.user.uid, hutch.place.user.gid)
        with contextlib.suppress(OSError):
            os.setxattr(folder, "user.test", b"")
            if shutil.disk_usage(folder).free > 1 << 30:
                hutch.env["HUTCH_HOME"] = folder
        yield


@on("native-user")
@pytest.mark.usefixtures("data_in_memory", "removes_workspaces")
@slow
def test_an_ordinary_user_installs_packages_in_debian(hutch, internet):
    with skipped_if_unavailable():
        root = debian_root()
    with root.open("rb") as source:
        assert hutch.start("image", "import", "-", DEBIAN, stdin=source).finish().code == 0
    hutch.env["HUTCH_IMAGE"] = DEBIAN
    publish_debs(internet.web.folder / "apt", ["keeper"], POSTINST)
    publish_wheel(internet.web.folder / "simple", "labpackage")
    shutil.copytree(Path(pip.__file__).parent, hutch.project / "pip")

    box = Box(hutch, f"--allow={WWW}", *DEV)
    box.out(f"""sudo rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*
        echo 'deb [trusted=yes] http://{WWW}/apt ./' | sudo tee /etc/apt/sources.list
        sudo apt-get update --error-on=any
        sudo apt-get install -y keeper procps-
        sudo python3 -m pip install --break-system-packages --disable-pip-version-check \\
            --trusted-host {WWW} --index-url http://{WWW}/simple labpackage""")
    box.close()
    later = """cat /usr/share/keeper; id -un keeper; ls -d /usr/share/base-files*; command -v ps
        python3 -c 'import labpackage; print(labpackage.ANSWER)'; dpkg --audit"""
    assert hutch.sh(later, *DEV).out == "keeper\nkeeper\n/usr/share/base-files.old\n42\n"
