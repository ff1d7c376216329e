"""`hutch image pull`, from Debian's registry and from a mock, in a network of their own."""

import base64
import itertools
import json
import random
import signal
import subprocess
import threading
from dataclasses import replace

import pytest

from lab import oci
from lab.certificates import Authority
from lab.engine import need
from lab.engine_checks import install_program, skipped_if_unavailable
from lab.internet import API_ADDRESS, OTHER_ADDRESS, WWW_ADDRESS, private_network
from lab.oci import ARCHITECTURE, Blobs, digest, file, gzipped, layer_folder, listed, stored, tar
from lab.places import find_place
from lab.registry import MockRegistry, Reply, TokenSigner, push, registry
from lab.tinyproxy import PORT as PROXY_PORT
from lab.tinyproxy import tinyproxy
from lab.wait import eventually

OPEN, BASIC, BEARER = 5000, 5001, 5002
USER, PASSWORD = "reader", "canary:&=+ ???"
LOGIN = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
HUB, HUB_TOKENS, CDN = "registry-1.docker.io", "tokens.example.test", "cdn.example.test"

NOISE = random.Random(1).randbytes(300_000)
BASE, TOP = tar(file("base", NOISE)), tar(file("top", b"top"))
PACKED_BASE = gzipped(BASE)


@pytest.fixture(scope="module")
def island():
    hosts = f"{WWW_ADDRESS} {HUB}\n{API_ADDRESS} {HUB_TOKENS}\n{OTHER_ADDRESS} {CDN}\n"
    with skipped_if_unavailable(), private_network(hosts) as folder:
        yield folder


@pytest.fixture
def network(island):
    pass


@pytest.fixture
def place():
    with skipped_if_unavailable():
        return find_place("native-user")


@pytest.fixture(scope="module")
def stranger(island):
    return Authority(island / "stranger").certificate.read_text()


@pytest.fixture(autouse=True)
def one_root(hutch, stranger):
    """Reading the system's roots takes two thirds of a small pull's time."""
    hutch.env["SSL_CERT_FILE"] = str(hutch.write(hutch.root / "roots.pem", stranger))


@pytest.fixture(scope="module")
def real(island):
    """One set of images, on three ports. Yields them by tag."""
    with skipped_if_unavailable():
        need("docker-registry", "htpasswd", "openssl", "zstd")
    subprocess.run(["htpasswd", "-Bbc", island / "users", USER, PASSWORD], check=True)
    signer, blobs = TokenSigner(island), Blobs()
    foreign = blobs.image(tar(file("foreign")), architecture="mips")
    ours = blobs.image(BASE, TOP, config={"Env": ["A=b"]})
    images = {
        "docker": blobs.image(BASE, types=oci.DOCKER_TYPES),
        "zstd": blobs.image(tar(file("small", b"small")), pack=oci.zstd),
        "latest": blobs.index(unknown=foreign, mips=foreign, **{ARCHITECTURE: ours}),
        "elsewhere": blobs.index(mips=foreign, sparc=foreign, unknown=foreign),
        "foreign": foreign,
    }

    def give_token(request):
        fields = request.fields
        if fields.get("refresh_token") == "canary-identity":
            key = "access_token"
        elif request.headers["Authorization"] == f"Basic {LOGIN}":
            key = "token"
        else:
            return Reply(401, b'{"details": "incorrect username or password"}')
        token = signer.sign(fields["service"], fields["scope"])
        return Reply(200, json.dumps({key: token}).encode())

    with (
        MockRegistry() as tokens,
        registry(island, OPEN),
        registry(island, BASIC, f"auth: {{htpasswd: {{realm: lab, path: '{island}/users'}}}}\n"),
        registry(island, BEARER, signer.settings(f"http://{tokens.host}/token")),
    ):
        tokens.rule = give_token
        push(OPEN, "team/app", blobs, **images)
        yield images


@pytest.fixture
def mock(island):
    with MockRegistry() as server:
        server.tags["1"] = server.blobs.image(BASE, TOP)
        yield server


def pull(hutch, name, *options):
    outcome = hutch("image", "pull", "-v", name, *options)
    assert outcome.out == ""
    assert "canary" not in outcome.err
    assert LOGIN not in outcome.err
    return outcome


def log_in(hutch, **config):
    hutch.write(f"{hutch.env['HOME']}/.docker/config.json", json.dumps(config))


def check_whole(hutch):
    assert (layer_folder(hutch, BASE) / "base").read_bytes() == NOISE
    assert not [each for each in stored(hutch) if each.startswith("tmp/")]


def test_each_kind_of_manifest_is_pulled_and_layers_are_shared(real, hutch):
    app = f"127.0.0.1:{OPEN}/team/app"
    by_digest = f"{app}@{real['latest']['digest']}"
    for name in app, f"{app}:docker", f"{app}:zstd", by_digest:
        outcome = pull(hutch, name)
        assert outcome.code == 0, outcome
        assert "100%" in outcome.err
    images = listed(hutch)
    assert images.keys() == {f"{app}:latest", f"{app}:docker", f"{app}:zstd", by_digest}
    assert images[by_digest]["id"] == images[f"{app}:latest"]["id"]
    assert len(list(hutch.home.glob("images/layers/*"))) == 3
    check_whole(hutch)


def test_what_cannot_run_here_is_explained(real, hutch):
    for tag, words in {
        "elsewhere": "On offer: linux/mips, linux/sparc\n",
        "foreign": "it is for linux/mips",
        "absent": "manifest unknown. Check the name and the tag",
    }.items():
        outcome = pull(hutch, f"127.0.0.1:{OPEN}/team/app:{tag}")
        assert outcome.code == 1
        assert words in outcome.err
    assert stored(hutch) == []


@pytest.mark.parametrize("port", [BASIC, BEARER])
def test_dockers_login_opens_a_guarded_registry(real, hutch, port):
    server = f"127.0.0.1:{port}"
    hutch.write(f"{hutch.env['HOME']}/.docker/config.json", '{"auths": canary')
    said = pull(hutch, f"{server}/team/app").err
    assert (f"docker login {server}" in said, "cannot be read as JSON" in said) == (True, True)
    log_in(hutch, auths={server: {"username": USER, "password": "canary-wrong"}})
    assert "renew your login" in pull(hutch, f"{server}/team/app").err
    log_in(hutch, auths={server: {"auth": LOGIN}})
    assert pull(hutch, f"{server}/team/app").code == 0
    check_whole(hutch)


def test_a_helpers_identity_token_is_traded_for_a_token(real, hutch):
    answer = json.dumps({"Username": "<token>", "Secret": "canary-identity"})
    install_program(hutch, "docker-credential-lab", f"echo '{answer}'")
    log_in(hutch, credsStore="lab")
    assert pull(hutch, f"127.0.0.1:{BEARER}/team/app").code == 0


@pytest.fixture
def hub(island, hutch):
    """Shaped as Docker Hub is: tokens from a second host, and blobs from a third."""
    authority = Authority(hutch.root / "authority")
    tls = authority.server(f"DNS:{HUB}", "DNS:*.example.test")
    with (
        MockRegistry(WWW_ADDRESS, 443, tls) as hub,
        MockRegistry(API_ADDRESS, 443, tls) as hub.tokens,
        MockRegistry(OTHER_ADDRESS, 443, tls) as hub.cdn,
    ):
        hub.ca_file, hub.realm, hub.blobs_at = (
            authority.certificate,
            f"https://{HUB_TOKENS}",
            f"https://{CDN}",
        )
        hub.tags["1"] = hub.blobs.image(BASE, TOP)
        hub.cdn.blobs = hub.blobs
        hub.tokens.rule = lambda _: Reply(200, b'{"token": "canary-token"}')

        def guard(request):
            if request.headers["Authorization"] != "Bearer canary-token":
                return Reply(401, headers={"www-authenticate": f'Bearer realm="{hub.realm}"'})
            if "/blobs/" in request.path:
                return Reply(
                    307, b"moved", {"location": f"{hub.blobs_at}{request.path}?sig=canary"}
                )
            return None

        hub.rule = guard
        log_in(hutch, auths={"https://index.docker.io/v1/": {"auth": LOGIN}})
        yield hub


def test_a_login_goes_to_the_token_server_and_nothing_to_the_cdn(hutch, hub):
    roots = hutch.env.pop("SSL_CERT_FILE")
    assert "--ca-file" in pull(hutch, "app:1").err
    hutch.env["SSL_CERT_FILE"] = roots
    assert pull(hutch, "app:1", "--ca-file", hub.ca_file).code == 0
    (asked,) = hub.tokens.requests
    assert asked.headers["Authorization"] == f"Basic {LOGIN}"
    assert asked.fields["scope"] == "repository:library/app:pull"
    assert [each.headers["Authorization"] for each in hub.cdn.requests] == [None] * 3
    assert listed(hutch).keys() == {"app:1"}


def test_a_registry_cannot_point_to_plain_http_or_to_this_machine(hutch, hub, mock):
    hutch.write(f"{hutch.env['HOME']}/.docker/certs.d/docker.io/ca.crt", hub.ca_file.read_text())
    with MockRegistry(API_ADDRESS, 80) as plain:
        for origin, words in (
            (f"http://{HUB_TOKENS}", "not HTTPS"),
            (f"http://{mock.host}", "this machine"),
        ):
            hub.realm = origin
            assert words in pull(hutch, "app:1").err
            hub.realm, hub.blobs_at = f"https://{HUB_TOKENS}", origin
            assert words in pull(hutch, "app:1").err
        assert pull(hutch, f"{HUB_TOKENS}:80/app:1").code == 1
        assert plain.requests == mock.requests == []


def test_a_pull_goes_through_the_companys_proxy(island, hutch, hub):
    hutch.env["https_proxy"] = f"http://127.0.0.1:{PROXY_PORT}"
    assert pull(hutch, "app:1", "--ca-file", hub.ca_file).code == 1
    assert hub.requests == []
    with skipped_if_unavailable(), tinyproxy(island):
        assert pull(hutch, "app:1", "--ca-file", hub.ca_file).code == 0


def test_a_token_that_expires_is_renewed(hutch, mock):
    numbers, valid = itertools.count(), set()

    def once_each(request):
        if request.path == "/token":
            valid.add(f"Bearer {(number := next(numbers))}")
            return Reply(200, json.dumps({"token": str(number)}).encode())
        if request.headers["Authorization"] in valid:
            return valid.remove(request.headers["Authorization"])
        return Reply(401, headers={"WWW-Authenticate": f'Bearer realm="http://{mock.host}/token"'})

    mock.rule = once_each
    assert pull(hutch, f"{mock.host}/app:1").code == 0
    assert len(mock.asked_for("/token")) == 4


def test_a_download_goes_on_where_it_broke(hutch, mock):
    mock.faults["1"] = [lambda _: Reply(429)]
    mock.faults[digest(gzipped(TOP))] = [lambda _: Reply(503)]
    mock.faults[digest(PACKED_BASE)] = [
        lambda request: replace(mock.serve(request), stop_at=100_000),
        lambda _: Reply(200, PACKED_BASE, stop_at=150_000),  # pays no heed to the range
    ]
    assert pull(hutch, f"{mock.host}/app:1").code == 0
    ranges = [each.headers["Range"] for each in mock.asked_for(digest(PACKED_BASE))]
    assert ranges == [None, "bytes=100000-", "bytes=150000-"]
    check_whole(hutch)


def test_what_a_registry_gets_wrong_is_refused_and_leaves_nothing(hutch, mock):
    top = mock.tags["1"]["digest"]
    manifest = json.loads(mock.blobs[top])
    config, (base, second) = manifest["config"], manifest["layers"]
    restamped = PACKED_BASE[:4] + b"\1" + PACKED_BASE[5:]  # the same tar, in other bytes
    log_in(hutch, auths={mock.host: {"auth": LOGIN}})

    def changed(**fields):
        return Reply(200, json.dumps(manifest | fields).encode())

    def refusal(status, message, **headers):
        return Reply(status, json.dumps({"errors": [{"message": message}]}).encode(), headers)

    for name, reply, words in [
        (base["digest"], Reply(200, restamped), "its digest is"),
        (base["digest"], Reply(200, PACKED_BASE[::-1]), "its digest is"),
        (base["digest"], Reply(200, PACKED_BASE + bytes(9)), "its size is more"),
        (base["digest"], Reply(200, PACKED_BASE[:-99]), "its digest is"),
        (config["digest"], Reply(200, mock.blobs[config["digest"]] + b" "), "its digest is"),
        (top, changed(more=1), "its digest is"),
        ("1", replace(changed(more=1), headers={"Docker-Content-Digest": top}), "its digest is"),
        ("1", changed(layers=[second, base]), "its digest is"),
        ("1", changed(layers=[base | {"size": 999_999}, second]), "its size is less"),
        ("1", changed(layers=[base | {"size": 1 << 50}, second]), "too large"),
        ("1", changed(layers=[base | {"digest": "sha256:../../x"}, second]), "malformed"),
        ("1", changed(layers=[base]), "has 1 layers, and its config 2"),
        ("1", changed(layers=[base] * 128), "the limit is 127"),
        ("1", changed(config=config | {"mediaType": "a/chart"}), "no container image"),
        ("1", changed(schemaVersion=1), "schema 1"),
        ("1", Reply(200, b"<html>"), "its manifest"),
        ("1", Reply(200, b" " * (9 << 20)), "larger than the limit"),
        ("1", Reply(302, headers={"Location": "1"}), "redirects more than"),
        ("1", Reply(302, headers={"Location": "file://localhost/absent"}), "malformed"),
        ("1", refusal(429, "slow down", **{"Retry-After": "3600"}), "in 60 minutes"),
        ("1", refusal(400, f"\x1b[2J {PASSWORD} is old"), "is old"),
    ]:
        mock.faults.clear()
        mock.faults[name] = [lambda _, reply=reply: reply] * 20
        outcome = pull(hutch, f"{mock.host}/app" + (f"@{top}" if name == top else ":1"))
        assert (outcome.code, words in outcome.err, "\x1b" in outcome.err) == (1, True, False), (
            outcome
        )
        assert stored(hutch) == []


def start_stalled(hutch, mock):
    """A pull that has one layer stored and the other half written, and what lets it go on."""
    go_on = threading.Event()
    stall = Reply(200, PACKED_BASE, stop_at=200_000, until=go_on)
    mock.faults[digest(PACKED_BASE)] = [lambda _: stall]
    running = hutch.start("image", "pull", f"{mock.host}/app:1")
    assert eventually(lambda: list(hutch.home.glob("images/tmp/*/fs/base")))
    assert eventually(layer_folder(hutch, TOP).exists)
    return running, go_on


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_pull_leaves_nothing_after_the_next_use(hutch, mock, ending):
    running, go_on = start_stalled(hutch, mock)
    running.signal(ending)
    assert running.finish().code == (130 if ending == signal.SIGINT else -ending)
    go_on.set()
    assert bool(stored(hutch)) == (ending == signal.SIGKILL)
    assert listed(hutch) == {}
    assert stored(hutch) == []
    assert pull(hutch, f"{mock.host}/app:1").code == 0
    check_whole(hutch)


@pytest.mark.parametrize("first_dies", [False, True])
def test_a_second_pull_waits_for_the_first_and_rm_takes_nothing_of_theirs(hutch, mock, first_dies):
    assert hutch("image", "import", "-", "old", stdin=TOP).code == 0
    first, go_on = start_stalled(hutch, mock)
    second = hutch.start("image", "pull", f"{mock.host}/other:1")
    assert eventually(lambda: sum("/other/blobs/" in each.path for each in mock.requests))
    assert hutch("image", "rm", "old").code == 0
    if first_dies:
        first.kill()
    go_on.set()
    assert (first.finish().code, second.finish().code) == (-9 * first_dies, 0)
    assert len(mock.asked_for(digest(PACKED_BASE))) == 1 + first_dies
    assert mock.asked_for(digest(gzipped(TOP))) == []
    assert (layer_folder(hutch, TOP) / "top").exists()
    check_whole(hutch)
