"""Compare the walker with git, and grep with Python's `re`, on generated input.

HUTCH_ORACLE_SCALE multiplies the number of cases, and HUTCH_ORACLE_SEED picks other ones.
"""

import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from lab.seeds import SCALE, SEED

BUILD = Path(os.environ.get("HUTCH_BUILD", Path(__file__).parents[2] / "build"))

pytestmark = pytest.mark.parametrize("libc", ["", "_musl"], ids=["glibc", "musl"])


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def driver(name):
    return (BUILD / "tests" / "oracle" / name).absolute()


def git(folder, *arguments):
    """Runs git without the user's own settings and ignore file."""
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return run("git", "-C", folder, *arguments, env=env)


NAMES = ["a", "b", "ab", "ba", "a.c", "b.c", ".a", "A", "é", "a ", "a b", "#a", "!a", "[a]", "*"]
NAMES += ["a\\", "-", "]", "1"]
RULE_PIECES = [
    *(["a", "b", "*", "?", ".c"] * 3),
    *("**", "***", "[ab]", "[!a]", "[^a]", "[a-c]", "[b-a]", "[]a]", "[a-]", "[a/]", "[é]", "["),
    *("[[:alpha:]]", "[[:punct:]1]", "[[:nope:]]", "[[:a]", "[\\]]", "[+-\\-]", "[a-b-c]"),
    *("\\*", "\\ ", "\\#", "\\!", "\\\\", "\\", "\\/", " ", "{a,b}"),
]

# Before version 2.52, git takes the stars of "a**/b" for a component of their own.
GIT_MISREADS = re.compile(r"^[^*?\[\\]*[^*?\[\\/]\*\*")


class Project(random.Random):
    def component(self):
        if self.random() < 0.55:
            return self.choice([*NAMES[:6], "*", "**", self.choice(NAMES)])
        return "".join(self.choices(RULE_PIECES, k=self.randint(1, 3)))

    def rule(self):
        body = "/".join(self.component() for _ in range(self.choice([1, 1, 1, 2, 2, 3, 4])))
        if "/" in body and GIT_MISREADS.match(body):
            return self.rule()
        start = self.choice(["", "", "", "", "", "!", "!", "/", "!/", "#"])
        return start + body + self.choice(["", "", "", "", "/", "/", "  ", "/ ", "\t"])

    def write_rules(self, path):
        newline = self.choice(["\n", "\n", "\r\n"])
        rules = newline.join(self.rule() for _ in range(self.randint(1, 6)))
        mark = self.choice(["", "", "\ufeff"])
        path.write_bytes((mark + rules + self.choice(["", newline])).encode())

    def fill(self, folder, depth):
        """Makes a folder and what it holds, and returns all the folders made."""
        folder.mkdir()
        folders = [folder]
        if self.random() < 0.4:
            self.write_rules(folder / ".gitignore")
        for name in dict.fromkeys(self.sample(NAMES[:6], 3) + self.sample(NAMES, 3)):
            kind = self.random()
            if kind < 0.35 and depth > 0:
                folders += self.fill(folder / name, depth - 1)
            elif kind > 0.95:
                (folder / name).symlink_to(".")
            else:
                (folder / name).touch()
        return folders


def in_walk_order(listing):
    return sorted(listing.split(b"\0")[:-1], key=lambda path: path.split(b"/"))


def test_walk_finds_what_git_finds(libc, tmp_path):
    project = Project(SEED)
    git(tmp_path, "init", "--quiet", "--template=")
    (tmp_path / ".git/info").mkdir()
    top = tmp_path / "top"
    inner_roots = 0

    for number in range(40 * SCALE):
        inner = project.choice(project.fill(top, 3))
        project.write_rules(tmp_path / ".git/info/exclude")
        for root in (tmp_path, inner):
            wanted = in_walk_order(git(root, "ls-files", "-zco", "--exclude-standard"))
            # To git an ignored root is empty, whereas the walker enters it.
            if wanted or root == tmp_path:
                found = run(driver("fs_walk" + libc), root).split(b"\0")[:-1]
                assert found == wanted, f"tree {number}, from {root}"
                inner_roots += root == inner
        shutil.rmtree(top)

    assert inner_roots > 5 * SCALE


LETTERS = [*"aaabbcABk_019  -.{}[]\\\t", "é", "É", "я", "Я", "日", "😀", "\u00a0"]
INVALID = [b"\xfc", b"\xc3", b"\xe6\x97", b"\xed\xa0\x80", b"\r"]
CLASS_MEMBERS = [*"abAk_0 .{*é日", "a-c", "A-Z", "0-9", "à-ÿ", r"\x61-\x62", r"\u0430-\u044f"]
CLASS_MEMBERS += [r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", r"\]", r"\[", r"\-", r"\\", r"\t"]
SHARED_ATOMS = [".", r"\d", r"\D", r"\w", r"\W", r"\s", r"\S", r"\t", r"\x41", r"\xe9", "\ufffd"]
SHARED_ATOMS += ["{a", "}", "]", r"\r"]
REPEATS = ["*", "+", "?", "*?", "+?", "??", "{2}", "{0}", "{1,}", "{2,}", "{,2}", "{1,3}", "{0,1}?"]

# Each is our spelling, then Python's. Before 3.14 its \B does not match an empty line.
ASSERTIONS = [("^", "^"), ("$", "$"), (r"\A", "^"), (r"\z", "$"), (r"\b", r"\b")]
ASSERTIONS += [(r"\B", r"(?!\b)"), (r"\<", r"\b(?=\w)"), (r"\>", r"\b(?<=\w)")]
OWN_ATOMS = [("[[:upper:]]", "[A-Z]"), ("[^[:digit:]a]", "[^0-9a]"), (r"\x{65e5}", "日")]


def joined(separator, pairs):
    return separator.join(pair[0] for pair in pairs), separator.join(pair[1] for pair in pairs)


class Searches(random.Random):
    groups = 0
    in_loop = False

    def line(self):
        pieces = [letter.encode() for letter in LETTERS] * 3 + INVALID
        return b"".join(self.choices(pieces, k=self.choice([0, 1, 2, 3, 5, 8, 12])))

    def atom(self):
        kind = self.random()
        if kind < 0.05:
            return self.choice(OWN_ATOMS)
        if kind < 0.2:
            members = "".join(self.choices(CLASS_MEMBERS, k=self.randint(1, 3)))
            text = f"[{self.choice(['', '', '^', ']'])}{members}{self.choice(['', '', '-'])}]"
        elif kind < 0.4:
            text = self.choice(SHARED_ATOMS)
        else:
            text = re.escape(self.choice(LETTERS))
        return text, text

    def group(self, depth):
        self.groups += 1
        start = self.choice(["(", "(?:", f"(?P<g{self.groups}>", "(?i:", "(?-i:"])
        return joined("", [(start, start), self.choices_of(depth - 1), (")", ")")])

    def item(self, depth):
        kind = self.random()
        if kind < 0.12:
            return self.choice(ASSERTIONS)
        repeat = self.choice(REPEATS) if self.random() < 0.3 and not self.in_loop else ""
        # A repeat within an endless one can cost Python minutes, even on lines this short.
        outside = self.in_loop
        self.in_loop |= repeat.startswith(("*", "+")) or repeat.endswith(",}")
        item = self.group(depth) if kind < 0.3 and depth > 0 else self.atom()
        self.in_loop = outside
        return item[0] + repeat, item[1] + repeat

    def sequence(self, depth):
        return joined("", [self.item(depth) for _ in range(self.choice([0, *[1, 2, 3, 4] * 5]))])

    def choices_of(self, depth):
        return joined("|", [self.sequence(depth) for _ in range(self.choice([1, 1, 1, 2, 3]))])

    def pattern(self):
        flags = self.choice(["", "", "", "(?i)"])
        return joined("", [(flags, flags), self.choices_of(2)])


def as_text(line):
    """One U+FFFD for each stray byte, where errors="replace" would give one for several."""
    return re.sub("[\udc80-\udcff]", "\ufffd", line.decode(errors="surrogateescape"))


def test_grep_finds_what_re_finds(libc, tmp_path):
    searches = Searches(SEED)
    path = tmp_path / "text"
    telling = 0

    for _ in range(8 * SCALE):
        content = b"".join(searches.line() + searches.choice([b"\n", b"\r\n"]) for _ in range(100))
        content += b"a" + searches.line()
        path.write_bytes(searches.choice([b"", b"\xef\xbb\xbf"]) + content)
        lines = [(line, as_text(line)) for line in re.split(b"\r?\n", content)]
        patterns = [searches.pattern() for _ in range(200)]
        request = "".join(ours + "\0" for ours, _ in patterns).encode()
        replies = run(driver("fs_grep" + libc), path, input=request).decode().splitlines()

        for (ours, pythons), reply in zip(patterns, replies, strict=True):
            search = re.compile(pythons).search
            wanted = [f"{n}:{len(raw)}" for n, (raw, text) in enumerate(lines, 1) if search(text)]
            assert reply.split() == wanted, ours
            telling += 0 < len(wanted) < len(lines)

    assert telling > 600 * SCALE, "too many patterns match every line or none"
