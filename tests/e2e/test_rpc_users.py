"""`hutch rpc` for a harness with phases: each has its own user, and its own allowed hosts."""

from lab.marks import on
from lab.rpc import Rpc

ADD_USER = """
echo app:x:1234:1235::/srv/app:/bin/sh >>/etc/passwd
echo crew:x:77:app >>/etc/group
echo kept >/tmp/roots
"""


def start(hutch, **options):
    rpc = Rpc(hutch)
    rpc.sandbox = rpc.call("create", options=options).result["sandbox"]
    return rpc


def run(rpc, user, command, **params):
    call = rpc.call("exec", command=command, user=user, merge=True, **params)
    return call.streams.get("stdout", b"").decode()


@on("docker-user", "native-root")
def test_the_real_root_hands_over_to_a_user_who_has_no_way_back(hutch):
    rpc = start(hutch, user="root")
    rpc.sh(ADD_USER)
    who = 'echo $(id -u) $(id -G) "$HOME" "$USER"'
    assert run(rpc, "app", who) == "1234 1235 77 /srv/app app\n"
    assert run(rpc, "1234:5", who, env={"HOME": "/tmp"}) == "1234 5 /tmp app\n"
    assert run(rpc, "4000", who) == "4000 4000 / 4000\n"
    assert run(rpc, "root", who) == "0 0 /root root\n"
    joined = hutch("exec", "--id", rpc.sandbox, "--user", "app", "--", "sh", "-c", who)
    assert joined.out == "1234 1235 77 /srv/app app\n"
    assert run(rpc, "app", "grep CapPrm /proc/self/status").split()[1] == "0" * 16
    assert "only the sandbox's own user" in run(rpc, "app", "sudo rm /tmp/roots")
    run(rpc, "app", "echo lost >/tmp/roots; chmod 4666 /tmp/roots")
    assert rpc.sh("cat /tmp/roots; stat -c %a /tmp/roots") == "kept\n644\n"

    # A long command travels in a file that is named after its worker.
    run(rpc, "app", "for n in $(seq $$ $(($$ + 200))); do ln -s /tmp/roots /.hutch/run/$n; done")
    assert rpc.sh(f"cat /tmp/roots # {'x' * 70_000}") == "kept\n"
    for unknown in ("nobody-here", "app:nobody-here", "x" * 51):
        assert rpc.call("exec", command="true", user=unknown).error["code"] == "EINVAL"
    assert rpc.close() == 0


@on("native-root", "native-user")
def test_an_ordinary_user_can_only_play_root(hutch):
    rpc = start(hutch, user=str(hutch.place.user.uid or 1234))
    assert run(rpc, "root", "touch /etc/made && echo $(id -u) $HOME") == "0 /root\n"
    assert rpc.sh("stat -c %u /etc/made") == rpc.sh("id -u") != "0\n"
    assert rpc.call("exec", command="true", user="4000").error["code"] == "EPERM"
    assert rpc.close() == 0


def test_allowed_hosts_are_replaced_and_denied_ones_stay(hutch):
    host = f"host.hutch.internal:{hutch.model.server_port}"
    rpc = start(hutch, allow=[host], deny=["denied.test"])

    def status(target):
        return rpc.sh(f"curl -s -o /dev/null -w '%{{http_code}}' http://{target}/v1/models")

    assert rpc.call("allow_only", hosts=["no host"]).error["code"] == "usage"
    assert status(host) == "200"
    assert rpc.call("allow_only", hosts=["denied.test"]).result == {}
    assert (status(host), status("denied.test")) == ("403", "403")
    assert rpc.call("allow_only", hosts=[host]).result == {}
    assert status(host) == "200"
    assert rpc.close() == 0

    rpc = start(hutch, net="open")
    assert rpc.call("allow_only", hosts=[]).error["code"] == "usage"
    assert rpc.close() == 0
