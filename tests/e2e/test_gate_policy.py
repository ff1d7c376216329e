"""What the gate lets through and what it refuses, as seen by the servers and the name server."""

import json

import pytest

from lab.box import CURL, CURL_WAYS, KILLED, NO_PROXY_VARIABLES, PRELUDE, SOCKS, WAYS, python
from lab.internet import (
    API,
    LOOPBACK,
    OTHER,
    OWN_ADDRESS,
    PRIVATE_ADDRESS,
    WWW,
    WWW_ADDRESS,
)
from lab.marks import on_both, on_both_and_cluster

HOST_ITSELF = "host.hutch.internal"


def assert_reached(box, *origins, ways=CURL_WAYS):
    for origin in origins:
        for way in ways:
            assert box.out(f"{way} {CURL} {origin}/hello").startswith("hello from")


def assert_refused(box, internet, *origins, ways=CURL_WAYS):
    before = list(internet.web.reached)
    for origin in origins:
        for way in ways:
            outcome = box.run(f"{way} {CURL} --noproxy '' {origin}/hello")
            assert outcome.code not in (0, KILLED), (way, origin, outcome)
    assert internet.web.reached == before


@on_both_and_cluster
def test_a_refusal_names_host_and_flag_and_causes_no_lookup(open_box, internet):
    box = open_box(f"--allow={WWW}")
    for way in WAYS.values():
        outcome = box.run(f"{way} {CURL} --include http://{OTHER}/hello")
        assert outcome.out.startswith("HTTP/1.1 403 ")
        assert f"--allow {OTHER}" in outcome.out
    assert "403" in box.run(f"{CURL} https://{OTHER}/hello").err
    assert "(2)" in box.run(f"{SOCKS} {CURL} https://{OTHER}/hello").err
    assert_refused(box, internet, f"https://{OTHER}", "http://the-content-of-a-file.example.com")
    box.out("getent hosts more-of-that-file.example.com || true")
    assert internet.dns.asked == []

    assert_reached(box, f"http://{WWW}")
    assert set(internet.dns.asked) == {WWW}
    assert f"--allow {OTHER}" in box.close().err


@on_both
def test_wildcards_ports_and_denials(open_box, internet):
    box = open_box(
        "--allow=*.example.test",
        f"--allow={API}:8080",
        f"--deny={OTHER}",
        f"--allow={OTHER}",
        f"--deny={API}:443",
    )
    assert_refused(
        box,
        internet,
        "http://example.test",
        "http://notexample.test",
        f"http://{WWW}:8080",
        f"http://{OTHER}",
        f"https://{OTHER.upper()}.",
        f"https://{API}",
    )
    assert internet.dns.asked == []
    assert_reached(box, "http://deep.down.example.test", f"http://{API}", f"http://{API}:8080")
    assert_reached(box, f"http://{WWW.upper()}.")


def test_a_redirect_is_judged_like_any_request(open_box, internet):
    box = open_box(f"--allow={WWW}")
    for way in CURL_WAYS:
        assert box.run(f"{way} {CURL} -L 'http://{WWW}/redirect?http://{OTHER}/hello'").code != 0
    assert internet.web.reached == [WWW_ADDRESS] * len(CURL_WAYS)


def test_a_denied_address_wins_over_an_allowed_name(open_box, internet):
    box = open_box("--net=open", f"--deny={WWW_ADDRESS}/32")
    assert_refused(box, internet, f"http://{WWW}", f"https://{WWW_ADDRESS}")
    assert_reached(box, f"https://{API}", f"http://{API}:8080")


def test_net_none_ignores_what_is_allowed(open_box, internet):
    box = open_box("--net=none", f"--allow={WWW}", f"--allow={HOST_ITSELF}:8080")
    assert_refused(box, internet, f"http://{WWW}", f"https://{WWW}", f"http://{HOST_ITSELF}:8080")
    assert internet.dns.asked == []


@on_both
def test_an_address_is_allowed_by_its_range_and_not_by_its_name(open_box, internet):
    box = open_box(f"--allow={API}", "--allow=203.0.113.10/32")
    assert_reached(box, f"http://{WWW_ADDRESS}", f"https://{WWW_ADDRESS}")
    assert_refused(box, internet, "http://203.0.113.11", f"http://{WWW}")


INWARD = {"loopback": LOOPBACK, "private": PRIVATE_ADDRESS, "own": OWN_ADDRESS}


@pytest.mark.parametrize("option", ["--net=open", "--allow=*.example.test", "--allow=*"])
def test_a_name_that_leads_inward_is_refused(open_box, internet, option):
    box = open_box(option)
    assert_refused(box, internet, *(f"http://{name}.example.test" for name in INWARD))
    assert_refused(box, internet, f"http://{HOST_ITSELF}")
    literals = (f"http://{address}" for address in INWARD.values())
    assert_refused(box, internet, *literals, ways=["", SOCKS])

    assert_reached(box, "http://mixed.example.test")
    assert set(internet.web.reached) == {WWW_ADDRESS}


def test_a_name_may_lead_to_a_private_address_that_is_named(open_box, internet):
    box = open_box("--allow=*.example.test", "--allow=10.9.8.0/24", f"--allow={OWN_ADDRESS}")
    assert_reached(box, "https://private.example.test", "http://own.example.test")
    assert_refused(box, internet, "http://loopback.example.test")


def test_a_name_that_is_rebound_never_leads_inward(open_box, internet):
    """Its first answer is public and all others are not, so a second lookup would show."""
    box = open_box("--allow=rebound.example.test")
    for way in CURL_WAYS:
        internet.forget()
        assert_reached(box, "http://rebound.example.test", ways=[way])
        box.run(f"{way} {CURL} http://rebound.example.test/hello")
        assert set(internet.web.reached) == {WWW_ADDRESS}


@on_both_and_cluster
def test_the_hosts_loopback_has_a_name_and_only_the_ports_allowed(open_box, internet):
    box = open_box(f"--allow={HOST_ITSELF}:8080")
    assert_reached(box, f"http://{HOST_ITSELF}:8080")
    assert set(internet.web.reached) == {LOOPBACK}
    assert_refused(box, internet, f"http://{HOST_ITSELF}", "http://127.0.0.1:8080")
    assert internet.dns.asked == []


# Prints, for each way, what came back from a connection to one host that then asks for another.
FRONTING = rf"""{PRELUDE}
import json

def get(host, target="/hello"):
    return f"GET {{target}} HTTP/1.1\r\nHost: {{host}}\r\n\r\n".encode()

def status(peer):
    head = read_head(peer)
    if head.startswith(b"HTTP/1.1 200"):
        peer.recv(len("hello from {WWW}\n"), socket.MSG_WAITALL)
    return head[9:12].decode()

def ask(way, *requests):
    with dial(way, "{WWW}", 80) as peer:
        return " ".join(peer.sendall(each) or status(peer) for each in requests)

def pipeline(way, *requests):
    with dial(way, "{WWW}", 80) as peer:
        peer.sendall(b"".join(requests))
        return status(peer)

def shake_hands(way, name):
    try:
        context = ssl.create_default_context()
        context.wrap_socket(dial(way, "{WWW}", 443), server_hostname=name).close()
        return "done"
    except OSError:
        return "broken off"

way = sys.argv[1]
pipeline(way, get("{WWW}"), get("{API}"))
print(json.dumps({{
    "honest": ask(way, get("{WWW}"), get("{WWW}:80")),
    "first request": ask(way, get("{API}")),
    "second request": ask(way, get("{WWW}"), get("{API}")),
    "whole URL": ask(way, get("{WWW}", "http://{API}/hello")),
    "after an empty line": ask(way, b"\r\n" + get("{API}")),
    "honest TLS": shake_hands(way, "{WWW}"),
    "TLS": shake_hands(way, "{API}"),
}}))
"""


@on_both
def test_a_connection_to_one_host_cannot_ask_for_another(open_box, internet):
    """Both are allowed, and the one server would answer for either, as a CDN does."""
    box = open_box("--allow=*.example.test")
    for way in "resolver", "connect", "socks":
        assert json.loads(box.out(python(FRONTING, way))) == {
            "honest": "200 200",
            "first request": "403",
            "second request": "200 403",
            "whole URL": "403",
            "after an empty line": "403",
            "honest TLS": "done",
            "TLS": "broken off",
        }, way
    for way in "", NO_PROXY_VARIABLES:
        box.run(f"{way} {CURL} -H 'Host: {OTHER}' http://{WWW}/hello")
    asked = {(visit.host.removesuffix(":80"), visit.path) for visit in internet.web.visits}
    assert asked == {(WWW, "/hello")}
