"""Ten ACP sessions at once in one process. It is meant for a build with ThreadSanitizer too."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

from lab.marks import on
from lab.replies import bash, calls, say, tool
from lab.wait import PATIENCE_S, eventually

SESSIONS = 10


def play(request):
    """The next step of whichever session is asking."""
    prompts = re.findall(r"(Work|Wait|Sum) (\d)", " ".join(request.texts("user")))
    verb, n = prompts[-1]
    results = len(request.texts("tool"))
    if verb == "Wait":
        return calls(bash(f"echo waiting {n}; sleep 600"))
    if verb == "Sum" or results > 4:
        return say("Done ", n)
    return {
        0: calls(tool("write_file", path=f"{n}.txt", content="old\n")),
        1: calls(tool("read_file", path=f"{n}.txt"), tool("grep", pattern="old")),
        3: calls(tool("edit_file", path=f"{n}.txt", old_string="old", new_string=n)),
        4: calls(bash(f"seq 2000; echo {n} >/tmp/own; cat /tmp/own >>{n}.txt")),
    }[results]


@on("native")
def test_ten_sessions_work_at_once(hutch, model, open_editor):
    hutch.env["HUTCH_API_KEY"] = "sk-0123456789abcdef"
    folders = [hutch.project] * 4 + [hutch.mkdir(hutch.root / f"p{n}") for n in range(4, SESSIONS)]
    hutch.write(folders[4] / ".hutch/config.toml", '[sandbox]\nenv = ["TERM"]\n')
    hutch.write(folders[5] / ".hutch/config.toml", '[sandbox]\nmount = "copy"\n')
    model.models.append("other")
    model.script(then=lambda: play(model.current))
    editor = open_editor("--context", "64000")
    editor.answer = lambda request: "allow_always"

    def converse(n):
        session = editor.new(folders[n])
        editor.call("set_session_mode", session_id=session, mode_id=("work", "ask")[n % 2])
        assert editor.prompt(session, f"Work {n}") == "end_turn"
        editor.prompt(session, "/apply" if n == 5 else "/diff")
        pending = editor.begin_prompt(session, f"Wait {n}")
        assert eventually(lambda: f"waiting {n}\\n" in json.dumps(editor.calls(session)[-1]))
        return session, pending

    def go_on(n):
        session, pending = waiting[n]
        editor.call("set_session_mode", session_id=session, mode_id="read-only")
        editor.call("cancel", session_id=session)
        assert pending.result(PATIENCE_S).stop_reason == "cancelled"
        editor.call("list_sessions")
        if n % 3 == 0:
            editor.call("close_session", session_id=session)
            editor.call("load_session", session_id=session, cwd=str(folders[n]), mcp_servers=[])
        editor.call("set_config_option", session_id=session, config_id="model", value="other")
        editor.prompt(session, f"Sum {n}")
        assert editor.text(session).endswith(f"Done {n}")
        if n % 4 == 0:
            editor.call("delete_session", session_id=session)

    with ThreadPoolExecutor(SESSIONS) as pool:
        waiting = list(pool.map(converse, range(SESSIONS)))
        assert sum(each.argv[1:2] == ["keeper"] for each in hutch.processes()) == SESSIONS
        list(pool.map(go_on, range(SESSIONS)))
    for n, folder in enumerate(folders):
        assert (folder / f"{n}.txt").read_text() == f"{n}\n{n}\n"
    assert len(editor.call("list_sessions").sessions) == 7
    assert editor.finish().code == 0
