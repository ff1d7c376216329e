"""Where the loop, the store, the tools and the extensions meet."""

import base64
import contextlib
import json
import os
import signal
import sqlite3

from lab import anthropic
from lab.images import png
from lab.marks import on
from lab.replies import bash, calls, fragment, http_error, say, stall, tool, turn
from lab.store import change_store, exported, store_bytes, store_path, stored_messages
from lab.wait import eventually, read_until

pytestmark = on("native-user")

FILLER = bash("yes sheep | head -c 3000")


def work(model, *steps, summary=lambda: say("Notes.")):
    """A request with no tools is for a summary."""
    rest = iter(steps)
    model.script(then=lambda: next(rest) if "tools" in model.last.body else summary())


def fill(turns):
    return [calls(FILLER) for _ in range(turns)]


def test_instructions_count_towards_the_window_from_the_first_request(hutch, model):
    model.window = 4096
    hutch.write("rules", "Count the sheep, and then count them again. " * 135)
    hutch.write("book", "Once upon a time there was a shepherd. " * 215)
    work(model, say("Done."))
    assert hutch.run("--context=4096", "--instructions=rules", "--attach=book").code == 0
    assert not model.overflows


def test_a_folders_guide_comes_again_after_a_compaction_and_once_among_reads(hutch, model):
    hutch.write("AGENTS.md", "A rule of the project.\n" * 400)
    hutch.write("web/AGENTS.md", "Rule of web.")
    hutch.write("web/page", "text")
    reads = [tool("read_file", path="web/page")] * 3
    model.window = 4096
    job = calls(bash("echo up; cat", background=True))
    send = calls(tool("job", action="send", input=42))
    work(model, job, calls(*reads), *fill(6), calls(*reads), send, say("Done."))
    outcome = hutch.run("--context=4096")
    assert (outcome.code, model.overflows) == (0, [])
    results = [each["text"] for each in stored_messages(hutch, outcome.json["session"])]
    assert sum("Rule of web." in text for text in results) == 2
    assert "42" in results[-2]
    assert "* job send" in outcome.err


def test_resumes_do_not_fill_a_small_window_with_old_sandboxes(hutch, model):
    for number in range(40):
        hutch.write(f"a-file-with-quite-a-long-name-{number}.txt", "")
    model.window = 4096
    model.script(then=say("Done."))
    hutch("run", "Step 0.")
    for number in range(1, 6):
        outcome = hutch("run", "--continue", "--context=4096", f"Step {number}.")
        assert (outcome.code, "shortened" in outcome.err) == (0, False)
    sent = "".join(model.last.texts("user"))
    assert all(f"Step {number}." in sent for number in range(6))
    assert sent.endswith("\nThe task:\nStep 5.")


def test_a_kill_during_a_summary_loses_no_image_skill_or_thinking(hutch, model):
    def kill():
        running.signal(signal.SIGKILL)
        return stall()

    def thoughtful(*blocks):
        return anthropic.turn(anthropic.thinking("Hm."), *blocks)

    picture = base64.b64encode(png(40, 30))
    hutch.write("picture", png(40, 30))
    hutch.write(".agents/skills/a/SKILL.md", "---\nname: a\ndescription: A.\n---\nCount twice.\n")
    options = "--provider=anthropic", "--context=4096"
    steps = [thoughtful(FILLER) for _ in range(20)]
    work(model, thoughtful(tool("skill", name="a")), *steps[:8], summary=kill)
    running = hutch.start("run", *options, "--attach=picture", "-f", "-")
    assert running.finish(b"Count.").code == -signal.SIGKILL

    for part in steps[8:], []:
        work(model, *part, thoughtful("Done."), summary=lambda: anthropic.turn("Notes."))
        outcome = hutch.run("--continue", *options)
        assert outcome.code == 0
        for kept in picture, b"Count twice.", b"Count.", anthropic.sign("Hm.").encode():
            assert kept in model.last.raw
    session = outcome.json["session"]
    assert json.dumps(exported(hutch, session)).count(picture.decode()) > 3
    assert store_bytes(hutch).count(picture) == 1

    change_store(hutch, "DELETE FROM image")
    assert "is damaged" in hutch.run("--continue", *options).json["error"]


def test_a_secret_is_not_attached_and_no_cut_leaves_a_piece_of_it_in_the_store(hutch, model):
    secret = "QZQZ" + "x7Kp2" * 8 + "JVJV"
    hutch.env |= {"TOKEN": secret, "HUTCH_API_KEY": "lm-studio"}
    hutch.write("log", f"lm-studio sent {secret}")
    hutch.write("many", f"{secret}\n" * 40)
    reads = [calls(bash("cat many")) for _ in range(4)]
    work(model, *reads, say("Done."), summary=lambda: http_error(400, "no summaries"))
    outcome = hutch.run("--context=4096", "--secret=TOKEN@api.example.test", "--attach=log")
    assert f"lm-studio sent {'*' * len(secret)}" in model.requests[0].texts("user")[0]
    assert "the model gets stars" in outcome.err
    stored = store_bytes(hutch)
    assert b"cut to fit" in stored
    assert [piece for piece in (b"QZ", b"JV", b"x7Kp2") if piece in stored] == []


def test_asking_about_bash_covers_what_is_typed_into_a_job(hutch, model):
    send = tool("job", action=" Type ", input="touch ran")
    model.script(calls(bash("sh", background=True), tool("job", action="list"), send), say("Done."))
    running, terminal = hutch.on_terminal("run", "--ask=bash", "Work.")
    terminal.expect("run it?")
    terminal.type("y\n")
    terminal.expect("touch ran")
    terminal.expect("run it?")
    terminal.type("n\n")
    assert running.wait() == 0
    assert "rejected" in model.last.texts("tool")[-1]
    assert not (hutch.project / "ran").exists()


def test_no_arguments_make_a_conversation_unreadable(hutch, model):
    values = "[" * 2046 + "]" * 2046, "1.7976931348623157e308"
    odd = [fragment("list_dir", f'{{"a": {x}}}', index=i, id=f"c{i}") for i, x in enumerate(values)]
    model.script(turn(*odd, finish_reason="tool_calls"), then=say("Done."))
    hutch.run()
    assert hutch.run("--continue").verdict == ("done", 0)


def test_a_user_with_no_home_can_work_and_is_told_that_nothing_is_stored(hutch, model):
    hutch.unset("HUTCH_HOME")
    model.script(then=say("Done."))
    for home in hutch.mkdir(hutch.root / "locked", mode=0o500), "/dev/null":
        hutch.env["HOME"] = str(home)
        outcome = hutch.run()
        assert (outcome.code, "this conversation is not stored" in outcome.err) == (0, True)


def test_a_wait_for_a_locked_store_is_announced(hutch, model):
    model.script(then=say("Done."))
    hutch.run()
    with contextlib.closing(sqlite3.connect(store_path(hutch))) as other:
        other.execute("BEGIN IMMEDIATE")
        running = hutch.start("run", "Work.")
        read_until(running.process.stderr.fileno(), b"another program that has locked", b"")
    assert running.finish().code == 0


def test_reads_that_lose_their_sandbox_are_each_answered(hutch, model):
    def lose():
        hutch.guests()[0].kill()
        assert eventually(lambda: not hutch.guests())
        return calls(*reads)

    hutch.write("web/AGENTS.md", "Rule of web.")
    reads = [tool("list_dir", path="web")] * 10
    model.script(lose, calls(*reads), say("Done."))
    assert hutch.run().code == 0
    results = model.last.texts("tool")
    assert "new sandbox" in results[0]
    assert all("not run" in text for text in results[1:10])
    assert "".join(results[10:]).count("Rule of web.") == 1


def test_an_interrupt_among_reads_leaves_a_conversation_that_resumes(hutch, model):
    def freeze():
        os.kill(hutch.guests()[0].pid, signal.SIGSTOP)
        return calls(*[tool("list_dir")] * 10)

    model.script(freeze, say("Done."))
    running = hutch.start("run", "--events", "Work.")
    running.expect('"tool_call"')
    os.kill(running.process.pid, signal.SIGINT)
    assert running.finish().code == 130
    assert hutch.run("--continue").code == 0
    assert [text[:5] for text in model.last.texts("tool")] == ["Error"] * 10
