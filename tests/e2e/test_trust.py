"""What a project's own config may do unasked, and how the user accepts the rest."""

import hashlib
import json
import os
import shutil
import stat

import pytest

CONFIG = ".hutch/config.toml"
WIDE = '[sandbox]\nenv = ["WANTED"]\n'

# Every key is in one of these three.
FREE = {
    "sandbox.runtime": '"native"',
    "sandbox.image": '"some-image:1"',
    "sandbox.hide": '[".env"]',  # lists add up, so it can only hide more
    "model.name": '"some-model"',
    "model.temperature": "1.5",
    "model.context": "8192",
    "model.reasoning": '"high"',
    "model.idle_timeout": "3600",
    "agent.ask": '["bash"]',  # lists add up, so it can only ask more
    "agent.command_timeout": "600",  # no limit: the model may ask for any
    "network.deny": '["example.com"]',
}
# The user's value, a tighter one, and a looser one.
BOUNDED = {
    "sandbox.mount": ('"ro"', '"none"', '"rw"'),
    "sandbox.private": ('["/cache"]', '[".venv"]', '["/usr/local"]'),
    "sandbox.memory": ('"1g"', '"1023m"', '"1025m"'),
    "sandbox.cpus": ("1", "0.5", "1.5"),
    "sandbox.pids": ("100", "99", "101"),
    "sandbox.disk": ('"1g"', '"512m"', '"2g"'),
    "network.mode": ('"ask"', '"none"', '"open"'),
    "network.allow": ('["*.example.com"]', '["!a.example.com"]', '["b.test"]'),
    "model.max_output": ("1000", "999", "1001"),
    "agent.max_turns": ("10", "9", "11"),
    "agent.tools": ('["grep", "glob"]', '["grep"]', '["grep", "bash"]'),
    "agent.timeout": ("60", "59.5", "61"),
}
GUARDED = {
    "sandbox.connect": '"ssh host.test"',  # it runs on the host
    "sandbox.connect_timeout": "5",
    "sandbox.lease": "5",
    "sandbox.volumes": '["/srv:/srv:ro"]',
    "sandbox.env": '["TOKEN"]',
    "sandbox.workspace": '"dev"',  # it would inherit all that the workspace was given
    "sandbox.dockerfile": '"Dockerfile"',
    "sandbox.user": '"root"',
    "sandbox.oci_runtime": '"runc"',
    "sandbox.gpus": '"all"',
    "kubernetes.context": '"production"',
    "kubernetes.namespace": '"kube-system"',
    "kubernetes.pull_secrets": '["registry"]',
    "kubernetes.patch": '"pod.yaml"',
    "kubernetes.security": '"baseline"',
    "kubernetes.queue": "5",
    "kubernetes.timeout": "5",
    "network.groups": '{ mine = ["example.com"] }',
    "network.secrets": '["TOKEN@example.com"]',
    "network.setup": '"true"',
    "network.publish": "[3000]",
    "network.proxy": '"http://proxy.test:3128"',
    "network.no_proxy": '"example.com"',
    "network.ca_file": '"ca.pem"',
    "model.base_url": '"http://model.test/v1"',
    "model.provider": '"anthropic"',
    "model.api_key": '"sk-theirs"',
    "agent.instructions": '"rules.md"',
    "agent.skills": '["skills"]',
    "agent.store": '"off"',
    "agent.snapshot": '"off"',
}


def refusal(hutch, *options):
    """Why the settings do not load, or nothing if they do."""
    outcome = hutch("config", *options)
    assert outcome.code == (2 if outcome.err else 0)
    return outcome.err


def trusted(hutch, text=WIDE):
    """Returns the record."""
    hutch.write(CONFIG, text)
    assert hutch("trust").code == 0
    (record,) = (hutch.home / "trust").iterdir()
    return record


def test_every_key_is_classified(hutch):
    assert sorted(hutch("config", "--json").json) == sorted([*FREE, *BOUNDED, *GUARDED])


def test_a_project_may_choose_among_these_runtimes_and_there_are_no_others(hutch):
    assert "one of auto|docker|native|kubernetes|external," in refusal(hutch, "--sandbox", "other")


def test_a_project_may_not_choose_the_external_runtime(hutch):
    hutch.write(CONFIG, 'sandbox.runtime = "external"\n')
    assert "sandbox.runtime could widen" in refusal(hutch)


def test_a_project_may_not_choose_the_cluster(hutch):
    hutch.write(CONFIG, 'sandbox.runtime = "kubernetes"\n')
    assert "sandbox.runtime could widen" in refusal(hutch)


@pytest.mark.parametrize(
    "line", ['image = "theirs:1"', "cpus = 96", 'memory = "64m"', 'disk = "1t"']
)
def test_what_shapes_a_pod_needs_trust_however_the_cluster_is_chosen(hutch, line):
    words = f"sandbox.{line.split()[0]} could widen the sandbox or raise a limit on Kubernetes"
    hutch.write(CONFIG, f"sandbox.{line}\n")
    assert words in refusal(hutch, "--sandbox=kubernetes")
    hutch.env["HUTCH_SANDBOX"] = "kubernetes"
    assert words in refusal(hutch)
    assert not refusal(hutch, "--sandbox=docker")
    del hutch.env["HUTCH_SANDBOX"]
    hutch.write(hutch.home / "config.toml", 'sandbox.runtime = "kubernetes"\n')
    assert words in refusal(hutch)
    assert "(on Kubernetes)" in hutch("trust").out
    assert not refusal(hutch)


def test_a_project_may_tighten_a_pods_limit_that_the_user_has_set(hutch):
    hutch.write(hutch.home / "config.toml", "sandbox.cpus = 2\n")
    hutch.write(CONFIG, "sandbox.cpus = 1\n")
    assert not refusal(hutch, "--sandbox=kubernetes")


@pytest.mark.parametrize(("users", "projects"), [("open", "cluster"), ("cluster", "open")])
def test_the_clusters_network_and_an_open_one_are_each_wider(hutch, users, projects):
    hutch.write(hutch.home / "config.toml", f'network.mode = "{users}"\n')
    hutch.write(CONFIG, f'network.mode = "{projects}"\n')
    assert "network.mode could widen" in refusal(hutch)


@pytest.mark.parametrize("key", FREE)
def test_a_project_may_choose(hutch, key):
    hutch.write(CONFIG, f"{key} = {FREE[key]}\n")
    assert not refusal(hutch)


@pytest.mark.parametrize("key", BOUNDED)
def test_a_project_may_tighten_but_not_loosen(hutch, key):
    users, tighter, looser = BOUNDED[key]
    hutch.write(hutch.home / "config.toml", f"{key} = {users}\n")
    hutch.write(CONFIG, f"{key} = {tighter}\n")
    assert not refusal(hutch)
    hutch.write(CONFIG, f"{key} = {looser}\n")
    assert f"{key} could widen" in refusal(hutch)


@pytest.mark.parametrize("line", ['sandbox.memory = "1000t"', "sandbox.pids = 4097"])
def test_a_project_may_not_raise_a_default_limit(hutch, line):
    hutch.write(CONFIG, line)
    assert "could widen" in refusal(hutch)


@pytest.mark.parametrize("mount", ["rw", "ro"])
def test_a_project_that_holds_the_home_folder_may_not_mount_itself(hutch, mount):
    hutch.write(CONFIG, f'sandbox.mount = "{mount}"\n')
    assert not refusal(hutch)
    hutch.env["HOME"] = str(hutch.mkdir("home"))
    assert "sandbox.mount could widen" in refusal(hutch)


@pytest.mark.parametrize("key", GUARDED)
def test_a_project_needs_trust_for(hutch, key):
    hutch.write(CONFIG, f"\n{key} = {GUARDED[key]}\n")
    why = refusal(hutch)
    assert all(fact in why for fact in (f"{CONFIG}:2", key, "`hutch trust`", "--trust"))
    assert not refusal(hutch, "--trust")
    assert refusal(hutch) == why
    assert key in hutch("trust").out
    assert not refusal(hutch)


def test_what_was_trusted_takes_effect(hutch):
    hutch.env["WANTED"] = "handed in"
    hutch.write(CONFIG, WIDE)
    assert hutch.sh("echo $WANTED").code == 125
    hutch("trust")
    assert hutch.sh("echo $WANTED").out == "handed in\n"


def test_all_that_needs_trust_is_listed_and_no_secret_is_shown_or_kept(hutch):
    text = (
        '[model]\nname = "harmless"\napi_key = "sk-canary"\n'
        '[sandbox]\nenv = ["PASSED", "SET=canary"]\nvolumes = [\n"/a:/a",\n"/b:/b"]\n'
    )
    hutch.write(CONFIG, text)
    listed = [line.split() for line in hutch("trust").out.splitlines()[1:-1]]
    assert listed == [
        ["line", "3", "model.api_key", '"(hidden)"'],
        ["line", "5", "sandbox.env", '"PASSED"'],
        ["line", "5", "sandbox.env", '"SET=(hidden)"'],
        ["line", "7", "sandbox.volumes", '"/a:/a"'],
        ["line", "8", "sandbox.volumes", '"/b:/b"'],
    ]
    (record,) = (hutch.home / "trust").iterdir()
    digest = hashlib.sha256(text.encode()).hexdigest()
    kept = {"version": 1, "project": str(hutch.project), "sha256": digest}
    assert json.loads(record.read_text()) == kept


def test_a_value_cannot_disguise_itself_in_the_list(hutch):
    hutch.write(CONFIG, r'sandbox.volumes = ["/a:/a\n\u001b[2K\u202e"]')
    assert r'"/a:/a\n\u001B[2K\u202E"' in hutch("trust").out


def test_any_change_ends_trust_and_is_named(hutch):
    trusted(hutch)
    hutch.write(CONFIG, WIDE + "\n")
    assert "changed since you trusted it" in refusal(hutch)
    assert "changed" in hutch("trust").out
    assert not refusal(hutch)
    hutch.write(CONFIG, WIDE)
    assert "changed since you trusted it" in refusal(hutch)


def test_trust_belongs_to_the_real_folder(hutch):
    trusted(hutch)
    shutil.copytree(hutch.project, hutch.root / "copy")
    (hutch.root / "alias").symlink_to(hutch.project)
    assert "`hutch trust -w ../copy`" in refusal(hutch, "-w", "../copy")
    assert not refusal(hutch, "-w", "../alias")
    assert hutch("trust", "-w", "../copy").code == 0
    assert not refusal(hutch, "-w", "../copy")


@pytest.mark.parametrize("host", ["data", "data/sub", "{project}/data", "~/../project/data"])
def test_a_trusted_volume_cannot_be_aimed_elsewhere_with_a_link(hutch, host):
    hutch.mkdir("data/sub")
    trusted(hutch, f'sandbox.volumes = ["{host.format(project=hutch.project)}:/data:ro"]')
    assert not refusal(hutch)
    (hutch.project / "data").rename(hutch.root / "private")
    (hutch.project / "data").symlink_to(hutch.root / "private")
    assert "through a link in the project" in refusal(hutch)


def test_a_volume_may_be_reached_through_a_link_outside_the_project(hutch):
    (hutch.root / "link").symlink_to(hutch.mkdir(hutch.root / "data"))
    trusted(hutch, 'sandbox.volumes = ["../link:/data"]')
    assert not refusal(hutch)


def test_trust_can_be_taken_back_even_from_a_broken_file(hutch):
    trusted(hutch)
    hutch.write(CONFIG, "not TOML")
    assert "no longer trusted" in hutch("trust", "--revoke").out
    assert "was not trusted" in hutch("trust", "--revoke").out
    hutch.write(CONFIG, WIDE)
    assert "you have not trusted" in refusal(hutch)


@pytest.mark.parametrize("rest", ["netwrok = 'off'", "pids = 'many'", "user = 'unclosed"])
def test_an_invalid_file_cannot_be_trusted(hutch, rest):
    hutch.write(CONFIG, WIDE + rest)
    outcome = hutch("trust")
    assert outcome.code == 2
    assert f"{CONFIG}:3" in outcome.err
    assert not (hutch.home / "trust").exists()


def test_nothing_is_recorded_without_need_or_in_a_dry_run(hutch):
    absent = hutch("trust")
    assert (absent.code, absent.err) == (2, f"hutch: there is no {CONFIG} to trust\n")
    hutch.write(CONFIG, "agent.max_turns = 9\n")
    assert "Nothing" in hutch("trust").out
    hutch.write(CONFIG, WIDE)
    assert "WANTED" in hutch("trust", "--dry-run").out
    assert hutch("trust", "--config", CONFIG).code == 2
    assert not (hutch.home / "trust").exists()


@pytest.mark.parametrize(("keys", "code"), [("y\n", 0), ("\n", 1), ("yellow\n", 1), ("\x04", 1)])
def test_on_a_terminal_it_asks(hutch, keys, code):
    hutch.write(CONFIG, WIDE)
    running, terminal = hutch.on_terminal("trust")
    assert "WANTED" in terminal.expect("[y/N]")
    terminal.type(keys)
    assert running.wait() == code
    assert bool(refusal(hutch)) == bool(code)


def test_what_is_accepted_is_what_was_shown(hutch):
    hutch.write(CONFIG, WIDE)
    running, terminal = hutch.on_terminal("trust")
    terminal.expect("[y/N]")
    hutch.write(CONFIG, WIDE + 'user = "root"\n')
    terminal.type("y\n")
    assert running.wait() == 0
    assert "changed since you trusted it" in refusal(hutch)


def test_the_record_is_private_whatever_the_umask(hutch):
    hutch.write(CONFIG, WIDE)
    assert hutch("trust", umask=0).code == 0
    (record,) = (hutch.home / "trust").iterdir()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (record.parent, record)] == [0o700, 0o600]


def test_records_that_others_could_write_are_not_believed(hutch):
    trusted(hutch).parent.chmod(0o770)
    assert "not a folder private to you" in refusal(hutch)


def test_the_record_is_with_the_data_of_the_user(hutch):
    hutch.unset("HUTCH_HOME")
    hutch.write(CONFIG, WIDE)
    assert hutch("trust").code == 0
    assert len(list((hutch.root / "home/.local/share/hutch/trust").iterdir())) == 1


def test_a_sandbox_does_not_see_the_record_even_within_the_project(hutch):
    hutch.home = hutch.mkdir("own")
    hutch.env["HUTCH_HOME"] = str(hutch.home)
    trusted(hutch)
    assert hutch.sh("ls -A own; mkdir own/trust || echo refused").out == "refused\n"


@pytest.mark.parametrize(
    ("spoil", "fact"),
    [
        (lambda text: text[:20], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: json.dumps(json.loads(text) | {"sha256": "00"}), "damaged"),
        (lambda text: json.dumps(json.loads(text) | {"version": 2}), "later hutch"),
    ],
)
def test_a_record_that_is_not_understood_is_named_and_left_alone(hutch, spoil, fact):
    record = trusted(hutch)
    spoilt = spoil(record.read_text())
    record.write_text(spoilt)
    for command in (["config"], ["trust"], ["trust", "--revoke"]):
        outcome = hutch(*command)
        assert outcome.code == 2
        assert fact in outcome.err
        assert str(record) in outcome.err
    assert record.read_text() == spoilt
    assert not refusal(hutch, "--trust")


def test_many_may_give_trust_at_once(hutch):
    folders = [f"p{number}" for number in range(12)]
    for folder in folders:
        hutch.write(f"{folder}/{CONFIG}", f"{WIDE}# {folder}\n")
    started = [hutch.start("trust", "-w", folder) for folder in folders * 2]
    assert [each.finish().err for each in started] == [""] * len(started)
    assert not any(refusal(hutch, "-w", folder) for folder in folders)
    assert len(list((hutch.home / "trust").iterdir())) == len(folders)


@pytest.mark.parametrize("link", [CONFIG, ".hutch"])
@pytest.mark.parametrize("command", [["config"], ["config", "--trust"], ["trust"]], ids=" ".join)
def test_a_link_is_not_followed_so_no_file_of_the_host_is_quoted(hutch, link, command):
    hutch.write(hutch.root / "private" / CONFIG, "canary = 1\n")
    hutch.mkdir((hutch.project / link).parent)
    (hutch.project / link).symlink_to(hutch.root / "private" / link)
    outcome = hutch(*command)
    assert outcome.code == 2
    assert "through a link" in outcome.err
    assert "canary" not in outcome.out + outcome.err


@pytest.mark.parametrize(
    ("make", "fact"),
    [
        (os.mkfifo, "Not a regular file"),
        (os.mkdir, "Is a directory"),
        (lambda path: path.write_bytes(b"#" * (2**20 + 1)), "larger than"),
    ],
)
def test_what_is_no_config_file_stops_the_start(hutch, make, fact):
    make(hutch.mkdir(".hutch") / "config.toml")
    assert f"{CONFIG}: {fact}" in refusal(hutch)


def test_the_file_of_the_user_is_not_taken_for_that_of_a_project(hutch):
    hutch.env["HUTCH_HOME"] = str(hutch.write(CONFIG, WIDE).parent)
    assert hutch("config", "--json").json["sandbox.env"]["value"] == ["WANTED"]
