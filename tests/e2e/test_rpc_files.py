"""`hutch rpc`: files, names and searches."""

import random

import pytest

from lab.marks import on, on_both_and_cluster
from lab.rpc import rpc_with_sandbox

STRAY = "\U0010ffff"  # the byte 0xff

unprivileged = on("native-user")


@pytest.fixture
def rpc(hutch):
    client = rpc_with_sandbox(hutch)
    yield client
    assert client.close() == 0


def put(rpc, files):
    for path, content in files.items():
        assert rpc.call("write", content, path=path).result == {}


def read(rpc, path, **window):
    call = rpc.call("read", path=path, **window)
    return bytes(call.streams["data"]), call.result


def edit(rpc, path, old, new, **options):
    return rpc.call("edit", old + new, path=path, old_bytes=len(old), **options)


def glob(rpc, pattern, **options):
    entries = rpc.call("glob", pattern=pattern, **options).result["entries"]
    return [each["path"].removeprefix("/workspace/") for each in entries]


def grep(rpc, pattern, **options):
    matches = rpc.call("grep", pattern=pattern, **options).result["matches"]
    return [(m["path"].removeprefix("/workspace/"), m["line"], m["text"]) for m in matches]


@on_both_and_cluster
def test_files_are_those_of_the_shell_and_its_user(rpc):
    assert rpc.call("write", b"#!/bin/sh\necho hi", path=f"a/{STRAY}", mode=0o750).result == {}
    assert rpc.sh("test -O a/?; stat -c %a a/?; a/?") == "750\nhi\n"
    rpc.sh("ln -s a/? link; ln -s nowhere broken; ln -s loop loop; ln -s a to; touch -d @-5 a/?")
    facts = {"kind": "file", "size": 17, "mode": 0o750, "mtime": -5, "is_file": True}
    real = {"is_folder": False, "real_path": f"/workspace/a/{STRAY}"}
    assert rpc.call("stat", path="link").result == facts | real
    itself = rpc.call("stat", path="to/../link", follow=False).result
    assert (itself["kind"], itself["real_path"]) == ("link", "/workspace/link")
    entries = rpc.call("list").result["entries"]
    assert [(e["name"], e["kind"], e["is_file"], e["is_folder"]) for e in entries] == [
        ("a", "folder", False, True),
        ("broken", "link", False, False),
        ("link", "link", True, False),
        ("loop", "link", False, False),
        ("to", "link", False, True),
    ]
    assert rpc.call("list", path="to").result["entries"][0]["name"] == STRAY
    put(rpc, {"link": b"new", "broken": b"made"})
    assert rpc.sh("cat a/? nowhere; stat -c %a a/?") == "newmade750\n"
    assert rpc.call("write", b"", path="link", mode=0o600).result == {}
    assert rpc.sh("stat -c '%a %s' a/?") == "600 0\n"


def test_windows_are_those_of_the_whole_file(rpc):
    chance = random.Random(1)
    lines = [b"x\r" * chance.choice([0, 1, 40, 900]) + b"\n" for _ in range(1500)] + [b"last"]
    content = b"".join(lines)
    put(rpc, {"file": content, "empty": b""})
    for _ in range(25):
        skip, count, length = (chance.choice([0, 1, 700, 1500, 1501, 2**62]) for _ in range(3))
        whole = b"".join(lines[skip:][:count])
        assert read(rpc, "file", skip_lines=skip, lines=count, length=length) == (
            whole[:length],
            {"size": len(content), "truncated": len(whole) > length, "total_lines": 1501},
        )
    assert read(rpc, "file", offset=5, length=200_000)[0] == content[5:200_005]
    assert read(rpc, "file", offset=len(content) - 4, length=4)[1]["truncated"] is False
    assert read(rpc, "file", offset=2**62)[0] == b""
    assert read(rpc, "empty", lines=1)[1]["total_lines"] == 0
    rpc.sh("truncate -s 20G file")
    assert read(rpc, "file", lines=1) == (
        lines[0],
        {"size": 20 << 30, "truncated": False, "total_lines": None},
    )


@unprivileged
def test_failures_have_their_errno_and_nothing_waits(rpc):
    rpc.sh(
        "mkdir -p dir/in shut/in; touch file shut/file; echo x >secret; mkfifo fifo;"
        "ln -s loop loop; chmod 0 secret; chmod 500 shut"
    )
    for code, method, path, params in [
        ("ENOENT", "read", "absent", {}),
        ("EISDIR", "read", "dir", {}),
        ("EINVAL", "read", "fifo", {}),
        ("EINVAL", "read", "/dev/zero", {}),
        ("EACCES", "read", "secret", {}),
        ("ELOOP", "read", "loop", {}),
        ("usage", "read", "file", {"offset": 1, "lines": 1}),
        ("EISDIR", "write", "dir", {}),
        ("ENXIO", "write", "fifo", {}),
        ("ENOTDIR", "write", "file/a/b", {}),
        ("EACCES", "write", "secret", {"mode": 0o644}),
        ("usage", "write", "file", {"mode": 0o4755}),
        ("EINVAL", "edit", "fifo", {"old_bytes": 1}),
        ("usage", "edit", "file", {"old_bytes": 0}),
        ("usage", "edit", "file", {"old_bytes": 3}),
        ("ELOOP", "stat", "loop", {}),
        ("ELOOP", "realpath", "loop/a", {}),
        ("ENOTDIR", "list", "fifo", {}),
        ("ENOENT", "glob", "absent", {"pattern": "*"}),
        ("EINVAL", "glob", ".", {"pattern": ""}),
        ("EINVAL", "glob", ".", {"pattern": "*", "exclude": ["{"]}),
        ("EINVAL", "grep", ".", {"pattern": "("}),
        ("EINVAL", "grep", "fifo", {"pattern": "x"}),
        ("EEXIST", "mkdir", "file", {}),
        ("ENOTDIR", "mkdir", "file/a", {}),
        ("ENOTEMPTY", "remove", "dir", {}),
        ("ENOENT", "remove", "absent", {"recursive": True}),
        ("EACCES", "remove", "shut", {"recursive": True}),
        ("EINVAL", "remove", "dir/in/..", {"recursive": True}),
    ]:
        data = b"xy" if method in ("write", "edit") else None
        assert rpc.call(method, data, path=path, **params).error["code"] == code, (method, path)
    rpc.sh("test -d dir/in && test -f shut/file && chmod 0 shut")
    assert rpc.call("glob", pattern="*").result["unreadable"] == 1
    assert rpc.call("grep", pattern="x").result["unreadable"] == 2


def test_an_edit_keeps_line_endings_unless_it_is_of_bytes(rpc):
    put(rpc, {"dos": b"a\r\nb\r\naaa", "latin": b"\xe9\r\n"})
    assert edit(rpc, "dos", b"a\nb", b"c\nd\ne").result == {"count": 1}
    assert edit(rpc, "dos", b"aa", b"aa").result == {"count": 1}
    assert edit(rpc, "dos", b"a", b"").error["code"] == "ENOTUNIQ"
    assert edit(rpc, "dos", b"z", b"").error["code"] == "ENOMSG"
    assert edit(rpc, "dos", b"c\nd", b"", binary=True).error["code"] == "ENOMSG"
    assert edit(rpc, "dos", b"a", b"", all=True).result == {"count": 3}
    assert read(rpc, "dos")[0] == b"c\r\nd\r\ne\r\n"
    assert edit(rpc, "dos", b"\nd", b"D", binary=True).result == {"count": 1}
    assert read(rpc, "dos")[0] == b"c\rD\r\ne\r\n"
    assert edit(rpc, "latin", b"\r", b"").error["code"] == "EILSEQ"
    assert edit(rpc, "latin", b"\xe9", b"\0\n" * 3_000_000, binary=True).result == {"count": 1}
    assert read(rpc, "latin")[0] == b"\0\n" * 3_000_000 + b"\r\n"


def test_edits_of_one_file_at_once_all_count(rpc):
    words = [b"<%d>" % number for number in range(12)]
    put(rpc, {"file": b"".join(words) + b"." * 300_000})
    begun = [rpc.begin("edit", path="file", old_bytes=len(word)) for word in words]
    for number, word in zip(begun, words, strict=True):
        rpc.feed(number, word)
    assert [rpc.finish(number).result for number in begun] == [{"count": 1}] * len(words)
    assert read(rpc, "file")[0].strip(b".") == b""


def test_names_are_made_resolved_and_removed(rpc):
    for _ in range(2):
        assert rpc.call("mkdir", path="a/b/c/").result == {}
    rpc.sh("mkdir kept; touch kept/file; ln -s ../../kept a/b/up; ln -s /workspace/a/b/up link")
    for path, real in [
        ("link/absent/./x", "/workspace/kept/absent/x"),
        ("a/b/up/../absent/../link/", "/workspace/kept"),
        ("/../..", "/"),
    ]:
        assert rpc.call("realpath", path=path).result == {"path": real}
    rpc.sh(f"mkdir -p a/{'d/' * 300}")
    for path, recursive in ("link/", True), ("a/b/c", False), ("a", True):
        assert rpc.call("remove", path=path, recursive=recursive).result == {}
    assert glob(rpc, "*", folders=True) == ["kept", "kept/file"]


def test_searches_take_their_options(rpc):
    long = "é" * 5000 + "x"
    put(rpc, {".gitignore": b"out", ".git/x": b"x", "out/x": b"x", "bin": b"x\0"})
    put(rpc, {"a.py": b"\nx|[$.\r\n", "src/.b.py": long.encode(), "src/c.py": b"x\xff"})
    assert glob(rpc, "*.py") == ["a.py", "src/.b.py", "src/c.py"]
    assert glob(rpc, "*.py", hidden=False) == ["a.py", "src/c.py"]
    assert glob(rpc, "/*.{py,c}") == ["a.py"]
    assert glob(rpc, "c.*", path="./src//") == ["src/c.py"]
    assert (glob(rpc, "x"), glob(rpc, "x", ignored=True)) == ([], [".git/x", "out/x"])
    assert glob(rpc, "x", ignored=True, exclude=[".git"]) == ["out/x"]
    assert (glob(rpc, "src"), glob(rpc, "src", folders=True)) == ([], ["src"])
    assert glob(rpc, "/{dev,etc}", path="/", folders=True, exclude=["/*/*"]) == ["/etc"]
    assert grep(rpc, "x") == [("a.py", 2, "x|[$."), ("src/.b.py", 1, long), ("src/c.py", 1, "x�")]
    assert grep(rpc, "x|[$.", literal=True, path="a.py") == [("a.py", 2, "x|[$.")]
    assert grep(rpc, "x", glob="out/*", ignored=True) == [("out/x", 1, "x")]
    for limit, truncated in (0, True), (2, True), (3, False):
        result = rpc.call("grep", pattern="x", limit=limit).result
        assert (len(result["matches"]), result["truncated"]) == (limit, truncated)
    assert rpc.call("grep", pattern="no such text", path="/", timeout=0.001).result["truncated"]


def test_folders_go_in_and_come_out(hutch, rpc):
    hutch.write("tree/sub/run", "12345").chmod(0o755)
    sent = rpc.call("upload", **{"from": "tree", "to": "new/place"}).result
    assert sent == {"count": 3, "bytes": 5, "left_out": [], "left_out_count": 0}
    rpc.sh("test -x new/place/sub/run && mkfifo new/place/fifo")
    got = rpc.call("download", **{"from": "new/place", "to": str(hutch.project)}).result
    assert got["left_out"] == ["fifo: Not a file, link or folder"]
    assert hutch.read("place/sub/run") == b"12345"
    assert rpc.call("upload", **{"from": "absent", "to": "."}).error["code"] == "ENOENT"


def test_a_download_brings_no_way_to_the_hosts_files(hutch, rpc):
    def download(source, **params):
        return rpc.call("download", **{"from": source, "to": str(hutch.project)}, **params)

    inward = {"in/top": "..", "in/file": "./../file", "deep": "in/top/file"}
    outward = {"absolute": "/etc", "up": "..", "in/up": "../..", "chain": "in/top/.."}
    rpc.sh("mkdir -pm 777 out out/in; echo 12345 >out/file; ln -s /workspace/out/file report")
    rpc.sh(" && ".join(f"ln -s {to} out/{name}" for name, to in (inward | outward).items()))
    left_out = download("out").result["left_out"]
    assert sorted(left_out) == [
        f"{n}: A link that may lead out of the copy" for n in sorted(outward)
    ]
    out = hutch.project / "out"
    assert {name for name in inward | outward if (out / name).is_symlink()} == set(inward)
    assert out.stat().st_mode & 0o777 == 0o755

    assert download("report", max_size=5).error["code"] == "EFBIG"
    assert not (hutch.project / "report").exists()
    assert download("report", max_size=6).result["bytes"] == 6
    assert hutch.read("report") == b"12345\n"

    assert download("out", trusted=True).result["left_out"] == []
    assert (out / "absolute").is_symlink() and out.stat().st_mode & 0o777 == 0o777


def test_what_a_search_finds_fits_in_one_line(rpc):
    line = b"x" + b"\1" * 999_999  # JSON takes six bytes for each of these
    rpc.call("write", (line + b"\n") * 6, path="file")
    result = rpc.call("grep", pattern="x").result
    assert [each["text"].encode() for each in result["matches"]] == [line] * 5
    assert result["truncated"]
