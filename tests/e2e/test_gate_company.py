"""A company's proxy and authority, set once, serve both the model client and the gate."""

import pytest

from lab import tcp, tinyproxy
from lab.box import CURL, CURL_WAYS, PRELUDE, python
from lab.engine import Unavailable
from lab.internet import API, OTHER, PROXY_ADDRESS, WWW
from lab.marks import on_both
from lab.replies import bash

PASSWORD = "open-sesame_77"
PROXY = f"http://staff:{PASSWORD}@127.0.0.1:{tinyproxy.PORT}"


@pytest.fixture(scope="module", autouse=True)
def company_proxy(module_internet):
    """Servers know its connections by the address that they come from."""
    settings = f"BasicAuth staff {PASSWORD}", f"Bind {PROXY_ADDRESS}"
    try:
        with tinyproxy.tinyproxy(module_internet.folder, *settings):
            yield
    except Unavailable as reason:
        pytest.skip(str(reason))


def hosts_by_route(internet):
    """Those that were visited through the proxy, and those that were not."""
    visits = internet.web.visits
    return tuple(
        {visit.host for visit in visits if (visit.client[0] == PROXY_ADDRESS) == is_proxied}
        for is_proxied in (True, False)
    )


@on_both
@pytest.mark.parametrize("source", ["flag", "variables"])
def test_one_setting_serves_the_model_and_the_sandbox(hutch, internet, source):
    internet.web.model = hutch.model
    hutch.env["HUTCH_BASE_URL"] = f"https://{OTHER}/v1"
    options = [f"--ca-file={internet.ca_file}", f"--allow={WWW}"]
    if source == "flag":
        options.append(f"--proxy={PROXY}")
    else:
        hutch.env |= {"http_proxy": PROXY, "HTTPS_PROXY": PROXY}
    fetch = f"{CURL} http://{WWW}/hello http://{WWW}/hello https://{WWW}/hello"
    commands = [bash(f"({way} {fetch})") for way in CURL_WAYS]
    *fetched, variables = hutch.use(*commands, bash("env"), options=tuple(options))
    assert fetched == [f"hello from {WWW}\n" * 3] * len(CURL_WAYS)
    assert hosts_by_route(internet) == ({WWW, OTHER}, set())
    assert PASSWORD not in variables
    assert not any("Proxy-Authorization" in visit.headers for visit in internet.web.visits)


def test_secrets_raw_tcp_and_exceptions_behind_the_proxy(hutch, open_box, internet):
    hutch.env["TOKEN"] = "the-value-of-the-token"
    options = f"--proxy={PROXY}", f"--no-proxy={OTHER}", f"--secret=TOKEN@{API}"
    allowed = OTHER, f"{WWW}:{tcp.GREETER}", "host.hutch.internal:8080"
    box = open_box(*options, *(f"--allow={host}" for host in allowed))
    box.out(f'{CURL} -H "X-Key: $TOKEN" http://{API}/hello https://{API}/hello')
    assert [visit.headers["X-Key"] for visit in internet.web.visits] == [hutch.env["TOKEN"]] * 2
    box.out(f"{CURL} http://{OTHER}/hello https://{OTHER}/hello http://{allowed[2]}/hello")
    assert hosts_by_route(internet) == ({API}, {OTHER, allowed[2]})

    greeted = f"{PRELUDE}\nprint(dial(sys.argv[1], '{WWW}', {tcp.GREETER}).recv(100))"
    for way in "resolver", "connect", "socks":
        assert box.out(python(greeted, way)) == f"{tcp.GREETING}\n"


def test_the_proxy_is_no_way_around_the_policy(open_box, internet):
    box = open_box(f"--proxy={PROXY}", "--allow=*.example.test", f"--deny={OTHER}")
    hosts = OTHER, "example.test", "loopback.example.test", f"127.0.0.1:{tinyproxy.PORT}"
    for host in hosts:
        for scheme in "http", "https":
            assert "403" in box.run(f"{CURL} --noproxy '' {scheme}://{host}/hello").err
    assert internet.web.reached == []
    assert set(internet.dns.asked) == {"loopback.example.test"}


def test_a_wrong_password_is_explained_and_not_shown(open_box, internet):
    box = open_box(f"--proxy={PROXY.replace(PASSWORD, 'not-the-password')}", f"--allow={WWW}")
    outcomes = [box.run(f"{CURL} -i {scheme}://{WWW}/hello") for scheme in ("http", "https")]
    assert all(outcome.code != 0 for outcome in outcomes)
    told = box.close().err
    assert "proxy" in told
    assert "not-the-password" not in told + repr(outcomes)
    assert internet.web.reached == []
