"""Compare the TOML reader with Python's on generated documents.

HUTCH_ORACLE_SCALE multiplies the number of documents, and HUTCH_ORACLE_SEED picks other ones.
"""

import datetime
import json
import os
import random
import re
import subprocess
from pathlib import Path

from lab.seeds import SCALE, SEED

try:
    import tomllib
except ImportError:  # Python 3.10
    import tomli as tomllib

BUILD = Path(os.environ.get("HUTCH_BUILD", Path(__file__).parents[2] / "build"))
COUNT = 3000 * SCALE

PLAIN = [*"abc XYZ019#=,.[]{}\t", "é", "\u0085", "\u201c", "\ufeff", "日", "😀"]
ESCAPES = [*(f"\\{c}" for c in 'btnfr"\\'), r"\u0000", r"\u00e9", r"\uD7FF", r"\U0010ffff"]
NOISE = [
    *(bytes([byte]) for byte in b"\"'\\[]{}=,.#_+-: \t\n\r0123456789abefinouxzETUZ\0\x1b\x7f\xff"),
    *(b'"""', b"'''", b"[[", b"]]", b"\r\n", b"\xed\xa0\x80", b"\\ud800", b"\\U00110000"),
]

# Python's dates have no leap second and no year 0, which TOML has.
NOT_IN_PYTHON = re.compile(rb"\d\d:\d\d:60|0000-\d\d-\d\d")

# Newer parsers read TOML 1.1, and so accept some of what must be refused here.
try:
    tomllib.loads("a = {b = 1,}")
    ORACLE_IS_LENIENT = True
except tomllib.TOMLDecodeError:
    ORACLE_IS_LENIENT = False
ONLY_IN_TOML_1_1 = re.compile(r"unknown escape|on the same line; for more|before }|date or time;")


class Writer(random.Random):
    """Writes valid TOML in every spelling that the grammar has."""

    names = 0

    def some(self, pieces, most=6):
        return "".join(self.choices(pieces, k=self.randint(0, most)))

    def space(self):
        return self.choice(["", "", " ", " ", "\t "])

    def line_end(self):
        comment = self.choice(["", "", "#" + self.some([*PLAIN, '"', "'", "\\"])])
        return self.space() + comment + self.choice(["\n", "\n", "\r\n", "\n\n"])

    def digits(self, alphabet, most):
        rest = [*alphabet, "_" + self.choice(alphabet)]
        return self.choice(alphabet) + self.some(rest, most)

    def whole(self):
        digits = self.digits("0123456789", 17).lstrip("0_") or "0"
        return self.choice(["", "+", "-"]) + digits

    def integer(self):
        prefix, alphabet = self.choice([("0x", "09afAF"), ("0o", "017"), ("0b", "01")])
        edge = str(self.choice([2**63 - 1, -(2**63)]))
        return self.choice([self.whole(), self.whole(), prefix + self.digits(alphabet, 14), edge])

    def real(self):
        fraction = "." + self.digits("0123456789", 20)
        exponent = self.choice(["e", "E", "e+", "e-"]) + self.digits("01239", 2)
        special = self.choice(["", "+", "-"]) + self.choice(["inf", "nan"])
        tails = [fraction, exponent, fraction + exponent]
        return self.choice([special, *(self.whole() + tail for tail in tails)])

    def moment(self):
        first = datetime.datetime(self.choice([1, 1900, 2000, 2023, 2024, 9998]), 1, 1)
        days = self.choice([58, 59, self.randrange(366)])
        date, time = str(first + datetime.timedelta(days, self.randrange(86400))).split()
        time += self.choice(["", ".5", ".123456789"])
        offset = self.choice(["", "Z", "z", "+23:59", "-07:00"])
        return self.choice([date, time, date + self.choice("Tt ") + time + offset])

    def string(self):
        basic, literal = [*PLAIN, *ESCAPES, "'"], [*PLAIN, '"', "\\"]
        if self.random() < 0.6:
            return self.choice([f'"{self.some(basic)}"', f"'{self.some(literal)}'"])
        quote, pieces = self.choice([('"', [*basic, "\\\n", "\\ \t\r\n\n "]), ("'", literal)])
        body = self.some([*pieces, "\n", "\n", "\r\n", quote + "x", quote * 2 + "x"], 10)
        return quote * 3 + body + quote * self.randint(3, 5)

    def array(self, depth):
        def gap():
            return self.choice([self.space(), self.space(), self.line_end()])

        items = [gap() + self.value(depth + 1) + gap() for _ in range(self.randint(0, 3))]
        return "[" + ",".join(items) + self.choice(["", "," if items else ""]) + gap() + "]"

    def inline_table(self, depth):
        pairs = [self.pair(depth + 1) for _ in range(self.randint(0, 3))]
        return "{" + ",".join(pairs) + self.space() + "}"

    def value(self, depth):
        if depth < 3 and self.random() < 0.25:
            return self.choice([self.array, self.inline_table])(depth)
        scalar = self.choice([self.string, self.string, self.integer, self.real, self.moment, None])
        return scalar() if scalar else self.choice(["true", "false"])

    def new_name(self):
        self.names += 1
        name = self.choice(["k", "", "-_", "true"]) + str(self.names)
        return self.choice([name, name, f'"{self.some(PLAIN + ESCAPES, 2)}{name}"', f"'{name}'"])

    def key(self, parents):
        path = [*self.choices(parents, k=self.choice([0, 0, 1, 2])), self.new_name()]
        return ".".join(self.space() + part + self.space() for part in path)

    def pair(self, depth=0):
        return self.key(["p", "'p'", '""']) + "=" + self.space() + self.value(depth) + self.space()

    def document(self):
        lines = []
        for _ in range(self.randint(0, 3)):
            lines += [self.pair() for _ in range(self.randint(0, 2))]
            key = self.key(["t", '"\\u0074"', "u"])
            lines += self.choice([[f"[{key}]"], [f"[[{key}]]"], [f"[[{key}]]"] * 2])
        lines.append(self.pair())
        text = "".join(self.space() + line + self.line_end() for line in lines)
        return self.choice([text, text.rstrip("\r\n")]).encode()

    def mutant(self):
        text = self.choice([self.document(), f"a = {self.value(2)}".encode()])
        for _ in range(self.randint(1, 2)):
            at = self.randint(0, len(text))
            cut = self.choice([0, 0, 1, 1, 1, 3, len(text)])
            text = text[:at] + self.choice([b"", *self.choices(NOISE, k=3)]) + text[at + cut :]
        return text

    def tangle(self):
        """So few names that tables are reopened and extended in every legal and illegal way."""

        def key():
            return ".".join(self.choices("ab", k=self.randint(1, 3)))

        def line():
            value = self.choice(["1", "[]", "[{}]", "{}", f"{{{key()} = {{}}, {key()} = 1}}"])
            return self.choice([f"[{key()}]", f"[[{key()}]]", f"{key()} = {value}"])

        return "\n".join(line() for _ in range(self.randint(2, 6))).encode()


def read_with_hutch(documents):
    request = b"".join(b"%d\n%s" % (len(text), text) for text in documents)
    program = BUILD / "tests/oracle/toml_dump"
    output = subprocess.run([program], input=request, stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def untag(tagged):
    kind, value = tagged
    if kind == "a table":
        return {key: untag(member) for key, member in value.items()}
    if kind == "an array":
        return [untag(element) for element in value]
    if kind == "a decimal number":
        return float.fromhex(value)
    if kind == "a date or time":
        moment = tomllib.loads(f"a = {value}")["a"]
        assert isinstance(moment, (datetime.date, datetime.time))
        return moment
    return value


def fits_64_bits(value):
    if isinstance(value, (dict, list)):
        return all(map(fits_64_bits, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, int) or -(2**63) <= value < 2**63


def read_with_python(text):
    try:
        table = tomllib.loads(text.decode("utf-8-sig"))
    except ValueError:
        return None
    return table if fits_64_bits(table) else None


def compare(write):
    """Returns the share of the documents that were valid."""
    documents = [text for text in (write() for _ in range(COUNT)) if not NOT_IN_PYTHON.search(text)]
    valid = 0
    for text, answer in zip(documents, read_with_hutch(documents), strict=True):
        expected = read_with_python(text)
        if answer[0] != "error":
            valid += 1
            # repr() tells 1 from 1.0 and True, 0.0 from -0.0, and one order of keys from another.
            assert repr(untag(answer)) == repr(expected), text
        elif not (ORACLE_IS_LENIENT and ONLY_IN_TOML_1_1.search(answer[1])):
            assert expected is None, (text, answer)
            line = re.match(r"line (\d+): \S", answer[1])
            assert line and 1 <= int(line[1]) <= text.count(b"\n") + 1, (text, answer)
    return valid / len(documents)


def test_valid_documents():
    assert compare(Writer(SEED).document) == 1


def test_mutated_documents():
    assert 0.05 < compare(Writer(SEED).mutant) < 0.5


def test_redefined_tables():
    assert 0.2 < compare(Writer(SEED).tangle) < 0.8


def test_windows_encodings_read_like_utf8():
    writer = Writer(SEED)
    documents = [writer.document() for _ in range(COUNT // 10)]
    expected = read_with_hutch(documents)
    for encoding in ["utf-8", "utf-16-le", "utf-16-be"]:
        marked = [("\ufeff" + text.decode()).encode(encoding) for text in documents]
        assert read_with_hutch(marked) == expected, encoding
