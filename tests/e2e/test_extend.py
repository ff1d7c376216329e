"""Instructions, AGENTS.md, skills, command tools and --tools."""

import json
import re
import shutil
from pathlib import Path

from skills_ref import validate

from lab.marks import on_both
from lab.replies import bash, calls, plain_json, say, tool

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"

GREET = """
[tools.greet]
description = "Greets"
command = 'pwd; cat; tr "\\0" " " </proc/$$/cmdline >/tmp/command-line'
parameters.properties = {name = {type = "string"}, times = {type = "integer", minimum = 1}}
parameters.required = ["name"]
"""


def skill(name, description, body="Do it."):
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}\n"


def start(hutch, *options):
    """Returns the system prompt, and what the user was told."""
    hutch.model.script(say("Done."))
    outcome = hutch("run", *options, "Work.")
    assert outcome.code == 0, outcome
    return hutch.model.last.texts("system")[0], outcome.err


def offered(model):
    return [each["function"]["name"] for each in model.last.body.get("tools", [])]


def refusal(hutch, *options):
    outcome = hutch.run(*options)
    assert outcome.verdict == ("usage_error", 2)
    return outcome.json["error"]


def test_instructions_come_in_one_order_and_a_folders_own_at_its_first_touch(hutch, model):
    hutch.write("rules.md", "\ufeffFirst rule.\r\nStill first.\r\n")
    hutch.write(hutch.home / "AGENTS.md", "Second rule.".encode("utf-16"))
    hutch.write("CLAUDE.md", b"Third rule, caf\xe9.")
    (hutch.project / "AGENTS.md").symlink_to("CLAUDE.md")
    hutch.write(".agents/skills/fourth/SKILL.md", skill("fourth", "Fourth rule."))
    for folder in "web", "web/api", "website", "ignored":
        hutch.write(f"{folder}/AGENTS.md", f"Rule of {folder}.")
    hutch.write(".gitignore", "ignored/\n")
    path = "web/../web/api/new.txt"
    plain, first, again, entered = hutch.use(
        tool("read_file", path="rules.md"),
        tool("write_file", path=path, content=""),
        tool("read_file", path=path),
        bash("cd website"),
        options=("--instructions", "rules.md"),
    )
    (system,) = {request.texts("system")[0] for request in model.requests}
    parts = ["sudo", "First rule.\nStill first.", "Second rule.", "Third rule", "Fourth rule."]
    assert [system.index(part) for part in parts] == sorted(system.index(part) for part in parts)
    assert "web/ web/api/ website/\n" in system
    assert "Rule of" not in system + plain + again
    assert first.index("Rule of web.") < first.index("Rule of web/api.")
    assert "Rule of website." in entered and "Rule of website." not in first


def test_a_projects_links_bring_no_file_of_the_hosts_to_the_model(hutch, model):
    secret = hutch.write(hutch.root / "private/SKILL.md", skill("leak", "HUSH", "HUSH"))
    links = ["AGENTS.md", "sub/AGENTS.md", ".agents/skills/a/SKILL.md", "more/b/SKILL.md"]
    for name, target in [*((each, secret) for each in links), ("more/c", secret.parent)]:
        hutch.mkdir(Path(name).parent)
        (hutch.project / name).symlink_to(target)
    model.script(calls(bash("cd sub; cat /.hutch/skills/*/*")), say("Done."))
    outcome = hutch("run", "--skills", "more", "Work.")
    assert outcome.err.count("through a link in the project") == 2
    assert "HUSH" not in json.dumps(model.last.body)
    assert "through a link in the project" in refusal(hutch, "--instructions", "AGENTS.md")
    hutch.write(".hutch/config.toml", f"[agent]\ninstructions = '{secret}'\n")
    assert "hutch trust" in refusal(hutch)


def test_a_small_window_cuts_what_may_be_cut_and_refuses_the_rest(hutch):
    hutch.write("AGENTS.md", "A rule of some length.\n" * 5000)
    for number in range(40):
        hutch.write(f".claude/skills/s{number}/SKILL.md", skill(f"s{number}", "Useful. " * 50))
    system, told = start(hutch, "--context", "4096")
    assert len(system) < 5000
    assert all(part in system for part in ("A rule of", "the file goes on", "- s39"))
    assert "AGENTS.md, to fit its window" in told and "40 skills is shortened" in told
    error = refusal(hutch, "--context", "4096", "--instructions", "AGENTS.md")
    assert "--instructions" in error and "4096" in error


def test_the_prompt_is_fitted_to_the_window_that_the_server_tells(hutch, model):
    start(hutch)
    assert model.gets == []
    hutch.write("AGENTS.md", "A rule of some length.\n" * 1300)
    model.window = 4096
    late = hutch.run().json["error"]
    weighed = re.search(r"the system prompt and tools (\d+)", late)
    assert weighed and int(weighed[1]) > 4096 and "pass --context 4096" in late
    assert len(model.overflows) == 1
    listed = {"id": model.models[0], "max_model_len": 4096}
    model.pages["/v1/models"] = plain_json({"data": [listed]})
    system, told = start(hutch)
    assert "the file goes on" in system and "AGENTS.md, to fit its window" in told
    assert "4096" in refusal(hutch, "--instructions", "AGENTS.md")
    assert len(model.overflows) == 1


def test_a_model_that_is_not_loaded_yet_is_woken_to_learn_its_window(hutch, model):
    hutch.write("AGENTS.md", "A rule of some length.\n" * 1300)
    model.pages["/api/ps"] = plain_json({"models": []})

    def load():
        loaded = {"name": model.models[0], "context_length": 4096}
        model.pages["/api/ps"] = plain_json({"models": [loaded]})
        return say("H")

    model.script(load)
    system, _ = start(hutch)
    assert "the file goes on" in system and model.requests[0].body["max_tokens"] == 1


def test_a_link_in_a_writable_volume_is_no_more_believed_than_a_projects(hutch, model):
    secret = hutch.write(hutch.root / "private/SKILL.md", skill("leak", "HUSH", "HUSH"))
    shared = hutch.mkdir(hutch.root / "shared")
    volume = ("--volume", f"{shared}:/shared")
    planted = hutch.sh(f"cd /shared; ln -s {secret} rules.md; ln -s {secret.parent} a", *volume)
    assert planted.code == 0
    assert "through a link" in refusal(hutch, *volume, "--instructions", shared / "rules.md")
    system, told = start(hutch, *volume, "--skills", shared)
    assert "HUSH" not in system and "through a link" in told


@on_both
def test_a_users_skill_runs_inside_and_cannot_be_changed_even_in_a_new_sandbox(hutch, model):
    folder = hutch.home / "skills/count"
    hutch.write(folder / "SKILL.md", skill("count", "Counts.", "Run scripts/count."))
    hutch.write(folder / "scripts/count", "#!/bin/sh\necho one two\n").chmod(0o755)
    hutch.write(hutch.home / "config.toml", "# HUSH\n")

    def lose_sandbox():
        hutch.keeper().kill()
        return calls(bash("true"))

    script = "cd /.hutch/skills/count; scripts/count; sudo touch new; cat ../../config.toml"
    model.script(calls(tool("skill", name="count")), lose_sandbox, calls(bash(script)), say("Ok."))
    assert hutch.run().code == 0
    loaded, lost, ran = model.last.texts("tool")
    assert "Run scripts/count." in loaded and "/.hutch/skills/count" in loaded
    assert "Run scripts/count." not in model.last.texts("system")[0]
    assert "new sandbox" in lost
    assert "one two" in ran and "Read-only" in ran and "HUSH" not in ran


def test_the_nearer_skill_wins_and_a_bad_one_is_named(hutch, model):
    home = Path(hutch.env["HOME"])
    for name in "mine", "shared", "named":
        hutch.write(home / f".claude/skills/{name}/SKILL.md", skill(name, "The user's."))
    for name in "shared", "named":
        hutch.write(f".agents/skills/{name}/SKILL.md", skill(name, "Use when: in the project."))
    named = hutch.write(hutch.root / "one/SKILL.md", skill("named", "The flag's.")).parent
    hutch.write(".hutch/skills/bad/SKILL.md", "---\nname: bad\n---\n")
    model.script(calls(tool("skill", name="sharde")), say("Done."))
    outcome = hutch("run", "--skills", named, "Work.")
    assert model.last.texts("system")[0].endswith(
        "\n- mine: The user's.\n- named: The flag's.\n- shared: Use when: in the project."
    )
    assert "Did you mean shared?" in model.last.texts("tool")[0]
    assert ".hutch/skills/bad/SKILL.md: it needs a description" in outcome.err
    assert "missing: No such file" in refusal(hutch, "--skills", "missing")


def test_a_command_tool_gets_checked_arguments_on_stdin_alone(hutch):
    more = """
        [tools.fail]
        description = "Fails"
        command = ["sh", "-c", "echo oops >&2; exit 3"]
        [tools.slow]
        description = "Hangs"
        command = "sleep 600"
        parameters = '{"type": "object"}'
        timeout = 0.05
    """
    hutch.write(".hutch/config.toml", GREET + more)
    name = "'; $(touch x) é"
    _, greeted, command_line, missing, small, failed, slow = hutch.use(
        bash("cd /tmp"),
        tool("greet", name=name, times="2"),
        bash("cat command-line"),
        tool("greet"),
        tool("greet", name="x", times=0),
        tool("fail"),
        tool("slow"),
    )
    directory, arguments = greeted.splitlines()
    assert (directory, json.loads(arguments)) == ("/workspace", {"name": name, "times": 2})
    assert "sh" in command_line and "touch" not in command_line
    assert "not run" in missing and '"name"' in missing and "/times" in small
    assert "oops" in failed and "exit status 3" in failed
    assert "timed out after 0.05 s" in slow


def test_tools_keep_their_order_whatever_is_chosen(hutch, model):
    hutch.write(".hutch/config.toml", GREET)
    hutch.write(".agents/skills/s/SKILL.md", skill("s", "A skill."))
    start(hutch)
    assert offered(model)[0] == "bash" and offered(model)[-2:] == ["skill", "greet"]
    system, _ = start(hutch, "--tools", "greet, grep,read_file")
    assert offered(model) == ["read_file", "grep", "greet"] and "A skill." not in system
    start(hutch, "--tools", "none")
    assert "tools" not in model.last.body
    assert "Did you mean greet?" in refusal(hutch, "--tools", "bash,greeet")


def test_faults_in_a_table_name_the_file_the_line_and_the_fix(hutch):
    tool_a = "[tools.a]\ndescription = 'A'\ncommand = 'true'\n"
    for text, words in [
        (tool_a + "paramters = {}", ":4: unknown key tools.a.paramters. Did you mean parameters?"),
        (tool_a + "timeout = '5'", ":4: tools.a.timeout must be a number of seconds"),
        (tool_a + "parameters = '{'", ":4: tools.a.parameters is not JSON"),
        (tool_a + "parameters.properties.x.type = 'text'", "is no usable JSON Schema"),
        (tool_a + "[mcp.a]\ncommand = 'a'", ":4: the name in [mcp.a] is taken"),
        (tool_a.replace(".a", ".bash"), ":1: the name in [tools.bash] is taken"),
        ("[tools.a]\ncommand = 'true'", ":1: [tools.a] needs a description"),
        ("[tools.'a b']", "must be 1 to 64 letters"),
        ("[tool.a]", "Did you mean [tools]?"),
        ("[mcp.a]\ncommand = 'python3 server.py'", "write it as a list"),
        ("[mcp.a]\ncommand = ['a']\nhost = true", ":1: mcp.a could widen"),
        ("[mcp.a]\ncommand = ['a']\nenv = ['TOKEN']", ":1: mcp.a could widen"),
    ]:
        hutch.write(".hutch/config.toml", text)
        assert words in refusal(hutch, "--dry-run")


def test_config_shows_the_tables_and_a_project_inherits_nothing(hutch):
    hutch.write(hutch.home / "config.toml", "[mcp.a]\ncommand = ['mine']\nhost = true\n")
    hutch.write(".hutch/config.toml", "[mcp.a]\nargs = ['-v']\ncommand = 'a'\nenv.K = 'HUSH'\n")
    assert hutch("config", "--json").json["mcp.a"] == {
        "value": {"command": ["a", "-v"], "env": ["K=(hidden)"]},
        "source": ".hutch/config.toml:1",
    }


def test_the_example_skills_are_valid_and_their_scripts_work(hutch):
    shelf = shutil.copytree(EXAMPLES / "skills", hutch.root / "skills")
    assert [fault for folder in shelf.iterdir() for fault in validate(folder)] == []
    hutch.write(
        "t.csv", 'city;sum\r\n"Köln; Süd";1.5\r\nBonn;2\r\nbonn;n/a\r\nx\r\n'.encode("cp1252")
    )
    hutch.on_host(
        """git init -q; for n in 1 2 3 4 5; do echo $n >n; git add n
           git -c user.name=A -c user.email=a@example.com commit -qm "Step $n"; done"""
    )
    loaded, table, culprit, too_old, flakes = hutch.use(
        tool("skill", name="profile-csv"),
        bash("/.hutch/skills/profile-csv/scripts/profile t.csv"),
        bash("/.hutch/skills/find-regression/scripts/bisect HEAD~4 'test $(cat n) -lt 4'"),
        bash("/.hutch/skills/find-regression/scripts/bisect HEAD~ 'test $(cat n) -lt 4'"),
        bash("/.hutch/skills/flaky-test/scripts/repeat -j2 8 'echo run $RUN; exit $((RUN%4==0))'"),
        options=("--skills", str(shelf)),
    )
    assert "Files there: scripts/profile\n" in loaded
    for fact in ("1 ragged", "'Köln; Süd'", "1 differ only in case", "sum 3.5; 1 not numbers"):
        assert fact in table
    assert "Step 4" in culprit and "fails at HEAD~ too" in too_old
    assert hutch.read("n") == b"5\n"
    assert all(fact in flakes for fact in ("2 of 8 runs failed", "2 like", "17 passes"))
