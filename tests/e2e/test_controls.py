"""Slash commands, !commands and @mentions, through the plain prompt."""

import re

import pytest

from lab.marks import on
from lab.replies import bash, calls, say
from lab.terminal import CTRL_C
from lab.wait import eventually

COPY = "--mount=copy"
SECRET = "s3cr3t-value-0123456789"
MOUNTS = {
    "live": ["--mount=rw"],
    "copy": [COPY],
    "copy-that-applies-itself": ["--mount=rw", "--hide=*.key"],
    "unstored-workspace": [COPY, "--workspace=dev", "--no-store"],
}
on_each_mount = pytest.mark.parametrize("mount", MOUNTS.values(), ids=MOUNTS.keys())


def talk(hutch, *lines, options=(), code=0):
    outcome = hutch(*options, stdin="\n".join(lines).encode())
    assert outcome.code == code, outcome
    return outcome


def does(command):
    return calls(bash(command)), say("Done.")


def heard(model):
    return "\n".join(model.last.texts("user"))


class Person:
    """At a dumb terminal. Each line returns what was shown up to the next prompt."""

    def __init__(self, hutch, *options):
        self.running, self.terminal = hutch.at_plain_prompt(*options)
        self.wait()

    def wait(self):
        return self.terminal.expect("\r\n> ").replace("\r\n", "\n")

    def __call__(self, line):
        self.terminal.type(line + "\n")
        return self.wait().removeprefix(line + "\n")

    def leave(self):
        self.terminal.type("/exit\n")
        assert self.running.finish().code == 0


def kill(hutch, victim):
    victim.kill()
    assert eventually(lambda: not hutch.guests())


# !command


@on("native", "docker")
def test_a_command_runs_in_the_agents_shell_and_the_model_hears_of_it_once(hutch, model):
    model.script(*does("echo $PWD $A"), say("Again."))
    outcome = talk(hutch, "!cd /tmp; export A=1; echo $((6 * 7)); (exit 3)", "Look.", "More.")
    assert outcome.out.split() == ["42", "Done.", "Again."]
    assert "[exit status 3]" in outcome.err
    assert model.last.texts("tool") == ["/tmp 1\n"]
    assert heard(model).count("42\n[exit status 3]") == 1


def test_a_flood_from_a_command_is_cut_for_the_user_and_to_the_models_window(hutch, model):
    model.script(say("Seen."))
    outcome = talk(hutch, "!seq 300000", "Look.", options=["--context=8000"])
    assert "too much to show" in outcome.err
    assert "\n150000\n" not in outcome.out
    output = heard(model).split("<output>")[1].split("</output>")[0]
    assert output.endswith("\n300000\n") and 3000 < len(output) < 4500


def test_ctrl_c_stops_a_command_that_has_no_time_limit(hutch, model):
    model.script(say("Seen."))
    person = Person(hutch, "--command-timeout=0.001")
    person.terminal.type("!sleep 0.05; echo so$((1))far; sleep 600\n")
    person.terminal.expect("so1far")
    person.terminal.type(CTRL_C)
    assert "nterrupted" in person.wait()
    person("Look.")
    assert "so1far" in heard(model)
    person.leave()


def test_a_dead_sandbox_is_replaced_and_the_command_is_not_run_in_the_wrong_folder(hutch, model):
    model.script(say("Read."))
    hutch.write("a.txt", "alpha")
    person = Person(hutch, COPY)
    person("!echo mine >kept; cd /tmp")
    kill(hutch, hutch.guests()[0])
    assert "new one" in person("!touch here")
    assert person("!ls").split() == ["a.txt", "kept"]
    kill(hutch, hutch.keeper())
    person("Read @a.txt")
    assert "alpha" in heard(model)
    assert "You now have a new sandbox" in heard(model)
    person.leave()


def test_a_secret_gets_neither_to_the_model_nor_into_the_sandbox(hutch, model):
    model.script(say("Seen."))
    hutch.env["TOKEN"] = SECRET
    hutch.write("env", f"token={SECRET}\n")
    lines = "!cat env", "See @env", f"!echo {SECRET} >leaked"
    outcome = talk(hutch, *lines, options=["--secret=TOKEN@api.example.com"], code=2)
    assert heard(model).count("token=****") == 2
    assert SECRET.encode() not in model.last.raw
    assert "holds the value of the secret $TOKEN" in outcome.err
    assert not (hutch.project / "leaked").exists()


# @mention


def test_mentions_attach_what_exists_inside_and_leave_other_words_alone(hutch, model):
    model.script(say("Read."), say("Again."))
    files = {"a.txt": "alpha", "two words": "beta", "src/c.py": "gamma", "b.test": "never"}
    for name, content in files.items():
        hutch.write(name, content)
    hutch.write("program", b"\x7fELF\0\0\0\1" * 9)
    hutch.write("huge", b"x" * (4 * 2**20 + 1))
    (hutch.project / "link").symlink_to(hutch.write(hutch.root / "outside", "never"))
    prompt = 'See (@a.txt), @"two words", @src/c.py:3, @src/ @a.txt me@b.test @nobody @ @link'
    outcome = talk(hutch, "!cd /tmp", prompt + " @program @huge", "More.")
    attached = re.findall(r"attached (.*):\n<file>\n(.*)\n</file>", heard(model))
    assert attached == [
        ("/workspace/a.txt", "alpha"),
        ("/workspace/two words", "beta"),
        ("/workspace/src/c.py", "gamma"),
        ("the list of the folder /workspace/src/", "c.py"),
    ]
    assert prompt in heard(model)
    assert "not attached: /workspace/program is neither text nor" in outcome.err
    assert "not attached: /workspace/huge is larger than 4 MiB" in outcome.err


def test_each_prompt_takes_twenty_files(hutch, model):
    model.script(say("One."), say("Two."))
    mentions = [f"@{hutch.write(f'f{n}', 'text').name}" for n in range(21)]
    outcome = talk(hutch, " ".join(mentions), "@f20")
    assert [text.count("<file>") for text in model.last.texts("user")] == [20, 1]
    assert "/workspace/f20 is one too many" in outcome.err


# /diff, /undo and /apply


@on_each_mount
def test_undo_takes_back_the_turn_and_its_mentions_but_not_the_users_own_work(hutch, model, mount):
    model.script(*does("echo agent >theirs"), say("Fresh."))
    hutch.write("a.txt", "alpha")
    lines = (
        "!touch before",
        "Use @a.txt",
        "!touch after",
        "/undo",
        "/undo",
        "!ls",
        "Anew.",
        "/apply",
    )
    out = talk(hutch, *lines, options=mount).out
    assert "Took back the last turn: 1 file deleted.\n  deleted   theirs\n" in out
    assert "Its prompt was: Use @a.txt\nThere is nothing to undo.\na.txt\nafter\nbefore\n" in out
    assert {path.name for path in hutch.project.iterdir()} == {"a.txt", "after", "before"}
    assert not model.last.calls
    assert "alpha" not in heard(model)
    assert "touch before" in heard(model)
    assert "touch after" in heard(model)


@on_each_mount
def test_undo_stops_at_the_users_edit_until_it_is_forced(hutch, model, mount):
    model.script(*does("echo agent >a"))
    hutch.write("a", "first\n")
    person = Person(hutch, *mount)
    assert "To see that: /diff" in person("Edit.")
    person("!echo mine >a")
    assert re.search("conflict:\n  a\n.*--force overwrites", person("/undo"))
    assert person("!cat a") == "mine\n"
    assert "Its prompt was: Edit." in person("/undo --force")
    assert person("!cat a") == "first\n"
    person.leave()


def test_on_a_live_mount_the_users_work_is_not_in_the_diff(hutch, model):
    model.script(*does("echo 1 >one; echo 2 >'t wo'"))
    whole, part = talk(
        hutch, "!touch mine", "Write.", "/diff", "!echo ===", '/diff "/workspace/t wo"'
    ).out.split("===")
    assert re.findall(r"^\+(\d)$", whole, re.MULTILINE) == ["1", "2"]
    assert re.findall(r"^\+(\d)$", part, re.MULTILINE) == ["2"]
    assert "mine" not in whole


def test_a_copy_is_applied_in_parts_and_what_is_left_can_be_applied_later(hutch, model):
    model.script(*does("echo 1 >one; echo 2 >two"))
    person = Person(hutch, COPY)
    assert "To keep it: /apply" in person("Write.")
    hutch.write("one", "host\n")
    assert "conflict:\n  one\n" in person("/apply")
    assert "overwritten by --force:\n  one\n" in person("/apply --force one")
    assert (hutch.read("one"), (hutch.project / "two").exists()) == (b"1\n", False)
    person("!echo 3 >three")
    person.leave()
    person.terminal.expect("To keep them: hutch apply ")
    assert hutch("apply").code == 0
    assert hutch.read("two") + hutch.read("three") == b"2\n3\n"


def test_undo_after_an_apply_takes_only_that_turn_out_of_project_and_copy(hutch, model):
    model.script(*does("echo 1 >one"), *does("echo 2 >two"))
    lines = "One.", "Two.", "!echo 3 >mine", "/apply", "/undo", "!ls", "/apply"
    assert "\nmine\none\n" in talk(hutch, *lines, options=[COPY]).out
    assert {path.name for path in hutch.project.iterdir()} == {"mine", "one"}


def test_a_command_on_a_copy_outlives_a_kill_with_no_prompt_at_all(hutch):
    person = Person(hutch, COPY)
    person("!echo mine >a")
    person.running.process.kill()
    person.running.wait()
    assert hutch("apply").code == 0
    assert hutch.read("a") == b"mine\n"


# The other commands


def test_net_rules_take_hold_at_once_and_outlast_the_keeper(hutch, model):
    target = f"host.hutch.internal:{model.server_port}"
    fetch = f"!curl -sf http://{target}/v1/models | grep -c scripted"
    person = Person(hutch)
    assert "nothing yet" in person("/net")
    assert f"now allows {target}" in person(f"/net allow {target}")
    kill(hutch, hutch.keeper())
    assert "new one" in person("/net")
    assert person(fetch) == "1\n"
    assert re.search(f"allowed +{target}", person("/net"))
    assert f"now denies {target}" in person(f"/net deny {target}")
    assert "is denied" in person(f"/net allow {target}")
    kill(hutch, hutch.keeper())
    person("/net")
    assert f"blocked {target}" in person(fetch)
    person.leave()


def test_the_model_is_switched_and_stays_through_clear_and_resume(hutch, model):
    model.models.append("other")
    model.script(say("One."), say("Two."), say("Three."))
    hutch.write("given", "attached once")
    person = Person(hutch, "--attach=given")
    assert "* scripted-model\n  other\n" in person("/model")
    person("/model other")
    person("First.")
    person("!touch /tmp/mark")
    person("/clear")
    assert "No such file" in person("!ls /tmp/mark")
    person("Second.")
    assert "First." not in heard(model)
    assert "attached once" not in heard(model)
    (first,) = re.findall(r"^(\w{6})  \d.*$", person("/resume"), re.MULTILINE)
    assert "resuming" in person(f"/resume {first[:5]}")
    assert "this is conversation" in person(f"/resume {first}")
    person("Third.")
    assert "First." in heard(model)
    assert "Second." not in heard(model)
    assert {request.body["model"] for request in model.requests} == {"other"}
    person.leave()


def test_compact_and_skills(hutch, model):
    hutch.write(
        ".agents/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies up.\n---\nGo."
    )
    model.script(*does("seq 5000"), *does("seq 6000"), say("The notes."), say("On."))
    outcome = talk(hutch, "/compact", "/skills", "Count.", "Again.", "/compact", "Go on.")
    assert re.match(r"There is nothing to compact yet.\ntidy \(.*\)\n  Tidies up.\n", outcome.out)
    assert "compacted the conversation" in outcome.err
    assert "The notes." in heard(model)


def test_on_a_pipe_an_unknown_command_is_a_prompt_and_a_failed_one_is_the_end(hutch, model):
    model.script(say("One."), say("Two."))
    outcome = talk(hutch, "/tmp is full", "/usr/bin/x fails", "/undo all", "Never.", code=2)
    assert model.last.texts("user")[0].endswith("/tmp is full")
    assert "write: /undo [--force]" in outcome.err


def test_on_a_terminal_a_slip_names_its_cure_and_costs_nothing(hutch):
    person = Person(hutch, "--net=none")
    for line, answer in {
        "/hlep": "Did you mean /help?",
        "/help": "/resume [ID]",
        "!": "!git status",
        "/model a b": "write: /model [NAME]",
        "/diff ../elsewhere": "no path in the project",
        "/diff 'open": "quote is not closed",
        "/diff": "no changes",
        "/apply": "--mount copy",
        "/undo": "nothing to undo",
        "/net allow": "write: /net",
        "/net allow example.com": "--net ask",
        "/net deny @none": "no group @none",
        "/resume": "no other conversation",
        "/resume zzzzzz": "/resume lists them",
    }.items():
        assert answer in person(line), line
    person.leave()
