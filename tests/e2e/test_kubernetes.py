"""The pod that the settings describe, and its walls. For how it ends, see the file beside this."""

import json
import os
import secrets
import subprocess

import pytest

from lab.engine import BUSYBOX
from lab.marks import on, slow
from lab.network import empty_network
from lab.replies import say
from lab.wait import eventually

on_cluster = on("kubernetes")

STAY = "echo ready; read line"
WALLS = "grep -E '^(Seccomp|NoNewPrivs|CapEff):' /proc/self/status"
PATCH = """\ufeff# For evaluations.\r
---\r
metadata:\r
  labels: {team: evals}\r
spec:\r
  containers:\r
    - name: sandbox\r
      env: [{name: FROM_PATCH, value: "$(unexpanded); 'x'"}]\r
      resources: {requests: {cpu: 10m}}\r
---\r
"""


def started(hutch, script, *options):
    running = hutch.start("exec", "--mount=none", *options, "--", "sh", "-c", f"{script}\n{STAY}")
    running.expect("ready\n")
    return running


def refusal(hutch, *options):
    outcome = hutch.sh("echo ran", "--mount=none", *options)
    assert (outcome.code, outcome.out) == (125, ""), outcome
    return outcome.err


def connect_to_api(hutch):
    """A script that prints the addresses of the API server that answer."""
    own = hutch.namespace.cluster.server.removeprefix("https://").replace(":", "/")
    return f"""for at in 10.96.0.1/443 {own}; do
        timeout 0.5 bash -c ": </dev/tcp/$at" 2>/dev/null && echo reached $at; done"""


def hold_attachment(hutch):
    """Has `kubectl exec` wait until something is written to the path that is returned."""
    gate = hutch.root / "attach"
    os.mkfifo(gate)
    real = hutch.namespace.cluster.folder / "bin/kubectl"
    script = f'#!/bin/sh\n[ "$1" != exec ] || read go <{gate}\nexec {real} "$@"\n'
    hutch.write(hutch.root / "bin/kubectl", script).chmod(0o755)
    hutch.env["PATH"] = f"{hutch.root}/bin:{hutch.env['PATH']}"
    return gate


# Settings.


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--volume=/usr:/data:ro", "--volume cannot be honoured on Kubernetes"),
        ("--workspace=dev", "--workspace cannot be honoured on Kubernetes"),
        ("--dockerfile=Dockerfile", "a cluster builds no images"),
        ("--image=host", "--image host cannot be honoured"),
        ("--pids=100", "podPidsLimit"),
        ("--gpus=all", "Give a number"),
        ("--connect=sh", "needs --sandbox external"),
        ("--kube-namespace=a/../b", "lowercase letters and digits"),
        ("--kube-pull-secret=-x", "lowercase letters and digits"),
        ("--kube-security=none", "auto|baseline|restricted"),
        ("--kube-patch=missing.yaml", "No such file"),
        ("--kube-patch=large.yaml", "up to 32 KiB"),
        ("--kube-patch=utf16.yaml", "in UTF-8"),
        ("--kube-patch=two.yaml", "several YAML documents"),
    ],
)
def test_what_a_pod_cannot_do_is_a_usage_error(hutch, option, words):
    hutch.write("large.yaml", "#" * 32769)
    hutch.write("two.yaml", "metadata: {}\n---\nspec: {}\n")
    hutch.write("utf16.yaml", "spec: {}".encode("utf-16"))
    hutch.env |= {"HUTCH_IMAGE": BUSYBOX, "PATH": str(hutch.home)}
    outcome = hutch.run("--sandbox=kubernetes", option)
    assert outcome.verdict == ("usage_error", 2)
    assert words in outcome.json["error"]


@pytest.mark.parametrize("option", ["--net=cluster", "--kube-namespace=a", "--kube-queue=1"])
def test_the_options_of_a_pod_are_refused_elsewhere(hutch, option):
    outcome = hutch.run(option)
    assert outcome.code == 2 and "needs --sandbox kubernetes" in outcome.json["error"]


def test_auto_never_asks_the_cluster_whatever_is_set_for_it(hutch):
    hutch.write("bin/kubectl", f"#!/bin/sh\n: >{hutch.project}/asked\n").chmod(0o755)
    hutch.env |= {"PATH": str(hutch.project / "bin"), "HUTCH_KUBE_NAMESPACE": "evals"}
    outcome = hutch.sh("true", "--sandbox=auto")
    assert outcome.code == 0 and not (hutch.project / "asked").exists()


def test_a_missing_kubectl_is_named(hutch):
    hutch.env |= {"HUTCH_IMAGE": BUSYBOX, "PATH": str(hutch.home)}
    assert "no kubectl in PATH" in refusal(hutch, "--sandbox=kubernetes")


RETRY = "printf 'Run: example login\\nE0102 15:04:05.000000 1 a.go:1] <\\n\\tnoise\\n >\\n' >&2; "


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("printf 'Please enter Username: '; echo 'error: EOF' >&2", "has no credentials. Log in"),
        (RETRY * 5 + "echo 'error: no token' >&2", "cluster: Run: example login; no token\n"),
    ],
    ids=["none", "expired"],
)
def test_a_login_that_fails_is_named(hutch, script, words):
    hutch.write("bin/kubectl", f"#!/bin/sh\n{script}; exit 1\n").chmod(0o755)
    hutch.env |= {"HUTCH_IMAGE": BUSYBOX, "PATH": str(hutch.project / "bin")}
    assert words in refusal(hutch, "--sandbox=kubernetes")


@on_cluster
def test_the_settings_make_the_pod(hutch):
    space, runtime_class = hutch.namespace, f"test-{secrets.token_hex(4)}"
    classes = "/apis/node.k8s.io/v1/runtimeclasses"
    space.cluster.ask("POST", classes, {"metadata": {"name": runtime_class}, "handler": "runc"})
    config = json.loads(space.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = "elsewhere"
    space.kubeconfig.write_text(json.dumps(config | {"current-context": "missing"}))
    hutch.write(hutch.home / "pod.yaml", PATCH)
    hutch.write(
        hutch.home / "config.toml",
        f"""[kubernetes]
        context = "test"
        namespace = "{space.name}"
        pull_secrets = ["first", "second"]
        patch = "pod.yaml"
        """,
    )
    limits = "--memory=256m", "--cpus=0.5", "--disk=1g", f"--oci-runtime={runtime_class}"
    try:
        running = started(hutch, 'echo "$FROM_PATCH"', "-e", "MINE=only-in-the-stream", *limits)
    finally:
        space.cluster.ask("DELETE", f"{classes}/{runtime_class}")

    (job,), (pod,) = space.all("jobs"), space.all("pods")
    assert pod["spec"]["containers"][0]["resources"] == {
        "limits": {"cpu": "500m", "memory": "268435456", "ephemeral-storage": "1073741824"},
        "requests": {"cpu": "10m", "memory": "268435456", "ephemeral-storage": "1073741824"},
    }
    assert pod["spec"]["runtimeClassName"] == runtime_class
    assert pod["spec"]["imagePullSecrets"] == [{"name": "first"}, {"name": "second"}]
    assert pod["metadata"]["labels"]["team"] == "evals"
    assert "activeDeadlineSeconds" not in job["spec"]
    assert "only-in-the-stream" not in json.dumps([job, pod])
    assert running.finish(b"\n").out == "$(unexpanded); 'x'\nready\n"


@on_cluster
def test_a_bad_patch_starts_nothing(hutch):
    for patch, words in {
        "spec: {hostNetwork: true}": "--kube-patch sets spec.hostNetwork",
        "spec: {automountServiceAccountToken: null}": "changes spec.automountServiceAccountToken",
        "tolerations: []": 'has "tolerations", where a pod has only metadata and spec',
        "spec: {tolerashuns: []}": "tolerashuns",
        "metadata: {finalizers: [example.com/kept]}": "would keep the pod for good",
        "spec: [": "cannot apply --kube-patch",
    }.items():
        outcome = hutch.run("--mount=none", "--kube-patch", hutch.write("pod.yaml", patch))
        assert outcome.verdict == ("usage_error", 2) and words in outcome.json["error"], outcome
        assert not hutch.namespace.contents()


@on_cluster
def test_python_names_a_namespace_and_a_patch_and_the_namespace_its_memory(hutch):
    limits = [{"type": "Container", "max": {"memory": "300Mi"}}]
    hutch.namespace.create("limitranges", {"metadata": {"name": "own"}, "spec": {"limits": limits}})
    patch = hutch.write("pod.json", '{"metadata": {"labels": {"from": "python"}}}')
    with hutch.inhabited():
        from hutch import Sandbox

        with Sandbox(kube_namespace=hutch.namespace.name, kube_patch=patch, net="cluster") as box:
            (pod,) = hutch.namespace.all("pods")
            assert pod["metadata"]["labels"].items() >= {
                ("from", "python"),
                ("hutch.sandbox", box.id),
            }
            assert pod["spec"]["containers"][0]["resources"]["limits"] == {"memory": "300Mi"}
            assert (box.runtime, box.exec("echo hi").stdout) == ("kubernetes", b"hi\n")


# Walls.


@on_cluster
def test_the_pod_is_shut_in_and_leaves_nothing_in_the_nodes_logs(hutch):
    space = hutch.namespace
    space.label("pod-security.kubernetes.io/enforce", "baseline")
    script = f"""{WALLS}; {connect_to_api(hutch)}
        cat /proc/1/comm; ls /var/run/secrets 2>/dev/null; env | grep KUBERNETES
        unshare --user true 2>/dev/null && echo unshared
        sudo id -u; echo complaint >&2"""
    running = started(hutch, script, "--user=4000")

    (job,), (pod,), (policy,) = map(space.all, ("jobs", "pods", "networkpolicies"))
    assert policy["spec"] == {
        "podSelector": {
            "matchLabels": {"hutch.sandbox": pod["metadata"]["labels"]["hutch.sandbox"]}
        },
        "policyTypes": ["Ingress", "Egress"],
    }
    assert [each["uid"] for each in policy["metadata"]["ownerReferences"]] == [
        job["metadata"]["uid"]
    ]
    assert pod["spec"]["containers"][0]["resources"] == {
        "limits": {"memory": str(4 << 30)},
        "requests": {"memory": "128Mi"},
    }
    logs = space.cluster.node_path("/var/log/pods").glob(f"{space.name}_*/sandbox/*.log")
    assert [log.read_bytes() for log in logs] == [b""]
    assert running.finish(b"\n").out.split() == [
        *("CapEff:", "0" * 16, "NoNewPrivs:", "1", "Seccomp:", "2"),
        *("hutch-guest", "0", "ready"),
    ]


@on_cluster
def test_a_restricted_namespace_gets_a_pod_with_no_root(hutch):
    hutch.namespace.label("pod-security.kubernetes.io/enforce", "restricted")
    hutch.write("given", "text\n")
    script = f"{WALLS}; id -u; cp given made; touch ~/file && echo home; sudo true"
    outcome = hutch.sh(script, f"--image={BUSYBOX}")
    assert outcome.out.split() == [
        *("CapEff:", "0" * 16, "NoNewPrivs:", "1", "Seccomp:", "2"),
        *("1000", "home"),
    ]
    assert "so the sandbox has no sudo" in outcome.err
    assert "sudo: this sandbox is allowed no root" in outcome.err
    assert hutch.read("made") == b"text\n"
    assert 'violates PodSecurity "restricted' in refusal(hutch, "--kube-security=baseline")


@on_cluster
def test_a_cluster_that_enforces_no_policy_is_refused(hutch):
    hutch.namespace.enforce_policies("ignore")
    words = refusal(hutch)
    assert "does not enforce NetworkPolicy" in words and "--net cluster" in words


@on_cluster
def test_net_cluster_accepts_its_network_and_the_clusters_files_are_not_applied(hutch):
    login = hutch.namespace.kubeconfig.read_bytes()
    hutch.env["KUBECONFIG"] = f"absent:{hutch.write('login', login)}"
    script = f"{connect_to_api(hutch)}; echo >>login; echo >>pod.yaml"
    patch = hutch.write("pod.yaml", "{}")
    outcome = hutch.sh(script, "--net=cluster", "--kube-patch", patch)
    assert outcome.out.count("reached") == 2
    assert (hutch.read("login"), hutch.read("pod.yaml")) == (login, b"{}")
    assert "login" in outcome.err and "pod.yaml" in outcome.err


@on_cluster
def test_a_late_policy_is_waited_for_and_a_lapse_ends_the_sandbox(hutch):
    hutch.namespace.enforce_policies("ignore")
    script = f"{connect_to_api(hutch)}; {STAY}"
    running = hutch.start("exec", "--mount=none", "--", "sh", "-c", script)
    assert eventually(lambda: len(hutch.guests()) >= 2, longest_pause_s=0.1)
    hutch.namespace.enforce_policies("reject")
    running.expect("ready\n")

    hutch.namespace.enforce_policies("ignore")
    assert running.wait() == 125
    outcome = running.finish()
    assert outcome.out == "ready\n"
    assert "network is no longer shut: it reaches the API server" in outcome.err


@slow
@on_cluster
@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ("route flush table main", "has no route to the API server"),
        ("route replace default via 10.244.255.254 dev eth0 onlink", "no answer from its gateway"),
    ],
)
def test_a_broken_network_is_not_taken_for_a_shut_one(hutch, damage, words):
    hutch.namespace.enforce_policies("ignore")
    gate = hold_attachment(hutch)
    running = hutch.start("exec", "--mount=none", "--", "echo", "ran")
    assert eventually(hutch.namespace.processes, longest_pause_s=0.1)
    with empty_network(hutch.namespace.processes()[0].pid):
        subprocess.run(["/usr/sbin/ip", *damage.split()], check=True)
    gate.write_text("\n")
    outcome = running.finish()
    assert (outcome.code, outcome.out) == (125, "")
    assert "cannot confirm" in outcome.err and words in outcome.err


@on_cluster
def test_another_policy_that_opens_the_pod_is_refused(hutch):
    spec = {"podSelector": {}, "egress": [{"ports": [{"port": 53}]}]}
    hutch.namespace.create("networkpolicies", {"metadata": {"name": "dns"}, "spec": spec})
    words = refusal(hutch)
    hutch.namespace.ask("DELETE", "networkpolicies/dns")
    assert "the NetworkPolicy dns opens the network" in words


@on_cluster
def test_doctor_tells_of_the_walls(hutch):
    hutch.model.script(say("ready"))
    outcome = hutch("doctor")
    assert outcome.code == 0, outcome
    assert "kubernetes ok starts" in " ".join(outcome.out.split())
    assert "NetworkPolicy enforced" in " ".join(outcome.out.split())
    assert "would run in the kubernetes sandbox" in outcome.out
