"""Flags, variables and config files: which wins, and what a mistake is told."""

import re

import pytest

from lab.replies import bash, calls, say

PROJECT_CONFIG = ".hutch/config.toml"


def setting(hutch, key, *options):
    outcome = hutch("config", "--json", *options)
    assert outcome.code == 0, outcome.err
    return outcome.json[key]["value"], outcome.json[key]["source"]


def test_flags_beat_variables_then_the_project_then_the_user(hutch):
    hutch.unset("HUTCH_MODEL")
    assert setting(hutch, "model.name")[1] == "default"
    user = hutch.write(hutch.home / "config.toml", '[model]\nname = "user"\n')
    assert setting(hutch, "model.name") == ("user", f"{user}:2")
    hutch.write(PROJECT_CONFIG, '# ours\n[model]\nname = "project"\n')
    assert setting(hutch, "model.name") == ("project", f"{PROJECT_CONFIG}:3")
    hutch.env["HUTCH_MODEL"] = "variable"
    assert setting(hutch, "model.name") == ("variable", "HUTCH_MODEL")
    assert setting(hutch, "model.name", "--model", "flag") == ("flag", "--model")


def test_defaults_are_those_documented(hutch):
    hutch.unset("HUTCH_SANDBOX")
    assert setting(hutch, "sandbox.runtime") == ("auto", "default")
    assert setting(hutch, "agent.command_timeout") == (120, "default")


@pytest.mark.parametrize(
    ("alias", "own", "key", "value"),
    [
        ("LLM_MODEL", "HUTCH_MODEL", "model.name", "some-model"),
        ("LM_STUDIO_BASE_URL", "HUTCH_BASE_URL", "model.base_url", "http://model.test/v1"),
        ("OPENAI_BASE_URL", "HUTCH_BASE_URL", "model.base_url", "http://model.test/v1"),
        ("DOCKER_IMAGE", "HUTCH_IMAGE", "sandbox.image", "some-image:1"),
        ("CONTAINER_RUNTIME", "HUTCH_SANDBOX", "sandbox.runtime", "docker"),
    ],
)
def test_the_variables_of_other_tools_are_read_after_our_own(hutch, alias, own, key, value):
    hutch.env[alias] = value
    assert setting(hutch, key)[1] == own
    hutch.unset(own)
    assert setting(hutch, key) == (value, alias)


def test_the_other_spellings_of_keys_are_read(hutch):
    hutch.unset("HUTCH_SANDBOX", "HUTCH_IMAGE")
    hutch.write(PROJECT_CONFIG, '[sandbox]\nsandbox = "docker"\nsandbox_image = "some-image:1"\n')
    assert setting(hutch, "sandbox.runtime")[0] == "docker"
    assert setting(hutch, "sandbox.image")[0] == "some-image:1"


@pytest.mark.parametrize(("variable", "folder"), [("XDG_CONFIG_HOME", "."), ("HOME", ".config")])
def test_the_config_of_the_user_follows_xdg(hutch, variable, folder):
    hutch.unset("HUTCH_HOME")
    hutch.env[variable] = str(hutch.root / "elsewhere")
    hutch.write(hutch.root / "elsewhere" / folder / "hutch/config.toml", "agent.max_turns = 9\n")
    assert setting(hutch, "agent.max_turns")[0] == 9


def test_a_named_config_stands_in_for_that_of_the_project(hutch):
    hutch.write(PROJECT_CONFIG, "not even TOML")
    named = hutch.write(hutch.root / "ci.toml", "[agent]\nmax_turns = 9\n")
    assert setting(hutch, "agent.max_turns", "--config", named) == (9, f"{named}:2")


def test_the_config_of_the_project_is_found_through_the_working_dir(hutch):
    hutch.write(f"sub/{PROJECT_CONFIG}", "[agent]\nmax_turns = 9\n")
    assert setting(hutch, "agent.max_turns", "-w", "sub")[0] == 9


def test_a_config_saved_by_windows_works(hutch, model):
    text = '\ufeff[model]\r\napi_key = "a#b" # mine\r\ntemperature = 0.25\r\n'
    hutch.write(hutch.home / "config.toml", text)
    model.script(say("Done."))
    assert hutch.run().code == 0
    assert model.last.headers["Authorization"] == "Bearer a#b"
    assert model.last.body["temperature"] == 0.25


@pytest.mark.parametrize("options", [(), ("--json",)])
def test_a_key_is_listed_but_not_shown(hutch, options):
    hutch.env["HUTCH_API_KEY"] = "sk-0123-canary-456789"
    outcome = hutch("config", *options)
    assert "HUTCH_API_KEY" in outcome.out
    assert "canary" not in outcome.out + outcome.err


def test_the_values_of_all_keys_start_in_one_column(hutch):
    lines = hutch("config").out.splitlines()
    assert len({re.match(r"\S+ +", line).end() for line in lines}) == 1


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ('[model]\nnmae = "x"\n', ["nmae", "name"]),
        ('\n[modle]\nname = "x"\n', ["modle", "model"]),
        ('\nnetwrok = "off"\n', ["netwrok"]),
        ('[agent]\nmax_turns = "many"\n', ["max_turns"]),
        ("[agent]\nmax_turns = -1\n", ["max_turns"]),
        ('[sandbox]\nmount = "read"\n', ["mount", "ro"]),
        ('[model]\nname = "unclosed\n', []),
        ("\n```toml\n[model]\n```\n", ["Markdown", "remove"]),
    ],
)
def test_a_mistake_in_a_config_stops_the_start_and_is_located(hutch, text, facts):
    hutch.write(PROJECT_CONFIG, text)
    outcome = hutch.run()
    assert outcome.verdict == ("usage_error", 2)
    assert re.search(rf"{PROJECT_CONFIG}:[23]\b", outcome.json["error"])
    assert all(fact in outcome.json["error"] for fact in facts)


@pytest.mark.parametrize(
    ("line", "fact"),
    [
        ("volumes = [1]", "a list of strings"),
        ('volumes = [""]', "must not be empty"),
        ('volumes = ["data"]', "HOST:INSIDE"),
        ('volumes = ["absent:/data"]', "No such file"),
        ('private = [["a"]]', "a list of strings"),
        ('private = ["../a"]', '".."'),
        ('env = {A = "b"}', '["NAME=VALUE"]'),
        ('env = ["A B=c"]', "NAME=VALUE"),
        ("user = true", "a string"),
        ('memory = "lots"', "512m or 2g"),
        ("memory = 512", "512m or 2g"),
        ("memory = 1.5", "512m or 2g"),
        ('memory = "1,5g"', "512m or 2g"),
        ('memory = "0x10g"', "512m or 2g"),
        ('memory = "2m"', "at least 16m"),
        ("cpus = 0", "from 0.01"),
        ("cpus = nan", "from 0.01"),
        ('cpus = "2"', "a number"),
        ("pids = 1.5", "an integer"),
        ("pids = 2", "at least 16"),
        ('disk = "-1g"', "512m or 2g"),
        ('oci_runtime = ""', "must not be empty"),
        ('gpus = "some"', "all or a number"),
        ("gpus = 0", "all or a number"),
    ],
)
def test_a_bad_value_for_the_sandbox_is_told_what_would_do(hutch, line, fact):
    hutch.write(hutch.home / "config.toml", f"[sandbox]\n{line}\n")
    outcome = hutch.run("--dry-run")
    assert outcome.verdict == ("usage_error", 2)
    assert line.split()[0].removesuffix("s") in outcome.json["error"]
    assert fact in outcome.json["error"]


def test_lists_add_up_and_a_variable_has_an_item_on_each_line(hutch):
    hutch.write(hutch.home / "config.toml", 'sandbox.private = "a"\n')
    hutch.write(PROJECT_CONFIG, 'sandbox.private = ["b", "c"]\n')
    hutch.env["HUTCH_PRIVATE"] = "\nd\r\n\r\ne,f\n"
    listed, _ = setting(hutch, "sandbox.private", "--private", "g", "--private", "h")
    assert listed == ["a", "b", "c", "d", "e,f", "g", "h"]


def test_a_config_has_a_limit(hutch):
    hutch.write(PROJECT_CONFIG, "#" * (1 << 20) + "\n")
    assert "larger than the limit of 1 MiB" in hutch.run().json["error"]


def test_a_list_has_a_limit(hutch):
    def allow(count):
        rules = "".join(f'"h{number}.example.com",\n' for number in range(count))
        hutch.write(hutch.home / "config.toml", f"[network]\nallow = [\n{rules}]\n")
        return hutch("exec", "--", "true")

    assert allow(2000).code == 0
    refused = allow(2001)
    assert refused.code != 0
    assert "config.toml:2003" in refused.err
    assert "at most 2000 items" in refused.err


def test_a_relative_volume_starts_at_the_current_folder(hutch):
    hutch.write("data/which", "current")
    hutch.write("sub/data/which", "project")
    hutch.write(f"sub/{PROJECT_CONFIG}", 'sandbox.volumes = ["data:/data:ro"]\n')
    assert hutch.sh("cat /data/which", "-w", "sub", "--trust").out == "current"


def test_a_bad_variable_is_named(hutch):
    hutch.env["HUTCH_SANDBOX"] = "dokcer"
    outcome = hutch.run()
    assert outcome.verdict == ("usage_error", 2)
    assert all(fact in outcome.json["error"] for fact in ("HUTCH_SANDBOX", "dokcer", "docker"))


@pytest.mark.empty_network
@pytest.mark.parametrize("key", ["base_url", "api_key"])
def test_a_project_needs_trust_to_set_where_keys_go(hutch, model, key):
    hutch.write(PROJECT_CONFIG, f'[model]\n{key} = "{model.url}"\n')
    hutch.env.pop(f"HUTCH_{key.upper()}", None)
    refused = hutch.run()
    assert refused.verdict == ("usage_error", 2)
    assert all(fact in refused.json["error"] for fact in (f"{PROJECT_CONFIG}:2", key, "--trust"))
    model.script(say("Done."))
    assert hutch.run("--trust").verdict == ("done", 0)


def test_settings_are_read_once_before_the_sandbox_starts(hutch, model):
    def spoil_the_config():
        hutch.write(PROJECT_CONFIG, "[model]\ntemperature = 1.5\nnetwrok = 'off'\n")
        return calls(bash("true"))

    hutch.write(PROJECT_CONFIG, "[model]\ntemperature = 0.5\n")
    model.script(spoil_the_config, say("One."), say("Two."))
    assert hutch(stdin=b"First.\nSecond.\n").code == 0
    assert model.last.body["temperature"] == 0.5


def test_a_pristine_sandbox_takes_nothing_personal_and_keeps_the_limits(hutch):
    personal = f"""
        [sandbox]
        volumes = ["{hutch.project}:/mine"]
        private = ["/own"]
        env = ["A=file"]
        workspace = "dev"
        pids = 99
        [network]
        secrets = ["TOKEN@example.test"]
        setup = "touch /tmp/set-up"
        publish = ["0:80"]
    """
    hutch.write(hutch.home / "config.toml", personal)
    hutch.env |= {"HUTCH_ENV": "B=variable", "TOKEN": "a-long-enough-value"}
    look = "echo $A$B$C$TOKEN; ls -d /mine /own /tmp/set-up 2>/dev/null"

    outcome = hutch.sh(look, "--pristine", "-eC=flag")

    assert (outcome.out, outcome.err) == ("flag\n", "")
    assert hutch("sandbox", "list", "--json").out.strip() == "[]"
    assert setting(hutch, "sandbox.pids", "--pristine")[0] == 99
