"""/undo and /model: what they do to the files, the model's history and the store."""

import json

import pytest

from lab.marks import on_both
from lab.replies import bash, calls, say
from lab.store import exported, listed


def talk(hutch, *lines, options=()):
    outcome = hutch(*options, stdin="".join(f"{line}\n" for line in lines).encode())
    assert outcome.code == 0, outcome
    return outcome


def doing(command):
    return calls(bash(command)), say("Did it.")


def told(model):
    return json.dumps(model.last.messages[1:])


def names(hutch):
    return sorted(path.name for path in hutch.project.iterdir())


@pytest.mark.parametrize("options", [(), ("--no-store",)])
def test_each_undo_takes_back_one_turn_whether_it_changed_files_or_not(hutch, model, options):
    model.script(*doing("touch a"), *doing("touch b"), say("Chatted."), *doing("ls >seen"))
    talk(hutch, "first", "second", "third", "/undo", "/undo", "fourth", options=options)
    assert hutch.read("seen") == b"a\nseen\n"
    assert "first" in told(model)
    for gone in ("second", "touch b", "third", "Chatted", "undone"):
        assert gone not in told(model)


def test_an_undo_of_talk_leaves_the_files_of_the_turn_before(hutch, model):
    model.script(*doing("touch a"), say("Chatted."))
    talk(hutch, "first", "second", "/undo")
    assert names(hutch) == ["a"]


def test_a_resume_goes_on_from_the_rewind_and_can_go_further_back(hutch, model):
    model.script(*doing("touch a"), *doing("touch b"), say("One."), say("Two."))
    talk(hutch, "first", "second", "/undo")
    talk(hutch, "third", options=["--continue"])
    assert "first" in told(model)
    assert "second" not in told(model)

    talk(hutch, "/undo", "/undo", "fourth", options=["--continue"])
    assert names(hutch) == []
    assert "first" not in told(model)
    assert "/workspace" in told(model)


def test_the_store_keeps_what_was_taken_back_and_says_so(hutch, model):
    model.script(say("One."), say("Two."))
    talk(hutch, "first", "second", "/undo")
    (summary,) = listed(hutch)
    entries = exported(hutch, summary["id"])["entries"]
    assert [each["message"]["text"] for each in entries if each.get("rewound")] == [
        "second",
        "Two.",
    ]
    assert (entries[-1]["type"], summary["status"]) == ("rewind", "done")
    assert "taken back" in hutch("session", "show").out
    assert "took back" in exported(hutch, summary["id"], "atif")["steps"][-1]["message"]


def test_an_undo_brings_back_what_a_compaction_since_had_left_out(hutch, model):
    long = "detail " * 2000
    model.script(say("First " + long), say("Second " + long), say("Notes."), say("Done."))
    talk(hutch, "first", "second", "/compact", "/undo", "third")
    assert "First detail" in told(model)
    assert "Notes." not in told(model)
    assert "Second" not in told(model)


def test_a_compacted_turn_that_is_not_stored_is_refused_whole(hutch, model):
    model.script(calls(bash("touch a")), say("detail " * 4000), say("Notes."))
    outcome = hutch("--no-store", stdin=b"first\n/compact\n/undo\n")
    assert "has been compacted" in outcome.err
    assert names(hutch) == ["a"]


def test_a_mentioned_file_goes_with_its_prompt(hutch, model):
    hutch.write("notes.txt", "landmark")
    model.script(say("One."), say("Two."))
    talk(hutch, "read @notes.txt", "/undo", "second")
    assert "landmark" in json.dumps(model.requests[0].messages)
    assert "landmark" not in told(model)


@pytest.mark.parametrize("mount", ["rw", "copy"])
def test_a_conflict_leaves_files_and_messages_until_it_is_forced(hutch, model, mount):
    hutch.write("f", "old\n")
    model.script(*doing("echo agent >f"), say("One."))
    lines = b"first\n!echo user >f\n/undo\n"
    hutch("--mount", mount, stdin=lines)
    (summary,) = listed(hutch)
    assert not any(each.get("rewound") for each in exported(hutch, summary["id"])["entries"])

    talk(
        hutch, "!cat f", "/undo --force", "!cat f", "next", options=["--continue", "--mount", mount]
    )
    assert "first" not in told(model)
    assert told(model).index("user\\n") < told(model).index("old\\n")


@on_both
def test_an_undo_in_a_copy_leaves_the_rest_to_apply(hutch, model):
    model.script(*doing("touch a"), *doing("touch b; rm a"), *doing("ls >seen"))
    talk(hutch, "first", "second", "!touch mine", "/undo", "third", options=["--mount", "copy"])
    assert names(hutch) == []
    assert hutch("apply").code == 0
    assert names(hutch) == ["a", "mine", "seen"]
    assert hutch.read("seen") == b"a\nmine\nseen\n"


@pytest.mark.parametrize("lines", [("/apply", "second", "/apply"), ("second", "/apply")])
def test_an_undo_takes_an_applied_turn_out_of_the_project_and_the_copy(hutch, model, lines):
    model.script(*doing("touch a"), *doing("touch b"), *doing("ls >seen"))
    talk(hutch, "first", *lines, "/undo", "third", options=["--mount", "copy"])
    assert names(hutch) == ["a"]
    assert hutch("apply").code == 0
    assert names(hutch) == ["a", "seen"]
    assert hutch.read("seen") == b"a\nseen\n"


def test_with_no_snapshots_an_undo_is_refused_rather_than_half_done(hutch, model):
    model.script(*doing("touch a"))
    outcome = hutch("--no-snapshot", stdin=b"first\n/undo\n")
    assert "snapshots are off" in outcome.err


def test_another_model_gets_the_history_and_a_run_of_its_own(hutch, model):
    model.models.append("other")
    model.script(say("One."), say("Two."))
    talk(hutch, "first", "/model other", "second")
    assert model.last.body["model"] == "other"
    assert "One." in told(model)
    (summary,) = listed(hutch)
    runs = exported(hutch, summary["id"])["runs"]
    assert [(run["model"], run["status"]) for run in runs] == [
        (model.models[0], "done"),
        ("other", "done"),
    ]
