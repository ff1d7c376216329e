"""Long runs, approvals and attachments. The logic has unit tests; these follow it end to end."""

import base64
import json
import signal

import pytest

from lab.images import png
from lab.replies import bash, calls, http_error, say, stall, tool
from lab.terminal import CTRL_C
from lab.turns import Marathon

QUESTION = "Enter rejects: "


def test_many_turns_fit_a_small_window(hutch, model):
    marathon = Marathon(hutch, turns=150)
    marathon.run(window=4096)
    assert not model.overflows
    assert marathon.summaries > 10


def work(model, summary, *ending):
    """Ten long results, then the ending. A request with no tools is for a summary."""
    steps = iter([*(calls(bash(f"yes {n} sheep | head -c 3000")) for n in range(10)), *ending])
    model.script(then=lambda: next(steps) if "tools" in model.last.body else summary())


def test_demands_and_settings_hold_through_compaction_and_a_resume(hutch, model):
    model.window = 4096  # which hutch learns only from a refusal
    schema = hutch.write("schema.json", '{"type": "array", "title": "the flock"}')
    check = "test -e counted || { seq 9000; false; }"
    ending = say("[1]"), calls(bash("touch counted")), say("Ten."), say("[10]")
    work(model, lambda: say("Sheep were seen."), *ending)
    outcome = hutch(
        "run", "--events", "--check", check, "--schema", schema, "--temperature=0.5", "Count."
    )
    result = outcome.events[-1]
    assert (result["status"], result["result"], result["turns"]) == ("done", [10], 14)
    assert len(model.overflows) == 1
    compaction = next(each for each in outcome.events if each["type"] == "compaction")
    assert compaction["method"] == "summary"
    assert compaction["after_tokens"] < 4096 < compaction["before_tokens"]
    assert "compacted the conversation" in outcome.err
    assert {request.body["temperature"] for request in model.requests} == {0.5}

    work(model, lambda: http_error(400, "no summaries today"), say("Done."))
    assert "(digest)" in hutch("run", "--continue", "--context=4096", "Again.").err
    for kept in ("Count.", check, "the flock", "Again."):
        assert kept in model.last.texts("user")[0]


def test_an_interrupt_stops_a_summary(hutch, model):
    def interrupt():
        running.signal(signal.SIGINT)
        return stall()

    work(model, interrupt)
    running = hutch.start("run", "--json", "--context=4096", "-f", "-")
    assert running.finish(b"Count.").verdict == ("interrupted", 130)


def test_a_task_that_cannot_fit_is_never_sent(hutch):
    outcome = hutch("run", "--json", "--context=4096", "Count these sheep. " * 2000)
    assert outcome.verdict == ("model_error", 4)
    assert "the task does not fit the model's context window of 4096" in outcome.json["error"]


def test_a_command_that_keeps_failing_is_named_to_the_model(hutch):
    results = hutch.use(*[bash("echo no; false")] * 3)
    assert ["failed in the same way" in text for text in results] == [False, False, True]


def test_with_no_terminal_calls_to_ask_about_are_rejected(hutch):
    wanted = bash("touch ran"), tool("list_dir"), tool("write_file", path="ran", content="")
    first, listing, last = hutch.use(*wanted, options=("--ask", "bash, write_file"))
    assert "needs the user's approval" in first
    assert "needs the user's approval" in last
    assert "Error" not in listing
    assert not (hutch.project / "ran").exists()

    outcome = hutch.run("--ask", "grep,bsh")
    assert outcome.verdict == ("usage_error", 2)
    assert "did you mean bash?" in outcome.err


def test_a_person_approves_edits_and_rejects(hutch, model):
    long = "echo 1 >>log\n" + "#\n" * 300 + "# \x1b[2K\r the end"
    commands = [long, *(f"echo {n} >>log" for n in range(2, 8))]
    model.script(calls(*map(bash, commands)), say("Done."))
    running, terminal = hutch.on_terminal("run", "--ask=bash", "Count.")
    shown = terminal.expect(QUESTION)
    assert shown.count("| ") == 301
    assert "# ^[[2K^M the end" in shown
    for keys, awaited in [
        ("yes please\n", QUESTION),
        ("y\n", QUESTION),
        ("no, two is even\n", QUESTION),
        ("\n", QUESTION),
        ("e\n", "new command"),
        ("echo four >>log\n", "echo four >>log\r\n"),
        ("", QUESTION),
        ("y\n", QUESTION),
        ("always\n", "Done."),
    ]:
        terminal.type(keys)
        terminal.expect(awaited)
    assert running.wait() == 0
    assert hutch.read("log").split() == [b"1", b"four", b"5", b"6", b"7"]
    results = model.last.texts("tool")
    assert results[1].endswith("rejected this call, and said: two is even")
    assert results[2].endswith("rejected this call")
    assert 'It ran with: {"command":"echo four >>log"}' in results[3]
    assert json.loads(model.last.calls[3]["function"]["arguments"]) == {"command": commands[3]}
    assert terminal.modes() == terminal.first_modes


def test_ctrl_c_at_the_question_runs_nothing_and_keeps_the_conversation(hutch, model):
    model.script(calls(bash("touch ran")), say("Understood."))
    running, terminal = hutch.at_plain_prompt("--ask=bash")
    terminal.type("Go.\n")
    terminal.expect(QUESTION)
    terminal.type(CTRL_C)
    terminal.expect("> ")
    terminal.type("Never mind.\nexit\n")
    assert running.wait() == 0
    assert "not run" in model.last.texts("tool")[0]
    assert not (hutch.project / "ran").exists()


def test_attached_text_reads_the_same_in_every_encoding(hutch, model):
    text = "Café “Noël” costs 5 €.\n\tIt is so.\n"
    encodings = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
    for name in encodings:
        hutch.write(name, text.replace("\n", "\r\n").encode(name))
    hutch.write("damaged", "é é ".encode() + b"\xff")
    model.script(say("Done."))
    options = [f"--attach={name}" for name in [*encodings, "damaged", "-"]]
    outcome = hutch("run", *options, "Read.", stdin=text.encode())
    (sent,) = model.last.texts("user")
    assert sent.count(f"<file>\n{text}</file>") == len(encodings) + 1
    assert "é é \ufffd" in sent
    assert sent.endswith("Read.")
    assert "cp1252 is not UTF-8, so it is read as Windows-1252" in outcome.err


@pytest.mark.parametrize("folder", ["/dev/fd", "/proc/self/fd"], ids=["bash", "zsh"])
def test_a_pipe_is_attached_by_the_name_that_a_shell_gives_it(hutch, model, folder):
    model.script(say("Done."))
    assert hutch("run", f"--attach={folder}/0", "Read.", stdin=b"piped\n").code == 0
    assert "<file>\npiped\n</file>" in model.last.texts("user")[0]


def test_a_dry_run_reads_what_is_in_shared_memory_as_any_file(hutch):
    outcome = hutch("run", "--dry-run", f"--attach=/dev/shm/{hutch.root.name}/absent", "Read.")
    assert (outcome.code, "No such file" in outcome.err) == (2, True)


def test_an_attached_image_is_sent_and_an_attachment_is_cut_before_the_task_is(hutch, model):
    model.window = 4096
    hutch.write("picture", png(40, 30))
    hutch.write("book", "Once upon a time. " + "And then more. " * 9000 + "The end.")
    model.script(say("Done."))
    outcome = hutch.run("--context=4096", "--attach=picture", "--attach=book")
    sent = json.dumps(model.last.messages)
    for kept in (base64.b64encode(png(40, 30)).decode(), "Once upon", "The end.", "Do the task."):
        assert kept in sent
    assert "some were shortened" in outcome.err


def test_what_cannot_be_attached_is_a_usage_error(hutch):
    hutch.write("program", b"\x7fELF\2\1\1" + bytes(100))
    hutch.write("cut.png", png(9, 9)[:-5])
    hutch.write("huge", b"a" * (4 * 2**20 + 1))
    (hutch.project / "planted").symlink_to(hutch.write(hutch.root / "private", "mine"))
    for name, cause in {
        "absent": "No such file",
        ".": "Is a directory",
        "program": "neither text nor",
        "cut.png": "cut short",
        "huge": "limit of 4 MiB",
        "planted": "link in the project",
    }.items():
        outcome = hutch.run("--attach", name)
        assert outcome.verdict == ("usage_error", 2)
        assert cause in outcome.json["error"]
