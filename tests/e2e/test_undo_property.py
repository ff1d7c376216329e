"""Random trees and random changes. HUTCH_ORACLE_SEED gives other ones."""

import os
import shutil
import subprocess

import pytest

from lab.marks import slow
from lab.replies import bash, calls, say
from lab.trees import Scribbler, as_git_sees, tree_of

FIRST_SEED = 100 * int(os.environ.get("HUTCH_ORACLE_SEED", "0"))
PLACES = ["native-user"] * 3 + ["native-root", "docker"]


def succeed(hutch, *args, **options):
    outcome = hutch(*args, **options)
    assert outcome.code == 0, outcome.stderr
    return outcome


def converse(hutch, turns, *options):
    for batches in turns:
        hutch.model.script(*(calls(bash(f"set -e\n{script}")) for script in batches), say("Done."))
    succeed(hutch, *options, stdin=b"Go on.\n" * len(turns))


@pytest.mark.parametrize(("seed", "place"), list(enumerate(PLACES, FIRST_SEED)), indirect=["place"])
@slow
def test_undo_gives_the_tree_back_and_a_copy_comes_to_the_same(hutch, tmp_path, seed):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    scribbler = Scribbler(seed, scratch)
    hutch.on_host(scribbler.script(30))
    pristine = shutil.copytree(hutch.project, tmp_path / "pristine", symlinks=True)
    if seed % 2 == 0:
        hutch.on_host(
            "git init -q; git add -A; git -c user.name=a -c user.email=a@a.test commit -qma"
        )
    repository = tree_of(hutch.project / ".git")
    trees, turns = [tree_of(scratch)], []
    for _ in range(2):
        turns.append([scribbler.script(8), scribbler.script(8)])
        trees.append(tree_of(scratch))
    first, middle, last = trees
    assert first != middle != last

    def after(*args):
        succeed(hutch, *args)
        return tree_of(hutch.project, with_git=False)

    converse(hutch, turns)
    assert tree_of(hutch.project, with_git=False) == last
    patch = succeed(hutch, "diff").stdout
    assert after("undo") == middle
    assert after("undo") == first
    assert after("undo", "--redo") == middle
    assert after("undo", "--redo") == last
    assert after("undo", "--all") == first

    converse(hutch, turns, "--mount=copy")
    assert tree_of(hutch.project, with_git=False) == first
    assert succeed(hutch, "diff").stdout == patch
    assert after("apply") == last
    assert after("undo") == first
    assert tree_of(hutch.project / ".git") == repository

    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch, cwd=pristine, check=True)
    assert as_git_sees(tree_of(pristine)) == as_git_sees(last)
