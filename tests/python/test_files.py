"""Files. What hutch does with them is tested in tests/e2e; this is about how Python sees it."""

import array
import errno
import os
from pathlib import Path, PurePosixPath

import pytest

from hutch import EditError, Lines, Match
from lab.marks import in_process

MIB = 1 << 20


@in_process
def test_bytes_come_back_as_they_went(box):
    for size in 0, 1, 16 << 10, MIB, MIB + 1, 4 * MIB, 9 * MIB + 7:
        data = os.urandom(size)
        box.write("deep/er/file", data)
        assert box.read(PurePosixPath("/workspace/deep/er/file")) == data
    assert box.read("deep/er/file", offset=5, length=3) == data[5:8]
    assert box.read("deep/er/file", length=0) == b""


def test_text_and_any_buffer_can_be_written(box):
    numbers = array.array("i", [1, 2])
    for data, stored in [
        ("é\r\n", b"\xc3\xa9\r\n"),
        (memoryview(numbers), numbers.tobytes()),
        (memoryview(b"abcd")[::2], b"ac"),
    ]:
        box.write("file", data)
        assert box.read("file") == stored


def test_a_read_is_bounded(box):
    box.exec("printf 12345 >small; truncate -s 100G huge", check=True)
    assert box.read("small", max_size=5) == b"12345"
    for name in "small", "huge":
        with pytest.raises(OSError, match="max_size") as caught:
            box.read(name, max_size=4)
        assert caught.value.errno == errno.EFBIG


def test_faults_are_the_builtin_errors(box):
    box.write("folder/file", "")
    for kind, method, path in [
        (FileNotFoundError, box.read, "missing"),
        (FileNotFoundError, box.stat, Path("missing")),
        (IsADirectoryError, box.read, "folder"),
        (NotADirectoryError, box.list, "folder/file"),
        (FileExistsError, box.mkdir, "folder/file"),
    ]:
        with pytest.raises(kind) as caught:
            method(path)
        assert caught.value.filename == str(path)
    assert [box.exists(each) for each in ("folder", "no", "folder/file/no")] == [True, False, False]


def test_edits_and_lines(box):
    box.write("file", "é one\ntwo\ntwo\n")
    assert box.edit("file", "é", "e") == 1
    for old, reason in ("three", "absent"), ("two", "ambiguous"):
        with pytest.raises(EditError) as caught:
            box.edit("file", old, "")
        assert caught.value.reason == reason
    assert box.edit("file", b"two", b"2", all=True) == 2
    assert box.read_lines("file", skip=1, count=1) == Lines(b"2\n", 3, size=10, truncated=False)


def test_looking_around(box):
    odd = os.fsdecode(b"\xff\n.txt")
    box.write(f"folder/{odd}", "needle\n", mode=0o600)
    box.write("folder/b.txt", "hay\n")
    path = f"/workspace/folder/{odd}"

    found = box.stat(path)
    assert (found.kind, found.size, found.mode & 0o777, found.real_path) == ("file", 7, 0o600, path)
    assert {each.path for each in box.list("./folder/")} == {path, "/workspace/folder/b.txt"}
    assert {each.name for each in box.glob("**/*.txt")} == {odd, "b.txt"}
    assert box.glob("**/*.txt", limit=1).truncated
    assert box.grep("ne+dle") == [Match(path, 1, "needle")]
    assert box.grep("ne+dle", literal=True) == []
    box.remove("folder", recursive=True)
    assert box.list() == []


def test_folders_move_by_paths_from_where_python_is_now(world, box):
    world.write("elsewhere/tree/a/b", "content")
    os.chdir("elsewhere")
    assert box.upload("tree", "inside").bytes == 7
    assert box.read("inside/a/b") == b"content"
    box.download("inside", Path("back"))
    assert world.read("elsewhere/back/a/b") == b"content"


def test_a_name_from_the_sandbox_puts_no_escape_in_a_traceback(world, box):
    box.write("tree/\x1b[2J", "")
    world.mkdir(world.project / "tree/\x1b[2J")
    with pytest.raises(IsADirectoryError, match=r"tree/\\x1b\[2J"):
        box.download("tree", world.project)
