"""Real clients through the gate: by the proxy variables, and without them by the resolver."""

import hashlib
import shutil
import socket
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pip
import pytest

from lab import tcp
from lab.box import CURL, CURL_WAYS, KILLED, NO_PROXY_VARIABLES, PRELUDE, WAYS, python
from lab.git import COMMIT
from lab.internet import API, API_ADDRESS, OTHER, WWW, WWW_ADDRESS
from lab.marks import everywhere, everywhere_and_cluster, on, on_both, on_both_and_cluster, slow
from lab.packages import publish_debs, publish_repository, publish_wheel
from lab.replies import bash, calls, say
from lab.toolchains import toolchain_options
from lab.wait import eventually
from lab.web import noise

ALLOW = "--allow=*.example.test"
SCHEMES = "http", "https"
CONFIRM = f'while read -r line; do echo "$line"; {CURL} http://{WWW}/next; done'
CURL_RECEIVE_ERROR = 56


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@everywhere_and_cluster
def test_curl_reaches_an_allowed_host_in_every_way(open_box, internet):
    box = open_box(ALLOW, f"--allow={WWW}:8080", f"--allow={WWW}:8443")
    origins = [f"http://{WWW}", f"https://{WWW}", f"http://{WWW}:8080", f"https://{WWW}:8443"]
    for way in CURL_WAYS:
        for origin in origins:
            host = origin.partition("//")[2]
            assert box.out(f"{way} {CURL} {origin}/hello") == f"hello from {host}\n"
    assert box.out(f"{CURL} --proxytunnel http://{WWW}/hello") == f"hello from {WWW}\n"
    assert box.out(f"{CURL} --http1.0 http://{WWW}/hello") == f"hello from {WWW}\n"
    assert set(internet.web.reached) == {WWW_ADDRESS}
    sent = {name.lower() for visit in internet.web.visits for name in visit.headers}
    assert not {name for name in sent if name.startswith("proxy-")}
    assert all(visit.path == "/hello" for visit in internet.web.visits)


@on_both
def test_one_connection_to_the_proxy_serves_two_hosts(open_box, internet):
    hosts = [WWW, WWW, API, WWW]
    urls = " ".join(f"http://{host}/hello" for host in hosts)
    shown = open_box(ALLOW).out(f"{CURL} -w '%{{num_connects}}\\n' {urls}").splitlines()
    assert shown[0::2] == [f"hello from {host}" for host in hosts]
    assert shown[1::2] == ["1", "0", "0", "0"]
    first, second, *_ = visits = internet.web.visits
    assert [each.address for each in visits] == [WWW_ADDRESS, WWW_ADDRESS, API_ADDRESS, WWW_ADDRESS]
    assert first.client == second.client


@on_both_and_cluster
@slow
def test_large_bodies_arrive_intact_both_ways(hutch, open_box):
    size = 9_000_001
    digest = sha256(hutch.write("large", noise(size)).read_bytes())
    box = open_box(ALLOW)
    for way in WAYS.values():
        for scheme in SCHEMES:
            url = f"{scheme}://{WWW}"
            script = f"""{way}
                {CURL} {url}/bytes/{size} | cmp - large
                {CURL} {url}/chunks/{size} | cmp - large
                {CURL} --data-binary @large {url}/digest
                {CURL} -T - {url}/digest <large"""
            assert box.out(script).split() == [digest, digest]


@on_both
def test_a_streamed_reply_arrives_piece_by_piece(open_box):
    """The server sends each line only once the client has confirmed the one before."""
    box = open_box(ALLOW)
    for way in WAYS.values():
        for scheme in SCHEMES:
            shown = box.out(f"{way} {CURL} --no-buffer {scheme}://{WWW}/stream | {CONFIRM}")
            assert shown == "data: 0\ndata: 1\ndata: 2\n"


@on_both
def test_a_server_that_fails_is_not_taken_for_one_that_is_done(open_box):
    box = open_box(ALLOW, f"--allow={WWW}:81")
    for way in CURL_WAYS:
        outcome = box.run(f"""{way} set -o pipefail
            {CURL} --no-buffer http://{WWW}/broken | {CONFIRM}""")
        assert (outcome.out, outcome.code) == ("the first half\n", CURL_RECEIVE_ERROR)
        for origin in f"http://{WWW}:81", "https://unknown.example.test":
            assert box.run(f"{way} {CURL} {origin}").code not in (0, KILLED)
    for target in f"{WWW}:81", "unknown.example.test:80":
        shown = box.run(f"{CURL} --include http://{target}").out
        assert shown.startswith("HTTP/1.1 502 ")
        assert target in shown
        assert "--allow" not in shown


RAW_CLIENT = f"""{PRELUDE}
way = sys.argv[1]

with dial(way, "{WWW}", {tcp.GREETER}) as peer:
    assert peer.recv(100) == {tcp.GREETING!r}
    peer.sendall(b"EHLO example.test\\r\\n")
    assert peer.recv(100) == b"EHLO example.test\\r\\n"

# None of these may be held back in the hope that it becomes HTTP or TLS.
for first in b"\\0", b"ping\\n", b"SSH-2.0-client\\r\\n", b"GET key\\r\\n", b"*1\\r\\n":
    with dial(way, "{WWW}", {tcp.ECHO}) as peer:
        peer.sendall(first)
        assert peer.recv(100) == first

for content in b"", b"GET", bytes(range(256)) * 8192:
    with dial(way, "{WWW}", {tcp.COUNTER}) as peer:
        peer.sendall(content)
        peer.shutdown(socket.SHUT_WR)
        assert read_to_end(peer).decode() == hashlib.sha256(content).hexdigest()

with dial(way, "{WWW}", {tcp.EARLY_CLOSER}) as peer:
    assert read_to_end(peer) == {tcp.GREETING!r}
    peer.sendall(b"after the end, by " + way.encode())
"""


@on_both_and_cluster
def test_raw_tcp_keeps_who_speaks_first_and_half_closes(open_box, internet):
    ports = tcp.GREETER, tcp.ECHO, tcp.COUNTER, tcp.EARLY_CLOSER
    box = open_box(*(f"--allow={WWW}:{port}" for port in ports))
    ways = ["connect", "resolver", "socks"]
    for way in ways:
        box.out(python(RAW_CLIENT, way))
    expected = [b"after the end, by " + way.encode() for way in ways]
    assert eventually(lambda: sorted(internet.tcp.heard_after_closing) == expected)


@on_both
def test_git_clones_and_pushes(open_box, internet):
    repository = publish_repository(internet.web.folder)
    box = open_box(ALLOW)
    for way in WAYS.values():
        for scheme in SCHEMES:
            # Past a megabyte, git sends its pack in chunks.
            pushed = box.out(f"""{way} cd $(mktemp -d)
                git clone -q --depth 1 {scheme}://{WWW}/git/project.git .
                head -c 1200000 /dev/urandom >large; git add large; {COMMIT}
                git push -q; git rev-parse HEAD""")
            arrived = subprocess.check_output(["git", "rev-parse", "main"], cwd=repository, env={})
            assert arrived.decode() == pushed


@pytest.fixture(scope="module")
def pip_options(module_internet):
    """The tests' own pip, which any Python can run, and an index with one package."""
    publish_wheel(module_internet.web.folder / "simple", "labpackage")
    copy = shutil.copytree(Path(pip.__file__).parent, module_internet.folder / "pip")
    variables = "PYTHONPATH=/tmp/tools", "PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_RETRIES=0"
    return [f"--volume={copy}:/tmp/tools/pip:ro", *(f"--env={each}" for each in variables)]


def pip_install(index):
    return f"""cd $(mktemp -d)
        python3 -m pip install -q --target . --index-url {index}/simple labpackage &&
        python3 -c 'import labpackage; print(labpackage.ANSWER)'"""


@on_both
@slow
def test_pip_installs_from_an_allowed_index(open_box, pip_options):
    box = open_box(f"--allow={WWW}", *pip_options)
    for way in WAYS.values():
        assert box.out(way + pip_install(f"https://{WWW}")) == "42\n"


@on_both
@slow
def test_pip_fails_clearly_where_its_index_is_not_allowed(hutch, internet, pip_options):
    wanted = (
        bash(pip_install(f"https://{WWW}")),
        bash(NO_PROXY_VARIABLES + pip_install(f"https://{API}")),
    )
    hutch.model.script(calls(*wanted), say("Done."))
    outcome = hutch.run(f"--allow={OTHER}", *pip_options)
    assert outcome.json["blocked"] == [{"host": host, "port": 443} for host in (WWW, API)]
    for host, result in zip((WWW, API), hutch.model.last.texts("tool"), strict=True):
        assert "No matching distribution" in result
        assert f"{host}:443" in result
        assert f"--allow {host}" in outcome.err
    assert (internet.dns.asked, internet.web.reached) == ([], [])


@on("docker")
@slow
def test_apt_installs_from_an_allowed_repository(open_box, internet):
    """The host root has no package database. apt sends its requests without waiting for replies."""
    if not shutil.which("dpkg-deb"):
        pytest.skip("this test needs dpkg-deb")
    packages = {way: [f"by-{way}-{number}" for number in range(3)] for way in WAYS}
    publish_debs(internet.web.folder / "apt", [name for each in packages.values() for name in each])
    box = open_box(ALLOW)
    apt = "apt-get -qq -o Dir::Etc::SourceList=/tmp/list -o Dir::Etc::SourceParts=-"
    for way, names in packages.items():
        install = f"{apt} update --error-on=any && {apt} install {' '.join(names)}"
        box.out(f"""echo 'deb [trusted=yes] http://{WWW}/apt ./' >/tmp/list
            sudo bash -c 'test -n "$http_proxy" && {WAYS[way]} {install}'""")
        assert box.out(f"cd /usr/share; cat {' '.join(names)}").split() == names
    box.out(f"""echo 'deb [trusted=yes] https://{API}/apt ./' >/tmp/list
        sudo {apt} update --error-on=any""")
    assert any(visit.is_tls and visit.path.endswith("/Packages") for visit in internet.web.visits)


FETCH = f"""
for (const scheme of ["http", "https"]) {{
    process.stdout.write(await (await fetch(scheme + "://{WWW}/hello")).text());
    const options = {{method: "POST", body: "x".repeat(100000)}};
    process.stdout.write(await (await fetch(scheme + "://{API}/digest", options)).text());
}}
"""


@on_both
def test_node_fetches(hutch, open_box):
    hutch.write("fetch.mjs", FETCH)
    box = open_box(ALLOW, *toolchain_options(hutch, "node"))
    for way in WAYS.values():
        assert (
            box.out(f"{way} node fetch.mjs") == f"hello from {WWW}\n{sha256(b'x' * 100000)}\n" * 2
        )


# Java reads neither the proxy variables nor a file of PEM, so its user has to.
JAVA_CLIENT = """
import java.io.*;
import java.net.*;
import java.net.http.*;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.util.concurrent.*;
import javax.net.ssl.*;

class Client {
    static SSLContext trusting(String file) throws Exception {
        var store = KeyStore.getInstance("JKS");
        store.load(null, null);
        var factory = CertificateFactory.getInstance("X.509");
        store.setCertificateEntry("lab", factory.generateCertificate(new FileInputStream(file)));
        var trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(store);
        var context = SSLContext.getInstance("TLS");
        context.init(null, trust.getTrustManagers(), null);
        return context;
    }

    static String shout(HttpClient client, String url) throws Exception {
        var heard = new CompletableFuture<String>();
        var listener = new WebSocket.Listener() {
            public CompletionStage<?> onText(WebSocket from, CharSequence text, boolean last) {
                heard.complete(text.toString());
                return null;
            }
        };
        var socket = client.newWebSocketBuilder().buildAsync(URI.create(url), listener).get();
        socket.sendText("over a websocket", true);
        return heard.get();
    }

    public static void main(String[] args) throws Exception {
        var variable = URI.create(System.getenv("http_proxy"));
        var proxy = ProxySelector.of(new InetSocketAddress(variable.getHost(), variable.getPort()));
        for (var way : new ProxySelector[] {HttpClient.Builder.NO_PROXY, proxy}) {
            var client = HttpClient.newBuilder().proxy(way).sslContext(trusting("ca.pem")).build();
            for (var secure : new String[] {"", "s"}) {
                var page = URI.create("http" + secure + "://" + args[0] + "/hello");
                var request = HttpRequest.newBuilder(page).build();
                System.out.print(client.send(request, HttpResponse.BodyHandlers.ofString()).body());
                System.out.println(shout(client, "ws" + secure + "://" + args[0] + "/socket"));
            }
        }
        System.exit(0);
    }
}
"""


@on_both
@slow
def test_java_fetches_and_holds_websockets(hutch, open_box, internet):
    hutch.write("Client.java", JAVA_CLIENT)
    hutch.write("ca.pem", internet.ca_file.read_bytes())
    box = open_box(ALLOW, *toolchain_options(hutch, "javac"))
    shown = box.out(f"java -XX:TieredStopAtLevel=1 Client.java {WWW}")
    assert shown == f"hello from {WWW}\nOVER A WEBSOCKET\n" * 4


def serve_inside(box, port, address):
    box.out(f"""python3 -m http.server --bind {address} {port} >/dev/null 2>&1 &
        until {CURL} http://localhost:{port}/ >/dev/null 2>&1; do sleep 0.02; done""")


@everywhere
@pytest.mark.parametrize("first", ["server", "client"])
def test_a_server_inside_has_port_80_beside_the_gate(hutch, open_box, first):
    hutch.write("hello", "hello from inside\n")
    box = open_box(ALLOW)
    outward = f"{NO_PROXY_VARIABLES} {CURL} http://{WWW}/hello"
    if first == "client":
        assert box.out(outward) == f"hello from {WWW}\n"
    serve_inside(box, 80, "0.0.0.0")
    assert box.out(outward) == f"hello from {WWW}\n"
    for way in WAYS.values():
        assert box.out(f"{way} {CURL} http://localhost/hello") == "hello from inside\n"


@on_both_and_cluster
def test_a_published_port_is_on_the_hosts_loopback_alone(hutch, open_box):
    content = hutch.write("large", noise(3_000_000)).read_bytes()
    box = open_box("--net=none", "-p", "9000:8000", "-p", "9001")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def fetch(port):
        with opener.open(f"http://127.0.0.1:{port}/large") as reply:
            return reply.read()

    with pytest.raises(OSError):
        fetch(9000)
    serve_inside(box, 8000, "0.0.0.0")
    serve_inside(box, 9001, "127.0.0.1")
    with ThreadPoolExecutor(4) as pool:
        assert all(each == content for each in pool.map(fetch, [9000, 9001] * 4))
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((WWW_ADDRESS, 9000))
    assert "127.0.0.1:9000" in box.close().err
    assert hutch.leftovers() == []
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", 9000))
