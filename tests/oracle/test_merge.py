"""Three-way merges of snapshots, by table and on seeded trees; git is the oracle for lines."""

import stat
import subprocess
from dataclasses import dataclass, field

import pytest

from lab.places import ordinary_user
from lab.seeds import SCALE, SEED
from lab.steps import FIFO, Shuffler, file, folder, link, steps_as, tree


@pytest.fixture
def steps():
    with steps_as(ordinary_user()) as made:
        yield made


@dataclass
class Row:
    """Without `result`, it is left as `onto` has it; without `forced`, force changes nothing."""

    start: dict
    to: dict
    onto: dict
    result: dict | None = None
    conflicts: list = field(default_factory=list)
    skipped: list = field(default_factory=list)
    forced: dict | None = None


def clash(start, to, onto, at="f"):
    return Row(start, to, onto, conflicts=[at], forced=to)


def text(*lines, mode=0o644, end="\n", last=None):
    return {"f": file(end.join(lines) + (end if last is None else last), mode)}


def both_ends(first="a", **how):
    return Row(
        text(first, *"bcd", **how),
        text(first + "1", *"bcd", **how),
        text(first, *"bcD", **how),
        text(first + "1", *"bcD", **how),
    )


IGNORE = {".gitignore": "litter\n"}
LONG = "\n" * 250_000

ROWS = {
    "edit": Row({"f": "a"}, {"f": "b"}, {"f": "a", "g": "mine"}, {"f": "b", "g": "mine"}),
    "same edit": Row({"f": "a"}, {"f": "b"}, {"f": "b"}),
    "same deletion": Row({"f": "a"}, {}, {}),
    "same file, other umask": Row({}, {"f": "a"}, {"f": file("a", 0o664)}),
    "lines": both_ends(),
    "crlf": both_ends(end="\r\n"),
    "bom": both_ends("\ufeffa"),
    "no final newline": both_ends(last=""),
    "not utf-8": both_ends("\udcff"),
    "line endings against a line": clash(text(*"abcd"), text(*"Abcd"), text(*"abcd", end="\r\n")),
    "one line": clash({"f": "a\n"}, {"f": "b\n"}, {"f": "c\n"}),
    "emptied": clash({"f": "a\n"}, {"f": "b\n"}, {"f": ""}),
    "both fill": clash({"f": ""}, {"f": "b\n"}, {"f": "c\n"}),
    "both make": clash({}, {"f": "a\n"}, {"f": "b\n"}),
    "binary": clash(text(*"\0bcde"), text(*"\0Bcde"), text(*"\0bcdE")),
    "too many lines": clash(text("a", LONG, "z"), text("A", LONG, "z"), text("a", LONG, "Z")),
    "edit against deletion": clash({"f": "a"}, {"f": "b"}, {}),
    "deletion against edit": clash({"f": "a"}, {}, {"f": "b"}),
    "deletion against mode": clash({"f": "a"}, {}, {"f": file("a", 0o755)}),
    "mode and content": Row(text("a"), text("a", mode=0o755), text("b"), text("b", mode=0o755)),
    "content and mode": Row(text("a"), text("b"), text("a", mode=0o600), text("b", mode=0o600)),
    "mode and binary": Row(text("\0"), text("\0", mode=0o755), text("b"), text("b", mode=0o755)),
    "two modes": Row(
        *(text("a"), text("a", mode=0o755), text("b", mode=0o600)),
        conflicts=["f"],
        forced=text("b", mode=0o755),
    ),
    "two targets": clash({"f": link("a\n\n\n")}, {"f": link("A\n\n\n")}, {"f": link("a\n\n\nz")}),
    "link against edit": clash({"f": "a"}, {"f": link("a")}, {"f": "b"}),
    "file to folder": Row({"f": "a"}, {"f/g": "b"}, {"f": "a"}, {"f/g": "b"}),
    "folder to link": Row({"f/g/h": "a"}, {"f": link("/")}, {"f/g/h": "a"}, {"f": link("/")}),
    "folder against edit": clash({"f": "a"}, {"f/g": "b"}, {"f": "c"}),
    "edit against folder": clash({"f": "a"}, {"f": "b"}, {"f/g": "c"}),
    "both make a folder": Row(
        {}, {"d/a": "a"}, {"d": folder(0o700), "d/b": "b"},
        {"d": folder(0o700), "d/a": "a", "d/b": "b"}
    ),
    "added to since": Row({"d/e/a": "a"}, {}, {"d/e/a": "a", "d/e/b": "b"}, {"d/e/b": "b"}),
    "added to, then a file": clash({"f/a": "a"}, {"f": "b"}, {"f/a": "a", "f/mine": "c"}),
    "parent deleted": Row({"d/e/a": "a"}, {"d/e/a": "a", "d/e/b": "b"}, {}, {"d/e/b": "b"}),
    "parent deleted, edited": Row(
        *({"d/a": "a", "d/b": "b"}, {"d/a": "A", "d/b": "b"}, {}),
        conflicts=["d/a"],
        forced={"d/a": "A"},
    ),
    "parent replaced": clash({"f": folder()}, {"f/a": "a"}, {"f": link("..")}),
    "parent replaced, emptied": Row({"f/a": "a"}, {"f": folder()}, {"f": "mine"}),
    "names around the slash": Row(
        {"d/a": "a", "d.c": "c"}, {"d.c": "C"}, {"d/a": "a", "d/b": "b", "d.c": "c", "d-": "-"},
        {"d/b": "b", "d.c": "C", "d-": "-"},
    ),
    "litter since": Row(
        IGNORE | {"d/a": "a"}, IGNORE, IGNORE | {"d/a": "a", "d/litter/x": "x"},
        IGNORE | {"d/litter/x": "x"},
    ),
    "litter with it": Row(
        IGNORE | {"d/a": "a", "d/litter": "x"}, IGNORE, IGNORE | {"d/a": "a", "d/litter": "x"},
        IGNORE | {"d/litter": "x"}, skipped=["d/litter"],
    ),
    "a repository": Row(
        {"d/a": "a", "d/.git/x": "x"}, {}, {"d/a": "a", "d/.git/x": "x"}, {"d/.git/x": "x"}
    ),
    "litter in the way": Row(
        IGNORE | {"f/a": "a"}, IGNORE | {"f": "b"}, IGNORE | {"f/a": "a", "f/litter": "x"},
        conflicts=["f"],
    ),
    "omitted since": Row({"f": "a"}, {"f": "b"}, {"f": FIFO}, conflicts=["f"]),
    "omitted parent": Row(
        {"litter/a": "a"}, {}, IGNORE | {"litter/a": "b"}, conflicts=["litter"]
    ),
    "was omitted": Row({"f": FIFO}, {"f": "a"}, {"f": FIFO}, skipped=["f"]),
    "to be omitted": Row({"f": "a"}, {"f": FIFO}, {"f": "a"}, skipped=["f"]),
}  # fmt: skip


def together(pick):
    """One tree with a folder for each row."""
    paths = {f"{name}/{path}": it for name, row in ROWS.items() for path, it in pick(row).items()}
    return tree(dict.fromkeys(ROWS, folder()) | paths)


def listed(pick):
    return sorted(f"{name}/{path}" for name, row in ROWS.items() for path in pick(row))


def first_of(*specs):
    return next(spec for spec in specs if spec is not None)


@pytest.mark.parametrize("force", [[], ["-f"]], ids=["plain", "forced"])
def test_table(steps, force):
    start, to, onto = steps.take(
        together(lambda row: row.start),
        together(lambda row: row.to),
        together(lambda row: row.onto),
    )
    merged = steps("merge", start, to, onto, *force)
    steps.succeed("land", onto, merged.id)
    if force:
        assert steps.read() == together(lambda row: first_of(row.forced, row.result, row.onto))
        assert merged.named("conflict") == []
        unforced = listed(lambda row: row.skipped + row.conflicts * (row.forced is None))
        assert merged.named("skipped") == unforced
    else:
        assert steps.read() == together(lambda row: first_of(row.result, row.onto))
        assert merged.named("conflict") == listed(lambda row: row.conflicts)
        assert merged.named("skipped") == listed(lambda row: row.skipped)


def test_only_chosen_paths_are_carried_over(steps):
    before = {"a": "1", "ab": "1", "d/x": "1", "gone/x": "1", "gone/y": "1", "clash": "1"}
    after = {"a": "2", "ab": "2", "d/x": "2", "d/y": "2", "new/e/x": "2", "new/y": "2"}
    local = before | {"clash": "mine"}
    start, to, onto = steps.take(tree(before), tree(after), tree(local))
    merged = steps("merge", start, to, onto, "a", "d", "gone/x", "new/e/x", "nowhere")
    assert merged.named("conflict") == []
    steps.succeed("land", onto, merged.id)
    del local["gone/x"]
    assert steps.read() == tree(local | {"a": "2", "d/x": "2", "d/y": "2", "new/e/x": "2"})


def git_merges(steps, *contents):
    names = []
    for number, content in enumerate(contents):
        names.append(steps.root / f"side{number}")
        names[-1].write_bytes(content)
    done = subprocess.run(["git", "merge-file", "-p", *names], capture_output=True, env=steps.env)
    return done.stdout if done.returncode == 0 else None


@pytest.mark.parametrize("number", range(4 * SCALE))
def test_no_local_edit_is_lost_from_random_trees(steps, number):
    shuffler = Shuffler(f"{SEED} {number}")
    base = shuffler.tree()
    carried, local = shuffler.changed(base), shuffler.changed(base)
    start, to, onto = steps.take(base, carried, local)
    assert steps("merge", start, to, start).id == to
    assert steps("merge", start, onto, onto).id == onto
    assert steps("merge", start, to, onto, "-f").named("conflict") == []
    merged = steps("merge", start, to, onto)
    steps.succeed("land", onto, merged.id)
    assert steps("take").id == merged.id

    result, conflicts = steps.read(), tuple(f"{path}/" for path in merged.named("conflict"))
    for path in base.keys() | carried.keys() | local.keys():
        was, theirs, mine, now = (each.get(path) for each in (base, carried, local, result))
        if f"{path}/".startswith(conflicts):
            assert now == mine, path
        elif now and stat.S_ISDIR(now.mode):
            assert now in (theirs, mine), path
        elif was in (theirs, mine) or theirs == mine:
            assert now == (theirs if was == mine else mine), path
        elif was and b"\0" not in was.content + theirs.content + mine.content:
            assert now.content == git_merges(steps, mine.content, was.content, theirs.content)
