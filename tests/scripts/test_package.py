"""scripts/package, on the build under test: what it makes does the main job, unpacked elsewhere."""

import os
import re
import subprocess

import pytest

from lab.hutch import PACKAGE, built_program
from lab.marks import on, slow
from lab.replies import bash

ROOT = PACKAGE.parent

pytestmark = slow


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    env = os.environ | {"HUTCH_BUILD": str(built_program().parent)}
    subprocess.run([ROOT / "scripts/package", folder], env=env, check=True)
    subprocess.run(["sha256sum", "--check", "SHA256SUMS"], cwd=folder, check=True)
    return folder


@on("native-user")
@pytest.mark.parametrize("kind", ["deb", "tar.gz"])
def test_the_packaged_program_does_a_task(hutch, dist, kind):
    (archive,) = dist.glob(f"*.{kind}")
    there = hutch.mkdir(hutch.root / "unpacked")
    unpack = {"deb": ["dpkg", "-x", archive, "."], "tar.gz": ["tar", "-xf", archive]}[kind]
    subprocess.run(unpack, cwd=there, check=True)
    (hutch.program,) = there.glob("*/bin/hutch")
    assert list(there.glob("*/share/man/man1/hutch-run.1*"))

    hutch.use(bash("echo $((6 * 7)) >answer"))
    assert hutch.read("answer") == b"42\n"
    assert "+42" in hutch("diff").out


def test_the_deb_asks_for_each_library_that_the_sources_load(dist):
    (deb,) = dist.glob("*.deb")
    depends, recommends = (
        subprocess.check_output(["dpkg", "--field", deb, field], text=True)
        for field in ("Depends", "Recommends")
    )
    sources = "".join(path.read_text() for path in (ROOT / "src").rglob("*.c"))
    # Less their numbers, which differ between releases.
    loaded = set(re.findall(r'library_load\([^,]+,\s+"([a-z]+)', sources))
    optional = {"libarchive", "libyaml"}
    assert {"libcurl", "libgit", "libsqlite", *optional} <= loaded
    assert loaded - optional <= set(re.findall("[a-z]+", depends))
    assert optional <= set(re.findall("[a-z]+", recommends))
