"""A project and its vault, for tests that take snapshots with a Camera."""

import contextlib
import hashlib
import os
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lab.camera import Camera, Node

SETTLE_S = 0.12  # after this, a file's stamp is believed


class Scene:
    def __init__(self, root: Path) -> None:
        self.root, self.project, self.home = root, root / "project", root / "home"
        self.project.mkdir()

    def camera(self, *wrapper: str, **options: Any) -> Camera:
        return Camera(self.project, self.home, *wrapper, **options)

    def write(self, name: str, content: bytes = b"text\n") -> Path:
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    def fill(self, folder: str, count: int, size: int = 0) -> None:
        for number in range(count):
            self.write(f"{folder}/f{number:03}", f"{folder}{number}".encode().ljust(size))

    def sh(self, script: str) -> str:
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        run = subprocess.run(["sh", "-ec", script], cwd=self.project, env=env, capture_output=True)
        assert run.returncode == 0, run
        return os.fsdecode(run.stdout)

    @property
    def vault(self) -> Path:
        (folder,) = (self.home / "snapshots").glob("[!.]*")
        return folder

    def packs(self) -> list[Path]:
        return sorted(self.vault.glob("objects/pack/*.pack"))

    def git(self, arguments: str) -> str:
        return self.sh(f"git --git-dir {self.vault} {arguments}")

    def assert_sound(self) -> None:
        """git verifies every checksum, and that no tree lacks anything."""
        self.git("fsck --strict --no-dangling")


@contextlib.contextmanager
def new_scene() -> Iterator[Scene]:
    """Where another user can get to it."""
    root = Path(tempfile.mkdtemp(prefix="hutch-test-", dir="/tmp"))
    umask = os.umask(0o022)
    try:
        yield Scene(root)
    finally:
        os.umask(umask)
        subprocess.run(["sh", "-c", 'chmod -R u+rwx "$0"; rm -rf "$0"', root], check=True)


def blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def on_disk(folder: Path, prefix: str = "") -> dict[str, Node]:
    """What a snapshot of the folder must show, in the order of a walk."""
    nodes = {}
    for name in sorted(os.listdir(folder), key=os.fsencode):
        path = folder / name
        mode = path.lstat().st_mode
        if name.lower() == ".git":
            continue
        if stat.S_ISLNK(mode):
            nodes[prefix + name] = Node("link", 0, blob_id(os.fsencode(os.readlink(path))))
        elif stat.S_ISREG(mode):
            nodes[prefix + name] = Node("file", mode & 0o777, blob_id(path.read_bytes()))
        elif stat.S_ISDIR(mode):
            nodes[prefix + name] = Node("folder", mode & 0o777)
            nodes |= on_disk(path, f"{prefix}{name}/")
        else:
            nodes[prefix + name] = Node("special")
    return nodes
