"""A worker that stays for the next call must carry nothing over from the last."""

import os

from lab.marks import on
from lab.replies import bash
from lab.rpc import BYTES_MAX, rpc_with_sandbox


def worker(rpc):
    return rpc.sh("echo $PPID")


@on("docker", "native")
def test_one_worker_serves_call_after_call_and_does_not_grow(hutch):
    rpc = rpc_with_sandbox(hutch)

    def use_and_measure(rounds):
        for _ in range(rounds):
            assert rpc.call("mkdir", path="d").result == {}
            assert rpc.call("write", b"ab" * 5000, path="d/f").result == {}
            assert rpc.call("edit", b"ab", path="d/f", old_bytes=1, all=True).result["count"]
            assert rpc.call("read", path="d/f").streams["data"] == b"b" * 10000
            assert rpc.call("stat", path="d/f").result["size"] == 10000
            assert rpc.call("realpath", path="d/.").result["path"] == "/workspace/d"
            assert rpc.call("remove", path="d", recursive=True).result == {}
            assert worker(rpc) == first
        guests = hutch.guests()
        descriptors = sum(len(os.listdir(f"/proc/{each.pid}/fd")) for each in guests)
        return descriptors, sum(each.kibibytes("status", "VmData") for each in guests)

    first = worker(rpc)
    descriptors, kibibytes = use_and_measure(10)
    later = use_and_measure(100)
    assert later[0] <= descriptors
    assert later[1] < kibibytes + 256
    assert rpc.close() == 0


def test_input_that_one_call_left_unread_does_not_reach_the_next(hutch):
    rpc = rpc_with_sandbox(hutch)
    for size in (10, 100_000, BYTES_MAX) * 5:
        left = rpc.call("exec", b"x" * size, command="head -c 1", input=True)
        assert left.streams["stdout"] == b"x"
        whole = rpc.call("exec", b"y" * 700_000, command="cat", input=True)
        assert whole.streams["stdout"] == b"y" * 700_000
    assert rpc.close() == 0


def test_a_timeout_spares_the_job_of_the_call_before(hutch):
    rpc = rpc_with_sandbox(hutch)
    worker(rpc)
    job = rpc.sh("sleep 1000 >/dev/null 2>&1 & echo $!")
    assert rpc.call("exec", command="sleep 1000", timeout=0.05).result["timed_out"]
    assert rpc.sh(f"cut -d' ' -f3 /proc/{job.strip()}/stat") == "S\n"
    assert rpc.close() == 0


def test_a_worker_that_was_stopped_or_killed_between_calls_costs_no_call(hutch):
    rpc = rpc_with_sandbox(hutch)
    for signal in ("STOP", "KILL"):
        stayed = worker(rpc).strip()
        rpc.sh(f"kill -{signal} {stayed}", user="root")
        gone = f"for _ in $(seq 500); do [ -e /proc/{stayed} ] || break; sleep 0.01; done"
        rpc.sh(gone if signal == "KILL" else "true", user="root")
        assert (worker(rpc).strip() == stayed) == (signal == "STOP")
    assert rpc.close() == 0


def test_long_output_is_not_replaced_by_the_next_commands(hutch):
    *_, kept = hutch.use(
        bash("seq 100000"),
        bash("seq 2 100001"),
        bash("head -qn1 $(ls -tr /tmp/hutch-output/*.log)"),
    )
    assert kept.split() == ["1", "2"]
