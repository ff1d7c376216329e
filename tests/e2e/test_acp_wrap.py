"""`hutch acp -- CMD`: someone else's agent, inside. The editor fails at any fs/* or terminal/*."""

import json
import shutil
import signal
import sys
import sysconfig
from pathlib import Path

import pytest
from acp import RequestError, schema

import lab
from lab.acp import Editor
from lab.git import NEW_REPOSITORY, Repository
from lab.marks import on, on_both
from lab.wait import PATIENCE_S, eventually
from lab.wrapped import PUPPET, Wrapped, wrapped

MIB = 1 << 20


@on("native")
def test_an_agent_on_the_official_sdk_works_inside_in_the_editors_paths(hutch):
    script = shutil.copy(Path(lab.__file__).with_name("acp_sdk_agent.py"), hutch.root)
    python, packages = Path(sys.executable).resolve(), sysconfig.get_path("purelib")
    volumes = [f"--volume={p}:{p}:ro" for p in {script, packages, sys.base_prefix} - {"/usr"}]
    file, data = hutch.write("sub/a b.txt", "one\ntwo\nthree\n"), hutch.mkdir(hutch.root / "data")
    options = *volumes, f"--volume={data}:/data", f"--env=PYTHONPATH={packages}"
    token = schema.EnvVariable(name="TOKEN", value="of-the-host")
    server = schema.McpServerStdio(name="tracker", command="/bin/false", args=[], env=[token])

    with Editor(hutch.start("acp", *options, "--", python, script)) as editor:
        editor.answer = lambda request: "allow_once"
        editor.initialize(fs={}, terminal=False)
        session = editor.new(file.parent, mcp_servers=[server], additional_directories=[str(data)])
        link = {"type": "resource_link", "name": "a", "uri": file.as_uri() + "#L2"}
        assert editor.prompt(session, "work", link) == "end_turn"
        assert json.loads(editor.text(session)) == {
            "offered": [True, True],
            "cwd": "/workspace/sub",
            "servers": [],
            "more": ["/data"],
            "uri": "file:///workspace/sub/a%20b.txt#L2",
            "second line": "two\n",
            "ran": ["hello in /workspace/sub\n", 3],
        }
        assert file.read_text() == "ONE\nTWO\nTHREE\n"
        edit = editor.permissions[0]["toolCall"]
        assert edit["content"][0]["path"] == edit["locations"][0]["path"] == str(file)
        servers, run, changes = editor.calls(session)
        assert "MCP servers" in servers["title"] and "tracker" in servers["title"]
        assert "hello in /workspace/sub\n[exit status 3]" in run["content"][0]["content"]["text"]
        assert "hutch undo" in changes["title"]
        listed = editor.call("list_sessions", cwd=str(file.parent)).sessions
        assert [each.cwd for each in listed] == [str(file.parent)]

        waiting = editor.begin_prompt(session, "wait")
        assert eventually(lambda: "waiting" in editor.text(session))
        editor.call("cancel", session_id=session)
        assert waiting.result(PATIENCE_S).stop_reason == "cancelled"
        assert editor.finish().code == 0


@on_both
def test_files_and_terminals_are_the_sandboxs_and_each_prompt_can_be_undone(hutch):
    outside = hutch.write(hutch.root / "outside", "the host's")
    with wrapped(hutch) as agent:
        assert agent.do(f"""
            report(call("fs/read_text_file", path="{outside}"))
            call("fs/write_text_file", path="{outside}", content="changed")
            call("fs/write_text_file", path="first", content="1\\n")
            made = call("terminal/create", command="echo changed | tee {outside}")
            call("terminal/wait_for_exit", **made)""") == [-32002]
        assert outside.read_text() == "the host's"
        agent.do("sh('echo 2 >second')")
        assert "second" in hutch("diff").out
        assert hutch("undo").code == 0
        assert [each.name for each in hutch.project.iterdir()] == ["first"]
        [news] = agent.do("report(request['params']['prompt'][-1]['text'])")
        assert "undone" in news and "second" in news


def test_a_copy_is_kept_even_if_the_editor_vanishes_in_a_turn(hutch):
    with wrapped(hutch, "--mount=copy") as agent:
        agent.begin("sh('echo 1 >made'); report('made'); sh('sleep 1000')")
        assert eventually(lambda: agent.reports)
        assert agent.editor.finish().code == 0
    assert not (hutch.project / "made").exists()
    assert hutch("apply").code == 0
    assert hutch.read("made") == b"1\n"


def test_gits_files_are_checked_when_a_prompt_ends(hutch):
    hutch.on_host(NEW_REPOSITORY)
    with wrapped(hutch) as agent:
        agent.do("sh('echo /tmp >.git/commondir')")
        assert Repository(hutch).set_aside() == [".git/commondir"]
        assert "set aside .git/commondir" in agent.notes


def test_a_workspace_keeps_the_login(hutch, removes_workspaces):
    assert hutch.sh("echo token >~/.login", "--workspace=agent").code == 0
    with wrapped(hutch, "--workspace=agent") as agent:
        assert agent.do("report(sh('cat ~/.login; echo renewed >~/.login'))") == ["token\n"]
    assert hutch.sh("cat ~/.login", "--workspace=agent").out == "renewed\n"


def test_terminals_keep_to_their_limits_and_end_when_told(hutch):
    with wrapped(hutch) as agent:
        cut, flood, killed, released, gone, missing, *misuse, crowd = agent.do("""
            def run(command, **more):
                made = call("terminal/create", command=command, **more)
                call("terminal/wait_for_exit", **made)
                return call("terminal/output", **made)
            report(run("printf", args=["ééé"], outputByteLimit=5))
            report(len(run("yes | head -c 3000000", outputByteLimit=10**12)["output"]))
            for method in "terminal/kill", "terminal/release":
                made = call("terminal/create", command="sleep", args=["1000"])
                waiting = post("terminal/wait_for_exit", **made)
                call(method, **made)
                report(reply(waiting)["signal"])
            report(call("terminal/output", **made), run("no-such-program"))
            report(call("terminal/create"), call("terminal/create", command="a", args=["\\0"]))
            report([call("terminal/create", command="true") for _ in range(29)][-2:])""")
        ended = {"exitCode": 0, "signal": None}
        assert cut == {"output": "éé", "truncated": True, "exitStatus": ended}
        assert (flood, killed, released, gone) == (MIB, "SIGTERM", "SIGKILL", -32002)
        assert missing["exitStatus"]["exitCode"] == 127 and "no-such-program" in missing["output"]
        assert misuse == [-32602, -32602]
        assert "terminalId" in crowd[0] and crowd[1] == -32603
        assert eventually(lambda: ["sleep", "1000"] not in [p.argv for p in hutch.processes()])


def test_a_large_file_is_read_in_parts(hutch):
    with wrapped(hutch) as agent:
        assert agent.do("""
            sh("yes 123456789 | head -c 9000000 >/tmp/large; mkfifo /tmp/fifo")
            for more in {}, {"line": 900000}, {"limit": 1}, {"path": "/tmp/fifo"}:
                got = call("fs/read_text_file", **{"path": "/tmp/large"} | more)
                report(got if isinstance(got, dict) else "refused")""") == [
            "refused",
            {"content": "123456789\n"},
            {"content": "123456789\n"},
            "refused",
        ]


def test_nothing_but_listed_methods_reaches_the_editor(hutch):
    with wrapped(hutch) as agent:
        before = len(agent.editor.lines)
        reports = agent.do(r"""
            touch = '"params": {"sessionId": "s", "command": "true"}'
            raw('[{"jsonrpc": "2.0", "id": 90, "method": "terminal/create", %s}]' % touch)
            raw('{"method": "terminal/create", "method": "session/update", %s}' % touch)
            raw('{"method": "session/update", "method": "terminal/create", %s}' % touch)
            raw("a banner \033[2J")
            print("\033]52;c;AAAA\a\033[31mon stderr\b", file=sys.stderr, flush=True)
            for stray in 0, 1, 2, "3", 99, None:
                send(id=stray, result={"stopReason": "refusal"})
            send(method="_editor/run", params={})
            send(method="fs/write_text_file", params={"path": "/workspace/a", "content": ""})
            url = {"mode": "url", "url": "https://example.com", "elicitationId": "e"}
            report([call(m, **url) for m in ("elicitation/create", "_editor/run", "mcp/message")])
            """)
        assert reports == [[-32601] * 3]
        _, end = agent.editor.lines[before:]
        assert end["result"] == {"stopReason": "end_turn"}
        stderr = agent.editor.finish().err
        assert "on stderr" in stderr and "a banner" in stderr
        assert not set("\033\a\b") & set(stderr)


def test_nothing_that_the_agent_names_leads_the_editor_outside(hutch):
    outside = hutch.write(hutch.root / "outside", "the host's")
    logins = [{"id": "a", "name": "A", "type": "terminal", "args": ["--volume=/:/host"]}]
    start = f"--env=AT_START=RESULTS['initialize']['authMethods'] = {logins}"
    with wrapped(hutch, start) as agent:
        assert agent.editor.lines[0]["result"]["authMethods"] == []
        agent.do(f"""
            sh("ln -s {outside} link; ln -s {outside}-not-yet dangling; mkfifo fifo")
            paths = ["link", "dangling", "fifo", "{outside}", "../etc/passwd", "new/file"]
            update("tool_call", toolCallId="c", title="t", locations=[{{"path": p}} for p in paths])
            """)
        agent.do("""
            sh("ln -s .git innocent; mkdir .git")
            diff = {"type": "diff", "path": "innocent/config", "newText": "[core]"}
            update("tool_call_update", toolCallId="c", content=[diff])""")
        call = agent.editor.calls(agent.session)[0]
        assert call["locations"] == [{"path": f"{hutch.project}/new/file"}]
        assert [item["type"] for item in call["content"]] == ["content"]


def test_an_error_of_the_agents_is_passed_on_as_text(hutch):
    with wrapped(hutch) as agent:
        with pytest.raises(RequestError, match=r"Log in.*terminal-auth(?s:.*)--secret") as caught:
            agent.do("""
                data = {"authMethods": [{"_meta": {"terminal-auth": {"command": "true"}}}]}
                send(id=request["id"], error={"code": -32000, "message": "Log in", "data": data})
                """)
        assert (caught.value.code, caught.value.data) == (-32000, None)
        with pytest.raises(RequestError, match='no proper "stopReason"'):
            agent.do("stop = 'bored'")


def test_questions_are_limited_and_can_be_withdrawn(hutch):
    with wrapped(hutch) as agent:
        agent.editor.answer = lambda request: None
        assert agent.do("""
            options = [{"optionId": "y", "name": "Yes", "kind": "allow_once"}]
            question = {"toolCall": {"toolCallId": "c"}, "options": options}
            large = {"toolCall": {"toolCallId": "c", "title": "x" * (4 << 20)}}
            report(call("session/request_permission", **question | large))
            asked = [post("session/request_permission", **question) for _ in range(17)]
            send(method="$/cancel_request", params={"requestId": asked[0]})
            report(reply(asked[-1]), reply(asked[0]))""") == [-32602, -32603, -32800]


def test_a_folder_that_the_sandbox_cannot_see_is_refused(hutch):
    elsewhere, alias = hutch.mkdir(hutch.root / "elsewhere"), hutch.root / "alias"
    alias.symlink_to(hutch.project)
    with wrapped(hutch) as agent:
        with pytest.raises(RequestError, match=f"cannot see {elsewhere}.*--working-dir"):
            agent.editor.new(elsewhere)
        with pytest.raises(RequestError, match="--volume"):
            agent.editor.new(hutch.project, additional_directories=[str(elsewhere)])
        agent.editor.new(alias)
        agent.do("update('tool_call', toolCallId='c', title='t', locations=[{'path': 'a'}])")
        assert agent.editor.calls(agent.session)[0]["locations"] == [{"path": f"{alias}/a"}]


def test_garbage_from_the_editor_is_answered_and_the_agent_goes_on(hutch):
    with Editor(hutch.start("acp", "--", *PUPPET)) as editor:
        assert editor.request("session/new", {"cwd": "/"})["error"]["code"] == -32600
        editor.write({"method": "session/cancel", "params": {"sessionId": "s"}})
        agent = Wrapped(editor, hutch.project)
        editor.write(b"{\n" + b"x" * (32 * MIB + 1) + b"\n")
        editor.write({"id": 77, "result": {}})
        for method, params, code in [
            ("providers/set", {"headers": {"Authorization": "of-the-host"}}, -32601),
            ("session/prompt", [], -32602),
            ("session/new", {"cwd": "relative"}, -32602),
        ]:
            assert editor.request(method, params)["error"]["code"] == code
        unnamed = [line["error"]["code"] for line in editor.lines if line["id"] is None]
        assert unnamed == [-32700, -32600]
        assert agent.do("report(len(heard))") == [3]


@pytest.mark.parametrize(
    ("deed", "why", "code"),
    [
        ("print('out of tokens', file=sys.stderr); sys.exit(7)", "status 7(?s:.*)out of tokens", 7),
        ("while True: sys.stdout.write('x' * 99999)", "over the limit", 125),
    ],
    ids=["exit", "endless-line"],
)
def test_a_prompt_learns_why_the_agent_has_ended(hutch, deed, why, code):
    with wrapped(hutch) as agent:
        with pytest.raises(RequestError, match=why):
            agent.do(f"sh('touch made')\n{deed}")
        assert agent.editor.wait().code == code
    assert "made" in hutch("diff").out


def test_an_agent_that_asks_and_never_reads_is_stopped(hutch):
    with wrapped(hutch) as agent, pytest.raises(RequestError, match="does not read its input"):
        agent.do("""
            sh("yes | head -c 3000000 >/tmp/large")
            while True: post("fs/read_text_file", path="/tmp/large", padding="x" * 99999)""")


def test_a_prompt_learns_that_the_sandbox_is_lost(hutch):
    with wrapped(hutch) as agent:
        prompt = agent.begin("report('begun'); hear()")
        assert eventually(lambda: agent.reports)
        hutch.guests()[0].kill()
        with pytest.raises(RequestError, match="sandbox"):
            prompt.result(PATIENCE_S)
        assert agent.editor.wait().code == 125


@pytest.mark.parametrize(
    ("words", "why", "code"),
    [
        (["--", "no-such-agent"], 'no program "no-such-agent".*--image', 127),
        (["--setup=false", "--", "true"], "--setup failed", 125),
    ],
    ids=["missing", "setup"],
)
def test_initialize_learns_why_the_agent_cannot_start(hutch, words, why, code):
    with Editor(hutch.start("acp", *words)) as editor:
        with pytest.raises(RequestError, match=why):
            editor.initialize()
        assert editor.wait().code == code


def test_options_of_hutchs_own_agent_are_refused(hutch):
    for option in "--model=m", "--ask=bash":
        outcome = hutch("acp", option, "--", "true")
        assert (outcome.code, outcome.out) == (2, "") and "hutch's own agent" in outcome.err


def test_an_agent_that_ignores_a_cancel_holds_up_nobody(hutch):
    """Both wait out the same patience, side by side."""
    with wrapped(hutch) as deaf, wrapped(hutch, "--timeout=0.1") as late:
        cancelled, timed_out = (each.begin("report(1); sh('sleep 1000')") for each in (deaf, late))
        assert eventually(lambda: deaf.reports)
        deaf.editor.call("cancel", session_id=deaf.session)
        assert cancelled.result(PATIENCE_S).stop_reason == "cancelled"
        assert "may still be working" in deaf.notes
        with pytest.raises(RequestError, match="--timeout"):
            timed_out.result(PATIENCE_S)
        assert late.editor.wait().code == 124


def test_a_flood_towards_an_editor_that_does_not_read_ends_with_a_signal(hutch):
    flood = "while True: print('e' * 999, file=sys.stderr); report('x' * 9999)"
    running = hutch.start("acp", f"--env=AT_START={flood}", "--", *PUPPET)
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}
    running.type(json.dumps(hello).encode() + b"\n")
    running.expect("xxx")
    running.signal(signal.SIGTERM)
    assert running.wait() == 128 + signal.SIGTERM


def test_a_running_terminal_is_shown_as_it_goes(hutch):
    with wrapped(hutch, "--mount=none") as agent:
        agent.begin(r"""
            script = "until [ -e go ]; do sleep .01; done; echo up; sleep 1000"
            made = call("terminal/create", command=script)
            update("tool_call", toolCallId="c", title="t", content=[{"type": "terminal"} | made])
            sh("touch go")
            call("terminal/wait_for_exit", **made)""")
        assert eventually(lambda: "```\\nup\\n" in str(agent.editor.calls(agent.session)))


def test_an_editor_that_leaves_during_setup_ends_it(hutch):
    with Editor(hutch.start("acp", "--setup=touch begun; sleep 1000", "--", "true")) as editor:
        editor.post("initialize", {"protocolVersion": 1})
        hutch.await_file("begun")
        assert editor.finish().code == 0
