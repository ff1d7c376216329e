"""`hutch net`, and the model's way through a company's proxy."""

import re

import pytest

from lab.box import Box
from lab.internet import API, PROXY_ADDRESS, WWW
from lab.marks import on
from lab.replies import say
from lab.tinyproxy import PORT, tinyproxy

pytestmark = [pytest.mark.usefixtures("internet"), on("native")]

GET = f"curl -sf http://{WWW}/hello"
DEAD_PROXY = f"http://{PROXY_ADDRESS}:1"


def test_a_host_is_let_through_and_cut_off_while_the_sandbox_runs(hutch):
    hutch.write(hutch.home / "config.toml", f'network.groups.web = ["{API}", "{WWW}"]\n')
    box = Box(hutch)
    assert box.run(GET).code == 22
    assert hutch("net", "allow", "@web").code == 0
    assert box.run(GET).code == 0
    hutch.write(".hutch/config.toml", "broken")
    assert hutch("net", "deny", WWW).code == 0
    assert box.run(GET).code == 22


def test_the_log_says_what_became_of_each_target(hutch):
    box = Box(hutch, "--allow", WWW, "-p", "3999:80")
    assert "nothing yet" in hutch("net", "log").err
    box.run(f"{GET}; {GET}; curl -s http://{API}:8080/")
    allowed, blocked = hutch("net", "log").out.splitlines()
    assert allowed.split()[1:4] == ["allowed", f"{WWW}:80", "2x"]
    assert blocked.endswith(f"it is not an allowed host; --allow {API}:8080")
    log = hutch("net", "log", "--json").json
    assert (log["mode"], log["published"], log["unlisted"]) == ("ask", ["3999:80"], 0)
    fields = ("host", "port", "outcome", "connections", "allow")
    assert [tuple(target[name] for name in fields) for target in log["targets"]] == [
        (WWW, 80, "allowed", 2, None),
        (API, 8080, "blocked", 1, f"{API}:8080"),
    ]
    assert log["targets"][0]["received_bytes"] > 0


def test_of_several_sandboxes_none_is_widened_until_one_is_chosen(hutch):
    boxes = [Box(hutch), Box(hutch)]
    refused = hutch("net", "allow", WWW)
    ids = re.findall(r"--id (\w+)", refused.err)
    assert (refused.code, len(ids)) == (1, 2)
    assert [box.run(GET).code for box in boxes] == [22, 22]
    assert hutch("net", "allow", WWW, "--id", ids[0]).code == 0
    assert sorted(box.run(GET).code for box in boxes) == [0, 22]


def test_another_projects_sandbox_is_listed_and_left_alone(hutch):
    assert "no sandbox is running in" in hutch("net", "log").err
    other = hutch.mkdir("other")
    box = Box(hutch, "-w", other)
    refused = hutch("net", "allow", WWW)
    assert refused.code == 1
    assert str(other) in refused.err
    assert box.run(GET).code == 22
    assert hutch("net", "allow", WWW, "-w", other).code == 0
    assert box.run(GET).code == 0


def test_a_network_that_is_off_stays_off(hutch):
    Box(hutch, "--net", "none")
    outcome = hutch("net", "allow", WWW)
    assert outcome.code == 1
    assert "--net ask" in outcome.err


@pytest.mark.parametrize(
    "words", ["", "show", "log more", "allow", f"allow {WWW} a,b", f"allow {WWW} @nothing"]
)
def test_after_a_mistake_nothing_has_changed(hutch, words):
    box = Box(hutch)
    assert hutch("net", *words.split()).code == 2
    assert box.run(GET).code == 22


def test_the_model_is_reached_through_the_proxy_and_believed_by_the_ca(hutch, model, internet):
    internet.web.model = model
    model.script(say("Done."))
    hutch.env["HUTCH_BASE_URL"] = f"https://{API}/v1"
    proxy, ca_file = f"{PROXY_ADDRESS}:{PORT}", ("--ca-file", internet.ca_file)
    with tinyproxy(internet.folder, "BasicAuth me password"):
        assert "407" in hutch.run("--proxy", proxy, *ca_file).json["error"]
        assert "certificate" in hutch.run("--proxy", f"me:password@{proxy}").json["error"]
        hutch.env["HTTPS_PROXY"] = f"http://me:password@{proxy}"
        assert hutch.run(*ca_file).verdict == ("done", 0)


@pytest.mark.parametrize(
    ("variables", "options"),
    [
        ({}, ("--proxy", DEAD_PROXY, "--no-proxy", "a.test,.example.test")),
        ({"no_proxy": API}, ("--proxy", DEAD_PROXY)),
        ({"http_proxy": DEAD_PROXY}, ("--proxy", "none")),
        ({"https_proxy": DEAD_PROXY}, ()),
    ],
)
def test_the_model_is_reached_directly(hutch, model, internet, variables, options):
    internet.web.model = model
    model.script(say("Done."))
    hutch.env |= {"HUTCH_BASE_URL": f"http://{API}/v1", **variables}
    assert hutch.run(*options).verdict == ("done", 0)


def test_a_model_on_loopback_is_always_reached_directly(hutch, model):
    model.script(say("Done."))
    assert hutch.run("--proxy", DEAD_PROXY).verdict == ("done", 0)


def test_the_model_client_repeats_no_password_of_a_malformed_proxy(hutch):
    hutch.env |= {"HUTCH_BASE_URL": f"http://{API}/v1", "http_proxy": "odd://me:real-pw@proxy.test"}
    outcome = hutch.run()
    assert outcome.verdict == ("model_error", 4)
    assert "real-pw" not in outcome.out + outcome.err
