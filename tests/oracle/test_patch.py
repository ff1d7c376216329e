"""Real git applies our patches, and must arrive at the same tree."""

import random
import stat
import subprocess

import pytest

from lab.places import current_user
from lab.seeds import SCALE, SEED
from lab.steps import FIFO, Shuffler, file, folder, link, steps_as, tree


@pytest.fixture
def steps():
    with steps_as(current_user()) as made:
        yield made


def as_git_sees(whole):
    """With no empty folder, and no mode but the x bit."""
    files = {
        path: file(node.content, 0o755 if node.mode & stat.S_IXUSR else 0o644)
        for path, node in whole.items()
        if stat.S_ISREG(node.mode)
    }
    return tree(files | {path: node for path, node in whole.items() if stat.S_ISLNK(node.mode)})


def git_apply(steps, patch, *options):
    env = steps.env | {"GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "apply", "--whitespace=nowarn", *options]
    subprocess.run(command, input=patch, cwd=steps.project, env=env, check=True)
    return as_git_sees(steps.read())


def round_trip(steps, before, after):
    to, start = steps.take(after, before)
    patch = steps.succeed("patch", start, to).stdout
    steps.write(as_git_sees(before))
    assert git_apply(steps, patch) == as_git_sees(after)
    return patch


@pytest.mark.parametrize("number", range(8 * SCALE))
def test_random_trees(steps, number):
    shuffler = Shuffler(f"{SEED} {number}")
    before = shuffler.tree()
    round_trip(steps, before, shuffler.changed(before, 0.8))


def test_every_kind_becomes_every_other(steps):
    kinds = [None, file(""), file("", 0o755), file("a\n"), file("a"), file("a\r\n", 0o755)]
    kinds += [file("\0"), file("\0", 0o755), link("a"), link("b"), folder()]
    before, after = {}, {}
    for row, old in enumerate(kinds):
        for column, new in enumerate(kinds):
            for name in "plain", "a b", 'q"\n':
                path = f"{name}{row}-{column}"
                for side, node in (before, old), (after, new):
                    side |= {f"{path}/x": "x"} if node == folder() else {path: node} if node else {}
    round_trip(steps, tree(before), tree(after))


def test_binary_patches_can_be_reversed(steps):
    noise = random.Random(SEED).randbytes
    before = tree({f"{size}": file(b"\0" + noise(size)) for size in range(60)})
    after = tree({"large": file(b"\0" + noise(1_100_000)), "1": file(bytes(3_000_000))})
    patch = round_trip(steps, before, after)
    assert len(patch) < 1_500_000
    assert git_apply(steps, patch, "--reverse") == before


def test_files_of_very_many_lines_differ_in_one_hunk(steps):
    lines = "".join(f"{number % 10}\n" for number in range(250_001))
    edits = {
        "middle": lines[:1000] + "x\n" + lines[1000:1100] + lines[1102:],
        "first": "x\n" + lines,
        "last": lines + "x",
        "repeated": lines + "0\n",
    }
    patch = round_trip(steps, tree(dict.fromkeys(edits, lines)), tree(edits))
    assert patch.count(b"\n@@ ") == len(edits)
    assert len(patch) < 1500


def test_text_is_exactly_what_git_writes(steps):
    body = "int main() {\n" + "".join(f"    line {number};\n" for number in range(20))
    before = {"a b.c": body, "gone": "x", "run": "", "picture": "\0a", "é": link("a")}
    after = {"a b.c": body.replace("e 9", "e nine") + "}", "new": "1\n2\n", "picture": "\0b"}
    after |= {"run": file("", 0o755), "é": "a"}

    def git(*arguments):
        command = ["git", f"--git-dir={steps.root}/git", "--work-tree=.", *arguments]
        return subprocess.check_output(command, cwd=steps.project, env=steps.env)

    git("init", "-q")
    ids, trees = [], []
    for spec in before, after:
        ids += steps.take(tree(spec))
        git("add", "-A")
        trees.append(git("write-tree").strip())
    assert steps("patch", *ids, "-n").stdout == git("diff", "--no-renames", *trees)


def test_what_a_patch_cannot_say_is_left_out(steps):
    before = tree({"mode": "a", "d": folder(), "was": FIFO, "is": "a"})
    after = tree({"mode": file("a", 0o600), "e": folder(), "was": "a", "is": FIFO, "git~1/a": "a"})
    assert steps.succeed("patch", *steps.take(before, after)).stdout == b""


def test_the_users_git_settings_have_no_say(steps):
    ids = steps.take(tree({"a": "1\n2\n"}), tree({"a": "1\n3\n"}))
    plain = steps.succeed("patch", *ids).stdout
    (steps.root / ".config/git").mkdir(parents=True)
    (steps.root / ".gitconfig").write_text("[diff]\ncontext = 0\nnoprefix = true\n[broken")
    for path in steps.root / ".config/git/attributes", steps.project / ".gitattributes":
        path.write_text("* binary\n")
    steps.env |= {"SSL_CERT_FILE": "/nowhere", "SSL_CERT_DIR": "/nowhere"}
    assert steps.succeed("patch", *ids).stdout == plain
    assert plain.endswith(b" 1\n-2\n+3\n")
