"""Where a test runs: on which runtime, and as whom."""

import os
import subprocess
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from lab.cluster import Cluster, find_cluster
from lab.engine import DEBIAN, Engine, Unavailable, find_engine

# No account has these numbers, so the machine's own accounts play no part.
ORDINARY_UID, ORDINARY_GID = 54321, 54322


@dataclass(frozen=True)
class User:
    uid: int
    gid: int
    groups: tuple[int, ...] = ()

    @property
    def popen_arguments(self) -> dict[str, Any]:
        if self.uid == os.getuid():
            return {}
        return {"user": self.uid, "group": self.gid, "extra_groups": self.groups}


@dataclass(frozen=True)
class Place:
    runtime: str
    image: str
    user: User
    engine: Engine | None = None
    cluster: Cluster | None = None


def current_user() -> User:
    return User(os.getuid(), os.getgid())


def root_user() -> User:
    if os.getuid() != 0:
        raise Unavailable("this test needs root")
    return current_user()


def ordinary_user() -> User:
    return User(ORDINARY_UID, ORDINARY_GID) if os.getuid() == 0 else current_user()


def _native(user: User) -> Place:
    """Asks unshare, not hutch, so that a fault in hutch cannot turn into a skip."""
    probe = ["unshare", "--mount", "--net", "--pid", "--fork", "--mount-proc", "true"]
    if user.uid != 0:
        probe.insert(1, "--map-root-user")
    if subprocess.run(probe, capture_output=True, cwd="/", **user.popen_arguments).returncode:
        raise Unavailable(f"uid {user.uid} may not create namespaces here")
    return Place("native", "host", user)


def _docker(user: User) -> Place:
    engine = find_engine()
    with_access = replace(user, groups=(engine.socket_path.stat().st_gid,))
    return Place("docker", DEBIAN, with_access, engine)


def _external(user: User) -> Place:
    """A native sandbox stands in for the owner's place: see `Hutch`."""
    return replace(_native(user), runtime="external")


def _kubernetes(user: User) -> Place:
    """Only root can enter the cluster's network."""
    return Place("kubernetes", DEBIAN, user, cluster=find_cluster())


@cache
def find_place(name: str) -> Place:
    """Takes RUNTIME, RUNTIME-root, RUNTIME-user, or `any` for the quickest that works."""
    if name == "any":
        try:
            return find_place("native")
        except Unavailable:
            return find_place("docker")
    runtime, _, who = name.partition("-")
    user = {"": current_user, "root": root_user, "user": ordinary_user}[who]()
    finders = {
        "docker": _docker,
        "native": _native,
        "external": _external,
        "kubernetes": _kubernetes,
    }
    return finders[runtime](user)
