"""The network's options: what is refused, what a project may say, and what is never shown."""

import subprocess

import pytest

from lab.certificates import Authority

CONFIG = ".hutch/config.toml"
VALUE = "sk-the-real-value-0123"


def refusal(hutch, *options):
    """Why no sandbox would start, or nothing if one would."""
    outcome = hutch("run", "--dry-run", *options, "Work.")
    assert outcome.code == (2 if outcome.err else 0)
    return outcome.err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--net all", "one of ask|none|open"),
        ("--allow https://example.com/simple", "is a URL"),
        ("--allow a.test,b.test", "is a list"),
        ("--allow example.com:0", "from 1 to 65535"),
        ("--allow @", "as in @python"),
        ("--allow @python", "--allow: there is no group @python"),
        ("--deny @ads", "--deny: there is no group @ads"),
        ("--deny !example.com", "no exceptions"),
        ("--secret TOKEN", "as in GITHUB_TOKEN@"),
        ("--secret TOKEN@*", "host that may have the secret"),
        ("--secret TOKEN@!example.com", "host that may have the secret"),
        ("--secret TOKEN@example.com", "$TOKEN is not set"),
        ("-p 0", "HOSTPORT:PORT"),
        ("-p 80:0", "HOSTPORT:PORT"),
        ("-p 65536", "HOSTPORT:PORT"),
        ("-p 0.0.0.0:80:80", "on 127.0.0.1"),
        ("-p 8000:1 -p 8000:2", "both 1 and 2"),
        ("--proxy socks5://proxy.test:1080", "http://"),
        ("--ca-file missing.pem", "missing.pem: No such file"),
    ],
)
def test_a_mistake_is_named(hutch, options, words):
    assert words in refusal(hutch, *options.split())


def test_a_bad_rule_is_blamed_on_its_own_line(hutch):
    hutch.write(hutch.home / "config.toml", '[network]\nallow = [\n"a.test",\n"b test",\n]\n')
    assert 'config.toml:4: network.allow must name a host: "b test"' in refusal(hutch)


@pytest.mark.parametrize(
    ("groups", "words"),
    [
        ('python = ["a.test"]', ":2: there is no group @pyton. Did you mean @python?"),
        ('pyton = ["a.test", "a b"]', ':4: network.groups must name a host: "a b"'),
        ('pyton = ["@other"]', ":4: network.groups must list hosts"),
        ("pyton = [1]", ":4: network.groups must be a list of strings"),
        ('"a=b" = ["a.test"]', ":4: network.groups must"),
    ],
)
def test_a_mistake_in_a_group_is_named_with_its_line(hutch, groups, words):
    text = f'[network]\nallow = ["@pyton"]\n[network.groups]\n{groups}\n'
    hutch.write(hutch.home / "config.toml", text)
    assert words in refusal(hutch)


@pytest.mark.parametrize(
    ("users", "projects"),
    [
        ('mode = "none"', 'mode = "ask"'),
        ("", 'mode = "open"'),
        ('groups.python = ["a.test"]', 'allow = ["@python"]'),
        ('groups.python = ["a.test"]\nallow = ["@python"]', 'groups.python = ["b.test"]'),
        ("", 'allow = ["!a.test", "b.test"]'),
    ],
)
def test_a_project_needs_trust_to_widen(hutch, users, projects):
    hutch.write(hutch.home / "config.toml", f"[network]\n{users}\n")
    hutch.write(CONFIG, f"[network]\n{projects}\n")
    assert "hutch trust" in refusal(hutch)
    assert not refusal(hutch, "--trust")


def test_a_project_cannot_drop_what_the_user_denies(hutch):
    hutch.write(hutch.home / "config.toml", 'network.deny = ["a.test"]\n')
    hutch.write(CONFIG, "network.deny = []\n")
    assert hutch("config", "--json").json["network.deny"]["value"] == ["a.test"]


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (" \n", "is empty"),
        ("sk-1234", "fewer than 8"),
        ("sk-first-line\nsk-second-line", "one line of printable ASCII"),
        ("sk-pässwörd-123", "one line of printable ASCII"),
        ("sk-" + "x" * 8190, "more than 8192"),
    ],
    ids=["blank", "short", "lines", "accents", "long"],
)
def test_a_secret_that_cannot_be_used_is_refused_and_not_shown(hutch, value, words):
    hutch.env["TOKEN"] = value
    message = refusal(hutch, "--secret", "TOKEN@example.com")
    assert words in message
    assert "sk-" not in message


@pytest.mark.parametrize(
    "options",
    [
        f"--secret TOKEN={VALUE}@example.com",
        f"--secret {VALUE}@example.com",
        "--secret ghp_realvalue0123@example.com",
        "--secret TOKEN@example.com -e TOKEN",
        "--secret TOKEN@example.com -e TOKEN=other",
        f"--secret TOKEN@example.com -e URL=https://u:{VALUE}@example.com",
        f"--secret TOKEN@example.com --setup login={VALUE}",
        f"--secret TOKEN@example.com --check login={VALUE}",
        "--proxy http://me:real/password@proxy.test:3128",
        "--proxy socks5://me:real-password@proxy.test:1080",
    ],
)
def test_a_misplaced_secret_is_refused_and_not_repeated(hutch, options):
    hutch.env |= {"TOKEN": VALUE, "OTHER": "ghp_realvalue0123"}
    message = refusal(hutch, *options.split())
    assert message
    assert "real" not in message


def test_exec_warns_of_a_secret_that_the_users_shell_has_expanded(hutch):
    hutch.env["TOKEN"] = VALUE
    outcome = hutch.sh(f"echo {VALUE}", "--secret", "TOKEN@example.com", "--dry-run")
    assert outcome.code == 0
    assert "value of the secret $TOKEN" in outcome.err
    assert VALUE not in outcome.err


def test_config_and_trust_show_no_secret_and_no_password(hutch):
    hutch.env["TOKEN"] = VALUE
    text = '[network]\nsecrets = ["TOKEN@a.test"]\nproxy = "http://me:real-pw@proxy.test:3128"\n'
    hutch.write(CONFIG, text)
    for command in ("trust",), ("config",), ("config", "--json"):
        shown = hutch(*command).out
        assert "TOKEN@a.test" in shown
        assert "http://(hidden)@proxy.test:3128" in shown
        assert "real" not in shown


@pytest.mark.empty_network
@pytest.mark.parametrize("proxy_from", ["flag", "HUTCH_PROXY", "https_proxy"])
def test_no_other_process_is_given_a_secret_or_a_proxys_password(hutch, proxy_from):
    url = "http://me:real-password@proxy.test:3128"
    hutch.env |= {"TOKEN": VALUE + "\n", "ALIAS": VALUE, proxy_from: url}
    flag = ("--proxy", hutch.env.pop("flag")) if proxy_from == "flag" else ()
    script = 'echo "$TOKEN"; echo ready; cat'
    running = hutch.start("exec", "--secret", "TOKEN@a.test", *flag, "--", "sh", "-c", script)
    running.expect("ready")
    assert "HUTCH_HOME" in hutch.keeper().read("environ")
    for process in hutch.processes():
        assert "real" not in process.read("cmdline")
        assert process.pid == running.process.pid or "real" not in process.read("environ")
    assert running.finish().out.startswith("hutch-secret-")


@pytest.mark.parametrize("wish", ["--allow=a.test", "--net=open", "--setup=true"])
def test_a_proxy_of_another_kind_is_not_gone_around_unasked(hutch, wish):
    hutch.env["all_proxy"] = "socks5://me:real-password@proxy.test:1080"
    assert not refusal(hutch)
    assert not refusal(hutch, wish, "--proxy", "none")
    message = refusal(hutch, wish)
    assert "$all_proxy" in message
    assert "--proxy none" in message
    assert "real" not in message


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ca") / "company").certificate.read_text()


def test_a_relative_ca_file_starts_at_the_file_that_names_it(hutch, pem):
    hutch.write(hutch.home / "company.pem", pem)
    hutch.write(hutch.home / "config.toml", 'network.ca_file = "company.pem"\n')
    assert not refusal(hutch)


def test_a_ca_file_may_come_from_windows_and_have_notes(hutch, pem):
    hutch.write("ca.pem", f"\ufeff{pem}\nsubject=Company\n{pem}".replace("\n", "\r\n").rstrip())
    assert not refusal(hutch, "--ca-file", "ca.pem")


def test_a_ca_file_that_would_not_work_is_refused(hutch, pem):
    lines = pem.splitlines(keepends=True)
    der = subprocess.check_output(["openssl", "x509", "-outform", "der"], input=pem.encode())
    for content, words in [
        (der, "-inform der"),
        (pem.encode("utf-16"), "UTF-16"),
        ("nothing here\n", "no certificate"),
        (pem + "".join(lines[:-1]), "cut short"),
        ("".join(lines[:2] + lines[3:]), "cut short"),
        (pem.rstrip() + pem, "joined"),
    ]:
        hutch.write("ca.pem", content)
        assert words in refusal(hutch, "--ca-file", "ca.pem")
