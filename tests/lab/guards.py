"""Takes each guard of guards.toml out of a copy of the source, and sees its test fail."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

ROOT = Path(__file__).resolve().parents[2]
TESTS_FAILED = 1  # pytest's status


def guards() -> dict[str, dict[str, str]]:
    return tomllib.loads((ROOT / "tests/guards.toml").read_text())


def without(guard: dict[str, str], source: str) -> str:
    if source.count(guard["take"]) != 1:
        raise ValueError(f"{guard['file']} does not hold this exactly once: {guard['take']}")
    return source.replace(guard["take"], guard["put"])


def run_test(copy: Path, test: str) -> int:
    subprocess.run([copy / "scripts/build"], check=True, stderr=subprocess.DEVNULL)
    is_interop = test.startswith("../interop/")  # which runs in the copy, on its Python package
    pytest = (
        [str(copy / "scripts/test-interop")] if is_interop else [sys.executable, "-m", "pytest"]
    )
    return subprocess.run(
        [*pytest, "-qx", os.path.normpath(f"tests/e2e/{test}")],
        cwd=ROOT,
        env=os.environ | {"HUTCH_BUILD": str(copy / "build")},
        stdout=subprocess.DEVNULL,
    ).returncode


def is_noticed(copy: Path, guard: dict[str, str]) -> bool:
    file = copy / guard["file"]
    source = file.read_text()
    file.write_text(without(guard, source))
    try:
        return run_test(copy, guard["test"]) == TESTS_FAILED
    finally:
        file.write_text(source)


def main(words: list[str]) -> int:
    chosen = {name: each for name, each in guards().items() if not words or name in words}
    unnoticed = 0
    with tempfile.TemporaryDirectory(prefix="hutch-guards-") as folder:
        copy = Path(folder)
        for part in ("src", "scripts", "python", "tests"):
            shutil.copytree(ROOT / part, copy / part)
        for file in (*ROOT.glob("meson*"), ROOT / "pyproject.toml"):
            shutil.copy(file, copy)
        for name, guard in chosen.items():
            noticed = is_noticed(copy, guard)
            unnoticed += not noticed
            print(f"{'noticed  ' if noticed else 'UNNOTICED'} {name}", flush=True)
    print(f"{len(chosen) - unnoticed} of {len(chosen)} removals were noticed")
    return 1 if unnoticed or not chosen else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
