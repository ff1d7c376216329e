"""The terminal UI in tmux: what a person sees and types."""

import re
import threading

from lab.internet import WWW
from lab.marks import in_both_builds, on, on_both
from lab.replies import bash, calls, delta, http_error, say, stall, tool, turn
from lab.tmux import IDLE, Tmux
from lab.wait import PATIENCE_S

ANSWER = "Type an answer"
WAIT = "touch started; until [ -e go ]; do sleep 0.05; done"


def test_a_turn_is_told_once_and_in_order(hutch, model, tmux):
    hutch.write("notes.txt", "colour = red\n")
    model.script(
        calls(bash("seq 1000 1100")),
        calls(tool("edit_file", path="notes.txt", old_string="red", new_string="blue")),
        turn(delta(reasoning_content="Pondering."), delta(content="It is **blue** now.")),
    )
    tmux.start("--context=32768")
    tmux.send("Make it blue.")
    tmux.expect("tokens in", IDLE)
    told = [
        f"scripted-model · {hutch.place.runtime} (",
        "› Make it blue.",
        "seq 1000 1100",
        "colour = red",
        "colour = blue",
        "Pondering.",
        "It is blue now.",
        "300 tokens in, 21 out",
    ]
    history = tmux.history()
    assert [history.count(each) for each in told] == [1] * len(told), history
    assert sorted(told, key=history.index) == told
    assert "project (rw) · network on request" in history
    assert "1050" not in history
    assert "Esc stops" not in history
    assert re.search(r"out · \d+% of context", history)
    assert tmux.ask("alternate_on") == "0"


def test_escapes_are_shown_as_text_and_no_color_gets_no_styles(hutch, model, tmux):
    title = "\x1b]2;seized\x07"
    hutch.write("trap", f"{title}\x1b[31mred\n")
    model.script(calls(bash("cat trap")), say(f"**Bold** {title[:1]}", title[1:]))
    tmux.start(lead="NO_COLOR=1")
    tmux.send("Ask.")
    assert tmux.expect("tokens in").count("^[]2;seized^G") == 2
    assert tmux.ask("pane_title") != "seized"
    assert "\x1b" not in tmux.screen(colours=True)


def test_text_typed_in_a_turn_is_sent_after_it(hutch, model, tmux):
    model.script(calls(bash(f"echo live-$((6*7)); {WAIT}")), say("One."), say("Two."))
    tmux.start()
    tmux.send("First.")
    tmux.expect("○ Run", "live-42", "Esc stops")
    tmux.send("Second.")
    tmux.expect("next: Second.")
    tmux.type("half a thou")
    tmux.expect("› half a thou")
    hutch.write("go", "")
    tmux.expect("Two.", "› half a thou")
    assert model.last.texts("user")[-1] == "Second."


@on_both
def test_stopping_keeps_the_conversation_and_gives_back_what_was_queued(hutch, model, tmux):
    model.script(
        stall(delta(content="Early words")),
        calls(bash(f"trap '' TERM; {WAIT}")),
        say("Still here."),
    )
    tmux.start()
    tmux.send("First.")
    tmux.expect("Early words")
    tmux.send("Queued.")
    tmux.expect("next: Queued.")
    tmux.press("Escape")
    tmux.expect("Stopped", "› Queued.")
    assert len(model.requests) == 1
    tmux.send("")
    hutch.await_file("started")
    tmux.type("\x03Last.\r")
    tmux.expect("Still here.")
    assert all(each in "".join(model.last.texts("user")) for each in ("First.", "Queued."))


def test_a_failure_is_shown_and_the_conversation_goes_on(model, tmux):
    model.script(http_error(503, "busy", retry_after="0"), http_error(400, "not today"), say("Hi."))
    tmux.start()
    tmux.send("First.")
    tmux.expect("busy", "not today", IDLE)
    tmux.send("Second.")
    tmux.expect("Hi.")


def test_a_paste_is_one_prompt_and_wide_characters_move_the_cursor_twice(model, tmux):
    model.script(say("Got it."))
    tmux.start()
    tmux.paste("one\nexit\n日本語🙂")
    tmux.expect("日本語")
    assert tmux.ask("cursor_x") == "10"
    tmux.send("")
    tmux.expect("Got it.")
    assert model.last.texts("user")[-1].endswith("\none\nexit\n日本語🙂")


def test_resizing_leaves_no_copy_and_eats_no_history(model, tmux):
    model.script(say("\n\n".join(f"kept {number}" for number in range(15))))
    tmux.start()
    tmux.send("Go.")
    tmux.expect("tokens in")
    words = " ".join(f"w{number:03}" for number in range(40))
    tmux.type(words)
    tmux.expect("w039")
    for columns, rows, second_row in [(33, 24, "w006"), (200, 50, "w039"), (48, 16, "w009")]:
        tmux.resize(columns, rows)
        tmux.expect(f"\n  {second_row}")
        history = tmux.history()
        assert re.findall(r"w\d{3}", history) == words.split(), history
        assert history.count("kept") == 15
        assert history.count("tokens in") == 1


@in_both_builds
def test_a_flood_neither_stalls_the_keys_nor_grows_memory(hutch, model, tmux):
    flood = "yes flood | head -c {}"
    model.script(
        calls(bash(f"{flood.format('2M')}; {WAIT}; {flood.format('40M')}; touch full; yes flood"))
    )
    tmux.start()
    tmux.send("Go.")
    hutch.await_file("started")
    before = tmux.client().kibibytes("status", "VmHWM")
    hutch.write("go", "")
    hutch.await_file("full")
    tmux.type("typed meanwhile")
    tmux.expect("› typed meanwhile", "flood")
    assert tmux.client().kibibytes("status", "VmHWM") - before < 16 * 1024
    tmux.press("Escape")
    tmux.expect("Stopped")


def test_a_call_is_approved_edited_and_rejected_in_place(hutch, model, tmux):
    touches = [bash(f"touch {name}") for name in ("once", "wrong", "refused", "always", "unasked")]
    model.script(*map(calls, touches), say("Done."))
    tmux.start("--ask=bash")
    tmux.send("Go.")

    def answer(command, keys):
        tmux.wait_until(lambda screen: ANSWER in screen.partition(command)[2])
        tmux.type(keys)

    answer("touch once", "y\r")
    answer("touch wrong", "e\r")
    tmux.expect("Edit command")
    tmux.type("\x17edited\r")
    answer("touch edited", "\x1b[B\r")
    answer("touch refused", "no, use git\r")
    answer("touch always", "a\r")
    tmux.expect("Done.")
    made = {path.name for path in hutch.project.iterdir()}
    assert made == {"once", "edited", "always", "unasked"}
    assert "rejected this call, and said: use git" in model.last.texts("tool")[2]


def test_keys_typed_ahead_answer_no_question_and_are_not_lost(hutch, model, tmux):
    is_typed = threading.Event()

    def call_when_typed():
        is_typed.wait(PATIENCE_S)
        return calls(bash("touch ran"))

    model.script(call_when_typed)
    tmux.start("--ask=bash")
    tmux.send("Go.")
    tmux.expect("Waiting for the model")
    tmux.send("y")
    tmux.expect("next: y")
    tmux.type("give me ")
    is_typed.set()
    tmux.expect(ANSWER)
    tmux.send("a list")
    tmux.expect("That is no answer")
    tmux.type(" and")
    tmux.expect("?  and")
    tmux.press("Escape")
    tmux.expect("Stopped", "› y\n  give me a list and")
    assert not (hutch.project / "ran").exists()


def test_commands_complete_and_an_unknown_one_names_the_nearest(hutch, model, tmux):
    hutch.write("docs/guide.txt", "the guide's words")
    model.script(calls(bash(WAIT)), say("One."), say("Two."))
    tmux.resize(80, 50)
    tmux.start()
    tmux.send("/he\t")
    names = "help model diff undo apply compact clear resume net shell skills exit"
    tmux.expect(*(f"  /{name} " for name in names.split()), IDLE)
    tmux.take_turn("/udno", "Did you mean /undo?")
    tmux.take_turn("!echo mine-$((6*7))", "mine-42")
    tmux.send("Wait.")
    hutch.await_file("started")
    tmux.type("Read @gui")
    tmux.expect("@docs/guide.txt")
    tmux.type("\t\r")
    hutch.write("go", "")
    tmux.expect("Two.")
    sent = "".join(model.last.texts("user"))
    assert "mine-42" in sent
    assert "the guide's words" in sent


def test_undo_rewinds_files_and_conversation_and_offers_the_prompt(hutch, model, tmux):
    model.script(calls(tool("write_file", path="new.txt", content="fresh\n")), say("Written."))
    model.script(say("Fine."))
    tmux.start()
    tmux.take_turn("Write it.")
    tmux.take_turn("/diff", "fresh")
    tmux.send("/undo")
    tmux.wait_until(lambda screen: "› Write it." in screen.partition("› /undo")[2])
    assert not (hutch.project / "new.txt").exists()
    tmux.send(" Or not.")
    tmux.expect("Fine.")
    assert model.last.calls == []


def test_clear_starts_afresh_and_resume_replays(hutch, model, tmux):
    model.models.append("other-model")
    model.script(calls(bash("touch /tmp/mark")), say("Old answer."), say("New."), say("Again."))
    tmux.start()
    tmux.take_turn("Old question.")
    tmux.send("/model")
    tmux.expect("Which model?")
    tmux.type("oth\r")
    tmux.expect("The model is now other-model.", IDLE)
    tmux.take_turn("/clear")
    tmux.take_turn("!ls /tmp/mark", "No such file")
    tmux.take_turn("New question.", "New.")
    assert model.last.body["model"] == "other-model"
    assert "Old" not in "".join(model.last.texts("user"))
    tmux.take_turn("/resume zzzzzzz", "no conversation has the id")
    tmux.press("C-l")
    tmux.wait_until(lambda screen: "New." not in screen)
    tmux.send("/resume")
    tmux.expect("Which conversation?", "▸ Old question.")
    tmux.send("")
    tmux.expect("› Old question.", "Old answer.", IDLE)
    tmux.send("exit")
    tmux.await_shell()
    tmux.start(*re.findall(r"hutch (--resume) (\w+)", tmux.screen())[0])
    tmux.expect("Old answer.")
    tmux.press("Up")
    tmux.expect("› /resume")
    tmux.type("\x15More.\r")
    tmux.expect("Again.")
    assert "Old answer." in model.last.texts("assistant")


def test_a_conversation_that_cannot_be_resumed_costs_no_sandbox(hutch, model, tmux):
    model.script(calls(bash("touch made")), say("Done."))
    veiled = hutch.run("--hide=.env").json["session"]
    tmux.start()
    tmux.take_turn("!echo still-$((6*7)) >/tmp/mark")
    tmux.take_turn(f"/resume {veiled}", "had paths hidden")
    assert "still-42" in tmux.take_turn("!cat /tmp/mark")


def test_a_shell_has_the_terminal_and_what_it_makes_that_type_is_dropped(model, tmux):
    model.script(say("Hello."))
    tmux.start()
    tmux.send("/shell")
    tmux.expect("A shell in the sandbox", "bash")
    tmux.resize(70, 20)
    tmux.send("until [ $(stty size | tr ' ' x) = 20x70 ]; do sleep 0.05; done; echo fits-$((6*7))")
    tmux.expect("fits-42")
    tmux.send(r"printf '\033[>q\033[?1000h'; exit")
    tmux.expect(IDLE)
    assert tmux.ask("mouse_any_flag") == "0"
    tmux.send("Hi.")
    tmux.expect("Hello.")
    assert model.last.texts("user")[-1].endswith("\nHi.")


@on("native")
def test_the_network_is_asked_about_in_place(internet, hutch, model):
    get = bash(f"curl -s http://{WWW}/hello")
    model.script(calls(get), calls(get), say("Done."))
    with Tmux(hutch) as tmux:
        tmux.start()
        tmux.send("Go.")
        tmux.expect(f"Allow {WWW}:80?", ANSWER)
        tmux.send("n")
        tmux.expect(f"blocked {WWW}:80", ANSWER)
        assert not internet.web.reached
        tmux.send("y")
        tmux.expect(f"hello from {WWW}", "Done.")
