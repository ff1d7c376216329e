"""Landings, with a kill, a full disk, an edit or a swapped folder before each call that writes."""

import itertools
import os
import signal

import pytest

from lab.engine import Unavailable
from lab.marks import slow
from lab.places import ordinary_user, root_user
from lab.steps import FIFO, file, folder, link, read_tree, steps_as, tree

BEFORE = tree(
    {
        "edited": "old\n",
        "gone/a": "a",
        "file-to-folder": "a",
        "folder-to-link/a": "a",
        "locked": folder(0o555),
        "locked/a": file("a", 0o444),
        "locked/same": "same",
        "private": folder(),
    }
)
AFTER = tree(
    {
        "edited": file("new\n", 0o755),
        "file-to-folder": folder(0o555),
        "file-to-folder/a": "b",
        "folder-to-link": link("locked"),
        "locked": folder(0o555),
        "locked/a": "b",
        "locked/same": "same",
        "private": folder(0o700),
    }
)


@pytest.fixture
def steps():
    with steps_as(ordinary_user()) as made:
        yield made


@pytest.fixture
def root():
    try:
        return root_user()
    except Unavailable as reason:
        pytest.skip(str(reason))


def strikes(steps, fault, before=BEFORE, after=AFTER):
    """Lands afresh with the fault at each call in turn, and yields what came of it."""
    to, start = steps.take(after, before)
    for number in itertools.count(1):
        result = steps("land", start, to, fault=f"{number} {fault}")
        if "struck" not in result.err:
            assert (result.code, steps.read()) == (0, after)
            assert number > 5
            return
        yield result
        if steps.read() != before:
            steps.write(before)


def cut_short(steps, number):
    to, start = steps.take(AFTER, BEFORE)
    assert steps("land", start, to, fault=f"{number} kill").code == -signal.SIGKILL
    return start, to


@pytest.mark.parametrize(("way", "wanted"), [("finish", AFTER), ("back", BEFORE)])
@slow
def test_a_kill_at_any_call_can_be_mended(steps, way, wanted):
    for number, result in enumerate(strikes(steps, "kill")):
        assert result.code == -signal.SIGKILL
        assert steps.read()["edited"] in (BEFORE["edited"], AFTER["edited"])
        # The user first tries the other way, and that is killed too.
        other = "back" if way == "finish" else "finish"
        if number % 2 and steps(other, fault=f"{number // 3 + 1} kill").code == 0:
            continue
        steps.succeed(way)
        assert (steps.read(), steps.journals) == (wanted, [])


def test_a_failure_at_any_call_leaves_the_project_as_it_was(steps):
    for result in strikes(steps, "full"):
        assert (result.code, steps.read(), steps.journals) == (1, BEFORE, [])
        assert "No space left on device" in result.err


def test_a_polite_signal_waits_for_the_end(steps):
    to, start = steps.take(AFTER, BEFORE)
    assert steps("land", start, to, fault="3 kill -TERM $PPID").code == -signal.SIGTERM
    assert steps.read() == AFTER


def test_an_edit_during_a_landing_is_kept(steps):
    """Only an edit between the last look and the very call that follows it is beyond us."""
    before = tree({"a": "old", "gone": "old", "z": "old"})
    after = tree({"a": "new", "made": "new", "z": "new"})
    for name, blind_calls in ("z", 1), ("gone", 1), ("made", 0):
        lost = 0
        for result in strikes(steps, f"printf own >{name}", before, after):
            mine = {name: file("own")}
            if result.code == 0:
                lost += steps.read() == after
                assert steps.read() in (after, after | mine)
            else:
                assert (result.named("conflict"), steps.read()) == ([name], before | mine)
                assert steps.journals == []
        assert lost == blind_calls


def test_a_deletion_during_a_landing_is_not_taken_back(steps):
    before, after = tree({"a": "old", "d/gone": "old"}), tree({"a": "new", "b": "", "c": ""})
    results = [(result.code, steps.read()) for result in strikes(steps, "rm -rf d", before, after)]
    assert results[0] == (1, tree({"a": "old"}))
    assert all(found == after for code, found in results if code == 0)


@slow
def test_a_folder_swapped_for_a_link_at_any_call_leads_nowhere(steps):
    before = tree({"d/e/edited": "old", "d/e/gone": "old", "d/e/f": folder()})
    after = tree({"d/e/edited": "new", "d/e/made/a": "new", "d/e/f": folder(0o777)})
    outside = steps.root / "outside"
    steps.write(before)
    steps.project.rename(outside)
    steps.project.mkdir()
    os.chown(steps.project, steps.user.uid, steps.user.gid)
    for swapped in "d", "d/e":
        for _ in strikes(
            steps, f"mv {swapped} x; ln -s {outside}/{swapped} {swapped}", before, after
        ):
            assert read_tree(outside) == before


def test_whatever_changed_since_the_snapshot_is_a_conflict(steps):
    before = {"content": "old", "mode": "a", "deleted": "a", "link": link("a"), "d/a": "a"}
    before |= {"kind": "a", "folder": folder(), "fine": "a", "swap/a": "a"}
    after = dict.fromkeys(("content", "mode", "deleted", "link", "d/a", "kind", "made"), "new")
    after |= {"folder": folder(0o700), "fine": "b", "swap": "b"}
    now = {"content": "own", "mode": file("a", 0o600), "link": link("b"), "d": link("e")}
    now |= {"e/a": "a", "kind": FIFO, "made": "new", "folder": folder(0o750), "fine": "a"}
    now |= {"swap/a": "a", "swap/.git/HEAD": "a"}
    start, to = steps.take(tree(before), tree(after))
    steps.write(tree(now))
    result = steps("land", start, to, fault="1 kill")
    changed = ["content", "d", "deleted", "folder", "kind", "link", "made", "mode", "swap"]
    assert (result.code, result.named("conflict")) == (1, changed)
    assert (steps.read(), steps.journals) == (tree(now), [])


def test_what_is_not_stored_is_never_replaced(steps):
    before = tree({".gitignore": "secret\n", "secret": "key"})
    to, start = steps.take(tree({"secret": "new", "pipe": FIFO}), before)
    assert steps("land", start, to).named("conflict") == ["pipe", "secret"]
    assert steps.read() == before


def test_edits_after_a_kill_stop_a_resumption_and_outlast_force(steps):
    mine = {"edited": file("own"), "private": folder(0o750)}
    for way, wanted in ("finish", AFTER), ("back", BEFORE):
        start, to = cut_short(steps, 18)
        assert "cut short" in steps("land", start, to).err
        (steps.project / "edited").write_text("own")
        (steps.project / "edited").chmod(0o644)
        (steps.project / "private").chmod(0o750)
        halfway = {path: it for path, it in steps.read().items() if ".hutch-" not in path}
        result = steps(way)
        assert (result.code, result.named("conflict"), steps.read()) == (1, ["edited"], halfway)
        assert steps.succeed(way, "-f").named("conflict") == ["edited"]
        assert steps.read() == wanted | mine


def test_nothing_is_written_through_a_hard_link(steps):
    before = tree({"content": "old", "mode": "old", "twin": "old"})
    after = tree({"content": "new", "mode": file("old", 0o777), "twin": "other"})
    to, start = steps.take(after, before)
    (steps.project / "twin").unlink()
    os.link(steps.project / "content", steps.project / "twin")
    (outside := steps.root / "outside").mkdir()
    for name in before:
        os.link(steps.project / name, outside / name)
    steps.succeed("land", start, to)
    assert (steps.read(), read_tree(outside)) == (after, before)


SPELLINGS = [".git", ".GIT", ".git.", ".git . ", "GIT~1", ".git::$INDEX_ALLOCATION", "a\\.git"]
SPELLINGS += [".g\u200cit", "\ufeff.Git", "..", "."]


def test_no_spelling_of_git_is_written(steps):
    (start,) = steps.take(tree({"d": folder()}))
    for name in SPELLINGS:
        planted = steps("plant", start, f"d/{name}", "40755", "", f"d/{name}/config", "100644", "x")
        if planted.code == 0:  # the vault refuses the plainest itself
            assert steps("land", start, planted.id).named("conflict") == [f"d/{name}"]
            merged = steps("merge", start, planted.id, start, "-f")
            assert (merged.id, merged.named("skipped")) == (start, [f"d/{name}"])
    harmless = tree(dict.fromkeys([".gitignore", ".git.a", "git", "git~10", "a.git", "..."], "a"))
    to, start = steps.take(harmless, {})
    steps.succeed("land", start, to)
    assert steps.read() == harmless


def test_what_no_file_system_takes_changes_nothing(steps):
    (start,) = steps.take(before := tree({"a": "old"}))
    for path, mode, text in ("z", "120000", ""), ("z", "120000", "x" * 5000):
        to = steps("plant", start, "a", "100644", "new", path, mode, text).id
        assert (steps("land", start, to).code, steps.read(), steps.journals) == (1, before, [])


def test_no_set_id_bit_is_made_or_kept_on_new_content(steps):
    before = tree({"tool": file("old", 0o6755), "shared": folder(0o2775)})
    after = tree({"tool": file("new", 0o6755), "new": folder(0o3755), "shared": folder(0o770)})
    to, start = steps.take(after, before)
    steps.succeed("land", start, to)
    assert steps.read() == {"tool": file("new", 0o755), "new": folder(), "shared": folder(0o2770)}


def test_another_users_folders_are_conflicts(root, steps):
    before = {"theirs/a": "a", "sticky": folder(0o1777), "sticky/a": "a", "mode": folder()}
    after = before | {"theirs/a": "b", "sticky/a": "b", "mode": folder(0o700), "a": "b"}
    to, start = steps.take(tree(after), tree(before))
    for path in "theirs", "sticky", "sticky/a", "mode":
        os.chown(steps.project / path, root.uid, root.gid)
    result = steps("land", start, to, fault="1 kill")
    assert (result.code, result.named("conflict")) == (1, ["mode", "sticky/a", "theirs/a"])


def test_root_leaves_a_project_to_its_owners(root):
    before = tree({"kept": "a", "d": folder()})
    after = tree({"kept": "b", "d/e/new": "b", "link": link("kept")})
    with steps_as(root) as steps:
        to, start = steps.take(after, before)
        for number, path in enumerate([".", "kept", "d"], 1001):
            os.chown(steps.project / path, number, number + 1000)
        steps.succeed("land", start, to)
        found = {path: (steps.project / path).lstat() for path in after}
    owners = {"kept": 1002, "d": 1003, "d/e": 1003, "d/e/new": 1003, "link": 1001}
    assert {path: (st.st_uid, st.st_gid - 1000) for path, st in found.items()} == {
        path: (uid, uid) for path, uid in owners.items()
    }


def test_the_journal_has_format_1_and_no_other_is_touched(steps):
    start, to = cut_short(steps, 1)
    (journal,) = steps.journals
    first = f"hutch landing 1\nfrom {start}\nto {to}\nnote a\nnote"
    assert journal.read_text() == first
    for text, message in ("hutch landing 2\n?", "has format 2"), (first[:50], "is damaged"):
        journal.write_text(text)
        for args in ("finish",), ("back", "-f"), ("land", start, to):
            assert message in steps(*args).err
        assert (journal.read_text(), steps.read()) == (text, BEFORE)
