"""The cluster that scripts/test-cluster started, and a namespace in it for each test."""

import contextlib
import http.client
import json
import os
import re
import secrets
import ssl
import subprocess
from functools import cached_property
from pathlib import Path
from typing import Any

from lab.engine import Unavailable
from lab.history import Json
from lab.network import empty_network
from lab.processes import Process, everything, with_descendants
from lab.wait import PATIENCE_S, eventually

ROLE = Path(__file__).resolve().parents[2] / "deploy/role.yaml"

# Where the API has each kind that is not of its core.
GROUPS = {
    "jobs": "batch",
    "networkpolicies": "networking.k8s.io",
    "rolebindings": "rbac.authorization.k8s.io",
    "roles": "rbac.authorization.k8s.io",
    "runtimeclasses": "node.k8s.io",
}
PARTS = "pods", "jobs", "networkpolicies"  # of a sandbox
MEDIA_TYPES = {"POST": "application/yaml", "PATCH": "application/merge-patch+json"}


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.pid = int((folder / "pid").read_text())
        self.config = json.loads((folder / "kubeconfig").read_text())
        self.server: str = self.config["clusters"][0]["cluster"]["server"]

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.folder / "ca.crt")

    def ask(self, method: str, path: str, body: Json | str | None = None) -> Any:
        """As the administrator; None if it is not found. kubectl starts too slowly to poll with."""
        headers = {
            "Authorization": f"Bearer {self.config['users'][0]['user']['token']}",
            "Content-Type": MEDIA_TYPES.get(method, "application/json"),
        }
        address = self.server.removeprefix("https://")
        connection = http.client.HTTPSConnection(address, timeout=PATIENCE_S, context=self._trust)
        with contextlib.closing(connection):
            with empty_network(self.pid):
                connection.connect()
            text = json.dumps(body) if isinstance(body, dict) else body
            connection.request(method, path, text, headers)
            response = connection.getresponse()
            answer = response.read()
        assert response.status < 300 or (response.status == 404 and method != "POST"), answer
        return json.loads(answer) if response.status < 300 else None

    def nft(self, script: str) -> None:
        """Changes the node's packet filter."""
        with empty_network(self.pid):
            subprocess.run(["/usr/sbin/nft", "--file", "-"], input=script, text=True, check=True)

    def node_path(self, path: str) -> Path:
        return Path(f"/proc/{self.pid}/root{path}")

    def pids_in(self, container: str) -> set[int]:
        cgroup = (self.folder / "cgroups").read_text().splitlines()[0]
        try:
            return set(
                map(int, Path(cgroup, "k8s.io", container, "cgroup.procs").read_text().split())
            )
        except OSError:
            return set()


def find_cluster() -> Cluster:
    folder = os.environ.get("HUTCH_TEST_CLUSTER")
    if not folder:
        raise Unavailable("this test needs HUTCH_TEST_CLUSTER, from scripts/test-cluster")
    cluster = Cluster(Path(folder))
    cluster.ask("GET", "/version")
    return cluster


class Namespace:
    """With `env`, kubectl works here as an account that has the shipped Role and nothing more."""

    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self.cluster, self.name = cluster, f"test-{secrets.token_hex(5)}"
        self._path = f"/api/v1/namespaces/{self.name}"
        cluster.ask("POST", "/api/v1/namespaces", {"metadata": {"name": self.name}})
        self.kubeconfig = folder / "kubeconfig"
        self.kubeconfig.write_text(json.dumps(self._make_account()))

    def _make_account(self) -> Json:
        documents = ROLE.read_text().split("\n---\n")
        role = self.create(
            "roles", next(d for d in documents if re.search("^kind: Role$", d, re.M))
        )
        self.role: str = role["metadata"]["name"]
        self.create("serviceaccounts", {"metadata": {"name": "tester"}})
        binding = {
            "metadata": {"name": "tester"},
            "roleRef": {"kind": "Role", "name": self.role},
            "subjects": [{"kind": "ServiceAccount", "name": "tester"}],
        }
        self.create("rolebindings", binding)
        token = self.create("serviceaccounts/tester/token", {"spec": {}})["status"]["token"]
        context = {"cluster": "test", "user": "tester", "namespace": self.name}
        return dict(self.cluster.config) | {
            "users": [{"name": "tester", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": context}],
        }

    def env(self, search_path: str) -> dict[str, str]:
        return {
            "PATH": f"{self.cluster.folder}/bin:{search_path}",
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.cluster.folder / "kubectl-cache"),
        }

    def ask(self, method: str, what: str, body: Json | str | None = None) -> Any:
        """`what` is a kind in the plural, and may go on with a name and a subresource."""
        group = GROUPS.get(what.partition("/")[0])
        prefix = f"/apis/{group}/v1/namespaces/{self.name}" if group else self._path
        return self.cluster.ask(method, f"{prefix}/{what}", body)

    def create(self, what: str, body: Json | str) -> Any:
        """Takes an object, or YAML."""
        return self.ask("POST", what, body)

    def all(self, kind: str) -> list[Any]:
        return list(self.ask("GET", kind)["items"])

    def label(self, key: str, value: str) -> None:
        self.cluster.ask("PATCH", self._path, {"metadata": {"labels": {key: value}}})

    def enforce_policies(self, how: str) -> None:
        """`drop`, as at first, `reject` or `ignore`: see scripts/cluster/enforcer.py."""
        self.label("hutch.test/network-policy", how)

    def contents(self) -> list[str]:
        return [f"{kind}/{each['metadata']['name']}" for kind in PARTS for each in self.all(kind)]

    def leftovers(self) -> list[str]:
        """What is still there after time to go away."""
        eventually(lambda: not any(map(self.all, PARTS)), longest_pause_s=0.25)
        return self.contents()

    def processes(self) -> list[Process]:
        """Those in the pods, parents first."""
        pids: set[int] = set()
        for pod in self.all("pods"):
            for status in pod["status"].get("containerStatuses", []):
                if container := status.get("containerID"):
                    pids |= self.cluster.pids_in(container.removeprefix("containerd://"))
        inside = [each for each in everything() if each.pid in pids]
        return with_descendants([each for each in inside if each.parent not in pids], inside)

    def remove(self) -> None:
        self.cluster.ask("DELETE", self._path)
