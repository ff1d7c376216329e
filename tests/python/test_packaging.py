"""The package as users get it: installed by pip, away from the checkout.

To spare two more compiles, the wheel is linked from the objects of the build under test, and the
other routes are handed that wheel's program. The sdist's own sources are only configured.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from lab.hutch import PACKAGE, PATH, built_program
from lab.marks import in_process, slow

ROOT = PACKAGE.parent
VERSION = re.findall(r" version: '(.+)'", (ROOT / "meson.build").read_text())[0]
PIP = (sys.executable, "-m", "pip")
OFFLINE = ("--no-index", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check")

pytestmark = slow


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def hook(folder, call, **options):
    """Calls the backend as a frontend would."""
    script = f"import sys; sys.path[0] = 'backend'; import hutch_build; hutch_build.{call}"
    command = [sys.executable, "-B", "-c", script]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)


def install(folder, *what):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    # Python 3.10 has no tomllib, and there is no index to get tomli from.
    tomli = Path(pytest.importorskip("tomli").__file__).parents[1]
    env = os.environ | ({"PYTHONPATH": str(tomli)} if sys.version_info < (3, 11) else {})
    python = folder / "bin/python"
    run(*PIP, "--python", python, "install", *OFFLINE, *what, env=env)
    return folder


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    setting = f"--config-settings=build-dir={built_program().parent}"
    run(*PIP, "wheel", *OFFLINE, setting, "-w", folder, PACKAGE)
    (made,) = folder.iterdir()
    return made


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("venv"), wheel)


@pytest.fixture(scope="module")
def from_git(from_wheel, tmp_path_factory):
    """The repository is a new one, so that it has what is not yet committed in ours."""
    repository = tmp_path_factory.mktemp("repository")
    git = ["git", f"--git-dir={repository}/.git", f"--work-tree={ROOT}"]
    run("git", "init", repository)
    run(*git, "add", "python", "meson.build", "LICENSE", cwd=ROOT)
    run(*git, "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "All")
    url = f"git+file://{repository}#subdirectory=python"
    setting = f"--config-settings=program={from_wheel}/bin/hutch"
    return install(tmp_path_factory.mktemp("venv"), setting, url)


@pytest.fixture(scope="module")
def unpacked_sdist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    assert hook(PACKAGE, f"build_sdist('{folder}')").stderr == ""
    run("tar", "xf", f"hutch_sandbox-{VERSION}.tar.gz", cwd=folder)
    return folder / f"hutch_sandbox-{VERSION}"


def run_installed(world, venv, *arguments):
    world.unset("HUTCH_PROGRAM", "PYTHONPATH")
    return run(venv / "bin/python", *arguments, env=world.env)


def example_in(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)[0]


@in_process
@pytest.mark.parametrize("route", ["from_wheel", "from_git"])
def test_the_example_in_the_readme_runs(from_wheel, from_git, world, request, route):
    example = example_in(ROOT / "README.md")
    assert example == example_in(PACKAGE / "README.md")
    said = run_installed(world, request.getfixturevalue(route), "-c", example)
    assert said.strip() == "Hello from /workspace"


def test_the_tour_runs(from_wheel, world):
    said = run_installed(world, from_wheel, ROOT / "examples/python/sandbox.py")
    assert "line 3\ntimed out: True\nsquares: [1, 4, 9, 16, 25]\n" in said


def test_the_wheel_names_its_platform_and_carries_a_program_that_needs_only_libc(wheel, from_wheel):
    assert wheel.name == f"hutch_sandbox-{VERSION}-py3-none-linux_{platform.machine()}.whl"
    assert "hutch/py.typed" in zipfile.ZipFile(wheel).namelist()
    assert run(from_wheel / "bin/hutch", "--version").split()[:2] == ["hutch", VERSION]
    needed = re.findall(r"(\S+) =>", run("ldd", from_wheel / "bin/hutch"))
    assert needed == ["libc.so.6"]


def test_the_sdist_makes_the_same_wheel(wheel, from_wheel, unpacked_sdist, tmp_path):
    made = hook(
        unpacked_sdist, f"build_wheel('{tmp_path}', dict(program='{from_wheel}/bin/hutch'))"
    )
    assert made.stderr == ""
    assert (tmp_path / wheel.name).read_bytes() == wheel.read_bytes()
    run("meson", "setup", tmp_path / "build", unpacked_sdist / "program")
    run("ninja", "-C", tmp_path / "build", "-n", "hutch-standalone")


def test_a_build_names_the_packages_that_are_missing(unpacked_sdist, tmp_path):
    env = {"PATH": PATH, "HOME": tmp_path, "PKG_CONFIG_LIBDIR": tmp_path}
    refusal = hook(unpacked_sdist, f"build_wheel('{tmp_path}')", env=env).stderr
    assert re.search(r"apt-get install .*libjansson-dev libuv1-dev", refusal)
    assert "Traceback" not in refusal


def test_another_program_is_not_packed(tmp_path):
    refusal = hook(PACKAGE, f"build_wheel('{tmp_path}', dict(program='{shutil.which('true')}'))")
    assert f"is not hutch {VERSION}" in refusal.stderr
