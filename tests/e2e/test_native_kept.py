"""A native workspace's files: as they are stored, and as a sandbox may have left them."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from lab.marks import on
from lab.workspaces import DEV, folders

pytestmark = pytest.mark.usefixtures("removes_workspaces")


def storage(hutch):
    (folder,) = folders(hutch)
    (record,) = folder.glob("*/native/root.json")
    return record.parent


def listing(folder):
    return {path: path.lstat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


@on("native-user")
def test_the_layout_is_that_of_version_1_and_a_later_one_is_left_alone(hutch):
    hutch.mkdir(".venv")
    write = "echo 1 >~/a; echo 2 >.venv/b; sudo sh -c 'echo 3 >/usr/c; echo 4 >>/etc/hosts'"
    assert hutch.sh(write, *DEV, "--private=.venv").code == 0
    kept = storage(hutch)
    record = (kept / "root.json").read_text()
    assert record == '{"version":1,"image":"host","name":"host"}\n'
    stored = ["root/home/hutch/a", "private/8baa7e677bf18dd3/b", "layers/usr/c"]
    assert [(kept / path).read_text() for path in stored] == ["1\n", "2\n", "3\n"]

    (kept / "root.json").write_text(json.dumps({"version": 2}))
    for refused in (hutch.sh("true", *DEV), hutch("sandbox", "stop", "dev", "--rm")):
        assert (refused.code != 0, "format 2" in refused.err) == (True, True)
    (kept / "root.json").write_text(record)
    assert hutch.sh("cat ~/a .venv/b /usr/c; tail -1 /etc/hosts", *DEV).out == "1\n2\n3\n4\n"

    (kept / "root.json").write_text("")
    assert "damaged" in hutch.sh("true", *DEV).err


@on("native-root", "native-user")
def test_no_link_in_a_kept_root_leads_a_start_to_the_host(hutch):
    bait = hutch.mkdir(hutch.root / "bait")
    data = hutch.write(hutch.root / "data/file", "shared\n").parent
    mounts = (f"--volume={data}:/deep/data", "--private=/own", f"--volume={data}:/own/a/data")
    assert hutch.sh("true", *DEV, *mounts).code == 0
    root, (private,) = storage(hutch) / "root", (storage(hutch) / "private").iterdir()
    before = listing(bait)

    def plant(*paths: Path) -> None:
        for path in paths:
            hutch.on_host(f"rm -rf {path}; ln -s {bait} {path}")

    script = "cat /deep/data/file /own/a/data/file; sudo id -u; test -c /dev/null -a -d /proc/1"
    plant(root / "etc/ssl", root / "etc/alternatives", root / "deep/data", root / "var")
    assert hutch.sh(script, *DEV).out == "shared\nshared\n0\n"
    hutch.on_host(f"mkdir -p {root}{bait}")  # where /deep leads, as the sandbox sees it
    names = (".hutch", "etc", "dev", "proc", "sys", "usr", "workspace", "deep")
    plant(private / "a", *(root / name for name in names))
    outcome = hutch.sh(f"{script} && touch made", *DEV)
    assert (outcome.code, outcome.out) == (0, "shared\nshared\n0\n"), outcome
    assert (hutch.project / "made").exists()

    assert hutch("sandbox", "stop", "dev", "--rm").code == 0
    assert listing(bait) == before


@on("docker-user", "native-user")
def test_setting_up_again_repeats_nothing_and_follows_no_link_into_the_project(hutch):
    assert hutch.sh("git config --global user.name Mine", *DEV).code == 0
    again = """git config user.name; grep -c safe ~/.gitconfig; grep -c ^hutch: /etc/passwd
        grep -c nameserver /etc/resolv.conf; readlink "$0"
        ln -sf /workspace/config ~/.gitconfig
        sudo sh -ec 'ln -sf /workspace/group /etc/group; rm -r /root; ln -s /workspace /root'"""
    outcome = hutch("exec", *DEV, "--", "sh", "-c", again, hutch.project)
    assert (outcome.out, outcome.err) == ("Mine\n1\n1\n1\n/workspace\n", "")
    assert hutch.sh("sudo id -u", *DEV).out == "0\n"
    assert not os.listdir(hutch.project)


@on("native-user")
def test_a_fifo_among_the_accounts_does_not_hold_up_the_next_start(hutch):
    plant = "cd /etc; rm passwd group; mkfifo passwd; ln -s passwd group"
    assert hutch.sh(f"sudo sh -ec '{plant}'", *DEV).code == 0
    assert hutch.sh("id -un", *DEV).out == "hutch\n"


@on("native-user")
def test_a_start_ends_the_last_guest_and_no_process_that_has_only_its_number(hutch):
    assert hutch.sh("true", *DEV).code == 0
    tenant = storage(hutch) / "guest"
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    assert tenant.read_text().endswith(f" {boot}")
    with subprocess.Popen(["sleep", "60"], **hutch.place.user.popen_arguments) as straggler:
        try:
            started = int(Path(f"/proc/{straggler.pid}/stat").read_text().split()[21])
            for other in (f"{started + 1} {boot}", f"{started} an-earlier-boot\n"):
                tenant.write_text(f"{straggler.pid} {other}")
                assert (hutch.sh("true", *DEV).code, straggler.poll()) == (0, None)
            tenant.write_text(f"{straggler.pid} {started} {boot}")
            assert (hutch.sh("true", *DEV).code, straggler.poll()) == (0, -9)
        finally:
            straggler.kill()


@on("native-user")
def test_files_that_resist_removal_are_removed(hutch):
    resist = """import os
os.chdir("/tmp")
for depth in range(2100):
    os.mkdir("d"), os.chdir("d"), depth and os.chmod("..", 0)"""
    assert hutch("exec", *DEV, "--", "python3", "-c", resist).code == 0
    assert hutch("sandbox", "stop", "dev", "--rm").code == 0
    assert not folders(hutch)


@on("native")
def test_a_workspace_refuses_a_disk_limit_that_it_could_not_keep(hutch):
    outcome = hutch.sh("touch ran", *DEV, "--disk=1g")
    assert (outcome.code, "cannot enforce --disk" in outcome.err) == (125, True)
    assert not os.listdir(hutch.project)
