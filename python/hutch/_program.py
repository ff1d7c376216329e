"""Finds the `hutch` program."""

import os

from hutch._errors import StartError


def program() -> str:
    """The path of the program: $HUTCH_PROGRAM, else this package's own, else the one on PATH."""
    if named := os.environ.get("HUTCH_PROGRAM"):
        return named
    own = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin", "hutch")
    if os.path.exists(own):
        return own
    import shutil

    if found := shutil.which("hutch"):
        return found
    raise StartError(
        "the hutch program is neither in this package nor on PATH; "
        "install hutch-sandbox with pip, or set HUTCH_PROGRAM to its path"
    )


def version() -> str:
    """The version of that program, such as "0.1.0". Runs it."""
    import subprocess

    try:
        said = subprocess.run([program(), "--version"], capture_output=True, text=True)
    except OSError as error:
        raise StartError(f"cannot run hutch: {error}") from None
    if said.returncode != 0 or not said.stdout.startswith("hutch "):
        raise StartError(f"cannot run hutch: {said.stderr.strip() or said.stdout.strip()}")
    return said.stdout.split()[1]
