"""However a sandbox on a cluster ends, or fails to begin, its Job goes and the cause is told."""

import json
import os
import shutil
import signal

import pytest

from lab.marks import on, slow
from lab.replies import bash, calls, say
from lab.wait import eventually

pytestmark = on("kubernetes")

NOWHERE = {"spec": {"nodeSelector": {"example.com/pool": "absent"}}}
PREFERENCES = """
apiVersion: kubectl.config.k8s.io/v1beta1
kind: Preference
defaults:
  - {command: delete, options: [{name: interactive, default: "true"}]}
  - {command: get, options: [{name: output, default: wide}]}
"""


def patch_option(hutch, patch):
    return f"--kube-patch={hutch.write(hutch.root / 'patch.json', json.dumps(patch))}"


def start_busy(hutch, *options):
    script = "(setsid sleep 600 &); trap '' TERM INT HUP; echo ready; sleep 600"
    running = hutch.start("exec", *options, "--", "sh", "-c", script)
    running.expect("ready")
    assert len(hutch.namespace.contents()) == 3
    return running


def signal_our_side(hutch, number):
    """The client, the keeper and every kubectl, as when a laptop sleeps or dies."""
    for process in hutch.local_processes():
        process.signal(number)


def lose_power(hutch):
    signal_our_side(hutch, signal.SIGSTOP)  # so that none has a moment to tidy up in
    signal_our_side(hutch, signal.SIGKILL)


def refusal(hutch, *options):
    outcome = hutch.run(*options)
    assert outcome.verdict == ("sandbox_error", 125), outcome
    assert hutch.model.requests == []
    assert hutch.leftovers() == []
    return outcome.json["error"]


def test_a_shell_that_the_node_cannot_run_is_blamed_on_the_images_architecture(hutch):
    mounts = {
        "volumeMounts": [{"name": "foreign", "mountPath": "/usr/local/sbin"}]
    }  # first in PATH
    write = r"printf '\177ELF' >/usr/local/sbin/sh; chmod 755 /usr/local/sbin/sh"
    maker = {"name": "maker", "image": hutch.place.image, "command": ["sh", "-c", write]}
    spec = {
        "volumes": [{"name": "foreign", "emptyDir": {}}],
        "initContainers": [maker | mounts],
        "containers": [{"name": "sandbox"} | mounts],
    }
    assert "the image is not for linux/" in refusal(hutch, patch_option(hutch, {"spec": spec}))


def test_a_killed_client_leaves_no_job(hutch):
    start_busy(hutch).signal(signal.SIGKILL)
    assert hutch.leftovers() == []


def test_the_job_goes_though_nobody_is_left_to_delete_it(hutch):
    start_busy(hutch)
    lose_power(hutch)
    assert hutch.leftovers() == []


@slow
def test_a_pod_that_is_never_attached_goes(hutch):
    real = shutil.which("kubectl", path=hutch.env["PATH"])
    stand_in = f"""#!/bin/sh
        case " $* " in *" exec "*) kill -STOP $PPID; touch {hutch.root}/asked; exec sleep 600; esac
        exec {real} "$@" """
    hutch.write(hutch.root / "bin/kubectl", stand_in).chmod(0o755)
    hutch.env["PATH"] = f"{hutch.root}/bin:{hutch.env['PATH']}"
    hutch.start("exec", "--connect-timeout=6", "--", "true")
    assert eventually((hutch.root / "asked").exists)
    lose_power(hutch)
    assert hutch.leftovers() == []


@slow
def test_a_pod_that_still_waits_for_a_node_when_hutch_dies_goes(hutch):
    options = patch_option(hutch, NOWHERE), "--kube-timeout=4", "--connect-timeout=6"
    hutch.start("exec", *options, "--", "true")
    assert eventually(lambda: len(hutch.namespace.contents()) == 3)
    lose_power(hutch)
    assert hutch.leftovers() == []


def test_an_interrupt_while_the_pod_waits_leaves_no_job_whatever_kubectl_prefers(hutch):
    hutch.write(f"{hutch.env['HOME']}/.kube/kuberc", PREFERENCES)
    running = hutch.start("exec", patch_option(hutch, NOWHERE), "--kube-queue=600", "--", "true")
    assert eventually(lambda: len(hutch.namespace.contents()) == 3)
    running.signal(signal.SIGINT)
    assert running.finish().code in (130, -signal.SIGINT)
    assert hutch.leftovers() == []


def test_a_connection_that_breaks_is_told_and_leaves_no_job(hutch):
    running = start_busy(hutch)
    for process in hutch.local_processes():
        if os.path.basename("".join(process.argv[:1])) == "kubectl" and "exec" in process.argv:
            process.kill()
    outcome = running.finish()
    assert (outcome.code, "kubectl" in outcome.err) == (125, True), outcome
    assert hutch.leftovers() == []


@slow
def test_the_job_goes_when_its_connection_is_silent_for_the_lease(hutch):
    running = start_busy(hutch, "--lease=4")
    signal_our_side(hutch, signal.SIGSTOP)
    left = hutch.namespace.leftovers()
    signal_our_side(hutch, signal.SIGCONT)
    assert left == []
    assert running.finish().code == 125


def test_a_pod_that_no_node_takes_is_reported_in_the_schedulers_words(hutch):
    said = refusal(hutch, patch_option(hutch, NOWHERE), "--kube-queue=1")
    assert "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector" in said


def test_a_failed_pull_is_reported_in_the_nodes_words(hutch):
    said = refusal(hutch, "--image=registry.test/absent:1")
    assert 'failed to resolve reference "registry.test/absent:1"' in said


@pytest.mark.parametrize("resource", ["pods", "count/jobs.batch"])
def test_a_full_quota_is_reported_in_the_clusters_words(hutch, resource):
    space = hutch.namespace
    space.create("resourcequotas", {"metadata": {"name": "few"}, "spec": {"hard": {resource: "0"}}})
    assert eventually(lambda: space.ask("GET", "resourcequotas/few")["status"].get("used"))
    assert f"exceeded quota: few, requested: {resource}=1" in refusal(hutch, "--kube-queue=1")


@pytest.mark.parametrize("resource", ["jobs", "networkpolicies", "pods", "pods/exec"])
def test_a_missing_right_is_reported_in_the_clusters_words(hutch, resource):
    space = hutch.namespace
    rules = space.ask("GET", f"roles/{space.role}")["rules"]
    rules = [rule for rule in rules if resource not in rule["resources"]]
    space.ask("PATCH", f"roles/{space.role}", {"rules": rules})
    said = refusal(hutch)
    assert f'User "system:serviceaccount:{space.name}:tester" cannot' in said
    assert f'resource "{resource}"' in said


def test_an_evicted_pod_is_replaced_from_the_last_snapshot_and_the_model_is_told(hutch, model):
    model.script(
        calls(bash("echo kept >early; touch /tmp/outside")),
        calls(bash("echo lost >late; echo now-$((6 * 7)); sleep 600")),
        calls(bash("cat early; ls late /tmp/outside; echo new >after")),
        say("Done."),
    )
    running = hutch.start("run", "--events", "Work.")
    running.expect("now-42")
    (pod,) = (each["metadata"]["name"] for each in hutch.namespace.all("pods"))
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    hutch.namespace.create(f"pods/{pod}/eviction", eviction)
    outcome = running.finish()
    assert outcome.code == 0, outcome
    _, told, after = model.last.texts("tool")
    assert all(fact in told for fact in ("evicted", "new sandbox", "not repeated")), told
    assert (after.split()[0], after.count("No such file")) == ("kept", 2)
    assert sorted(os.listdir(hutch.project)) == ["after", "early"]
    assert hutch.leftovers() == []
