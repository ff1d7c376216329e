"""A place that is someone else's. A native sandbox stands in for it, or a plain container."""

import json
import os
import signal
import socket
import time
import uuid

import pytest

from lab.engine import BUSYBOX
from lab.marks import on, slow
from lab.replies import bash, say, tool
from lab.wait import eventually

LOOK = 'ls -A /tmp | grep "^.hutch-"; cat /proc/[0-9]*/cmdline | tr "\\0" " "'


class Owner:
    """A sandbox that goes on whatever its guests do. What it has in /tmp is its own."""

    def __init__(self, hutch):
        self.hutch = hutch
        self.running = hutch.start("exec", "--mount=none", "--", "sh", "-c", "echo up; exec cat")
        self.running.expect("up")
        (socket,) = hutch.runtime_dir.glob("hutch/*.sock")
        self.id = socket.stem
        self.connect = f"{hutch.program} exec --id {self.id} --"
        self.options = ("--sandbox=external", f"--connect={self.connect}", "--mount=none")

    def sh(self, script):
        return self.hutch.sh(script, "--id", self.id).out

    def is_clear(self):
        seen = self.sh(LOOK).replace(LOOK, "")
        return "/tmp/.hutch-" not in seen and "\n" not in seen and "sleep" not in seen


@pytest.fixture
def owner(hutch):
    return Owner(hutch)


def refusal(hutch, connect, *options):
    outcome = hutch.sh("true", "--sandbox=external", "--mount=none", "--connect", connect, *options)
    assert outcome.code == 125
    return outcome.err


def test_it_works_as_the_places_user_in_its_directory_and_says_so(hutch, owner):
    owner.sh('mkdir "/tmp/it\'s here"; echo x >"/tmp/it\'s here/theirs"')
    connect = f"""{owner.connect} sh -c 'cd /tmp/it*; TMPDIR=$PWD WHO=me exec sh'"""
    script = "pwd; echo $WHO; cd /usr; seq 100000"
    options = (*owner.options, f"--connect={connect}")

    first, second = hutch.use(bash(script), bash("pwd"), options=options)

    assert first.startswith("/tmp/it's here\nme\n") and second.startswith("/usr")
    told = str(hutch.model.last.messages[:2])
    assert "here, where this system starts a shell" in told and "theirs" in told
    assert "/workspace" not in told and "No network" not in told and "no password" not in told
    assert owner.sh("ls -A /tmp/it* /tmp/hutch-output") == "/tmp/it's here:\ntheirs\n"


def test_a_resume_applies_what_waits_only_if_it_is_told_to(hutch, owner):
    hutch.use(bash("touch first"), options=("--mount=copy",))
    resume = ("--continue", *owner.options[:2])

    outcome = hutch.run(*resume)

    assert (outcome.code, "wait for `hutch apply`" in outcome.out) == (2, True), outcome
    hutch.use(bash("touch second"), options=(*resume, "--mount=copy"))
    assert not any(hutch.project.iterdir())
    hutch.use(bash("touch third"), options=(*resume, "--mount=rw"))
    assert {path.name for path in hutch.project.iterdir()} == {"first", "second", "third"}


def test_the_project_is_a_copy_beside_the_owners_files_and_is_applied(hutch, owner):
    owner.sh("echo theirs >/workspace/a")
    hutch.write("a", "mine\n")
    hutch.write("AGENTS.md", "Be brief.")
    skill = hutch.write(hutch.root / "soup/SKILL.md", "---\nname: soup\ndescription: d\n---\nx")
    hutch.write(skill.parent / "stock", "")
    options = (*owner.options, "--mount=rw", f"--skills={skill.parent}")

    where, _, listed = hutch.use(
        bash("pwd"),
        tool("edit_file", path="a", old_string="mine", new_string="edited"),
        tool("skill", name="soup"),
        options=options,
    )

    assert f"Directory: {where.split()[0]}," in str(hutch.model.last.messages)
    assert "Be brief." in str(hutch.model.last.messages) and "Files there: stock" in listed
    assert hutch.read("a") == b"edited\n"
    assert owner.sh("cat /workspace/*") == "theirs\n" and owner.is_clear()


SERVICES = (bash("setsid sleep 601 >/dev/null &"), bash("sleep 602", background=True))


def test_its_processes_end_with_the_run_and_no_others_do(hutch, owner):
    owner.sh("tail -f /dev/null &")
    hutch.use(*SERVICES, options=owner.options)
    assert owner.is_clear() and "tail -f" in owner.sh(LOOK)


def test_services_outlive_the_run_when_asked_to(hutch, owner):
    hutch.use(*SERVICES, options=(*owner.options, "--leave-running"))
    seen = owner.sh(LOOK)
    assert "sleep 601" in seen and "sleep 602" in seen and not seen.startswith(".hutch-")


def test_a_neighbour_is_left_alone_and_a_killed_keeper_leaves_nothing(hutch, owner):
    first = hutch.start("exec", *owner.options, "--", "sh", "-c", "sleep 600 & echo up; cat")
    first.expect("up")
    assert hutch.sh("true", *owner.options).code == 0
    assert owner.sh(LOOK).startswith(".hutch-")
    first.type(b"still\n")
    first.expect("still")
    next(each for each in hutch.processes() if each.parent == first.process.pid).kill()
    assert eventually(owner.is_clear)


def test_the_files_of_a_guest_that_was_killed_outright_go_with_the_next(hutch, owner):
    kill_all = 'kill -9 $(grep -l "lodg[e]" /proc/[0-9]*/cmdline | cut -d/ -f3)'
    outcome = hutch.sh(kill_all, *owner.options)
    assert outcome.code == 125 and "the sandbox is gone" in outcome.err
    assert hutch.sh("true", *owner.options).code == 0 and owner.is_clear()


@slow
def test_a_guest_whose_host_falls_silent_clears_up_after_its_lease(hutch, owner):
    running = hutch.start("exec", *owner.options, "--lease=2", "--", "sh", "-c", "echo up; cat")
    running.expect("up")
    keeper = next(each for each in hutch.processes() if each.parent == running.process.pid)
    os.kill(keeper.pid, signal.SIGSTOP)
    cleared = eventually(lambda: time.sleep(0.5) or owner.is_clear())
    os.kill(keeper.pid, signal.SIGCONT)
    assert cleared and "lease" in running.finish().err


@slow
def test_heartbeats_keep_an_idle_guest_and_show_up_a_silent_one(hutch, owner):
    running = hutch.start(
        "exec", *owner.options, "--lease=2", "--", "sh", "-c", "sleep 3; echo kept; cat"
    )
    running.expect("kept")
    keeper = next(each for each in hutch.processes() if each.parent == running.process.pid)
    command = next(each for each in hutch.processes() if each.parent == keeper.pid)
    os.killpg(command.pid, signal.SIGSTOP)
    assert eventually(lambda: not any(p.pid == command.pid for p in hutch.processes()))
    assert "silent for the whole of its --lease" in running.finish().err


def test_a_port_can_be_published_and_no_rule_is_taken(hutch, owner):
    server = "python3 -u -m http.server 8123 -d /etc"
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    hutch.start("exec", *owner.options, f"-p{port}:8123", "--", *server.split()).expect("Serving")
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.sendall(b"GET /passwd HTTP/1.0\r\n\r\n")
        assert b" 200 " in client.recv(100)
    (lodger,) = {each.stem for each in hutch.runtime_dir.glob("hutch/*.sock")} - {owner.id}
    assert "no rule binds" in hutch("net", "allow", "--id", lodger, "example.test").err
    assert hutch("net", "log", "--json", "--id", lodger).json["mode"] == "external"


def test_the_guest_can_be_handed_over_with_no_head_and_to_bash(hutch, owner):
    owner.sh("echo 'exit 1' >/tmp/head; chmod +x /tmp/head")
    connect = f"{owner.connect} env PATH=/tmp:/usr/bin:/bin bash"
    assert hutch.sh("echo hi", *owner.options, f"--connect={connect}").out == "hi\n"


def test_banners_and_chatter_are_tolerated(hutch, owner):
    connect = f"printf 'Welcome\\nno newline'; seq 100000 >/dev/stderr; {owner.connect} sh"
    assert hutch.sh("echo hi", *owner.options, f"--connect={connect}").out == "hi\n"


@pytest.mark.parametrize(
    ("connect", "words"),
    [
        ("sh -c 'echo no route to it >&2; exit 7'", "status 7 and gave no shell: no route to it"),
        ("sh -c 'echo on stdout'", "gave no shell: on stdout"),
        ("sh </dev/null", "It must pass its stdin on"),
        ("script -qc sh /dev/null", "gives a terminal"),
        ("no-such-program", "no-such-program: not found"),
        ("sh -c yes", "gave no shell: y"),
    ],
)
def test_a_command_that_gives_no_shell_is_reported_in_its_own_words(hutch, connect, words):
    assert words in refusal(hutch, connect)


@pytest.mark.parametrize("connect", ["$UNSET", "$(false)", "true;", "false ||", "A=b"])
def test_the_added_shell_never_runs_on_the_host(hutch, connect):
    assert "would run on this machine" in refusal(hutch, connect)


def test_a_command_that_hangs_is_ended(hutch):
    complaint = refusal(hutch, "sh -c 'echo Password: >&2; sleep 600'", "--connect-timeout=1")
    assert "gave no shell within 1 s: Password:" in complaint


@pytest.mark.parametrize(
    ("tool", "body", "words"),
    [
        ("uname", "echo Darwin arm64", "leads to Darwin arm64"),
        ("mkdir", "echo no room >&2; exit 1", "no folder in which a program can be stored"),
    ],
)
def test_a_place_that_cannot_take_the_guest_is_refused(hutch, owner, tool, body, words):
    owner.sh(f"echo '{body}' >/tmp/{tool}; chmod +x /tmp/{tool}")
    assert words in refusal(hutch, f"{owner.connect} env PATH=/tmp:/usr/bin:/bin")
    assert owner.is_clear()


def test_a_command_that_leads_back_to_itself_is_refused(hutch):
    config = f'[sandbox]\nruntime = "external"\nconnect = "{hutch.program} exec -- sh"\n'
    hutch.write(hutch.home / "config.toml", config)
    hutch.unset("HUTCH_SANDBOX")
    assert "has the same --connect" in hutch.sh("true").err


@pytest.mark.parametrize(
    "option",
    [
        "--net=none",
        "--net=ask",
        "--allow=a.test",
        "--deny=a.test",
        "--secret=A@a.test",
        "--memory=1g",
        "--cpus=1",
        "--pids=99",
        "--disk=1g",
        "--volume=/usr:/u:ro",
        "--private=.venv",
        "--image=a",
        "--dockerfile=a",
        "--workspace=a",
        "--user=root",
        "--gpus=all",
        "--oci-runtime=runsc",
    ],
)
def test_what_cannot_be_honoured_is_a_usage_error(hutch, option):
    outcome = hutch.run("--sandbox=external", "--connect=touch ran; sh", option)
    assert outcome.verdict == ("usage_error", 2) and not (hutch.project / "ran").exists()
    assert f"{option.partition('=')[0]} cannot be honoured" in outcome.json["error"]


def test_a_standing_limit_is_not_passed_over(hutch):
    hutch.env["HUTCH_NET"] = "none"
    assert "--net (set by HUTCH_NET) cannot be honoured" in refusal(hutch, "false")


def test_it_is_never_chosen_unasked(hutch):
    assert "needs --sandbox external" in hutch.sh("true", "--sandbox=auto", "--connect=false").err
    assert "--connect" in hutch.sh("true", "--sandbox=external").err
    hutch.env["HUTCH_CONNECT"] = "touch ran; false"
    assert hutch.sh("true", "--sandbox=auto").code == 0 and not (hutch.project / "ran").exists()


def test_exec_in_a_running_sandbox_takes_variables_and_no_options_of_a_new_one(hutch, owner):
    assert hutch.sh("echo $A; exit 3", "--id", owner.id, "-eA=b").out == "b\n"
    assert "is for a new sandbox" in hutch.sh("true", "--id", owner.id, "--net=none").err
    assert hutch.sh("true", "--id", "absent").code == 125


def test_the_doctor_claims_no_walls(hutch, owner):
    hutch.model.script(then=say("ready"))
    report = hutch("doctor", "--json", *owner.options).json
    assert report["runtime"] == "external" and "seccomp" not in str(report)


@on("docker")
def test_a_read_only_busybox_with_no_root_is_left_as_it_was(hutch):
    name = f"hutch-test-{uuid.uuid4().hex}"
    docker = hutch.place.engine.docker
    docker(
        *("run", "--detach", "--rm", "--name", name, "--network=none", "--read-only", "--user=7"),
        *("--tmpfs=/tmp:noexec,mode=1777", "--tmpfs=/var/tmp:exec,mode=1777"),
        *("--entrypoint=sleep", BUSYBOX, "600"),
    )
    try:
        options = ("--sandbox=external", f"--connect=docker exec -i {name}")
        assert hutch.sh("id -u >who; sleep 601 &", *options).code == 0
        left = docker("exec", name, "sh", "-c", "find /tmp /var/tmp -mindepth 1; ps")
    finally:
        docker("rm", "--force", name)
    assert hutch.read("who") == b"7\n" and b"hutch" not in left and b"601" not in left


def test_the_command_gets_no_key(hutch, owner):
    keys = ("HUTCH_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "LM_STUDIO_API_KEY")
    hutch.env |= dict.fromkeys(keys, "canary-key")
    hutch.use(bash("true"), options=(*owner.options, f"--connect=env >seen; {owner.connect}"))
    assert b"HUTCH_MODEL=" in hutch.read("seen") and b"canary" not in hutch.read("seen")


def test_the_store_knows_that_there_was_no_image(hutch, owner):
    hutch.use(options=owner.options)
    (listed,) = json.loads(hutch("session", "list", "--json").out)
    export = ("session", "export", listed["id"])
    assert listed["sandbox"] == {"runtime": "external", "image": None}
    assert hutch(*export, "--format=json").json["runs"][0]["sandbox"] == listed["sandbox"]
    assert '"image":null' in hutch(*export, "--format=atif").out.replace(" ", "")
    assert "on external (no image)" in hutch(*export).out
    hutch.model.script(say("Done."))
    assert "its image was none, and is now" in hutch("run", "--resume", listed["id"], "Go on.").err


@pytest.mark.parametrize("count", [100, 9000], ids=["in the script", "in the guest"])
def test_a_command_that_dies_midway_leaves_nothing(hutch, owner, count):
    dying = f"dd bs=1 count={count} status=none | {owner.connect} sh; echo cut off >&2; exit 9"
    complaint = refusal(hutch, dying)
    assert "exited with status 9" in complaint and complaint.endswith("cut off\n")
    assert owner.is_clear()
