"""A workspace's container is used again, though its last run has had its say in the files."""

import json
import os
import signal

import pytest

from lab.engine import BUSYBOX
from lab.engine_proxy import EngineProxy
from lab.marks import on
from lab.workspaces import DEV, folders, listed

pytestmark = [on("docker-user"), pytest.mark.usefixtures("removes_workspaces")]


def test_each_start_has_a_fresh_guest_whatever_stands_in_its_place(hutch):
    spoil = (
        "mv /.hutch /old; mkdir /workspace/trap; ln -s /workspace/trap /.hutch;"
        "echo stale >/workspace/trap/hutch-guest; echo /no.so >/etc/ld.so.preload"
    )
    assert hutch.sh(f"sudo sh -ec '{spoil}'", *DEV).code == 0
    assert hutch.sh("sudo sh -ec 'cd /.hutch; rm hutch-guest; echo >hutch-guest'", *DEV).code == 0
    assert hutch.sh("touch /.hutch/run/mine && sudo id -u", *DEV).out == "0\n"
    assert os.listdir(hutch.project / "trap") == ["hutch-guest"]
    assert hutch.read("trap/hutch-guest") == b"stale\n"


def test_a_mount_that_a_link_has_moved_stops_the_start(hutch):
    data = hutch.mkdir(hutch.root / "data")
    move = "sudo sh -ec 'mv /deep /old; ln -s /tmp /deep'"
    assert hutch.sh(move, *DEV, f"--volume={data}:/deep/data").code == 0
    refused = hutch.sh("touch ran", *DEV)
    assert (refused.code, "/deep/data leads through a link" in refused.err) == (125, True)
    assert not (hutch.project / "ran").exists()


def test_accounts_that_are_no_regular_files_stop_the_start(hutch):
    """A folder stands in for a FIFO, on which a failure of this test would hang the engine."""
    assert hutch.sh("sudo sh -ec 'rm /etc/group; ln -s ../tmp /etc/group'", *DEV).code == 0
    refused = hutch.sh("true", *DEV)
    assert (refused.code, "/etc/group is no regular file" in refused.err) == (125, True)


def test_a_client_that_is_killed_during_a_start_does_not_spoil_the_next(hutch):
    def kill_client(method, path):
        while clients and path.endswith("/attach"):
            client = clients.pop()
            client.kill()

    clients = []
    with EngineProxy(hutch.root / "proxy.sock", hutch.place.engine) as proxy:
        hutch.env.update(DOCKER_HOST=proxy.host, HUTCH_IMAGE=BUSYBOX)
        os.chown(hutch.root / "proxy.sock", hutch.place.user.uid, -1)
        proxy.on_request = kill_client
        assert hutch.sh("true", *DEV).code == 0
        clients.append(killed := hutch.start("exec", *DEV, "--", "sh"))
        assert killed.wait() == -signal.SIGKILL
        assert hutch.sh("true", *DEV).code == 0
        assert hutch("sandbox", "stop", "dev", "--rm").code == 0


def test_files_and_private_folders_move_to_a_container_that_protects_a_new_repository(hutch):
    engine = hutch.place.engine
    hutch.env["HUTCH_IMAGE"] = BUSYBOX  # an engine may read the whole image to commit a container
    assert hutch.sh("echo a >/tmp/a; echo b >/own/b", *DEV, "--private=/own").code == 0
    check = "cat /tmp/a /own/b; touch .git/hooks/mine 2>/dev/null || echo refused"

    hutch.on_host("git init -q .")
    moved = hutch.sh(check, *DEV)
    assert (moved.out, "new container" in moved.err) == ("a\nb\nrefused\n", True)
    hutch.on_host("rm -rf .git")
    assert hutch.sh(check, *DEV).out == "a\nb\nrefused\n"
    assert not (hutch.project / ".git").exists()

    note = json.loads((folders(hutch)[0] / "kept/docker.json").read_text())
    assert len(hutch.containers()) == 1
    assert hutch("sandbox", "stop", "dev", "--rm").code == 0
    assert f"hutch-workspace:{note['id']}" not in engine.images()
    assert engine.get(f"/volumes/{note['volumes']['/own']}") is None


def test_a_workspace_keeps_to_its_engine_and_says_when_its_container_is_gone(hutch):
    assert hutch.sh("touch /tmp/a", *DEV).code == 0
    hutch.env["DOCKER_HOST"] = f"unix://{hutch.root}/no.sock"
    in_full = f"--image=docker.io/{listed(hutch)['dev']['image']}"
    assert hutch.sh("test -e /tmp/a", *DEV, in_full).code == 0

    hutch.place.engine.docker("rm", *hutch.containers())
    refused = hutch.sh("true", *DEV)
    assert (refused.code, "is gone from the engine" in refused.err) == (125, True)
