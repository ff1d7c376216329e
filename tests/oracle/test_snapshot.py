"""Snapshots beside the file system that they show, and beside git, which must read the vault.

HUTCH_ORACLE_SCALE multiplies the number of cases, and HUTCH_ORACLE_SEED picks other ones.
"""

import fcntl
import hashlib
import os
import random
import shutil
import socket
import stat
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest

from lab.camera import Camera, Node, Refused
from lab.places import ordinary_user

SCALE = int(os.environ.get("HUTCH_ORACLE_SCALE", "1"))
SEED = int(os.environ.get("HUTCH_ORACLE_SEED", "1"))
MIB = 1 << 20
SETTLE_S = 0.12


class Scene:
    def __init__(self, root):
        self.root, self.project, self.home = root, root / "project", root / "home"
        self.project.mkdir()

    def camera(self, *wrapper, **options):
        return Camera(self.project, self.home, *wrapper, **options)

    def write(self, name, content=b"text\n"):
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    def fill(self, folder, count, size=0):
        for number in range(count):
            self.write(f"{folder}/f{number:03}", f"{folder}{number}".encode().ljust(size))

    def sh(self, script):
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        run = subprocess.run(["sh", "-ec", script], cwd=self.project, env=env, capture_output=True)
        assert run.returncode == 0, run
        return os.fsdecode(run.stdout)

    @property
    def vault(self):
        (folder,) = (self.home / "snapshots").glob("[!.]*")
        return folder

    def packs(self):
        return sorted(self.vault.glob("objects/pack/*.pack"))

    def git(self, arguments):
        return self.sh(f"git --git-dir {self.vault} {arguments}")

    def assert_sound(self):
        """git verifies every checksum, and that no tree lacks anything."""
        self.git("fsck --strict --no-dangling")


@pytest.fixture
def scene():
    """Where another user can get to it."""
    root = Path(tempfile.mkdtemp(prefix="hutch-test-", dir="/tmp"))
    umask = os.umask(0o022)
    yield Scene(root)
    os.umask(umask)
    subprocess.run(["sh", "-c", 'chmod -R u+rwx "$0"; rm -rf "$0"', root], check=True)


def blob_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def on_disk(folder, prefix=""):
    nodes = {}
    for name in sorted(os.listdir(folder), key=os.fsencode):
        path = folder / name
        mode = path.lstat().st_mode
        if name.lower() == ".git":
            continue
        if stat.S_ISLNK(mode):
            nodes[prefix + name] = Node("link", 0, blob_id(os.fsencode(os.readlink(path))))
        elif stat.S_ISREG(mode):
            nodes[prefix + name] = Node("file", mode & 0o777, blob_id(path.read_bytes()))
        elif stat.S_ISDIR(mode):
            nodes[prefix + name] = Node("folder", mode & 0o777)
            nodes |= on_disk(path, f"{prefix}{name}/")
        else:
            nodes[prefix + name] = Node("special")
    return nodes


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


def test_format_1_stays_as_it_is_and_a_later_one_is_left_alone(scene):
    scene.sh("mkdir empty; echo a >key; chmod 600 key; echo b >.hutch-notes; mkfifo pipe")
    scene.sh("echo '*.o' >.gitignore; touch a.o")
    with scene.camera() as camera:
        tree = camera.take()
    (pack,) = scene.packs()
    assert scene.git(f"show {tree}:.hutch-notes") == "ignored a.o\x00600 key\0special pipe\0"
    assert tree == "3b576be31404eea177e2b331198c996c21005acf"
    assert hashlib.sha1(pack.read_bytes()).hexdigest() == "b713fe6184b2cf97cd12119548956f4e5de92667"
    assert (
        hashlib.sha1(pack.with_suffix(".idx").read_bytes()).hexdigest()
        == "1421cedfb80b8207ccf5bcd40f6424730f4837cf"
    )
    assert scene.vault.name == hashlib.sha1(bytes(scene.project)).hexdigest()[:20]
    assert stat.S_IMODE(scene.vault.stat().st_mode) == 0o700
    assert (scene.vault / "label").read_text() == f"1\n{scene.project}"

    scene.git("gc --prune=now")
    assert scene.packs() == [pack]

    (scene.vault / "label").write_text(f"2\n{scene.project}")
    before = on_disk(scene.home)
    with pytest.raises(Refused, match=r"have format 2.*Use a later hutch"):
        scene.camera()
    assert on_disk(scene.home) == before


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


def test_a_damaged_object_is_refused_and_then_stored_anew(scene):
    scene.write("a", b"precious")
    scene.write("b", b"bystander")
    time.sleep(SETTLE_S)
    with scene.camera() as camera:
        tree = camera.take()
    (pack,) = scene.packs()
    pack.write_bytes(pack.read_bytes().replace(b"precious", b"Precious"))
    with scene.camera() as camera:
        with pytest.raises(Refused, match=r"are damaged: object .* is not what was stored"):
            camera.ask("read", blob_id(b"precious"))
        assert camera.ask("read", blob_id(b"bystander")) == ["9"]
        assert camera.take() == tree
        assert camera.ask("read", blob_id(b"precious")) == ["8"]
    scene.assert_sound()


def test_no_damage_gives_wrong_content_or_stops_new_snapshots(scene):
    scene.sh("mkdir -p a/b; echo 1 >a/b/c; echo 2 >a/d; chmod 600 a/d")
    chance, nodes = random.Random(SEED), on_disk(scene.project)
    with scene.camera() as camera:
        tree = camera.take()
    whole = {file: file.read_bytes() for file in scene.vault.glob("objects/pack/*")}
    for _ in range(25 * SCALE):
        for file in scene.vault.glob("objects/pack/*"):
            file.unlink()
        victim = chance.choice(sorted(whole, key=lambda file: file.suffix))
        for file, content in whole.items():
            at = chance.randrange(len(content))
            rest = chance.choice([b"", *[chance.randbytes(4) + content[at + 4 :]] * 4])
            file.write_bytes(content[:at] + rest if file == victim else content)
        with scene.camera() as camera:
            for _ in range(5):  # one for each object that may turn out to be damaged
                assert camera.take(tree) == tree
                try:
                    assert camera.nodes(tree) == nodes
                    break
                except Refused as refusal:
                    assert "are damaged" in str(refusal)
            else:
                pytest.fail("the vault was never mended")


def test_processes_share_a_vault_and_may_be_killed(scene):
    chance, taken = random.Random(SEED), {}
    cameras = [scene.camera() for _ in range(3)]
    for turn in range(25 * SCALE):
        scene.write(f"d{turn % 4}/f{turn % 7}", chance.randbytes(50_000))
        for camera in cameras:
            camera.send("take")
        time.sleep(chance.random() / 500)
        if turn % 2:
            cameras.pop(0).kill()
        (tree,) = {camera.answer()[0] for camera in cameras}
        taken[tree] = on_disk(scene.project)
        cameras += [scene.camera() for _ in range(3 - len(cameras))]
    with cameras[0] as camera:
        with cameras[1], cameras[2], pytest.raises(Refused, match="are in use"):
            camera.ask("collect")
        assert {tree: camera.nodes(tree) for tree in taken} == taken
        scene.assert_sound()
        camera.ask("collect")
        assert list((scene.home / "snapshots").iterdir()) == []


def test_threads_store_a_large_tree_and_what_a_killed_writer_left_is_removed(scene):
    scene.fill("many", 21)
    for number in range(4200):
        os.link(scene.project / f"many/f{number % 21:03}", scene.project / f"many/{number}")
    scene.write("big", random.Random(SEED).randbytes(9 * MIB))
    with scene.camera() as camera:
        left, busy = (scene.vault / f"objects/pack/pack-{c * 40}.pack" for c in "ab")
        for pack in left, busy:
            pack.write_bytes(b"PACK")
            os.utime(pack, (1, 1))
        with busy.open() as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            assert camera.nodes(camera.take()) == on_disk(scene.project)
    assert (left.exists(), busy.exists()) == (False, True)
    scene.assert_sound()


@pytest.mark.parametrize("size", [MIB, 9 * MIB], ids=["one pack", "threads"])
def test_a_full_disk_is_a_clear_error_and_spoils_nothing(scene, size):
    scene.home.mkdir()
    mount = f'mount -t tmpfs -o size=512k none {scene.home} && exec "$@"'
    with scene.camera("unshare", "-rm", "sh", "-c", mount, "-") as camera:
        scene.write("a")
        before = camera.take()
        big = scene.write("b", bytes(size))
        with pytest.raises(Refused, match=r"no room for snapshots in .*No space.*--no-snapshot"):
            camera.take()
        big.write_text("small")
        assert list(camera.compare(before, camera.take())) == ["b"]
        scene.home = Path(f"/proc/{camera.process.pid}/root{scene.home}")
        shutil.copytree(scene.home, scene.root / "seen")
    scene.home = scene.root / "seen"
    scene.assert_sound()
