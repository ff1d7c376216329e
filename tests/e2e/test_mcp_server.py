"""`hutch mcp`, under the official SDK's client, hutch's own, and a host that misbehaves."""

import asyncio
import base64
import json
import signal
import threading

import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.types import ElicitResult

from lab.images import png
from lab.internet import API, WWW
from lab.marks import on
from lab.mcp_host import HANDSHAKE, META, STATELESS, Host, text_of
from lab.registry import MockRegistry, Reply
from lab.replies import calls, say, tool
from lab.wait import PATIENCE_S, eventually

TOOLS = ["bash", "read_file", "write_file", "edit_file", "list_dir", "glob", "grep", "job"]
UNTIL_GO = "touch began; until [ -e go ]; do sleep 0.01; done"
GET = f"curl -s http://{WWW}/hello"
HELLO = f"hello from {WWW}"

in_both_eras = pytest.mark.parametrize("version", [HANDSHAKE, STATELESS])


def with_sdk(hutch, version, play, *options, **callbacks):
    server = StdioServerParameters(
        command=str(hutch.program), args=["mcp", *options], env=hutch.env, cwd=hutch.project
    )

    async def main():
        mode = "auto" if version == STATELESS else "legacy"
        async with asyncio.timeout(PATIENCE_S), Client(server, mode=mode, **callbacks) as client:
            assert client.protocol_version == version
            await play(client)

    asyncio.run(main())


def runs(hutch, *argv):
    return any(each.argv == list(argv) for each in hutch.processes())


@in_both_eras
def test_the_sdk_lists_calls_follows_and_cancels(hutch, version):
    hutch.write("a.png", png(4, 3))

    async def play(client):
        async def text(name, progress=None, **arguments):
            result = await client.call_tool(name, arguments, progress_callback=progress)
            return result.content[0].text

        assert f"/workspace is the user's folder {hutch.project}" in client.instructions
        tools = (await client.list_tools()).tools
        assert [each.name for each in tools] == TOOLS
        reading = [each.name for each in tools if each.annotations.read_only_hint]
        assert reading == ["read_file", "list_dir", "glob", "grep"]

        await text("write_file", path="sub/é.txt", content="one\n")
        await text("bash", command="cd sub; export A=kept")
        assert await text("bash", command="echo $A; cat é.txt; cd ..") == "kept\none\n"
        image = (await client.call_tool("read_file", {"path": "a.png"})).content[1]
        assert (image.mime_type, base64.b64decode(image.data)) == ("image/png", png(4, 3))
        misfit = await client.call_tool("bash", {})
        assert misfit.is_error
        assert "command is missing" in misfit.content[0].text
        with pytest.raises(MCPError, match="no tool"):
            await client.call_tool("bsah", {})

        async def release(progress, total, message):
            if message == "half way":
                hutch.write("go", "")

        await text("bash", release, command=rf"seq 90000; printf '\n\033[1mhalf way\n'; {UNTIL_GO}")

        sleeper = asyncio.create_task(text("bash", command="sleep 601"))
        assert await asyncio.to_thread(eventually, lambda: runs(hutch, "sleep", "601"))
        sleeper.cancel()
        assert await text("bash", command="echo $A") == "kept\n"
        assert not runs(hutch, "sleep", "601")

    with_sdk(hutch, version, play)


@on("native")
def test_hutchs_own_client_uses_it(hutch, model):
    other = hutch.write(hutch.root / "other" / "note", "from afar\n").parent
    command = json.dumps([str(hutch.program), "mcp", "-w", str(other)])
    env = json.dumps([f"{name}={value}" for name, value in hutch.env.items()])
    hutch.write(hutch.home / "config.toml", f"[mcp.far]\ncommand={command}\nenv={env}\nhost=true\n")
    model.script(calls(tool("far__bash", command="cat note")), say("Done."))
    running, terminal = hutch.on_terminal("run", "Work.")
    terminal.expect("run it?")
    terminal.type("y\n")
    terminal.expect("Done.")
    assert running.wait() == 0
    assert model.last.texts("tool")[0].strip() == "from afar"


def test_bad_requests_get_their_errors_and_start_nothing(hutch):
    host = Host(hutch, version=STATELESS)

    def code(method, **params):
        return host.ask(method, **params)["error"]["code"]

    assert code("resources/list") == code("ping") == -32601
    assert code("tools/call") == code("tools/call", name="bash\0") == -32602
    assert code("tools/call", name="bash", arguments=[]) == code("tools/list", cursor="2") == -32602
    assert code("tools/call", name="bash", requestState="") == code("initialize") == -32602
    assert code("tools/list", _meta={f"{META}clientCapabilities": None}) == -32602
    refusal = host.ask("tools/list", _meta={f"{META}protocolVersion": "2099-01-01"})["error"]
    assert refusal["code"] == -32022
    assert refusal["data"] == {"supported": [STATELESS], "requested": "2099-01-01"}
    for number, message, wanted in [
        ("early", {"method": "tools/list"}, -32602),
        ("list", {"method": "ping", "params": [1]}, -32602),
        (None, {"method": "ping"}, -32600),
    ]:
        host.write(id=number, **message)
        assert host.take(to=number)["error"]["code"] == wanted
    for line, wanted in [(b"{broken", -32700), (b"x" * (33 << 20), -32600)]:
        host.running.type(line + b"\n")
        assert host.take(to=None)["error"]["code"] == wanted
    host.write(id=999, result={})
    host.write(method="notifications/unknown")
    host.write(method="notifications/cancelled")
    host.cancel(999)
    assert len(host.ask("tools/list")["result"]["tools"]) == len(TOOLS)
    assert len(hutch.processes()) == 1
    outcome = host.finish()
    assert (outcome.code, outcome.out) == (0, "")


def test_the_handshake_settles_on_a_version(hutch):
    for wanted, given in [("2024-11-05", "2024-11-05"), ("1999-01-01", HANDSHAKE)]:
        hello = {"id": 1, "method": "initialize", "params": {"protocolVersion": wanted}}
        outcome = hutch("mcp", stdin=json.dumps({"jsonrpc": "2.0", **hello}).encode())
        assert outcome.json["result"]["protocolVersion"] == given


def script_of(*commands):
    requests = [("initialize", {"protocolVersion": HANDSHAKE})]
    requests += [("tools/call", {"name": "bash", "arguments": {"command": c}}) for c in commands]
    return "".join(
        json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}) + "\n"
        for number, (method, params) in enumerate(requests)
    ).encode()


@on("native")
def test_a_script_gets_its_answers_after_its_input_has_ended(hutch):
    outcome = hutch("mcp", stdin=script_of("echo one >a", "cat a"))
    told = {each["id"]: each["result"] for each in outcome.events}
    assert (outcome.code, text_of(told[2])) == (0, "one\n")


@on("native")
@pytest.mark.parametrize(("number", "code"), [(None, 0), (signal.SIGTERM, 143)])
def test_a_scripts_calls_end_with_its_reader_or_a_signal(hutch, number, code):
    running = hutch.start("mcp")
    running.type(script_of(UNTIL_GO))
    running.process.stdin.close()
    hutch.await_file("began")
    if number:
        running.signal(number)
    else:
        running.process.stdout.close()
    assert running.wait() == code


def test_calls_keep_their_order_and_a_cancelled_one_gets_no_answer(hutch):
    host = Host(hutch)
    first = host.begin("bash", command=f"{UNTIL_GO}; mkdir sub; cd sub; echo new >a")
    dropped = host.begin("bash", command="touch /workspace/dropped")
    reads = [host.begin("read_file", path="a") for _ in range(20)]
    last = host.begin("write_file", path="a", content="newer")
    hutch.await_file("began")
    host.write(id=first, method="ping")
    assert host.take(to=first)["error"]["code"] == -32600
    host.cancel(dropped)
    assert host.ask("ping")["result"] == {}
    hutch.write("go", "")
    assert {text_of(host.result(each)) for each in reads} == {"1\tnew\n"}
    assert [host.result(each)["isError"] for each in (first, last)] == [False, False]
    assert host.finish().out == ""
    assert hutch.read("sub/a") == b"newer"
    assert not (hutch.project / "dropped").exists()


def test_calls_past_the_limit_are_refused(hutch):
    host = Host(hutch)
    host.begin("bash", command="sleep 600")
    *_, excess = (host.begin("list_dir") for _ in range(256))
    assert "limit" in host.take(to=excess)["error"]["message"]
    assert len(host.finish().events) == 256


@pytest.mark.parametrize(
    ("place", "ending", "code"),
    [
        ("docker", "input", 0),
        ("native", "output", 0),
        ("native", signal.SIGTERM, 143),
        ("native", signal.SIGKILL, -9),
    ],
    indirect=["place"],
)
def test_an_end_in_mid_call_leaves_no_sandbox_and_loses_no_work(hutch, ending, code):
    host = Host(hutch, "--mount", "copy")
    host.call("write_file", path="early", content="1")
    host.send(
        "tools/call",
        name="bash",
        arguments={"command": "echo 2 >late; echo written; sleep 600"},
        _meta={"progressToken": "p"},
    )
    while host.take(method="notifications/progress")["params"].get("message") != "written":
        pass
    if ending == "input":
        assert "is ending" in host.finish().out
    elif ending == "output":
        host.stop_listening()
    else:
        host.running.process.send_signal(ending)
    assert host.running.wait() == code
    assert not hutch.leftovers()
    assert list(hutch.project.iterdir()) == []
    named = host.greeting["instructions"].split("`hutch apply ")[1][:6]
    assert hutch("apply", named).code == 0
    kept = {each.name for each in hutch.project.iterdir()}
    assert kept == ({"early"} if ending == signal.SIGKILL else {"early", "late"})


def test_each_call_can_be_undone_while_it_serves_and_the_model_is_told(hutch):
    host = Host(hutch)
    host.call("write_file", path=str(hutch.project / "a"), content="1\n")
    host.sh("echo 2 >b")
    host.sh("true")
    assert "+2" in hutch("diff").out
    assert hutch("undo").code == 0
    told = host.sh("ls")
    assert told.startswith("The user has undone your latest changes to: b.")
    assert told.endswith("\na\n")


def test_gits_files_are_guarded_and_the_result_says_so(hutch):
    told = Host(hutch).sh("git init -q; cd .git/hooks; echo true >pre-commit; chmod +x pre-commit")
    assert "[hutch: set aside .git/hooks/pre-commit" in told
    assert not (hutch.project / ".git/hooks/pre-commit").exists()


@on("native")
@pytest.mark.parametrize("mount", ["rw", "copy"])
def test_a_dead_sandbox_is_replaced_and_nothing_runs_where_it_was_not_meant_to(hutch, mount):
    host = Host(hutch, "--mount", mount)
    host.sh("touch kept; cd /tmp")
    dying, waiting = host.begin("bash", command="sleep 601"), host.begin("bash", command=">stray")
    assert eventually(lambda: runs(hutch, "sleep", "601"))
    hutch.guests()[0].kill()
    assert "new sandbox" in text_of(host.result(dying))
    assert "not run" in text_of(host.result(waiting))
    assert host.sh("pwd; ls") == "/workspace\nkept\n"

    hutch.keeper().kill()
    assert eventually(lambda: not hutch.guests())
    told = [host.result(each) for each in [host.begin("list_dir") for _ in range(4)]]
    assert sum("new sandbox" in text_of(each) for each in told) == 1
    assert host.sh("ls") == "kept\n"
    assert host.finish().code == 0


@on("native")
def test_a_slow_pull_holds_up_only_calls_and_its_failure_is_in_the_result(hutch):
    may_answer = threading.Event()

    def refuse_at_length(request):
        may_answer.wait(PATIENCE_S)
        return Reply(404, b"{}")

    with MockRegistry() as registry:
        registry.rule = refuse_at_length
        host = Host(hutch, "--image", f"{registry.host}/slow:1")
        call = host.begin("list_dir")
        assert eventually(lambda: registry.requests)
        assert host.ask("tools/list")["result"]["tools"]
        assert host.unread == []
        may_answer.set()
        result = host.result(call)
    assert result["isError"]
    assert "the sandbox did not start" in text_of(result)
    assert "slow:1" in text_of(result)


def test_a_start_outlives_a_cancelled_call_and_a_failed_one_is_tried_again(hutch):
    host = Host(hutch, "--setup", f"test -e ready && echo once >>log && {{ {UNTIL_GO}; }}")
    assert "--setup failed" in host.sh("true")
    hutch.write("ready", "")
    impatient = host.begin("bash", command="echo ran >>log")
    hutch.await_file("began")
    host.cancel(impatient)
    host.ask("ping")
    hutch.write("go", "")
    assert host.sh("cat log") == "once\n"


def test_a_second_start_copies_the_project_as_it_is_by_then(hutch):
    host = Host(hutch, "--mount", "copy", "--setup", "test -e ready")
    assert "--setup failed" in host.sh("true")
    hutch.write("ready", "")
    assert host.sh("ls; touch new") == "ready\n"
    assert hutch("apply").code == 0
    assert hutch.read("new") == b""


def test_started_at_home_it_shares_nothing_and_says_how_to(hutch):
    hutch.write(hutch.root / "home" / "private", "")
    for folder in ("/", hutch.env["HOME"]):
        host = Host(hutch, cwd=folder)
        assert "-w FOLDER" in host.greeting["instructions"]
        assert host.sh("ls -A") == "[no output]"
    refused = hutch("mcp", "-w", "missing")
    assert (refused.code, refused.out) == (2, "")
    assert "missing" in refused.err


def test_the_config_chooses_tools_and_ask_fails_closed(hutch):
    hutch.write(hutch.root / "pdf/SKILL.md", "---\ndescription: Fill forms\n---\nUse a pen.\n")
    hutch.write(
        ".hutch/config.toml",
        'agent.ask = ["bash"]\n[tools.greet]\ndescription = "Greet"\ncommand = "echo hello"\n',
    )
    host = Host(hutch, "--tools", "bash,greet,skill", "--skills", hutch.root / "pdf")
    tools = {each["name"]: each for each in host.ask("tools/list")["result"]["tools"]}
    assert list(tools) == ["bash", "skill", "greet"]
    assert "Fill forms" in tools["skill"]["description"]
    assert "Use a pen." in host.call("skill", name="pdf")
    assert host.call("greet") == "hello\n"
    assert "needs the user's approval" in host.sh("touch ran")
    assert not (hutch.project / "ran").exists()


# From here on, the tests run in a private internet.


@on("native")
def test_a_refusal_says_each_time_how_to_allow_it(internet, hutch):
    host = Host(hutch)
    for _ in range(2):
        told = host.sh(f"{GET} >/dev/null")
        assert f"{WWW}:80 was blocked" in told
        assert f"`--allow {WWW}`" in told
    assert hutch(*told.split("`")[1].split()[1:], cwd="/").code == 0
    assert HELLO in host.sh(GET)


@on("native")
@in_both_eras
def test_the_user_is_asked_through_the_host_and_the_command_runs_once(internet, hutch, version):
    asked = []
    answers = [None, "allow always", "allow always", "refuse"]

    async def elicit(context, params):
        asked.append(params.message)
        answer = answers.pop(0)
        return ElicitResult(action="accept", content={"answer": answer} if answer else {})

    async def play(client):
        async def sh(command):
            return (await client.call_tool("bash", {"command": command})).content[0].text

        assert "rejected" in await sh("echo refused >>log")
        told = await sh(f"echo ran >>log; {GET}; curl -s http://{API}/hello")
        assert HELLO in told
        assert f"{API}:80 was blocked" in told
        assert HELLO in await sh(GET)

    with_sdk(hutch, version, play, "--ask", "bash", elicitation_callback=elicit)
    assert hutch.read("log") == b"ran\n"
    for message, fact in zip(asked, ["echo refused", "echo ran", WWW, API], strict=True):
        assert fact in message


@on("native")
def test_an_open_question_is_withdrawn_by_a_cancel_and_holds_up_no_end(internet, hutch):
    host = Host(hutch, can_ask=True)
    call = host.begin("bash", command=GET)
    question = host.take(method="elicitation/create")
    host.cancel(call)
    assert host.take(method="notifications/cancelled")["params"] == {"requestId": question["id"]}
    assert host.finish().out == ""

    host = Host(hutch, can_ask=True, version=STATELESS)
    assert host.result(host.begin("bash", command=GET))["resultType"] == "input_required"
    assert host.finish().code == 0
