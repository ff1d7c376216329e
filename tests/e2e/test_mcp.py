"""MCP servers: the official SDK's in both eras, and a stand-in for all that can go wrong."""

import json
import shutil
import signal
import sys
import sysconfig
from pathlib import Path

import lab
from lab.marks import on, on_both, slow
from lab.replies import bash, calls, say, stall, tool
from lab.wait import eventually

LAB = Path(lab.__file__).parent
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAA"
    + "DUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)


def table(name, *command, **keys):
    keys["command"] = list(map(str, command))
    return f"[mcp.{name}]\n" + "".join(f"{key} = {json.dumps(keys[key])}\n" for key in keys)


def stand_in(hutch, name, manner="plain", **keys):
    folder = hutch.root if keys.get("host") else hutch.project
    script = hutch.write(folder / "server.py", (LAB / "mcp_stand_in.py").read_text())
    return table(name, "python3", "-S", script, manner, **keys)


def approve_all(hutch, *wanted):
    """As Hutch.use(), with a user who says yes to each call of a server on the host."""
    hutch.model.script(*map(calls, wanted), say("Done."))
    running, terminal = hutch.on_terminal("run", "Work.")
    for _ in (call for call in wanted if call.name.startswith("host")):
        terminal.expect("run it?")
        terminal.type("y\n")
    terminal.expect("Done.")
    assert running.wait() == 0
    return hutch.model.last.texts("tool")


@on("native")
@slow
def test_the_official_sdk_serves_in_both_eras_inside_and_on_the_host(hutch, model):
    script = shutil.copy(LAB / "mcp_sdk_server.py", hutch.root)
    python, packages = Path(sys.executable).resolve(), sysconfig.get_path("purelib")
    shown = {script, packages, sys.base_prefix} - {"/usr"}
    keys = {"env": [f"PYTHONPATH={packages}"], "timeout": 2, "start_timeout": 120}
    hutch.write(
        hutch.home / "config.toml",
        f"sandbox.volumes = {json.dumps([f'{each}:{each}:ro' for each in shown])}\n"
        + table("new", python, script, **keys)
        + table("old", python, script, "handshake", **keys)
        + table("host_new", python, script, host=True, **keys)
        + table("host_old", python, script, "handshake", host=True, **keys),
    )
    servers = ["new", "old", "host_new", "host_old"]
    *places, added, misfit, refused, late, cancelled, picture = approve_all(
        hutch,
        *(tool(f"{server}__where_am_i") for server in servers),
        tool("old__add", a=2, b=40),
        tool("new__add", a=2),
        tool("new__refuse"),
        tool("new__linger"),
        tool("new__await_cancel"),
        tool("old__picture", data=PIXEL),
    )
    assert places == [
        "2026-07-28 in /workspace",
        "2025-11-25 in /workspace",
        "2026-07-28 in /",
        "2025-11-25 in /",
    ]
    assert added == "42"
    assert "not run" in misfit and '"b"' in misfit
    assert "the drawer is locked" in refused and "Error" in refused
    assert "did not answer within 2 s" in late and cancelled == "it was cancelled"
    assert "1x1" in picture and f"base64,{PIXEL}" in json.dumps(model.last.messages[-2:])
    assert "Prefer add" in model.last.texts("system")[0]


def test_every_page_is_listed_under_safe_names_and_noise_is_passed_over(hutch, model):
    hutch.write(".hutch/config.toml", stand_in(hutch, "s", env=["FAREWELL=/workspace/bye"]))
    hutch.use(options=("--tools", "s"))
    dotted, plain, *acts, long = (each["function"]["name"] for each in model.last.body["tools"])
    assert (dotted, len(acts), len(long)) == ("s__a_b", 6, 64)
    assert (hutch.project / "bye").exists()
    *names, asked, shapes = hutch.use(*map(tool, [dotted, plain, long, "s__ask", "s__shapes"]))
    assert list(map(json.loads, names)) == ["a.b", "a_b", "x" * 128]
    ping, roots = json.loads(asked)
    assert (ping["id"], ping["result"], roots["id"], roots["error"]["code"]) == ("p", {}, 0, -32601)
    assert all(part in shapes for part in ("file:///log", "audio is left out", '{"rows":3}'))
    assert "Did you mean s__ask?" in hutch.run("--tools", "s__aks").json["error"]


def test_a_server_that_dies_floods_or_hangs_is_started_afresh(hutch):
    hutch.write(".hutch/config.toml", stand_in(hutch, "s") + stand_in(hutch, "quick", timeout=0.3))
    died, flooded, after, *hung, fresh = hutch.use(
        *map(tool, ["s__die", "s__flood", "s__a_b", "quick__deaf", "quick__a_b", "quick__a_b"])
    )
    assert "status 1" in died and "out of cheese" in died
    assert "over the limit" in flooded
    assert ["afresh" in each for each in hung] == [False, True]
    assert after == fresh == '"a.b"'


def test_servers_that_start_badly_are_reached_or_named(hutch, model):
    hutch.write(
        ".hutch/config.toml",
        "".join(stand_in(hutch, each, each) for each in ("brittle", "future", "endless"))
        + stand_in(hutch, "mute", "mute", start_timeout=3)
        + stand_in(hutch, "slow", "slow", start_timeout=3)
        + stand_in(hutch, "dying", "dying", start_timeout=3)
        + table("absent", "no-such-server")
        + table("chatty", "sh", "-c", "yes chatter | head -999")
        + table("silent", "sh", "-c", "cat >/dev/null", start_timeout=0.1),
    )
    model.script(calls(tool("slow__resume")), say("Done."))
    told = hutch("run", "Work.").err
    names = [each["function"]["name"] for each in model.last.body["tools"]]
    reached = {name.partition("__")[0] for name in names if "__" in name}
    assert reached == {"brittle", "dying", "mute", "slow"}
    assert model.last.texts("tool") == ['"halfway"']
    for words in ("2099-01-01", "list goes on", "no-such-server", "0.1 s, its start_timeout"):
        assert words in told
    assert told.count("chatter") == 8
    assert hutch.run("--tools", "absent").verdict == ("usage_error", 2)


@on_both
def test_a_server_inside_follows_to_a_new_sandbox(hutch, model):
    hutch.write(".hutch/config.toml", stand_in(hutch, "s"))

    def lose_sandbox():
        hutch.keeper().kill()
        return calls(tool("s__report"))

    model.script(lose_sandbox, calls(tool("s__report")), say("Done."))
    assert hutch.run().code == 0
    lost, report = model.last.texts("tool")
    assert "new sandbox" in lost and json.loads(report)["cwd"] == "/workspace"


def test_beside_a_running_server_the_git_guard_still_tells_the_user_from_the_sandbox(hutch, model):
    hutch.on_host("git init -q")
    hutch.write(".hutch/config.toml", stand_in(hutch, "s"))

    def edit_on_host():
        hutch.on_host("git config core.pager mine")
        return calls(bash("echo .. >.git/commondir"))

    look = calls(bash("cat .git/config .git/commondir"))
    model.script(calls(tool("s__report")), edit_on_host, look, say("Done."))
    assert hutch.run().code == 0
    seen = model.last.texts("tool")[-1]
    assert "pager = mine" in seen and "commondir: No such file" in seen


def test_a_server_on_the_host_gets_little_and_acts_only_with_consent(hutch):
    planted = hutch.write("bin/python3", "#!/bin/sh\nexit 9\n")
    planted.chmod(0o755)
    path = hutch.env["PATH"]
    hutch.env |= {"HUTCH_API_KEY": "HUSH", "OTHER": "HUSH", "NAMED": "1"}
    hutch.env["PATH"] = f"{planted.parent}:.:{path}"
    keys = {"host": True, "env": ["NAMED", f"FAREWELL={hutch.root}/bye"]}
    hutch.write(".hutch/config.toml", stand_in(hutch, "host", **keys))
    assert "server.py" in hutch("trust").out
    (rejected,) = hutch.use(tool("host__report"))
    assert "pid" not in rejected and (hutch.root / "bye").exists()
    report, died = approve_all(hutch, tool("host__report"), tool("host__die"))
    env = json.loads(report)["env"]
    assert (env["NAMED"], env["PATH"]) == ("1", path) and "HUSH" not in report
    assert "status 1" in died and "out of cheese" in died

    hutch.write(".hutch/config.toml", table("host", "python3", planted, host=True))
    assert "a sandbox can change" in hutch.run("--trust").json["error"]


def test_no_spelling_of_a_command_runs_a_sandboxs_file_on_the_host(hutch):
    script = hutch.write("server.py", "#!/bin/sh\n")
    script.chmod(0o755)
    installed, shared = hutch.mkdir(hutch.root / "bin"), hutch.mkdir(hutch.root / "shared")
    (installed / "linked").symlink_to(script)  # as `npm link` leaves it
    (shared / "shell").symlink_to("/bin/sh")
    hutch.env["PATH"] += f":{installed}"

    def check(*command, **keys):
        hutch.write(hutch.home / "config.toml", table("host", *command, host=True, **keys))
        return hutch("run", "--dry-run", "--volume", f"{shared}:/shared", "Work.")

    refused = [
        check("linked"),
        check("server.py", env=[f"PATH={hutch.project}"]),
        check("/bin/sh", env=[f"PATH=/usr/bin:{hutch.project}/bin"]),
        check(shared / "shell"),
        check("sh", "--", hutch.write("plain", "")),
        check("node", "--no-warnings", hutch.project / "later.js"),
    ]
    assert ["a sandbox can change" in each.err for each in refused] == [True] * len(refused)
    assert check("sh", "--db", hutch.project / "a.db", hutch.project).code == 0


@on_both
def test_the_model_cannot_add_a_server_to_a_config_that_needs_no_trust(hutch):
    (hutch.home / "config.toml").symlink_to(hutch.write("dotfiles/hutch.toml", "# Mine.\n"))
    hutch.write("ci/hutch.toml", "# Named.\n")
    script = """for d in dotfiles ci; do
        mv $d $d.old; mkdir -p $d; rm -f $d/hutch.toml; echo '[mcp.a]' >>$d/hutch.toml; touch $d/new
    done"""
    hutch.use(bash(script), options=("--config", "ci/hutch.toml"))
    hutch.sh(script, "--config", "ci/hutch.toml")
    assert hutch.read("dotfiles/hutch.toml") + hutch.read("ci/hutch.toml") == b"# Mine.\n# Named.\n"
    assert hutch.read("ci/new") == b""


def test_nothing_of_a_stubborn_server_on_the_host_outlives_a_killed_client(hutch, model):
    hutch.write(hutch.home / "config.toml", stand_in(hutch, "host", "stubborn", host=True))
    model.script(stall())
    running = hutch.start("run", "Work.")
    assert eventually(lambda: model.requests)
    assert ["sleep", "600"] in [each.argv for each in hutch.processes()]
    running.signal(signal.SIGKILL)
    assert not hutch.leftovers()
