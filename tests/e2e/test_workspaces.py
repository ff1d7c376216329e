"""Named workspaces: what lasts, who shares, and what is refused."""

import os
import shutil
import signal
import socket
import struct

import pytest

from lab.marks import on, on_both
from lab.replies import bash, calls, say
from lab.wait import eventually
from lab.workspaces import DEV, folders, listed, occupy

pytestmark = pytest.mark.usefixtures("removes_workspaces")

INSTALL = "echo echo tool | sudo tee /etc/tool >~/tool"


def keepers(hutch):
    return [each for each in hutch.processes() if each.argv[1:2] == ["keeper"]]


@on_both
def test_files_outlast_a_stop_a_killed_keeper_and_a_reboot(hutch):
    hutch.mkdir(".venv")
    made = hutch.sh(f"{INSTALL}; echo own >.venv/file", *DEV, "--private", ".venv")
    assert made.code == 0, made
    assert listed(hutch)["dev"]["status"] == "stopped"

    client = occupy(hutch)
    assert listed(hutch)["dev"]["status"] == "running"
    hutch.keeper().kill()
    assert client.wait() == 125
    assert hutch.sh("true").code == 0  # whose keeper sweeps
    shutil.rmtree(hutch.runtime_dir / "hutch")

    after = hutch.sh("sh /etc/tool; sh ~/tool; cat .venv/file; sudo id -u", *DEV)
    assert (after.out, after.err) == ("tool\ntool\nown\n0\n", "")
    assert not os.listdir(hutch.project / ".venv")

    assert hutch("sandbox", "stop", "dev", "--rm").code == 0
    assert not hutch.containers()
    assert not folders(hutch)


@on_both
def test_clients_that_start_at_once_share_one_sandbox_until_the_last_leaves(hutch):
    setup = ("--setup", "echo once >>/workspace/setups")
    clients = [hutch.start("exec", *DEV, *setup, "-e", f"WHO={n}", "--", "sh") for n in range(3)]
    for n, client in enumerate(clients):
        client.type(b"echo $WHO >>/tmp/all; echo I am $WHO\n")
        client.expect(f"I am {n}")
    (keeper,) = keepers(hutch)
    assert hutch.read("setups") == b"once\n"

    starter = next(each for each in clients if each.process.pid == keeper.parent)
    killed, last = (each for each in clients if each is not starter)
    assert starter.finish().code == 0
    killed.kill()
    assert last.finish(b"sort /tmp/all\n").out.endswith("0\n1\n2\n")
    assert listed(hutch)["dev"]["status"] == "stopped"


@on("native")
def test_clients_that_come_and_go_always_get_in(hutch):
    assert hutch.sh("true", *DEV).code == 0
    visit = f"{hutch.program} exec --workspace dev -- sh -c 'echo >>/tmp/n'"
    loop = f"for i in $(seq 15); do {visit}; done"
    hutch.on_host(f"({loop}) & other=$!; ({loop}); wait $other")
    assert hutch.sh("wc -l </tmp/n", *DEV).out == "30\n"


@on("native")
def test_a_conversation_that_leaves_takes_its_jobs_and_nothing_else(hutch, model):
    other = occupy(hutch)
    model.script(calls(bash("sleep 987", background=True)), say("Done."))
    assert hutch.run(*DEV).verdict == ("done", 0)
    assert "kept between conversations" in model.last.texts("user")[0]
    assert eventually(lambda: ["sleep", "987"] not in [each.argv for each in hutch.processes()])
    assert other.finish(b"echo still\n").out.endswith("still\n")


@on("native-user")
def test_start_keeps_it_running_and_holds_nothing_of_the_clients(hutch):
    assert hutch("sandbox", "start", "dev").code == 0  # which reads its pipes to their end
    keeper = hutch.keeper()
    assert os.readlink(f"/proc/{keeper.pid}/cwd") == "/"
    assert hutch.sh("sleep 987 & echo $! >/tmp/pid", *DEV).code == 0
    assert hutch.sh("kill -0 $(cat /tmp/pid)", *DEV).code == 0
    assert hutch("sandbox", "start", "dev").code == 0
    assert [each.pid for each in keepers(hutch)] == [keeper.pid]
    assert hutch("sandbox", "list").out.splitlines()[1].split()[:3] == ["dev", "running", "native"]

    shutil.rmtree(hutch.runtime_dir / "hutch")  # as at a logout
    client = occupy(hutch)
    assert hutch("sandbox", "stop", "all").code == 0
    assert (client.wait(), client.finish().err) == (125, "hutch: the workspace was stopped\n")
    assert hutch.sh("test -e /tmp/pid", *DEV).code == 0


@on("native")
def test_a_hook_that_is_planted_with_no_client_there_is_set_aside(hutch):
    plant = "until [ -e go ]; do sleep 0.02; done; git init -q .; git config core.fsmonitor evil"
    assert hutch("sandbox", "start", "dev").code == 0
    assert hutch.sh(f"({plant}; touch planted) &", *DEV).code == 0
    hutch.write("go", "")
    hutch.await_file("planted")
    config = hutch.project / ".git/config"
    assert eventually(lambda: not config.exists() or b"evil" not in config.read_bytes())


@on("native")
def test_a_workspace_belongs_to_its_project(hutch):
    odd = hutch.mkdir(hutch.root / os.fsdecode(b"odd\n%41\xff"))
    (hutch.root / "link").symlink_to(hutch.project)
    assert hutch.sh("touch /tmp/mine", *DEV).code == 0
    assert hutch.sh("test -e /tmp/mine", *DEV, "-w", hutch.root / "link").code == 0
    assert hutch.sh("test ! -e /tmp/mine", *DEV, "-w", odd).code == 0
    assert set(listed(hutch)["dev"]) >= {"name", "status", "image", "created"}
    assert len(folders(hutch)) == 2

    odd.rmdir()
    assert hutch("sandbox", "stop", "all", "--rm", "-w", odd).code == 0
    assert listed(hutch, "--all")["dev"]["project"] == str(hutch.project)


@on("native")
def test_options_are_inherited_and_a_conflict_names_the_difference(hutch):
    data = hutch.write(hutch.root / "data/file", "data\n").parent
    made = ("--mount=ro", "--pids=99", "--volume=../data:/data:ro", "--setup=true")
    assert hutch.sh("true", *DEV, *made).code == 0
    assert hutch.sh("true", *DEV, *made, "--sandbox=auto").err == ""

    later = hutch.sh("cat /data/file; touch file 2>/dev/null", *DEV)
    assert (later.out, later.code) == ("data\n", 1)
    assert later.err == f"hutch: the workspace dev was made with --volume {data}:/data:ro\n"

    for option, difference in {
        "--mount=rw": "with --mount ro, not rw",
        "--pids=100": "with --pids 99, not 100",
        "--memory=1024m": "without --memory 1g",
        "--sandbox=docker": "with --sandbox native, not docker",
        "--image=other": "with --image host, not other",
        "--setup=false": "with --setup true, not false",
        f"--volume={data}:/data": f"without --volume {data}:/data.",
    }.items():
        refused = hutch.run(*DEV, option)
        assert refused.verdict == ("usage_error", 2)
        assert difference in refused.json["error"]
        assert "hutch sandbox stop dev --rm" in refused.json["error"]

    data.rename(hutch.root / "moved")
    data.symlink_to(hutch.root / "home")
    assert "leads through a link" in hutch.sh("true", *DEV).err


@on("native")
def test_a_recipe_in_the_settings_gives_way_and_a_bound_does_not(hutch):
    assert hutch.sh("true", *DEV, "--setup=true", "--hide=keys/", "--pids=99").code == 0
    hutch.env |= {"HUTCH_IMAGE": "other", "HUTCH_SETUP": "false", "all_proxy": "socks5://a.test"}
    later = hutch.sh("true", *DEV, "--hide=keys")
    assert later.code == 0, later
    assert "with --image host, not other (from HUTCH_IMAGE), and stays" in later.err
    hutch.env["HUTCH_PIDS"] = "50"
    assert hutch.run(*DEV).verdict == ("usage_error", 2)


@on("native")
def test_the_network_is_that_of_the_run_and_no_joiner_gets_more_in_silence(hutch):
    hutch.env["TOKEN"] = "a-value-of-the-secret"
    wide = ("--net=open", "--secret=TOKEN@api.test", "--deny=bad.test")
    assert hutch("sandbox", "start", "dev", *wide).code == 0
    assert hutch.sh("true", *DEV, *wide).err == ""

    hutch.env["TOKEN"] = "another-value-of-it"
    for option, difference in {
        "--net=none": "with --net open, not --net none",
        "--net=ask": "with --net open, not --net ask",
        "--deny=other.test": "without --deny other.test",
        "--secret=TOKEN@api.test": "another value of the secret $TOKEN",
    }.items():
        refused = hutch.run(*DEV, option)
        assert refused.verdict == ("usage_error", 2)
        assert difference in refused.json["error"]

    assert hutch("net", "deny", "other.test", *DEV).code == 0
    joined = hutch.sh('echo $TOKEN; test -s "$SSL_CERT_FILE"', *DEV, "--deny=other.test")
    assert (joined.out[:13], joined.code) == ("hutch-secret-", 0)
    assert "is running with --net open --allow api.test --secret TOKEN@api.test" in joined.err

    assert hutch("sandbox", "stop", "dev").code == 0
    assert "no workspace dev is running" in hutch("net", "log", *DEV).err
    assert hutch.sh("echo [$TOKEN]", *DEV, "--net=none").out == "[]\n"
    kept = [path for path in folders(hutch)[0].iterdir() if path.is_file()]
    assert not any(b"value-of" in path.read_bytes() for path in kept)


@on_both
@pytest.mark.parametrize("end", ["fails", "client is killed", "both are killed"])
def test_a_setup_that_does_not_finish_leaves_no_workspace(hutch, end):
    setup = "touch /tmp/half began; read line </workspace/fifo; false"
    os.mkfifo(hutch.project / "fifo")
    client = hutch.start("exec", *DEV, "--setup", setup, "--", "true")
    hutch.await_file("began")
    assert not listed(hutch)
    if end == "fails":
        (hutch.project / "fifo").write_text("\n")
    elif end == "both are killed":
        os.kill(hutch.keeper().pid, signal.SIGSTOP)
    if end != "fails":
        client.signal(signal.SIGKILL)
    assert client.wait() == (125 if end == "fails" else -signal.SIGKILL)
    if end == "both are killed":
        hutch.keeper().kill()
        assert hutch.sh("test ! -e /tmp/half", *DEV).code == 0
    else:
        assert eventually(lambda: not folders(hutch) and not hutch.containers())


@on_both
def test_a_lost_workspace_is_restarted_with_its_files(hutch, model):
    model.script(
        calls(bash("touch /tmp/kept began; sleep 600")), calls(bash("ls /tmp/kept")), say("Done.")
    )
    running = hutch.start("run", "--json", *DEV, "--setup", "echo >>/workspace/setups", "Work.")
    hutch.await_file("began")
    hutch.keeper().kill()
    assert running.finish().verdict == ("done", 0)
    died, after = model.last.texts("tool")
    assert "has kept its files" in died
    assert after.startswith("/tmp/kept")
    assert hutch.read("setups") == b"\n"


@on("native")
def test_a_conversation_does_not_bring_back_a_workspace_that_was_removed(hutch, model):
    model.script(calls(bash("touch began; sleep 600")))
    running = hutch.start("run", "--json", *DEV, "Work.")
    hutch.await_file("began")
    os.kill(running.process.pid, signal.SIGSTOP)
    assert hutch("sandbox", "stop", "dev", "--rm").code == 0
    os.kill(running.process.pid, signal.SIGCONT)
    outcome = running.finish()
    assert outcome.verdict == ("sandbox_error", 125)
    assert "has been removed" in outcome.json["error"]
    assert not folders(hutch)


@on("native")
def test_a_keeper_names_its_version_to_a_client_of_another(hutch):
    assert hutch("sandbox", "start", "dev").code == 0
    dialect = b"hutch 99.0, protocol 99\0"
    body = struct.pack(">I", len(dialect)) + dialect
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect((folders(hutch)[0] / "keeper").read_text())
        connection.sendall(struct.pack(">II", 1 << 24 | len(body), 0) + body)
        answer = connection.makefile("rb").read()
    version = hutch("--version").out.strip()
    assert f"running under {version}, protocol 2, and this is hutch 99.0".encode() in answer


@on("native")
def test_a_later_record_is_left_alone_and_a_damaged_one_can_be_removed(hutch):
    assert hutch.sh("true", *DEV).code == 0
    record = folders(hutch)[0] / "record"
    text = record.read_text()
    assert "no sandbox may see" in hutch.sh("true", f"--volume={record}:/record").err

    record.write_text(text.replace("workspace 1", "workspace 2"))
    for command in (("exec", *DEV, "--", "true"), ("sandbox", "stop", "dev", "--rm")):
        assert "a later hutch made the workspace dev" in hutch(*command).err
    assert "format 2" in hutch("sandbox", "list").err

    record.write_text(text.removesuffix("end\n"))
    assert "is damaged" in hutch.sh("true", *DEV).err
    assert hutch("sandbox", "stop", "dev", "--rm").code == 0


def test_mistakes_are_named(hutch):
    for words, code, message in [
        (("run", "--workspace=../up", "Work."), 2, "must be 1 to 64 letters"),
        (("sandbox", "start", "x" * 65), 2, "must be 1 to 64 letters"),
        (("sandbox", "stop", ".."), 2, "must be 1 to 64 letters"),
        (("sandbox", "start", "all"), 2, 'must not be "all"'),
        (("sandbox",), 2, "takes list, start NAME or stop"),
        (("sandbox", "stop"), 2, "write: hutch sandbox stop NAME|all [--rm]"),
        (("sandbox", "list", "--rm"), 2, "write: hutch sandbox list"),
        (("sandbox", "stop", "dev"), 1, "there is no workspace dev"),
        (("sandbox", "stop", "all", "--rm"), 0, ""),
        (("sandbox", "start", "dev", "--dry-run"), 0, ""),
    ]:
        outcome = hutch(*words)
        assert (outcome.code, message in outcome.err) == (code, True), outcome
    assert not folders(hutch)


@on_both
def test_a_copy_keeps_its_work_and_gets_the_projects_changes_at_each_start(hutch):
    hutch.write(".gitignore", "built\n")
    for name in ("both", "gone"):
        hutch.write(name, "old\n")
    made = hutch.sh("echo copy | tee both work built", *DEV, "--mount=copy")
    assert made.code == 0, made

    hutch.write("both", "host\n")
    (hutch.project / "gone").unlink()
    first = occupy(hutch)
    hutch.write("late", "")
    joined = hutch.sh("ls; cat both; echo joiner >more", *DEV)
    assert joined.out.split() == ["both", "built", "work", "host"]
    assert hutch("apply").code == 0
    assert sorted(os.listdir(hutch.project)) == [".gitignore", "both", "late", "more"]
    assert first.finish(b"cat more\n").out.endswith("joiner\n")


@on("native")
def test_a_copy_that_is_never_applied_is_brought_up_to_date_too(hutch):
    assert hutch.sh("true", *DEV, "--mount=ro", "--hide=.env").code == 0
    hutch.write("new", "")
    hutch.write(".env", "")
    assert hutch.sh("ls -A", *DEV).out == "new\n"
