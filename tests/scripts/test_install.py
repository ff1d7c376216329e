"""What `meson install` puts in place, read by the real mandoc, bash, zsh and fish."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from lab.hutch import built_program
from lab.tmux import Tmux

BASH_COMPLETION = "/usr/share/bash-completion/bash_completion"

# What is typed before Tab, and the line after it.
COMPLETIONS = {
    "hutch doc": "hutch doctor",
    "hutch help wor": "hutch help wor",
    "hutch help und": "hutch help undo",
    "hutch -m run sess": "hutch -m run session",
    "hutch run --max-t": "hutch run --max-turns",
    "hutch trust --re": "hutch trust --revoke",
    "hutch run --mount c": "hutch run --mount copy",
    "hutch run --sandbox=nat": "hutch run --sandbox=native",
    "hutch --allow a.test:80 --check 'a b' doc": "hutch --allow a.test:80 --check 'a b' doctor",
    "hutch session ex": "hutch session export",
    "hutch run -f not": "hutch run -f notes.md",
    "hutch run --schema=not": "hutch run --schema=notes.md",
    "hutch run -w no": "hutch run -w nook/",
    "hutch exec -- sha512s": "hutch exec -- sha512sum",
    "hutch exec ls --sand": "hutch exec ls --sand",
}

# Each starts the shell so that it finds what is installed by itself, and Ctrl-T prints the line.
SHELLS = {
    "bash": f"""
        . {BASH_COMPLETION}
        bind -x '"\\C-t": echo "$READLINE_LINE" >>lines; READLINE_LINE='
    """,
    "zsh": """
        fpath=($XDG_DATA_DIRS/zsh/site-functions $fpath)
        autoload compinit; compinit -uD
        note() { print -r -- $BUFFER >>lines; BUFFER= }; zle -N note; bindkey '^T' note
    """,
    "fish": "bind \\ct 'commandline >>lines; commandline \"\"'",
}


def need(*programs):
    if missing := [each for each in programs if not shutil.which(each)]:
        pytest.skip(f"not installed: {', '.join(missing)}")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    install = ["meson", "install", "--no-rebuild", "--quiet", "--destdir", root]
    subprocess.run(install, cwd=built_program().parent, check=True)
    return next(root.rglob("bin/hutch")).parents[1]


def test_the_man_pages_are_sound_and_say_all_that_the_help_does(hutch, prefix):
    need("mandoc")
    pages = sorted((prefix / "share/man/man1").iterdir())
    lint = subprocess.run(["mandoc", "-Tlint", "-Wstyle", *pages], capture_output=True, text=True)
    assert (lint.returncode, lint.stdout + lint.stderr) == (0, "")

    listed = hutch("--help").out.split("\n\n")[2]
    commands = re.findall(r"^  (\w+)", listed, re.MULTILINE)
    assert {page.stem for page in pages} == {"hutch", *(f"hutch-{name}" for name in commands)}
    for page in pages:
        shown = subprocess.check_output(["mandoc", "-Tascii", "-Owidth=999", page], text=True)
        words = set(re.sub(".\b", "", shown).split())
        said = hutch(*page.stem.split("-")[1:], "--help").out.split("\n\n")
        rows = [line for part in said[2:] for line in part.splitlines() if line.startswith("  ")]
        assert set(" ".join(rows).split()) <= words, page.name


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in_the_real_shell(hutch, prefix, shell):
    need(shell)
    if shell == "bash" and not Path(BASH_COMPLETION).exists():
        pytest.skip("not installed: bash-completion")
    hutch.write("notes.md", "")
    hutch.mkdir("nook")
    lines = hutch.write("lines", "")
    hutch.write("start", SHELLS[shell] + "\necho is ready\n")
    hutch.mkdir(hutch.root / "home/.local/share/fish/generated_completions")  # or fish makes them
    hutch.env["PATH"] = f"{prefix}/bin:{hutch.env['PATH']}"
    hutch.env["XDG_DATA_DIRS"] = str(prefix / "share")
    with Tmux(hutch) as tmux:
        tmux.send({"bash": "bash --norc", "zsh": "zsh -f", "fish": "fish"}[shell])
        tmux.send("source ./start")
        tmux.expect("is ready")
        tmux.type("".join(f"{typed}\t\x14" for typed in COMPLETIONS))
        tmux.wait_until(lambda _: lines.read_text().count("\n") == len(COMPLETIONS))
    got = [line.rstrip(" /") for line in lines.read_text().splitlines()]
    assert got == [line.rstrip("/") for line in COMPLETIONS.values()]


def test_the_program_prints_the_scripts_that_are_installed(hutch, prefix):
    for shell in SHELLS:
        (installed,) = prefix.glob(f"share/{shell}*/*/*")
        assert hutch("completion", shell).stdout == installed.read_bytes()
    refused = hutch("completion", "csh")
    assert (refused.code, refused.out) == (2, "")
    assert "bash|zsh|fish" in refused.err
