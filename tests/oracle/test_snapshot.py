"""Snapshots beside the file system that they show, and beside git, which must read the vault.

HUTCH_ORACLE_SCALE multiplies the number of cases, and HUTCH_ORACLE_SEED picks other ones.
"""

import os
import random
import shutil
import socket
import threading
import time
from pathlib import Path

import pytest

from lab.camera import Node, Refused
from lab.places import ordinary_user
from lab.scene import SETTLE_S, blob_id, on_disk
from lab.seeds import SCALE, SEED

MIB = 1 << 20


NAMES = ["a", "a.c", "a-b", "a0", "b", " ", "-", "é", "\udcff", "a\nb", "600 a", "n" * 255, "umask"]
NAMES += [".git", ".GiT", ".hutch-notes", ".hutch-notes~", ".hutch-notes.d", "ignored a", "\\"]
MODES = [0o644, 0o644, 0o664, 0o664, 0o755, 0o775, 0o600, 0o444, 0o655, 0o4711]
SIZES = [0, 1, 15, 16, 17, 100, 100, 100, 2048, 65535, 65536, 2 * 65535, 300_000]


def disturb(chance, project):
    folders = [project / path for path, node in on_disk(project).items() if node.kind == "folder"]
    folder = chance.choice([project, *folders])
    path, kind = folder / chance.choice(NAMES), chance.random()
    if kind < 0.1 and folder != project:
        folder.chmod(chance.choice(MODES) | 0o700)
        return
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    if kind < 0.35:
        path.mkdir()
    elif kind < 0.45:
        path.symlink_to(chance.choice([*NAMES, "/etc", ".."]))
    elif kind < 0.5:
        os.mkfifo(path)
    elif kind < 0.9:
        size = chance.choice(SIZES)
        path.write_bytes(chance.choice([b"\xff" * size, chance.randbytes(size)]))
        path.chmod(chance.choice(MODES))


def differences(before, after):
    """In the order of a walk."""
    absent = Node("absent")
    return [
        (path, (before.get(path, absent), after.get(path, absent)))
        for path in sorted(before | after, key=lambda path: os.fsencode(path).split(b"/"))
        if before.get(path) != after.get(path)
    ]


def test_snapshots_show_the_tree_and_git_reads_them(scene):
    chance, trees = random.Random(SEED), []
    with scene.camera() as camera:
        tree, nodes = camera.take(), {}
        for _ in range(40 * SCALE):
            for _ in range(chance.choice([1, 3, 9])):
                disturb(chance, scene.project)
            (before, was), (tree, nodes) = (tree, nodes), (camera.take(), on_disk(scene.project))
            changes = camera.compare(before, tree)
            assert list(camera.nodes(tree).items()) == list(nodes.items())
            assert list(changes.items()) == differences(was, nodes)
            assert camera.ask("replay", before, tree) == [tree]
            trees.append((tree, nodes))
        assert len(scene.packs()) <= 17
        scene.assert_sound()

        kept = chance.sample(trees, 3)
        assert int(camera.ask("collect", *(tree for tree, _ in kept))[0]) > 0
        assert [camera.nodes(tree) for tree, _ in kept] == [nodes for _, nodes in kept]
    scene.assert_sound()
    reached = {tree for tree, _ in kept}
    for tree, _ in kept:
        reached |= {line.split()[2] for line in scene.git(f"ls-tree -rt {tree}").splitlines()}
    stored = scene.git("cat-file --batch-all-objects --batch-check='%(objectname)'").split()
    assert set(stored) == reached


def test_a_plain_tree_has_the_id_that_git_gives_it(scene):
    scene.sh("mkdir -p a/b a.b; echo 1 >a/b/c; echo 2 >a.b/d; echo 3 >a-; chmod +x a-; ln -s a l")
    wanted = scene.sh("git init -q; git add -A; git write-tree").strip()
    with scene.camera() as camera:
        assert camera.take() == wanted
        scene.sh("chmod -R g+w .")
        listing = scene.git(f"ls-tree -r {camera.take()}").splitlines()
    notes = [line.split()[2] for line in listing if line.endswith(".hutch-notes")]
    assert notes == [blob_id(b"umask 002\0")] * 4


def test_editing_the_ignore_file_neither_adds_nor_deletes_a_file(scene):
    scene.sh("mkdir build src; touch .env build/out src/a; printf '.env\nbuild\n' >.gitignore")
    with scene.camera() as camera:
        before = camera.take()
        scene.sh("echo src >.gitignore; touch src/new")
        changes = camera.compare(before, camera.take(before))
        assert {path: (a.kind, b.kind) for path, (a, b) in changes.items()} == {
            ".env": ("ignored", "file"),
            ".gitignore": ("file", "file"),
            "build": ("ignored", "folder"),
            "src/new": ("absent", "ignored"),
        }
        assert camera.kinds(camera.take())["src"] == "ignored"


@pytest.mark.parametrize(("version", "hash"), [(2, "sha1"), (3, "sha256"), (4, "sha1")])
def test_what_git_tracks_is_not_ignored(scene, version, hash):
    long = "lib/" + "d" * 200
    scene.sh(f"""
        git init -q --object-format={hash}; printf 'lib*\n*.o\n' >.gitignore
        mkdir -p {long} lib.d lib0; touch {long}/a lib/e lib/f lib.d/g lib0/h a.o b.o
        git add -f {long}/a lib/e lib.d/g; git add -f {"-N" * (version > 2)} a.o
        git update-index --index-version {version}
    """)
    index = scene.project / ".git/index"
    whole = index.read_bytes()
    assert whole[7] == version
    with scene.camera() as camera:
        kinds = camera.kinds(camera.take())
        assert [path for path in kinds if kinds[path] == "ignored"] == ["b.o", "lib/f", "lib0"]
        chance = random.Random(SEED)
        for _ in range(30 * SCALE):
            at = chance.randrange(len(whole))
            index.write_bytes(whole[:at] + chance.choice([b"", b"\xff" * 9 + whole[at + 9 :]]))
            camera.take()


def test_what_is_excluded_or_of_a_repository_is_never_stored(scene):
    scene.sh("mkdir -p keys .venv sub/.git module; echo secret | tee keys/a .venv/b sub/.git/c")
    scene.sh("echo secret | tee module/.git sub/x.pem; touch sub/kept module/kept")
    scene.home = scene.project / "home"
    with scene.camera() as camera:
        camera.ask("exclude", "{keys,*.pem}", ".venv")
        kinds = camera.kinds(camera.take())
    assert kinds == {
        **dict.fromkeys(["home", "home/snapshots", "module", "sub"], "folder"),
        **dict.fromkeys(["module/kept", "sub/kept"], "file"),
        **dict.fromkeys([".venv", "keys", "sub/x.pem"], "excluded"),
        f"home/snapshots/{scene.vault.name}": "excluded",
    }
    assert b"secret" not in scene.packs()[0].read_bytes()


def bytes_read_by_a_snapshot(scene):
    with scene.camera() as camera:
        counter = Path(f"/proc/{camera.process.pid}/io")
        before = int(counter.read_text().split()[1])
        assert camera.nodes(camera.take()) == on_disk(scene.project)
        return int(counter.read_text().split()[1]) - before


def test_a_file_is_read_again_only_if_it_may_have_changed(scene):
    big = scene.write("big", bytes(MIB))
    time.sleep(SETTLE_S)
    assert bytes_read_by_a_snapshot(scene) > MIB
    assert bytes_read_by_a_snapshot(scene) < MIB

    was = big.stat()
    big.write_bytes(b"x" * MIB)
    os.utime(big, ns=(was.st_atime_ns, was.st_mtime_ns))
    time.sleep(SETTLE_S)
    assert bytes_read_by_a_snapshot(scene) > MIB

    stamps = scene.vault / "stamps-1"
    old, new = stamps.read_bytes()[:64], stamps.read_bytes()[64:]
    for damaged in b"", new[:50], new[:40] + old[40:60] + new[60:], b"\xff" * 1000:
        stamps.write_bytes(damaged)
        assert bytes_read_by_a_snapshot(scene) > MIB
        assert bytes_read_by_a_snapshot(scene) < MIB

    for file in scene.vault.glob("objects/pack/*"):
        file.unlink()
    assert bytes_read_by_a_snapshot(scene) > MIB
    scene.assert_sound()


def test_a_stamp_from_the_last_tick_is_not_believed(scene):
    """Newer kernels give every change a time of its own, so the cache itself has to be seen."""
    with scene.camera() as camera:
        for _ in range(50):
            began = time.monotonic()
            os.utime(scene.write("whole-seconds"), (1, 1))
            scene.write("fresh")
            camera.take()
            if time.monotonic() - began < 0.08:
                break
            (scene.vault / "stamps-1").unlink(missing_ok=True)
        assert not (scene.vault / "stamps-1").exists()
        time.sleep(SETTLE_S)
        camera.take()
    assert (scene.vault / "stamps-1").stat().st_size == 64


def test_a_tree_that_changes_meanwhile_leads_nowhere_else(scene):
    outside = scene.root / "outside"
    outside.mkdir()
    (outside / "file").write_text("secret")
    scene.sh(f"""
        mkdir -p spare/d; echo plain >spare/f; echo plain >spare/d/file; mkfifo spare/p
        ln -s {outside} spare/ld; ln -s {outside}/file spare/lf; mv spare ..
    """)
    scene.fill("a", 50)
    done = threading.Event()

    def shuffle():
        while not done.is_set():
            for name in "d", "ld", "f", "lf", "f", "p":
                os.rename(scene.root / "spare" / name, scene.project / "x")
                os.rename(scene.project / "x", scene.root / "spare" / name)

    shuffler = threading.Thread(target=shuffle)
    shuffler.start()
    try:
        with scene.camera() as camera:
            for _ in range(150 * SCALE):
                camera.take()
    finally:
        done.set()
        shuffler.join()
    scene.assert_sound()
    assert not any(b"secret" in pack.read_bytes() for pack in scene.packs())


def test_what_cannot_be_read_is_named(scene):
    scene.sh("mkdir shut blind; touch file shut/a blind/b; chmod 000 file shut; chmod 644 blind")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(scene.project / "socket"))
    deep = "/".join(["d"] * 128)
    scene.write(f"{deep}/file")
    with scene.write("sparse").open("wb") as sparse:
        sparse.truncate(1 << 40)
    scene.root.chmod(0o777)
    with scene.camera(**ordinary_user().popen_arguments) as camera:
        kinds = camera.kinds(camera.take())
    assert camera.left_out == ["blind/b", deep, "file", "shut", "sparse"]
    assert {path: kind for path, kind in kinds.items() if kind != "folder"} == {
        **dict.fromkeys(["blind/b", "file", "shut"], "unreadable"),
        **dict.fromkeys([deep, "sparse"], "large"),
        "socket": "special",
    }


# With at most 1,000 bytes in a file, 100 entries and 10,000 bytes in all. Each folder is given as
# its number of files and their size: those that are there first, those that come, and what goes.
OVER_LIMITS = {
    "at the limit": ({"data": (88, 0)}, {}, []),
    "one over": ({"data": (89, 0)}, {}, ["data"]),
    "within the sources": ({"src/made": (120, 0)}, {}, ["src/made"]),
    "spread out": ({f"a/{n}": (30, 0) for n in range(12)}, {}, ["a"]),
    "too many to list": ({"a": (151, 0)}, {}, ["a"]),
    "two of three": ({"a": (70, 0), "b": (60, 0), "c": (50, 0)}, {}, ["a", "b"]),
    "bytes": ({"few": (9, 90), "many": (20, 490)}, {}, [f"many/f{n:03}" for n in range(20)]),
    "one file": ({"a": (1, 1000), "b": (1, 1001)}, {}, ["b/f000"]),
    "the new, though smaller": ({"old": (60, 0)}, {"new": (40, 0)}, ["new"]),
    "new among the old": ({}, {"src": (110, 0)}, [f"src/f{n:03}" for n in range(10, 110)]),
}


@pytest.mark.parametrize("case", OVER_LIMITS)
def test_over_a_limit_the_bulk_goes_and_the_sources_stay(scene, case):
    first, later, left_out = OVER_LIMITS[case]
    with scene.camera() as camera:
        camera.ask("limits", 1000, 100, 10_000)
        tracked = []
        for folders in {"src": (10, 0), **first}, later:
            for folder, (count, size) in folders.items():
                scene.fill(folder, count, size)
            tracked = [camera.take(*tracked)]
            assert camera.left_out == left_out or folders is not later
        assert camera.take(*tracked) == tracked[0]
        kinds = camera.kinds(tracked[0])
    assert [path for path in kinds if kinds[path] == "large"] == left_out
    assert [kinds[f"src/f{n:03}"] for n in range(10)] == ["file"] * 10


def test_a_folder_stays_out_until_it_is_small_and_a_flood_at_the_top_is_an_error(scene):
    scene.fill("data", 210)
    with scene.camera() as camera:
        camera.ask("limits", 0, 200, 0)
        tree = camera.take()
        scene.sh("rm data/f1*")
        assert camera.take(tree) == tree
        scene.sh("rm data/f*; touch data/one")
        assert camera.kinds(camera.take(tree)) == {"data": "folder", "data/one": "file"}
        scene.fill(".", 300)
        with pytest.raises(Refused, match="more than 300 entries at its top"):
            camera.take()
