"""Enforces the test cluster's NetworkPolicies with nftables, as a network plugin would.

A pod is cut off, in or out, if policies of that type select it and none of them has a rule. Any
rule lets everything pass. As with some real plugins, a new pod is open for a moment.

A namespace's label `hutch.test/network-policy` says how: `drop` (the default), `reject`, or
`ignore`, as in a cluster whose plugin knows no policies.
"""

import json
import queue
import ssl
import subprocess
import sys
import threading
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Object = dict[str, Any]
Events = queue.SimpleQueue[Object]

MODE_LABEL = "hutch.test/network-policy"
VERDICTS = {"drop": "drop", "reject": "goto rejected"}
WATCHED = {
    "Namespace": "/api/v1/namespaces",
    "Pod": "/api/v1/pods",
    "NetworkPolicy": "/apis/networking.k8s.io/v1/networkpolicies",
}
A_YEAR = 365 * 24 * 60 * 60


def watch(config: Object, path: str, events: Events) -> None:
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    try:
        request = urllib.request.Request(
            f"{cluster['server']}{path}?watch=1&resourceVersion=0&timeoutSeconds={A_YEAR}",
            headers={"Authorization": f"Bearer {user['token']}"},
        )
        trust = ssl.create_default_context(cafile=cluster["certificate-authority"])
        for line in urllib.request.urlopen(request, context=trust):
            events.put(json.loads(line))
    finally:
        events.put({"type": "ERROR", "object": f"the watch of {path} has ended"})


def selects(selector: Object, labels: dict[str, str]) -> bool:
    def holds(term: Object) -> bool:
        key = term["key"]
        found = labels.get(key) in term["values"] if "values" in term else key in labels
        return found == (term["operator"] in ("In", "Exists"))

    terms = selector.get("matchExpressions", [])
    return selector.get("matchLabels", {}).items() <= labels.items() and all(map(holds, terms))


def is_cut_off(pod: Object, direction: str, policies: list[Object]) -> bool:
    rules = [
        policy["spec"].get(direction)
        for policy in policies
        if policy["metadata"]["namespace"] == pod["metadata"]["namespace"]
        and direction.title() in policy["spec"]["policyTypes"]
        and selects(policy["spec"].get("podSelector", {}), pod["metadata"].get("labels", {}))
    ]
    return bool(rules) and not any(rules)


def commands(known: dict[str, dict[str, Object]]) -> Iterator[str]:
    policies = list(known["NetworkPolicy"].values())
    modes = {
        space["metadata"]["name"]: space["metadata"]["labels"].get(MODE_LABEL, "drop")
        for space in known["Namespace"].values()
    }
    for direction in ("egress", "ingress"):
        yield f"flush map ip node {direction}"
        for pod in known["Pod"].values():
            address = pod["status"].get("podIP")
            verdict = VERDICTS.get(modes.get(pod["metadata"]["namespace"], "drop"))
            if address and verdict and is_cut_off(pod, direction, policies):
                yield f"add element ip node {direction} {{ {address} : {verdict} }}"


def main() -> None:
    config = json.loads(Path(sys.argv[1]).read_text())
    events = Events()
    for path in WATCHED.values():
        threading.Thread(target=watch, args=(config, path, events), daemon=True).start()
    known: dict[str, dict[str, Object]] = {kind: {} for kind in WATCHED}
    applied = ""
    while True:
        event = events.get()
        changed = event["object"]
        if event["type"] == "ERROR":
            sys.exit(str(changed))
        known[changed["kind"]][changed["metadata"]["uid"]] = changed
        if event["type"] == "DELETED":
            del known[changed["kind"]][changed["metadata"]["uid"]]
        if events.empty() and (wanted := "\n".join(commands(known))) != applied:
            subprocess.run(["nft", "--file", "-"], input=wanted + "\n", text=True, check=True)
            applied = wanted


if __name__ == "__main__":
    main()
