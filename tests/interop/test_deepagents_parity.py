"""HutchSandbox against deepagents' BaseSandbox, which does the same with Python in the sandbox.

The seeds are fixed. HUTCH_TEST_ROUNDS=20 tries twenty times as many cases.
"""

import asyncio
import os
import random

import pytest

from hutch.deepagents import HutchSandbox
from interop.through_shell import ThroughShell

ROUNDS = int(os.environ.get("HUTCH_TEST_ROUNDS", "1"))
TOP = "/tmp/tree"
NAMES = ["a.py", "b.txt", ".env", ".h.py", "c1.js", "数据.py", "x y.txt", "[z].py", "{a}.py"]
FOLDERS = ["", "src/", "src/deep/", ".github/", ".git/", "src/.cache/", "lib.py/"]
WORDS = ["one", "two", "a.c", "abc", "[x]", "你好", "é", "$", "\\", " ", "(", "|", "-e"]
PATTERNS = [
    *["*", "*.py", "**/*.py", "/*.py", "src/*", "src/**", "**", ".*", "*.{py,js}", "**/.*"],
    *["?.py", "[ab].*", "[!a]*.py", "[^a]*.py", "[[]z].py", "{a}.py", "*.{py", "src//a.py"],
    *["{src,.github}/**/*.txt", "*.{p{y,l},txt}", "src/", ".git/*", "*/*/*", "??.py", "../*"],
    *["a**.py", "**/deep/**", "link*", "{a,b}" * 11],
]


class Pair:
    def __init__(self, ours):
        self.ours, self.theirs = ours, ThroughShell(ours)
        self.put = ours.sandbox.write

    def agree(self, method, *arguments, **options):
        """Theirs, ours, and ours as a coroutine."""
        results = [
            getattr(self.theirs, method)(*arguments, **options),
            getattr(self.ours, method)(*arguments, **options),
            asyncio.run(getattr(self.ours, f"a{method}")(*arguments, **options)),
        ]
        if method == "grep":  # theirs repeats what it also reaches through a link
            results[0].matches = list({str(each): each for each in results[0].matches}.values())
        if method in ("ls", "grep"):  # theirs come in the disk's order
            for result in results:
                found = result.entries if method == "ls" else result.matches
                (found or []).sort(key=lambda each: each["path"])
        assert results[1:] == results[:1] * 2, (method, arguments, options)


def text(dice, endings=("\n",)):
    lines = ["".join(dice.choices(WORDS, k=dice.randrange(4))) for _ in range(dice.randrange(9))]
    return "".join(line + dice.choice(endings) for line in lines) + dice.choice(["", "end"])


class TestParity:
    @pytest.fixture(scope="class")
    @staticmethod
    def pair(class_world):
        user = "nobody" if os.getuid() == 0 else None
        with HutchSandbox(user=user, max_output_bytes=8 << 20) as backend:
            dice = random.Random(1)
            for path in (f"{TOP}/{folder}{name}" for folder in FOLDERS for name in NAMES):
                backend.write(path, text(dice))
            backend.sandbox.exec(
                f"cd {TOP}; echo '*.py' >.gitignore; ln -s a.py link.py; ln -s src link-folder;"
                "ln -s gone link-broken; ln -s /etc/passwd link-out; mkdir -p /tmp/odd/shut;"
                "cd /tmp/odd; mkfifo pipe; echo one >secret; echo one >fixed; : >empty;"
                r"printf 'one\377' >latin; ln -s gone broken; chmod 0 secret shut; chmod 444 fixed",
                check=True,
            )
            yield Pair(backend)

    def test_pages(self, pair):
        dice = random.Random(2)
        for _ in range(25 * ROUNDS):
            pair.put("/tmp/page", text(dice, ["\n", "\n", "\r\n", "\r"]))
            pair.agree("read", "/tmp/page", dice.randrange(-1, 7), dice.randrange(-1, 7))

    def test_pages_of_large_files(self, pair):
        # The first piece that is fetched ends between a CR and its LF.
        pair.put("/tmp/rows", "x" + "".join(f"{row:1022}\r\n" for row in range(9500)))
        for offset, limit in [(0, 2000), (1020, 8), (9498, 2), (9498, 9), (9500, 1), (9100, 399)]:
            pair.agree("read", "/tmp/rows", offset, limit)
        pair.put("/tmp/wide", "好" * 200_000 + "\nsecond\n")
        pair.agree("read", "/tmp/wide")
        for name, size in [("a.png", 512_000), ("b.PNG", 512_001), ("c.mkv", 1), ("d.png", 0)]:
            pair.put(f"/tmp/{name}", b"x" * size)
            pair.agree("read", f"/tmp/{name}")

    @pytest.mark.parametrize(
        "name", ["gone", "shut/in", "secret", "pipe", "empty", "latin", "broken", ""]
    )
    def test_odd_files(self, pair, name):
        path = f"/tmp/odd/{name}"
        pair.agree("read", path)
        pair.agree("edit", path, "one", "two")
        pair.agree("ls", path)
        pair.agree("glob", "*", path)

    def test_refusals(self, pair):
        pair.agree("edit", "/tmp/odd/fixed", "one", "two")
        pair.agree("edit", "/tmp/odd/fixed", "", "two")
        pair.agree("ls", "/tmp/odd/shut")
        pair.agree("glob", "*", "/tmp/odd/shut")
        pair.agree("delete", "/tmp/odd/gone")
        pair.agree("delete", "/tmp/odd/fixed/below")
        pair.agree("grep", "one", "/tmp/odd/gone")

    def test_edits(self, pair):
        dice = random.Random(3)
        for _ in range(25 * ROUNDS):
            before = text(dice)
            start = dice.randrange(len(before) + 1)
            old = before[start : start + dice.randrange(1, 9)] or "absent"
            new = dice.choice([old, "", "新", "1\n2" if "\n" in old else "1"])
            content, everywhere = before.replace("\n", dice.choice(["\n", "\r\n"])), dice.random()
            if "\r" in content and old.startswith("\n"):
                continue  # BaseSandbox would part the CR from its LF
            outcomes = []
            for backend in (pair.theirs, pair.ours):
                pair.put("/tmp/edited", content)
                result = backend.edit("/tmp/edited", old, new, everywhere < 0.5)
                outcomes.append((result, pair.ours.sandbox.read("/tmp/edited")))
            assert outcomes[1] == outcomes[0], (content, old, new)

    def test_listings(self, pair):
        for path in (TOP, f"{TOP}/src/", f"{TOP}/link-folder", "."):
            pair.agree("ls", path)

    def test_globs(self, pair):
        dice = random.Random(4)
        for pattern in PATTERNS:
            pair.agree("glob", pattern, TOP)
        for _ in range(5 * ROUNDS):
            top = dice.choice([f"{TOP}/", f"{TOP}/src", f"{TOP}/link-folder", f"{TOP}/.git"])
            pair.agree("glob", dice.choice(PATTERNS), top.removeprefix(dice.choice(["", "/"])))

    def test_searches(self, pair):
        dice = random.Random(5)
        for _ in range(30 * ROUNDS):
            sought = "\n".join(dice.sample(WORDS, dice.choice([1, 1, 2])))
            top = dice.choice([TOP, f"{TOP}/src", f"{TOP}/.git", f"{TOP}/src/a.py"])
            includes = [None, "*.py", "[ab].*", ".*", "[^a]*.py"]
            if "\n" not in sought:
                includes += ["src/**/*.py", "/*.txt", "**/*.js"]
            include = None if top.endswith(".py") else dice.choice(includes)
            pair.agree("grep", sought, top, include)

    def test_a_cap_on_matches(self, pair):
        pair.put("/tmp/capped/f", "hit\n" * 3)
        for most in (0, 2, 3, 4):
            pair.agree("grep", "hit", "/tmp/capped", max_count=most)
