"""The vault that holds the snapshots: its format, damage, sharing, kills and a full disk.

HUTCH_ORACLE_SCALE multiplies the number of cases, and HUTCH_ORACLE_SEED picks other ones.
"""

import fcntl
import hashlib
import os
import random
import shutil
import stat
import time
from pathlib import Path

import pytest

from lab.camera import Refused
from lab.scene import SETTLE_S, blob_id, on_disk
from lab.seeds import SCALE, SEED

MIB = 1 << 20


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
