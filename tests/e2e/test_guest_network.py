"""The guest's side of the network: its variables, its resolver, its redirect and its limits."""

import os
import re
import resource
import signal
import socket
from pathlib import Path

import pytest

from lab import tcp
from lab.box import NO_PROXY_VARIABLES, Box, python
from lab.engine import BUSYBOX
from lab.engine_proxy import EngineProxy
from lab.internet import WWW, WWW_ADDRESS
from lab.marks import as_everyone, everywhere, on, slow
from lab.wait import PATIENCE_S, eventually

pytestmark = pytest.mark.usefixtures("internet")

GATE, PROXY_PORT = "127.77.0.1", 61877
PROXY = f"http://{GATE}:{PROXY_PORT}"
LINES_MAX, NAMES_MAX = 2048, 4096
GREETING = tcp.GREETING.decode().strip()

LOOK_UP = """
    import socket, sys
    for name in sys.argv[1:]:
        try:
            print(socket.getaddrinfo(name, 80, socket.AF_INET, flags=socket.AI_ADDRCONFIG)[0][4][0])
        except socket.gaierror as error:
            print("unknown" if error.errno == socket.EAI_NONAME else error)
"""

LISTEN_TO = """
    import errno, socket, sys
    try:
        print(socket.create_connection((sys.argv[1], sys.argv[2])).recv(99).decode().strip())
    except OSError as error:
        print(errno.errorcode[error.errno])
"""


def heard(box, host, port=tcp.GREETER):
    return box.out(python(LISTEN_TO, host, port)).strip()


def proxy_variables(text):
    pairs = (line.split("=", 1) for line in text.splitlines() if "=" in line)
    return {name: value for name, value in pairs if "proxy" in (name + value).lower()}


def is_asleep(process):
    return "\nState:\tS" in process.read("status")


def descriptors(process):
    return len(list(Path(f"/proc/{process.pid}/fd").iterdir()))


@pytest.fixture
def engine(hutch):
    with EngineProxy(hutch.root / "proxy.sock", hutch.place.engine) as server:
        hutch.env["DOCKER_HOST"] = server.host
        yield server


@pytest.fixture
def no_redirect(engine):
    engine.edit_container = lambda container: container["HostConfig"]["CapAdd"].remove("NET_ADMIN")


# Variables.

USUAL_VARIABLES = {
    **dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), PROXY),
    **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), PROXY),
    **dict.fromkeys(("no_proxy", "NO_PROXY"), "localhost,127.0.0.1,::1,0.0.0.0,hutch"),
    "NODE_USE_ENV_PROXY": "1",
}


@on("docker-user", "native-user")
@pytest.mark.parametrize("command", ["env", "sudo env"])
def test_commands_are_told_of_the_proxy(hutch, command):
    assert proxy_variables(hutch.sh(command).out) == USUAL_VARIABLES


@on("docker")
def test_the_images_proxy_loses_and_the_users_wins(hutch, engine):
    names = ["http_proxy", "Https_Proxy", "FTP_PROXY", "NO_PROXY"]
    engine.edit_container = lambda it: it.update(Env=[f"{name}=image.test" for name in names])
    found = proxy_variables(hutch.sh("env", "-e", "https_proxy=mine").out)
    assert found == USUAL_VARIABLES | {"https_proxy": "mine"}


@on("docker", "native")
def test_a_resolv_conf_of_the_users_is_left_alone_and_java_is_told_of_the_proxy(hutch):
    own = hutch.write(hutch.root / "resolv.conf", "nameserver 127.0.0.9\n")
    outcome = hutch.sh("echo $JAVA_TOOL_OPTIONS", "--volume", f"{own}:/etc/resolv.conf")
    assert f"-Dhttps.proxyHost={GATE} -Dhttps.proxyPort={PROXY_PORT}" in outcome.out
    assert own.read_text() == "nameserver 127.0.0.9\n"


# The resolver.


@as_everyone
def test_each_name_has_its_own_address_and_nothing_is_looked_up(hutch, internet):
    names = {
        WWW: "127.77.1.0",
        "db": "127.77.1.1",
        f"{WWW.upper()}.": "127.77.1.0",
        "hutch": "127.0.1.1",
        "app.localhost": "127.0.0.1",
        "nowhere.invalid": "unknown",
    }
    settings, found = hutch.sh(f"cat /etc/resolv.conf; echo; {python(LOOK_UP, *names)}").out.split(
        "\n\n"
    )
    assert settings == f"nameserver {GATE}\noptions timeout:1 attempts:5"
    assert found.split() == list(names.values())
    assert not internet.dns.asked


@on("docker")
def test_another_resolver_in_another_image_reads_the_answers(hutch):
    outcome = hutch.sh(f"nslookup {WWW}", "--image", BUSYBOX)
    assert (outcome.code, outcome.out.split()[-2:]) == (0, ["Address:", "127.77.1.0"])


def test_what_is_no_query_does_not_stop_the_resolver(hutch):
    program = f"""
        import random, socket
        link, noise = socket.socket(type=socket.SOCK_DGRAM), random.Random(0)
        link.connect(("{GATE}", 53))
        for size in [*range(12), 60000, *range(12, 600)]:
            link.send((b"id\\1\\0\\0\\1" + noise.randbytes(size))[:size])
            assert size < 12 or link.recv(999)[3] & 15 in (1, 3)
    """
    outcome = hutch.sh(f"{python(program)} && {python(LOOK_UP, WWW)}")
    assert outcome.out == "127.77.1.0\n", outcome.err


def test_when_addresses_run_out_the_oldest_goes_to_the_next_name(hutch):
    box = Box(hutch, f"--allow={WWW}:{tcp.GREETER}")
    many = f"$(seq -f n%g.example.test {NAMES_MAX})"
    *first, last = box.out(f"{python(LOOK_UP)} {many} {WWW}").split()
    assert (len(set(first)), last) == (NAMES_MAX, first[0])
    assert heard(box, last) == GREETING


# The redirect.


@as_everyone
def test_any_port_of_a_name_reaches_the_gate_and_the_server_may_speak_first(hutch):
    assert heard(Box(hutch, f"--allow={WWW}:{tcp.GREETER}"), WWW) == GREETING


@as_everyone
def test_a_server_inside_has_port_80_and_gets_only_what_is_meant_for_it(hutch):
    box = Box(hutch, f"--allow={WWW}")
    hutch.write("hello", "from inside")
    fetch = f"{NO_PROXY_VARIABLES} curl -sS --retry 30 --retry-connrefused --retry-delay 1"
    outside = box.out(f"{fetch} http://{WWW}/hello")
    box.out("python3 -m http.server 80 &")
    assert box.out(f"{fetch} http://127.0.0.1/hello") == "from inside"
    assert box.out(f"{fetch} http://{WWW}/hello") == outside != "from inside"


@everywhere
def test_an_address_has_a_route_only_if_a_rule_names_one(hutch):
    assert heard(Box(hutch, f"--allow={WWW}:{tcp.GREETER}"), WWW_ADDRESS) == "ENETUNREACH"
    box = Box(hutch, f"--allow={WWW_ADDRESS}:{tcp.GREETER}")
    assert heard(box, WWW_ADDRESS) == GREETING
    assert heard(box, "127.0.0.1") == "ECONNREFUSED"


@as_everyone
@pytest.mark.parametrize("options", [(), ("--user", "root")], ids=["sudo", "root"])
def test_no_command_can_change_the_redirect_or_the_device(hutch, options):
    program = """
        import errno, fcntl, socket, struct
        def message(kind, flags, family, subsystem):
            return struct.pack("IHHII", 20, kind, flags, 0, 0) + bytes([family, 0, 0, subsystem])
        link = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 12)
        link.send(message(16, 1, 0, 10) + message(0xA02, 5, 0, 0) + message(17, 1, 0, 10))  # flush
        print(errno.errorcode.get(-struct.unpack_from("i", link.recv(999), 16)[0]))
        try:
            fcntl.ioctl(socket.socket(), 0x8914, b"lo".ljust(40, b"\\0"))  # down
        except OSError as error:
            print(errno.errorcode[error.errno])
    """
    box = Box(hutch, f"--allow={WWW}:{tcp.GREETER}", *options)
    assert heard(box, WWW) == GREETING
    assert box.out(f"sudo {python(program)}").split() == ["EPERM", "EPERM"]
    assert heard(box, WWW) == GREETING


@on("docker")
@pytest.mark.usefixtures("no_redirect")
def test_with_no_redirect_the_ports_that_rules_name_still_work(hutch):
    box = Box(hutch, f"--allow={WWW}", f"--allow={WWW}:{tcp.GREETER}")
    box.out("getent hosts $(seq -f n%g.example.test 200)")  # more than there are listeners for
    assert heard(box, WWW) == GREETING
    assert heard(box, WWW, tcp.ECHO) == "ECONNREFUSED"
    assert WWW in box.out(f"{NO_PROXY_VARIABLES} curl -sS http://{WWW}/hello")
    box.out(python("import socket; socket.create_server(('127.0.0.1', 80))"))


@on("docker")
def test_a_network_that_someone_else_has_set_up_is_not_changed(hutch, engine):
    def add_address(container):
        first = 'ip address add 10.9.8.7/32 dev lo && exec "$0" "$@"'
        container["Entrypoint"] = ["sh", "-c", first, *container["Entrypoint"]]

    engine.edit_container = add_address
    script = f"nslookup {WWW} >/dev/null; ip -4 address; ip route; netstat -ltn"
    shown = hutch.sh(script, "--image", BUSYBOX, f"--allow={WWW_ADDRESS}").out
    assert re.findall(r"inet ([\d.]+)|default", shown) == ["127.0.0.1", "10.9.8.7"]
    assert "127.77.1.0:443" in shown


# Published ports.


@on("native")  # Docker 20.10 gives loopback no IPv6 address
@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_a_published_port_finds_its_server_in_either_family(hutch, address):
    program = """
        import socket, sys
        family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
        server = socket.create_server((sys.argv[1], 3000), family=family)
        print("ready", flush=True)
        peer = server.accept()[0]
        peer.sendall(peer.makefile("rb").read().upper())
        sys.stdin.read()
    """
    running = hutch.start("exec", "-p", "3000", "--", "sh", "-c", python(program, address))
    running.expect("ready")
    with socket.create_connection(("127.0.0.1", 3000), PATIENCE_S) as link:
        link.sendall(b"all at once")
        link.shutdown(socket.SHUT_WR)
        assert link.recv(99) == b"ALL AT ONCE"
    assert running.finish().code == 0


def test_a_published_port_with_no_server_is_reset(hutch):
    box = Box(hutch, "-p", "3001")
    with pytest.raises(ConnectionResetError):
        socket.create_connection(("127.0.0.1", 3001), PATIENCE_S).recv(1)
    assert box.out("echo alive") == "alive\n"


# Limits.

HOLD = f"""
    import pathlib, resource, socket, sys, time
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
    links = [socket.create_connection(("{WWW}", {tcp.GREETER})) for _ in range(int(sys.argv[1]))]
    while not pathlib.Path("go").exists():
        time.sleep(0.01)
    for link in links:
        assert link.recv(99) == {tcp.GREETING!r}
        link.close()
    pathlib.Path("served").touch()
"""


@pytest.fixture
def few_descriptors(hutch):
    """hutch starts with a desktop's limits, and the test's servers have room for every line."""
    usual = resource.getrlimit(resource.RLIMIT_NOFILE)
    if usual[1] < 8192:
        pytest.skip("this test needs 8192 descriptors")
    resource.setrlimit(resource.RLIMIT_NOFILE, (usual[1], usual[1]))
    script = f'#!/bin/sh\nexec prlimit --nofile=1024:8192 {hutch.program} "$@"\n'
    hutch.program = hutch.write(hutch.root / "limited", script)
    hutch.program.chmod(0o755)
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, usual)


@on("native-user")
@pytest.mark.usefixtures("few_descriptors")
@slow
def test_more_connections_than_lines_wait_their_turn_while_commands_run(hutch):
    box = Box(hutch, f"--allow={WWW}:{tcp.GREETER}")
    init = hutch.guests()[0]
    box.out(f"{python(HOLD, LINES_MAX + 100)} &")
    assert eventually(lambda: descriptors(init) > LINES_MAX)
    assert eventually(lambda: is_asleep(init))
    assert box.out("ulimit -n; sudo sh -c 'ulimit -n'") == "1024\n1024\n"
    assert descriptors(init) < LINES_MAX + 20
    hutch.write("go", "")
    hutch.await_file("served")


@on("native-root")
def test_with_no_descriptor_to_spare_the_guest_waits_and_does_not_spin(hutch):
    box = Box(hutch, f"--allow={WWW}:{tcp.GREETER}")
    init = hutch.guests()[0]
    usual = resource.prlimit(init.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(init.pid, resource.RLIMIT_NOFILE, (40, usual[1]))
    box.out(f"{python(HOLD, 60)} &")
    assert eventually(lambda: descriptors(init) == 40)
    assert eventually(lambda: is_asleep(init))
    hutch.write("go", "")
    hutch.await_file("served")


def test_the_kernel_holds_little_for_a_program_that_does_not_read(hutch):
    program = f"""
        import socket, time
        link = socket.create_connection(("{WWW}", {tcp.FLOOD}))
        def unsent():
            rows = [line.split() for line in open("/proc/net/tcp")][1:]
            return max(int(row[4].split(":")[0], 16) for row in rows)
        before = 0
        while not before or before != unsent():
            before = unsent()
            time.sleep(0.2)
        print(before)
    """
    assert int(hutch.sh(python(program), f"--allow={WWW}:{tcp.FLOOD}").out) < 512 * 1024


@on("docker-root", "native-root")
def test_the_guest_does_not_grow_while_the_host_does_not_read(hutch):
    program = f"""
        import contextlib, os, pathlib, resource, socket, time
        resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
        links = [socket.create_connection(("{GATE}", {PROXY_PORT})) for _ in range(1500)]
        pathlib.Path("ready").touch()
        while not pathlib.Path("go").exists():
            time.sleep(0.01)
        for link in links:
            link.send(bytes(16384), socket.MSG_DONTWAIT)
        asker = socket.socket(type=socket.SOCK_DGRAM)
        for number in range(100000):
            name = b"?%063d" % number * 3 + b"\\4test\\0"
            asker.sendto(b"id\\1\\0\\0\\1" + bytes(6) + name + b"\\0\\1\\0\\1", ("{GATE}", 53))
            os.sched_yield()
        pathlib.Path("sent").touch()
        time.sleep({PATIENCE_S})
    """
    box = Box(hutch)
    init, keeper = hutch.guests()[0], hutch.keeper()
    box.out(f"{python(program)} &")
    hutch.await_file("ready")
    os.kill(keeper.pid, signal.SIGSTOP)
    try:
        hutch.write("go", "")
        hutch.await_file("sent")
        assert eventually(lambda: is_asleep(init))
        assert init.kibibytes("status", "VmHWM") < 8 * 1024
    finally:
        os.kill(keeper.pid, signal.SIGCONT)
    assert box.out("echo alive") == "alive\n"
