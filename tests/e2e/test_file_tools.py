"""read_file, write_file, edit_file and list_dir."""

import re

from lab.marks import conformance
from lab.replies import bash, calls, say, tool

pytestmark = conformance


def read(path, **more):
    return tool("read_file", path=path, **more)


def write(path, content):
    return tool("write_file", path=path, content=content)


def edit(path, old, new, **more):
    return tool("edit_file", path=path, old_string=old, new_string=new, **more)


def numbered(result):
    return [(int(number), text) for number, text in re.findall(r"^ *(\d+)\t(.*)", result, re.M)]


def test_reading_numbers_the_lines(hutch):
    hutch.write("a.txt", "one\n\ttwo\nthrée\nfour")
    whole, part = hutch.use(read("a.txt"), read("/workspace/a.txt", offset=2, limit=2))
    assert numbered(whole) == [(1, "one"), (2, "\ttwo"), (3, "thrée"), (4, "four")]
    assert numbered(part) == [(2, "\ttwo"), (3, "thrée")]


def test_a_long_file_is_read_in_parts_that_join_up(hutch, model):
    hutch.write("long.txt", "".join(f"line {number}\n" for number in range(1, 50_001)))

    def read_on():
        notice = model.last.texts("tool")[0].splitlines()[-1]
        return calls(read("long.txt", offset=int(re.search(r"offset\D+(\d+)", notice)[1])))

    model.script(calls(read("long.txt")), read_on, say("Done."))
    assert hutch.run().code == 0
    first, second = model.last.texts("tool")
    lines = numbered(first) + numbered(second)
    assert len(first) < 60_000
    assert len(numbered(second)) > 0
    assert lines == [(number, f"line {number}") for number in range(1, len(lines) + 1)]


def test_one_huge_line_does_not_flood_a_read(hutch):
    hutch.write("bundle.js", "é" * 1_500_000 + "\nsecond\n")
    (result,) = hutch.use(read("bundle.js"))
    assert len(result.encode()) < 60_000
    assert "[" in result
    assert (2, "second") in numbered(result)
    assert "\N{REPLACEMENT CHARACTER}" not in result


def test_a_line_that_was_cut_can_be_read_on(hutch, model):
    line = ",".join(map(str, range(700)))
    hutch.write("wide.csv", line + "\n")

    def read_on():
        place = re.findall(r"(offset|column)=(\d+)", model.last.texts("tool")[0])
        return calls(read("wide.csv", **{name: int(number) for name, number in place}))

    model.script(calls(read("wide.csv")), read_on, say("Done."))
    assert hutch.run().code == 0
    start, rest = (numbered(result)[0][1] for result in model.last.texts("tool"))
    assert start.partition(" [")[0] + rest == line


def test_what_cannot_be_read_is_an_error_that_names_it(hutch):
    hutch.mkdir("folder")
    paths = ["absent.txt", "folder", "/tmp/fifo", "/dev/zero"]
    _, *results = hutch.use(bash("mkfifo /tmp/fifo"), *map(read, paths))
    for path, result in zip(paths, results, strict=True):
        assert result.startswith("Error: ")
        assert path in result


def test_writing_makes_folders_and_keeps_every_byte(hutch):
    content = "é🐇 $HOME `x` \\n \r\n\0no final newline"
    hutch.write("old.txt", "a longer text than the next")
    hutch.use(write("new/deep/a.txt", content), write("old.txt", ""))
    assert hutch.read("new/deep/a.txt") == content.encode()
    assert hutch.read("old.txt") == b""


def test_a_large_write_reaches_a_memory_file_system(hutch):
    content = "0123456789" * 100_000
    *_, sizes = hutch.use(
        write("/tmp/big", content),
        write("/dev/shm/big", content),
        bash("wc -c /{tmp,dev/shm}/big"),
    )
    assert sizes.split()[:4] == ["1000000", "/tmp/big", "1000000", "/dev/shm/big"]


def test_changing_a_file_keeps_its_mode_and_the_links_to_it(hutch):
    script = hutch.write("run.sh", "old\n")
    hutch.on_host("chmod 750 run.sh && ln -s run.sh link")
    hutch.use(write("link", "newer\n"), edit("link", "newer", "newest"))
    assert (hutch.project / "link").is_symlink()
    assert (script.read_text(), script.stat().st_mode & 0o777) == ("newest\n", 0o750)


def test_relative_paths_start_at_the_directory_of_the_shell(hutch):
    hutch.mkdir("sub")
    *_, shown, listed = hutch.use(
        bash("cd sub"),
        write("a.txt", "x"),
        edit("a.txt", "x", "y"),
        read("a.txt"),
        tool("list_dir"),
    )
    assert hutch.read("sub/a.txt") == b"y"
    assert numbered(shown) == [(1, "y")]
    assert "a.txt" in listed


def test_an_edit_changes_only_the_bytes_that_match(hutch):
    hutch.write("legacy.py", b"n=1\n# \xfc\n\tend")
    hutch.use(edit("legacy.py", "n=1", "n=2"))
    assert hutch.read("legacy.py") == b"n=2\n# \xfc\n\tend"


def test_an_edit_across_lines_keeps_windows_line_endings(hutch):
    hutch.write("dos.txt", "a\r\nb\r\nc\n")
    hutch.use(edit("dos.txt", "a\nb", "x\ny"))
    assert hutch.read("dos.txt") == b"x\r\ny\r\nc\n"


def test_an_edit_that_misses_on_whitespace_says_so_and_shows_the_lines(hutch):
    hutch.write("Makefile", "t:\n\ttrue\n")
    (result,) = hutch.use(edit("Makefile", "t:\n    true", "t:\n    false"))
    assert result.startswith("Error: ")
    assert re.search(r"\btabs?\b", result, re.I)
    assert "true" in result
    assert hutch.read("Makefile") == b"t:\n\ttrue\n"


def test_an_ambiguous_or_empty_edit_changes_nothing(hutch):
    original = "-\n" * 10 + "k\nv\nk\nv\n"
    hutch.write("pairs", original)
    many, empty, absent = hutch.use(
        edit("pairs", "k\nv", "x"), edit("pairs", "", "x"), edit("pairs", "nowhere", "x")
    )
    assert {"2", "11", "13"} <= set(re.findall(r"\d+", many))
    assert all(result.startswith("Error: ") for result in (many, empty, absent))
    assert hutch.read("pairs") == original.encode()


def test_an_edit_may_replace_every_match(hutch):
    hutch.write("a.txt", "a a\na\n")
    hutch.use(edit("a.txt", "a", "aa", replace_all=True))
    assert hutch.read("a.txt") == b"aa aa\naa\n"


def test_a_listing_tells_folders_from_files(hutch):
    hutch.write("src/main.c", "")
    hutch.write(".hidden", "")
    top, inner, absent = hutch.use(
        tool("list_dir"), tool("list_dir", path="src"), tool("list_dir", path="absent")
    )
    assert {"src/", ".hidden"} <= set(top.split())
    assert "main.c" in inner.split()
    assert absent.startswith("Error: ")
