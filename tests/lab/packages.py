"""What package managers and git fetch from the private internet: the least that each accepts."""

import hashlib
import subprocess
import zipfile
from pathlib import Path

from lab.git import NEW_REPOSITORY
from lab.hutch import PATH


def _run(script: str, folder: Path) -> None:
    subprocess.run(["sh", "-ec", script], cwd=folder, env={"PATH": PATH}, check=True)


def publish_wheel(index: Path, name: str) -> None:
    """Its one module has ANSWER = 42. The server's listing of the folder serves as the index."""
    info = f"{name}-1.0.dist-info"
    files = {
        f"{name}.py": "ANSWER = 42\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    (index / name).mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(index / name / f"{name}-1.0-py3-none-any.whl", "w") as wheel:
        for path, content in files.items():
            wheel.writestr(path, content)


def publish_debs(archive: Path, names: list[str], postinst: str = "") -> None:
    """A flat repository. Each package has /usr/share/NAME, which holds its name."""
    entries = []
    for name in names:
        control = f"Package: {name}\nVersion: 1\nArchitecture: all\n"
        control += "Maintainer: Tester <t@example.com>\nDescription: a test\n"
        for path, content in {"DEBIAN/control": control, f"usr/share/{name}": f"{name}\n"}.items():
            (archive / name / path).parent.mkdir(parents=True, exist_ok=True)
            (archive / name / path).write_text(content)
        if postinst:
            (archive / name / "DEBIAN/postinst").write_text(f"#!/bin/sh -e\n{postinst}")
            (archive / name / "DEBIAN/postinst").chmod(0o755)
        _run(f"dpkg-deb --root-owner-group -Zgzip --build {name} >/dev/null", archive)
        deb = (archive / f"{name}.deb").read_bytes()
        digest = hashlib.sha256(deb).hexdigest()
        entries.append(f"{control}Filename: ./{name}.deb\nSize: {len(deb)}\nSHA256: {digest}\n")
    (archive / "Packages").write_text("\n".join(entries))


def publish_repository(web_folder: Path) -> Path:
    """A new /git/project.git, whose main has one empty commit."""
    script = f"""rm -rf git; mkdir -p git/seed; cd git/seed; {NEW_REPOSITORY}
        git clone -q --bare . ../project.git"""
    _run(script, web_folder)
    return web_folder / "git/project.git"
