"""A secret reaches the host that it is bound to, and is nowhere else."""

import base64
import contextlib
import json
import os
import re
from pathlib import Path

import pytest

from lab.box import CURL, CURL_WAYS, WAYS, Box, python
from lab.git import COMMIT
from lab.internet import API, MISNAMED, OTHER, SELF_MADE
from lab.marks import everywhere_and_cluster, on_both, on_both_and_cluster
from lab.packages import publish_repository
from lab.replies import bash, calls, say
from lab.store import store_bytes
from lab.toolchains import toolchain_options
from lab.web import noise

VALUE = "SK-test-7Qm2vX9pL4wZ8rT1"
BOUND = f"--secret=TOKEN@{API}"
WITH_TOKEN = f'{CURL} -H "Authorization: Bearer $TOKEN"'
SCHEMES = "http", "https"


@pytest.fixture(autouse=True)
def token(internet, hutch):
    hutch.env["TOKEN"] = VALUE


def received(internet):
    return [visit.headers["Authorization"] for visit in internet.web.visits]


@everywhere_and_cluster
def test_the_bound_host_gets_the_value_and_its_echo_is_masked(open_box, internet):
    box = open_box(BOUND)
    placeholder = box.out("printf %s $TOKEN")
    assert placeholder not in ("", VALUE)
    for way in CURL_WAYS:
        for scheme in SCHEMES:
            internet.forget()
            urls = f"{scheme}://{API}/echo {scheme}://{API}/echo/slowly"
            shown = box.out(f"{way} {WITH_TOKEN} --include {urls}")
            assert received(internet) == [f"Bearer {VALUE}"] * 2
            assert len(internet.web.reached) == 1
            assert (shown.count("X-Echo: Bearer "), shown.count("Authorization: Bearer ")) == (2, 2)
            assert VALUE not in shown


def test_an_echo_of_basic_authentication_is_masked_too(open_box, internet):
    encoded = base64.b64encode(f"me:{VALUE}".encode()).decode()
    shown = open_box(BOUND).out(f"{CURL} --include -u me:$TOKEN https://{API}/echo")
    assert received(internet) == [f"Basic {encoded}"]
    assert "Authorization: Basic " in shown
    assert encoded not in shown


@on_both_and_cluster
def test_no_other_host_or_port_gets_the_value(open_box, internet):
    box = open_box(BOUND, "--net=open", f"--allow={API}:8443")  # a pod has no redirect
    placeholder = box.out("printf %s $TOKEN")
    urls = [f"http://{OTHER}/hello", f"https://{OTHER}/hello", f"https://{API}:8443/hello"]
    urls.append(f"-L --location-trusted 'http://{API}/redirect?http://{OTHER}/hello'")
    for way in CURL_WAYS:
        internet.forget()
        for url in urls:
            box.out(f"{way} {WITH_TOKEN} {url}")
        assert [text.removeprefix("Bearer ") for text in received(internet)] == [
            *[placeholder] * 3,
            VALUE,
            placeholder,
        ]

    internet.forget()
    for scheme in SCHEMES:
        assert box.run(f"{WITH_TOKEN} -p -H 'Host: {OTHER}' {scheme}://{API}/hello").code != 0
    assert internet.web.visits == []


def test_the_value_is_not_sent_to_port_443_without_tls(open_box, internet):
    box = open_box(BOUND)
    for way in CURL_WAYS:
        internet.forget()
        box.run(f"{way} {WITH_TOKEN} http://{API}:443/hello")
        (heard,) = internet.web.in_place_of_tls
        assert b"Authorization: Bearer " in heard
        assert VALUE.encode() not in heard


def test_the_value_goes_in_no_body(open_box, internet):
    """A host would store a body, as an issue or a paste, where anyone could then read it."""
    open_box(BOUND).out(f"{WITH_TOKEN} --data $TOKEN https://{API}/digest")
    (visit,) = internet.web.visits
    assert visit.headers["Authorization"] == f"Bearer {VALUE}"
    assert visit.body not in (b"", VALUE.encode())


def test_a_server_that_cannot_prove_itself_gets_no_request(hutch, open_box, internet):
    """curl reads the reason inside TLS, so it trusts the sandbox's authority with no --ca-file."""
    box = open_box("--secret=TOKEN@*.example.test")
    without_authority = Box(hutch, BOUND)
    for each, host in (box, SELF_MADE), (box, MISNAMED), (without_authority, API):
        for way in CURL_WAYS:
            outcome = each.run(f"{way} {WITH_TOKEN} https://{host}/hello")
            assert "502" in outcome.err, outcome
            assert "certificate" in outcome.out, outcome
    assert internet.web.reached
    assert internet.web.visits == []


@on_both_and_cluster
def test_git_authenticates_with_the_placeholder(open_box, internet):
    repository = publish_repository(internet.web.folder)
    internet.web.password = VALUE
    box = open_box(BOUND)
    for way in WAYS.values():
        for scheme in SCHEMES:
            pushed = box.out(f"""{way} cd $(mktemp -d)
                git clone -q {scheme}://x-access-token:$TOKEN@{API}/private/git/project.git .
                {COMMIT}; git push -q; git rev-parse HEAD""")
            assert (repository / "refs/heads/main").read_text() == pushed
    assert box.run(f"git ls-remote https://me:wrong@{API}/private/git/project.git").code != 0


URLLIB = """
import os, ssl, sys, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13 on
request = urllib.request.Request(sys.argv[1], headers={"Authorization": os.environ["TOKEN"]})
urllib.request.urlopen(request, context=context).read()
"""
FETCH = "fetch(process.argv[1], {headers: {Authorization: process.env.TOKEN}}).then(r => r.text())"


@on_both
def test_python_and_node_trust_the_sandboxs_authority(hutch, open_box, internet):
    box = open_box(BOUND, *toolchain_options(hutch, "node"))
    url = f"https://{API}/hello"
    for way in WAYS.values():
        box.out(f"{way} {python(URLLIB, url)}; node -e '{FETCH}' {url}")
    assert received(internet) == [VALUE] * 4


def test_tls_is_opened_only_for_the_bound_host(open_box):
    box = open_box(BOUND, f"--allow={OTHER}")
    issuer = f"{CURL} --verbose https://%s/hello 2>&1 | grep issuer:"
    assert "lab-authority" in box.out(issuer % OTHER)
    assert "lab-authority" not in box.out(issuer % API)


WEBSOCKET = """
import http.client, os, sys
connection = http.client.HTTPSConnection(sys.argv[1])
fields = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Key": "a2V5"}
connection.request("GET", "/socket", headers={"Authorization": os.environ["TOKEN"], **fields})
peer = connection.sock
assert connection.getresponse().status == 101
replies = peer.makefile("rb")
for text in b"one", b"and s":  # the second reply ends as the value starts
    peer.sendall(bytes([0x81, 0x80 | len(text), 0, 0, 0, 0]) + text)
    print(replies.read(replies.read(2)[1]).decode())
"""


@on_both
def test_the_bound_host_still_streams_and_takes_large_bodies(hutch, open_box, internet):
    size = 9_000_001
    content = hutch.write("large", noise(size)).read_bytes()
    box, url = open_box(BOUND), f"https://{API}"
    box.out(f"""{WITH_TOKEN} {url}/bytes/{size} | cmp - large
        {WITH_TOKEN} {url}/chunks/{size} | cmp - large
        {WITH_TOKEN} --data-binary @large {url}/digest
        {WITH_TOKEN} -T - {url}/digest <large""")
    assert [visit.body == content for visit in internet.web.visits[2:]] == [True, True]

    confirm = f'while read -r line; do echo "$line"; {CURL} {url}/next; done'
    shown = box.out(f"{WITH_TOKEN} --no-buffer {url}/stream | {confirm}")
    assert shown == "data: 0\ndata: 1\ndata: 2\n"

    assert box.out(python(WEBSOCKET, API)) == "ONE\nAND S\n"
    assert received(internet)[-1] == VALUE


def memory_of(process):
    """All that it can have written."""
    content = b""
    with contextlib.suppress(OSError), open(f"/proc/{process.pid}/mem", "rb", 0) as memory:
        for first, last in re.findall(r"^(\w+)-(\w+) rw", process.read("maps"), re.MULTILINE):
            content += os.pread(memory.fileno(), int(last, 16) - int(first, 16), int(first, 16))
    return content


def files_below(root, skipped=()):
    tops = (top for top in Path(root).iterdir() if top.name not in skipped and not top.is_symlink())
    paths = [path for top in tops for path in (top, *top.rglob("*"))]
    return b"".join(path.read_bytes() for path in paths if path.is_file() and not path.is_symlink())


@on_both_and_cluster
def test_the_value_is_nowhere_but_on_its_way_to_the_host(hutch, internet):
    places = {}

    def look():
        keeper, guests = hutch.keeper(), hutch.guests()
        from_the_host = ("usr", "opt", "proc", "sys", "dev", "bin", "sbin", "lib", "lib64")
        places["files inside"] = files_below(f"/proc/{guests[0].pid}/root", from_the_host)
        places["the guest's memory"] = b"".join(map(memory_of, guests))
        places["hutch's files"] = files_below(hutch.root)
        places["the keeper's variables"] = keeper.read("environ").encode()
        places["command lines"] = repr([each.argv for each in hutch.processes()]).encode()
        for container in hutch.containers():
            details = hutch.place.engine.get(f"/containers/{container}/json")
            places["the engine"] = json.dumps(details).encode()
        if space := hutch.namespace:
            places["the cluster"] = json.dumps([space.all("jobs"), space.all("pods")]).encode()
        return say("Done.")

    script = f"""printenv TOKEN | tee /tmp/placeholder
        {WITH_TOKEN} --include https://{API}/echo http://{API}/echo | tee /tmp/echo
        {WITH_TOKEN} https://{MISNAMED}/echo
        {WITH_TOKEN} -H "Host: $TOKEN.test" https://{API}/echo
        env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr -d '\\0'"""
    hutch.model.script(calls(bash(script)), look)
    outcome = hutch.run("-v", f"--ca-file={internet.ca_file}", "--secret=TOKEN@*.example.test")
    assert outcome.code == 0, outcome
    assert received(internet) == [f"Bearer {VALUE}"] * 2

    places["the model"] = repr([(r.headers.items(), r.body) for r in hutch.model.requests]).encode()
    places["hutch's output"] = outcome.stdout + outcome.stderr
    places["what is left"] = files_below(hutch.root)
    placeholder = hutch.model.last.texts("tool")[0].split()[0].encode()
    places["the store"] = store_bytes(hutch)
    for place in "files inside", "the guest's memory", "the model", "the store":
        assert placeholder in places[place], f"{place} was not really searched"
    assert [place for place, content in places.items() if VALUE.encode() in content] == []
