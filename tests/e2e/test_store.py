"""Conversations are stored, resumed, listed, exported and removed."""

import re
import stat
from datetime import datetime

import pytest

from lab.marks import on
from lab.replies import bash, calls, http_error, say
from lab.store import (
    FIXTURES,
    change_store,
    exported,
    install_fixture,
    listed,
    store_bytes,
    store_path,
    stored_messages,
)

pytestmark = on("native-user")


def converse(hutch, *options, task="Do the task."):
    """Returns the conversation's id."""
    hutch.model.script(say("Done."))
    outcome = hutch("run", "--json", *options, task)
    assert outcome.code == 0, outcome
    return outcome.json["session"]


def test_a_resumed_conversation_has_its_past_and_hears_of_its_new_sandbox(hutch, model):
    model.script(calls(bash("echo one")), say("First."))
    session = hutch("run", "--json", "Begin here.\nAnd more.").json["session"]
    sent = model.last.messages
    assert "resumed" not in sent[1]["content"]

    assert converse(hutch, "--resume", session[:3].upper(), task="Go on.") == session
    *past, answer, prompt = model.last.messages
    assert (past, answer["content"]) == (sent, "First.")
    assert re.match(r"(?s).*new sandbox\. Lost: running processes.*Go on\.$", prompt["content"])

    converse(hutch, "-w", hutch.mkdir("other"))
    model.script(http_error(400, "no more"))
    assert hutch("--continue", stdin=b"Third.\n").code == 4
    assert len(model.last.texts("user")) == 3

    (summary,) = listed(hutch)
    assert [each["id"] for each in listed(hutch, "--all")][::2] == [session]
    assert [summary[key] for key in ("title", "status", "messages", "project")] == [
        *("Begin here.", "model_error", 10, str(hutch.project))
    ]
    assert summary["usage"]["total_tokens"] == 321
    assert re.search(rf"{session} .* model_error +10 +Begin here\.\n", hutch("session", "list").out)
    first, _, last = hutch("session", "show", "--json").json["runs"]
    assert (first["status"], first["system_prompt"]) == ("done", sent[0]["content"])
    assert first["tools"] == [each["function"] for each in model.requests[0].body["tools"]]
    assert first["sandbox"] == {"runtime": "native", "image": "host"}
    assert "no more" in last["error"]


def test_another_folder_or_model_is_named_and_the_conversation_moves(hutch, model):
    session, other = converse(hutch), hutch.mkdir("other")
    model.models.append("second")
    model.script(say("Done."))
    told = hutch.run("--resume", session, "-w", other, "-m", "second").err
    assert "model was scripted-model, and is now second" in told
    assert f"project was {hutch.project}, and is now {other}" in told
    assert "another folder" in model.last.texts("user")[-1]
    assert listed(hutch) == []
    assert [each["model"] for each in listed(hutch, "-w", other)] == ["second"]


def test_what_names_no_one_conversation_is_refused(hutch):
    assert hutch.run("--continue").verdict == ("usage_error", 2)
    assert (listed(hutch), list(hutch.home.iterdir())) == ([], [])
    install_fixture(hutch)
    change_store(
        hutch,
        "INSERT INTO conversation (id, title, created_ms, updated_ms, project, model, runtime,"
        " image) VALUES ('k3aaaa', '', 0, 0, '', '', '', '')",
    )
    for options, words in [
        (["--resume=k3"], "could be k3aaaa or k3f9x2"),
        (["--resume=%"], "no conversation has"),
        (["--resume=k3f", "--continue"], "give one"),
        (["--continue"], f"no conversation is stored for {hutch.project}"),
    ]:
        outcome = hutch.run(*options)
        assert (outcome.code, outcome.json["session"]) == (2, None)
        assert words in outcome.err
    assert hutch("session", "rm", "k3f", "zz").code == 1
    assert [hutch("session", *words).code for words in (["rm"], ["show", "--all"], [])] == [2] * 3
    assert len(listed(hutch, "--all")) == 2


def test_a_conversation_has_one_writer_and_an_empty_one_leaves_nothing(hutch, model):
    assert hutch().code == 0
    assert listed(hutch) == []
    model.script(say("Hello."))
    running = hutch.start(umask=0)
    running.type(b"Hi.\n")
    running.expect("Hello.")
    (summary,) = listed(hutch)
    assert summary["status"] == "running"
    for refused, code in (hutch.run("--continue"), 2), (hutch("session", "rm", summary["id"]), 1):
        assert (refused.code, "in use by another hutch" in refused.err) == (code, True)

    folder = store_path(hutch).parent
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())}
    files = "store.db", "store.db-wal", "store.db-shm", "store.lock"
    assert modes == {"conversations": 0o700} | dict.fromkeys(files, 0o600)

    assert running.finish().code == 0
    assert hutch("--continue").code == 0
    assert [run["status"] for run in exported(hutch, summary["id"])["runs"]] == ["done"]


def test_nothing_is_kept_when_that_is_asked(hutch, model):
    converse(hutch, "--no-store")
    hutch.env["HUTCH_STORE"] = "off"
    converse(hutch)
    assert [path.name for path in hutch.home.rglob("*")] == ["snapshots"]
    install_fixture(hutch)
    converse(hutch, "--resume=k3f9x2")
    assert "Twelve." in model.last.texts("assistant")
    assert len(stored_messages(hutch, "k3f9x2")) == 6


def test_only_a_conversation_loads_sqlite(hutch, model):
    running = hutch.start("exec", "--", "sh", "-c", "echo up; cat")
    running.expect("up")
    assert not any("sqlite" in each.read("maps") for each in hutch.own()[:2])
    running.finish()
    loaded = []

    def look():
        loaded.extend("sqlite" in each.read("maps") for each in hutch.own()[:2])
        return say("Done.")

    model.script(look)
    hutch.run()
    assert loaded == [True, False]


def test_no_sandbox_sees_the_store(hutch):
    path = store_path(hutch)
    options = "-w", str(hutch.root), "--mount=rw", f"--volume={hutch.home}:/own"
    (seen,) = hutch.use(bash("find /workspace /own -name 'store.*' | wc -l"), options=options)
    assert (seen.strip(), path.exists()) == ("0", True)
    for way in f"--volume={path}:/db", f"--volume={path.parent}:/db:ro", f"-w{path.parent}":
        outcome = hutch.sh("echo inside", way)
        assert (outcome.out, "no sandbox may see" in outcome.err) == ("", True)

    path.parent.rename(hutch.project / "exposed")
    path.parent.symlink_to(hutch.project / "exposed")
    assert hutch.run().verdict == ("store_error", 6)


def test_no_key_secret_or_password_is_stored_wherever_it_turns_up(hutch, model):
    key, secret, password = "sk-key-0123456789", 'tok"en-98765', "pass/word"
    hutch.env |= {"HUTCH_API_KEY": key, "TOKEN": secret, "no_proxy": "127.0.0.1"}
    hutch.env["https_proxy"] = "http://me:pass%2Fword@127.0.0.1:1"
    pasted = f"<{key} {secret} {password}>"
    hutch.write(".env", pasted)
    model.script(calls(bash(f"cat .env # {pasted}")), http_error(400, pasted))
    outcome = hutch("run", "--json", "--secret=TOKEN@api.example.test", pasted)
    assert pasted in model.last.texts("tool")[0]

    prompt, reply, result = stored_messages(hutch, outcome.json["session"])
    starred = re.sub(r"[^<> ]", "*", pasted)
    for text in prompt["text"], reply["calls"][0]["arguments"]["command"], result["text"]:
        assert starred in text
    assert not re.search(rb"0123456789|en-98765|pass(/|%2F)word", store_bytes(hutch))


def test_what_is_removed_is_gone_from_every_file(hutch, model):
    model.script(say("Hello."))
    bystander = hutch.start()  # keeps the log from being deleted
    bystander.type(b"Hi.\n")
    bystander.expect("Hello.")
    session = converse(hutch, task="private-words " * 2000)
    assert b"private-words" in store_bytes(hutch)
    assert hutch("session", "rm", session).code == 0
    assert b"private-words" not in store_bytes(hutch)
    model.script(say("Still here."))
    assert bystander.finish(b"Again.\n").code == 0
    assert [each["messages"] for each in listed(hutch)] == [5]


def outside_fences(markdown):
    """By CommonMark's rules."""
    fence, lines = "", []
    for line in re.split(r"\r\n|\r|\n", markdown):
        found = re.fullmatch(r" {0,3}(`{3,}|~{3,})\s*", line)
        if found and (not fence or found[1].startswith(fence)):
            fence = "" if fence else found[1]
        elif not fence:
            lines.append(line)
    assert not fence
    return "\n".join(lines)


def test_what_a_model_wrote_is_shown_as_text(hutch, model):
    nasty = "\x1b]0;title\x07\x9b2J\n```\n# loose\n`````\r```\r# loose\n~~~\n# loose"
    model.script(calls(bash(f"printf '{nasty}'")), say(nasty))
    hutch("run", "\x1b[31m<img src=x> [a](b)")
    for words in ["list"], ["show"], ["export"], ["export", "--json"], ["export", "--format=atif"]:
        outcome = hutch("session", *words)
        assert (outcome.code, re.search("[\x07\x1b\x9b\r]", outcome.out)) == (0, None)
    assert "    ^[]0;title^G<U+009B>2J\n" in hutch("session", "show").out
    markdown = hutch("session", "export").out
    assert markdown.count("# loose") == 9
    assert not re.search(r"loose|[^\\][<\[]", outside_fences(markdown))


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.iterdir()))
def test_each_released_version_opens_and_resumes_from_its_last_compaction(hutch, model, name):
    install_fixture(hutch, name)
    assert [each["status"] for each in listed(hutch, "--all")] == ["killed"]
    assert converse(hutch, "--resume=k3f9x2") == "k3f9x2"
    assert model.last.texts("user")[0] == "Count the lines\n\nSo far: there are twelve."
    assert [call["id"] for call in model.last.calls] == ["call_b"]
    assert "12 notes" in hutch("session", "show").out
    assert [run["status"] for run in exported(hutch, "k3")["runs"]] == ["done", "killed", "done"]


def test_a_trajectory_keeps_the_rules_of_atif(hutch):
    install_fixture(hutch)
    converse(hutch, "--resume=k3f9x2")
    trajectory = exported(hutch, "k3f9x2", "atif")
    steps = trajectory["steps"]
    assert set(trajectory) == {
        *("schema_version", "session_id", "agent", "steps", "final_metrics", "extra")
    }
    assert set(trajectory["agent"]) == {"name", "version", "model_name", "tool_definitions"}
    assert "".join(step["source"][0] for step in steps) == "suasauassua"
    for number, step in enumerate(steps, 1):
        known = {"step_id", "timestamp", "source", "message", "observation", "extra"}
        if step["source"] == "agent":
            known |= {"model_name", "reasoning_content", "tool_calls", "metrics"}
        assert (step["step_id"], set(step) - known, type(step["message"])) == (number, set(), str)
        datetime.strptime(step["timestamp"], "%Y-%m-%dT%H:%M:%S.%f%z")
        ids = [None, *(call["tool_call_id"] for call in step.get("tool_calls", []))]
        for result in step.get("observation", {}).get("results", []):
            assert result.get("source_call_id") in ids
    assert steps[2]["tool_calls"][0]["arguments"] == {"command": "wc -l notes"}
    assert steps[2]["observation"]["results"][0]["content"] == "12 notes"
    assert steps[3]["observation"]["results"] == [{"content": "So far: there are twelve."}]
    assert list(trajectory["final_metrics"].values()) == [500, 35, 64, 11]
