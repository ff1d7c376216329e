"""`hutch image import`, `list` and `rm`, and what a layer's entries may do, as an ordinary user."""

import bz2
import io
import json
import lzma
import os
import resource
import stat
import subprocess
import tarfile
import uuid

import pytest

from lab import oci
from lab.engine import BUSYBOX, find_engine, need
from lab.engine_checks import skipped_if_unavailable
from lab.oci import (
    MTIME,
    Blobs,
    digest,
    entry,
    file,
    folder,
    hard_link,
    layer_folder,
    listed,
    saved,
    stored,
    symlink,
    tar,
)
from lab.places import find_place

ONE, TWO = tar(file("one", b"1")), tar(file("two", b"2"))

# Each entry's type, mode and time, and a link's target or a file's content.
SURVEY = """find /t | sort | while read -r path; do
    stat -c '%n %F %a' "$path"
    [ -d "$path" ] || stat -c '%h %Y' "$path"
    if [ -L "$path" ]; then readlink "$path"; elif [ -f "$path" ]; then cat "$path"; fi
done"""


@pytest.fixture
def place():
    with skipped_if_unavailable():
        return find_place("native-user")


@pytest.fixture(scope="module")
def engine():
    with skipped_if_unavailable():
        return find_engine()


@pytest.fixture(scope="module")
def busybox(engine):
    """The one layer of that image."""
    with tarfile.open(fileobj=io.BytesIO(engine.docker("save", BUSYBOX))) as archive:
        (path,) = json.load(archive.extractfile("manifest.json"))[0]["Layers"]
        return archive.extractfile(path).read()


def load(hutch, data, name="app"):
    outcome = hutch("image", "import", "-", name, stdin=data)
    assert (outcome.code, outcome.out) == (0, ""), outcome


def refusal(hutch, data, name="app"):
    before = stored(hutch)
    outcome = hutch("image", "import", hutch.write("given.tar", data), name)
    assert outcome.code == 1, outcome
    assert stored(hutch) == before
    return outcome.err


def archive_of(files):
    return tar(*(file(f"./{name}", content) for name, content in files.items()))


def test_layers_stack_as_they_do_in_docker(hutch, engine, busybox):
    homes = ("gone", "emptied", "reborn", "to-file", "kept", "usr", "usr/bin")
    lower = tar(
        folder("t"),
        *(each for name in homes for each in (folder(f"t/{name}"), file(f"t/{name}/old", b"old"))),
        file("t/to-folder"),
        file("t/changed", b"before"),
        symlink("t/bin", "usr/bin"),
        symlink("t/absolute", "/t/usr"),
        file("t/absolute/through-own-link", b"x"),
        folder("t/read-only", 0o555),
        file("t/read-only/é \\", b"odd", 0o400),
        entry("t/pipe", tarfile.FIFOTYPE),
    )
    middle = tar(
        folder("t"),
        file("t/.wh.gone"),
        file("t/.wh.reborn"),
        folder("t/emptied"),
        file("t/emptied/early", b"stays"),
        file("t/emptied/.wh..wh..opq"),
        file("t/to-file", b"file"),
        folder("t/to-folder", 0o750),
        file("t/changed", b"second", 0o755, mtime=MTIME + 1),
        entry("t/same", tarfile.LNKTYPE, linkname="t/changed", mode=0o755, mtime=MTIME + 1),
        file("t/bin/through-lower-link", b"y"),
    )
    upper = tar(folder("t"), folder("t/reborn"), file("t/reborn/new"), file("t/kept/.wh.old"))
    name = f"hutch-test/stack:{uuid.uuid4().hex}"
    image = saved(name, busybox, lower, middle, bytes(1024), upper)
    load(hutch, image)
    engine.docker("load", stdin=image)
    try:
        wanted = engine.docker("run", "--rm", "--network=none", name, "sh", "-c", SURVEY).decode()
    finally:
        engine.docker("rmi", name)
    assert "/t/emptied/early" in wanted
    assert hutch.sh(SURVEY, "--image", "app").out == wanted


def test_what_docker_saves_keeps_its_id(hutch, engine):
    load(hutch, engine.docker("save", BUSYBOX))
    assert listed(hutch)["app:latest"]["id"] == engine.get(f"/images/{BUSYBOX}/json")["Id"]


def test_omitted_parents_keep_their_modes_in_each_image_that_shares_the_layer(hutch, busybox):
    shared = tar(file("t/a/b/x"), file("t/gone/x"), file("t/new/x"), file("t/o/.wh..wh..opq"))
    filler = [tar(file(f"filler-{number}")) for number in range(123)]
    for mode, more in (0o1777, filler), (0o750, []):
        below = tar(*(folder(name, mode) for name in ("t", "t/a", "t/a/b", "t/gone", "t/o")))
        above = tar(folder("t", 0o775), file("t/.wh.gone"))
        load(hutch, saved("app", busybox, below, shared, *more, above))
        outcome = hutch.sh("stat -c '%n %a' /t /t/* /t/a/b", "--image", "app")
        assert outcome.out == f"/t 775\n/t/a {mode:o}\n/t/new 755\n/t/o {mode:o}\n/t/a/b {mode:o}\n"


def test_a_whiteout_hides_only_what_is_below(hutch, busybox):
    below = tar(file("t/a/old"), file("t/b/old"))
    above = tar(
        *(file("t/.wh.a"), file("t/a/new"), file("t/b/new"), file("t/.wh.b")),
        *(file("t/c"), file("t/.wh.c"), file(".wh..wh.plnk/1")),
    )
    load(
        hutch, saved("app", tar(file("t/under")), tar(file(".wh..wh..opq")), busybox, below, above)
    )
    outcome = hutch.sh("find /t -type f | sort; ls -a / | grep wh", "--image", "app")
    assert outcome.out.split() == ["/t/a/new", "/t/b/new", "/t/c"]


def test_no_entry_reaches_outside_its_layer(hutch):
    victim = hutch.write(hutch.root / "outside/victim", "mine")
    outside, up = victim.parent, "../" * 12
    load(hutch, ONE, "neighbour")

    def survey():
        places = (outside, *outside.iterdir(), layer_folder(hutch, ONE) / "one")
        return [(path, path.lstat().st_ctime_ns) for path in places]

    before = survey()
    for entries in [
        [file(f"{up}{victim}")],
        [file("a/../../x")],
        [hard_link("x", victim)],
        [hard_link("x", f"{up}{victim}")],
        [symlink("out", outside), hard_link("x", "out/victim")],
        [hard_link("x", "one")],
        [file(".wh.")],
        [file("a/.wh..")],
        [file(".wh...")],
        [symlink("a", "a"), file("a/x")],
        [file("a"), file("a/x")],
        [file("a/" * 2100 + "x")],
    ]:
        assert entries[-1][0].name[:100] in refusal(hutch, saved("app", ONE, tar(*entries)))
    for entries in [
        [file(str(victim), b"theirs")],
        [symlink("out", outside), file("out/victim", b"theirs"), folder("out/made")],
        [symlink("out", f"{up}{outside}"), file("out/victim", b"theirs")],
        [symlink("out", outside), file("out/.wh.victim"), file("out/.wh..wh..opq")],
        [symlink("x", victim), file("x", b"theirs")],
        [symlink("x", victim), hard_link("y", "x"), file("y", b"theirs")],
        [symlink("x", outside), folder("x", 0)],
        [folder("x", 0), folder("x/victim", 0), symlink("x", outside)],
        [symlink("x", outside), file(".wh.x"), symlink(".", outside)],
    ]:
        load(hutch, saved("app", tar(*entries)))
    assert hutch("image", "rm", "app").code == 0
    assert survey() == before


def test_names_and_times_are_kept_and_privileges_are_not(hutch):
    marks = {"user.overlay.opaque": "y", "user.overlay.redirect": "/etc", "user.other": "x"}
    odd_names = ["\udcff\n", "e\u0301" * 60, "\u00e9"]
    layer = tar(
        folder("d", 0o3775, pax_headers={f"SCHILY.xattr.{k}": v for k, v in marks.items()}),
        file("d/su", b"x", 0o6755, mtime=MTIME + 0.5, uid=7),
        entry("d/disk", tarfile.BLKTYPE, devmajor=8),
        entry("d/blank", tarfile.CHRTYPE),
        *(file(f"d/{name}") for name in odd_names),
        file("zeros", bytes(1 << 20) + b"x" + bytes(1 << 20)),
    )
    load(hutch, oci.gzipped(layer))
    top = layer_folder(hutch, layer)
    d, su = (top / "d").stat(), (top / "d/su").stat()
    assert sorted(os.listdir(top / "d")) == sorted(["su", *odd_names])
    assert (stat.S_IMODE(d.st_mode), d.st_mtime, os.listxattr(top / "d")) == (0o1775, MTIME, [])
    assert (stat.S_IMODE(su.st_mode), su.st_mtime) == (0o755, MTIME + 0.5)
    assert (top / "zeros").read_bytes() == bytes(1 << 20) + b"x" + bytes(1 << 20)


def test_closed_and_deep_folders_are_removed(hutch):
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    closed = folder("a", 0), folder("a/b", 0o555), file("a/b/c", mode=0)
    load(hutch, tar(*closed, file("d/" * 100 + "x")))
    assert hutch("image", "rm", "app", preexec_fn=few_descriptors).code == 0
    assert stored(hutch) == []


def test_every_form_of_one_image_is_the_same_image(hutch):
    with skipped_if_unavailable():
        need("zstd")
    blobs = Blobs()
    image = blobs.image(ONE, TWO, ONE)
    foreign = blobs.image(TWO, architecture="mips")
    nested = blobs.index(mips=foreign, **{oci.ARCHITECTURE: image})
    config = oci.config_of([ONE, TWO, ONE])
    paths = [f"blobs/sha256/{digest(each)[7:]}" for each in (config, *map(oci.gzipped, (ONE, TWO)))]
    index = [{"Config": paths[0], "RepoTags": None, "Layers": [*paths[1:], "again/layer.tar"]}]
    with_link = tar(
        *(file(*each) for each in blobs.layout(x=nested).items()),
        symlink("again/layer.tar", f"../{paths[1]}"),
        file("manifest.json", json.dumps(index).encode()),
    )
    old = saved("x:1", ONE, TWO, ONE)
    forms = [old, with_link, archive_of(blobs.layout(x=nested))]
    forms += [pack(old) for pack in (oci.gzipped, oci.zstd, lzma.compress, bz2.compress)]
    for form in forms:
        load(hutch, form)
        assert listed(hutch)["app:latest"]["id"] == digest(config)
        assert hutch("image", "rm", "app").code == 0
    for name, content in blobs.layout(other=foreign, ours=image).items():
        hutch.write(f"layout/{name}", content)
    assert "under the name of one: other, ours" in hutch("image", "import", "layout", "app").err
    assert hutch("image", "import", "layout", "app:ours").code == 0
    assert listed(hutch)["app:ours"]["id"] == digest(config)


def test_of_several_saved_images_the_name_chooses_one(hutch):
    files = {"a.tar": ONE, "b.tar": TWO, "a": oci.config_of([ONE]), "b": oci.config_of([TWO])}
    index = [
        {"Config": x, "RepoTags": [f"docker.io/library/{x}:1"], "Layers": [f"{x}.tar"]}
        for x in "ab"
    ]
    both = archive_of(files | {"manifest.json": json.dumps(index).encode()})
    assert "library/a:1, docker.io/library/b:1" in refusal(hutch, both)
    load(hutch, both, "b:1")
    assert listed(hutch)["b:1"]["id"] == digest(files["b"])


def test_what_is_damaged_or_over_a_limit_is_refused(hutch):
    with skipped_if_unavailable():
        need("zstd")
    blobs = Blobs()
    layout = blobs.layout(x=blobs.image(ONE))
    blob = f"blobs/sha256/{digest(oci.gzipped(ONE))[7:]}"
    secret = hutch.write(hutch.root / "config", oci.config_of([ONE]))
    escaping = json.dumps([{"Config": "../" * 12 + str(secret), "Layers": ["a"]}]).encode()

    def header(size):
        return file("huge", size=size)[0].tobuf()

    for data, words in [
        (b"", "it is empty"),
        (b"words\n" * 1000, "no tar"),
        (tar(file("x", bytes(5000)))[:3000], "damaged"),
        (oci.gzipped(saved("x", ONE))[:-40], "damaged"),
        (oci.gzipped(ONE)[:-8] + bytes(4) + oci.gzipped(ONE)[-4:], "checksum"),
        (saved("x", ONE).replace(ONE, TWO), "its digest is"),
        (saved("x", ONE).replace(b'"config": {}', b'"config": []'), "its digest is"),
        (saved("x", ONE, architecture="mips"), "linux/mips"),
        (saved("x"), "no layers"),
        (saved("x", *[ONE] * 128), "the limit is 127"),
        (archive_of(layout | {blob: oci.gzipped(TWO)}), "its digest is"),
        (archive_of({k: v for k, v in layout.items() if k != blob}), "is missing"),
        (archive_of({"manifest.json": b"{"}), "manifest.json"),
        (archive_of({"manifest.json": escaping, "a": ONE}), "is missing"),
        (header(65 << 30), "the limit is 64 GiB"),
    ]:
        assert words in refusal(hutch, data)
    assert "100 times its size" in refusal(
        hutch, oci.zstd(header(60 << 30)) + oci.zstd(bytes(1 << 24)) * 80
    )


def test_an_image_stays_while_a_sandbox_or_a_workspace_has_it(hutch, busybox):
    load(hutch, saved("app", busybox, ONE))
    load(hutch, saved("kept", busybox, TWO), "kept")
    assert hutch.sh("true", "--image", "kept", "--workspace", "w").code == 0
    running = hutch.start("exec", "--image", "app", "--", "sh", "-c", "echo up; read x; cat /one")
    running.expect("up")
    assert hutch("image", "rm", "app", "kept").err.count("stay for as long as") == 2
    assert running.finish(b"\n").out == "up\n1"
    hutch.unset("HUTCH_IMAGE")
    assert hutch.sh("cat /two", "--workspace", "w").out == "2"
    assert hutch("sandbox", "stop", "w", "--rm").code == 0
    assert hutch.leftovers() == []
    assert listed(hutch) == {}
    assert stored(hutch) == []


def test_names_and_ids(hutch):
    assert (hutch("image", "list").out, hutch("image", "list", "--json").out) == ("", "[]\n")
    for name in "a", "b:2", "example.test:5/c/d":
        load(hutch, saved("x", ONE, created="2001-02-03T04:05:06Z"), name)
    load(hutch, TWO, "docker.io/library/a:latest")
    short_id = listed(hutch)["b:2"]["id"][7:19]
    assert [line.split() for line in hutch("image", "list").out.splitlines()[::2]] == [
        ["NAME", "ID", "SIZE", "CREATED"],
        ["b:2", short_id, "10.2", "kB", "2001-02-03"],
    ]
    assert hutch("image", "rm", "a", "absent").code == 1
    assert hutch("image", "rm", short_id).code == 0
    assert listed(hutch).keys() == {"a:latest"}
    assert len(stored(hutch)) == 3
    for words in ["import - host", "import - A", "import - ../x", "import -", "pull", "rm", "get"]:
        assert hutch("image", *words.split()).code == 2


def test_version_1_is_written_as_ever_and_a_later_one_is_left_alone(hutch):
    layer = tar(file("d/x"))
    load(hutch, saved("x", layer, config={"Env": ["A=b", "odd"]}), "example.test/app:1")
    top, short = hutch.home / "images", digest(layer)[7:23]
    record = (top / "names/example.test+app:1").readlink()
    assert {
        "store.json": '{"version":1}',
        f"images/{record}": f'{{"layers":["{short}"],"env":["A=b"],"config":{{}},"size":10240,'
        '"created":null}',
        f"layers/{short}/note.json": f'{{"digest":"{digest(layer)}","size":10240}}',
        f"layers/{short}/implied": "d\0",
        f"layers/{short}/fs/d/x": "",
    } == {str(p.relative_to(top)): p.read_text() for p in top.rglob("*") if p.is_file()}

    (top / "store.json").write_text('{"version":2}')
    hutch.mkdir(top / "tmp/theirs")
    assert "version 2" in refusal(hutch, ONE)
    assert "version 2" in hutch("image", "rm", "example.test/app:1").err
    assert "version 2" in hutch.sh("true", "--image", "example.test/app:1").err


def test_a_name_waits_for_its_own_files_and_only_many_wait_for_the_whole_disk(hutch):
    with skipped_if_unavailable():
        need("strace")
    # LeakSanitizer cannot work in a process that is traced.
    env = hutch.env | {"ASAN_OPTIONS": hutch.env["ASAN_OPTIONS"] + ":detect_leaks=0"}
    load(hutch, ONE)
    for count, failing, is_stored in (
        (3, "syncfs", True),
        (4, "fsync", False),
        (99, "syncfs", False),
    ):
        layer = tar(*(file(f"d/{number}") for number in range(count)))
        last = layer_folder(hutch, layer) / "d" / str(count - 1)
        only = ["-P", last] if failing == "fsync" else []
        strace = ["strace", *only, "-e", f"trace={failing}", "-e", f"inject={failing}:error=EIO"]
        subprocess.run(
            [*strace, hutch.program, "image", "import", "-", f"x:{count}"],
            input=layer,
            env=env,
            cwd=hutch.project,
            capture_output=True,
            **hutch.place.user.popen_arguments,
        )
        assert (f"x:{count}" in listed(hutch)) == is_stored


def with_home_on(hutch, kind, options, script):
    """Runs it with the data folder on such a file system, which nothing else sees."""
    mount = f'mount -t {kind} -o {options} none "$HUTCH_HOME"; hutch={hutch.program}; '
    return subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", mount + script],
        cwd=hutch.project,
        env=hutch.env,
        capture_output=True,
        text=True,
        **hutch.place.user.popen_arguments,
    )


def test_a_full_disk_is_named_and_rm_still_works_on_it(hutch):
    hutch.write("small.tar", ONE)
    hutch.write("large.tar", tar(file("x", b"x" * (2 << 20))))
    script = """$hutch image import small.tar small; $hutch image import large.tar large
        ls "$HUTCH_HOME/images/tmp"; yes > "$HUTCH_HOME/filler"
        $hutch image rm small && $hutch image list --json"""
    done = with_home_on(hutch, "tmpfs", "size=1m", script)
    assert "No space left on device. Free some space" in done.stderr
    assert done.stdout == "[]\n"


def test_a_file_system_with_no_attributes_is_named(hutch):
    hutch.write("opaque.tar", saved("x", ONE, tar(file("d/.wh..wh..opq"))))
    done = with_home_on(hutch, "ramfs", "mode=700", "$hutch image import opaque.tar x")
    assert "cannot hold an image's layers" in done.stderr
