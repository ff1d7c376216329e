"""The build backend (PEP 517): a wheel of plain Python around the hutch program.

meson-python wants meson.build beside pyproject.toml. This package is a folder of a C project, and
its sdist must take in sources from above it.

Settings, as in `pip wheel -C NAME=VALUE`:
  build-dir=DIR   build in this folder of Meson's, and keep it
  program=FILE    compile nothing, and carry this program
"""

import base64
import contextlib
import hashlib
import io
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

Settings = dict[str, str] | None
Files = dict[str, bytes]

HERE = Path(__file__).resolve().parents[1]
SOURCE = HERE / "program" if (HERE / "PKG-INFO").exists() else HERE.parent
SOURCE_PARTS = ("LICENSE", "meson.build", "meson_options.txt", "scripts/lib.sh", "src")
TARGET = "hutch-standalone"
PROJECT = tomllib.loads((HERE / "pyproject.toml").read_text("utf-8"))["project"]

# The scripts of the checkout know what a build needs. This has them list it, and install nothing.
LIST_MISSING = """
. "$1/scripts/lib.sh"
need() { for pair; do is_present "${pair#*=}" || echo "${pair%%=*}"; done; }
need_build_tools
"""


def _version() -> str:
    try:
        text = (SOURCE / "meson.build").read_text("utf-8")
    except FileNotFoundError:
        sys.exit("error: this folder builds only inside hutch's repository, or from an sdist")
    return str(re.findall(r"^\s*version: '(.+)'", text, re.MULTILINE)[0])


def _stem() -> str:
    return f"{PROJECT['name'].replace('-', '_')}-{_version()}"


def _metadata() -> bytes:
    fields = [
        ("Metadata-Version", "2.4"),
        ("Name", PROJECT["name"]),
        ("Version", _version()),
        ("Summary", PROJECT["description"]),
        ("License-Expression", PROJECT["license"]),
        ("Requires-Python", PROJECT["requires-python"]),
        ("Description-Content-Type", "text/markdown"),
        *(("Classifier", each) for each in PROJECT["classifiers"]),
    ]
    for extra, requirements in PROJECT["optional-dependencies"].items():
        fields.append(("Provides-Extra", extra))
        for requirement, _, marker in (each.partition(";") for each in requirements):
            condition = f"({marker.strip()}) and " if marker else ""
            fields.append(("Requires-Dist", f'{requirement}; {condition}extra == "{extra}"'))
    head = "".join(f"{name}: {value}\n" for name, value in fields)
    return f"{head}\n".encode() + Path(HERE, PROJECT["readme"]).read_bytes()


def _entry_points() -> bytes:
    lines = []
    for group, points in PROJECT.get("entry-points", {}).items():
        lines += [f"[{group}]", *(f"{name} = {target}" for name, target in points.items()), ""]
    return "\n".join(lines).encode()


def _gather(root: Path, *parts: str, prefix: str = "") -> Files:
    paths = (path for part in parts for path in (root / part, *(root / part).rglob("*")))
    return {
        prefix + name: path.read_bytes()
        for path in paths
        if path.is_file()
        and not re.search("__pycache__|^hutch/bin/", name := str(path.relative_to(root)))
    }


# The program.


def _setting(settings: Settings, name: str) -> Path | None:
    if unknown := (settings or {}).keys() - {"build-dir", "program"}:
        sys.exit(f"error: no setting is called {min(unknown)}; there are build-dir and program")
    return Path(settings[name]).resolve() if settings and name in settings else None


def _check_tools() -> None:
    ask = ["bash", "-c", LIST_MISSING, "-", str(SOURCE)]
    if shutil.which("bash") and (missing := subprocess.check_output(ask, text=True).split()):
        sys.exit(
            "error: hutch-sandbox compiles the hutch program, and this machine lacks some tools.\n"
            f"On Debian or Ubuntu: sudo apt-get install {' '.join(missing)}\n"
            "Elsewhere, install the same under your distribution's names, or use a built wheel."
        )


def _run(*command: str | Path) -> None:
    if subprocess.run(command).returncode != 0:
        sys.exit(f"error: {command[0]} could not build the hutch program; its reason is above")


@contextlib.contextmanager
def _program(settings: Settings) -> Iterator[Path]:
    if sys.platform != "linux":
        sys.exit(f"error: hutch runs only on Linux, and this is {platform.system()}")
    if given := _setting(settings, "program"):
        yield given
        return
    _check_tools()
    with tempfile.TemporaryDirectory(prefix="hutch-build-") as scratch:
        folder = _setting(settings, "build-dir") or Path(scratch)
        if not (folder / "build.ninja").exists():
            _run("meson", "setup", folder, SOURCE, "-Ddebug=false")
        _run("flock", folder, "ninja", "-C", folder, TARGET)  # as the checkout's scripts do
        yield folder / TARGET


def _checked_program(settings: Settings) -> bytes:
    with _program(settings) as path:
        try:
            said = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
        except OSError as error:
            sys.exit(f"error: cannot run {path}: {error.strerror}")
        if said.split()[:2] != ["hutch", _version()]:
            sys.exit(f"error: {path} is not hutch {_version()}; it says {said.strip()!r}")
        return path.read_bytes()


def _licences() -> Files:
    """Ours, and those of the libraries that are linked in, where the distribution has them."""
    paths = {"LICENSE": SOURCE / "LICENSE"}
    for package in ("libjansson-dev", "libuv1-dev", "musl"):
        paths[package] = Path("/usr/share/doc", package, "copyright")
    return {f"licenses/{name}": path.read_bytes() for name, path in paths.items() if path.exists()}


# The archives. The same files always make the same wheel.


def _record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def _write_wheel(folder: str, files: Files, program: bytes) -> str:
    # Not manylinux: the program loads some of the distribution's libraries when it needs them.
    tag = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())
    wheel = f"Wheel-Version: 1.0\nGenerator: hutch_build\nRoot-Is-Purelib: false\nTag: {tag}\n"
    about = {"METADATA": _metadata(), "WHEEL": wheel.encode(), "entry_points.txt": _entry_points()}
    info = f"{_stem()}.dist-info"

    # The command is the program itself, with no Python to start first.
    files = files | {f"{_stem()}.data/scripts/hutch": program}
    files |= {f"{info}/{name}": content for name, content in (about | _licences()).items()}
    record = "".join(_record_line(*each) for each in files.items()) + f"{info}/RECORD,,\n"
    files[f"{info}/RECORD"] = record.encode()

    name = f"{_stem()}-{tag}.whl"
    with zipfile.ZipFile(Path(folder, name), "w") as archive:
        for path, content in files.items():
            member = zipfile.ZipInfo(path)
            member.external_attr = (0o100755 if content is program else 0o100644) << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return name


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    tools = () if _setting(config_settings, "program") else ("meson", "ninja")
    return [name for name in tools if not shutil.which(name)]


get_requires_for_build_editable = get_requires_for_build_wheel


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    program = _checked_program(config_settings)
    files = dict(sorted(_gather(HERE, "hutch").items()))
    return _write_wheel(wheel_directory, files | {"hutch/bin/hutch": program}, program)


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    """The Python stays live. The program is as it was at this moment."""
    program, own = _checked_program(config_settings), HERE / "hutch/bin/hutch"
    own.parent.mkdir(exist_ok=True)
    own.unlink(missing_ok=True)  # it may be running
    own.write_bytes(program)
    own.chmod(0o755)
    return _write_wheel(wheel_directory, {"hutch_sandbox.pth": os.fsencode(HERE)}, program)


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    files = _gather(HERE, "README.md", "pyproject.toml", "backend", "hutch")
    files |= _gather(SOURCE, *SOURCE_PARTS, prefix="program/") | {"PKG-INFO": _metadata()}
    name = f"{_stem()}.tar.gz"
    with tarfile.open(Path(sdist_directory, name), "w:gz", compresslevel=6) as archive:
        for path, content in sorted(files.items()):
            member = tarfile.TarInfo(f"{_stem()}/{path}")
            member.size, member.mtime = len(content), 315532800  # 1980, the earliest for a zip
            archive.addfile(member, io.BytesIO(content))
    return name
