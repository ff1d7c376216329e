"""Plays a short conversation in tmux with the scripted model, and prints its screen as SVG."""

import re
import unicodedata
from collections.abc import Iterator
from html import escape

from lab.hutch import hutch_on
from lab.replies import Call, Reply, bash, calls, delta, say, tool
from lab.tmux import IDLE, Tmux

COLUMNS, ROWS = 80, 60
CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 19, 20
PAPER, INK = "#1b1d23", "#d7dae0"
COLOURS = {31: "#f2777a", 32: "#8fce86", 33: "#e5c07b", 35: "#c792ea", 36: "#6cc7d6"}
MANNERS = {
    1: 'font-weight="bold"',
    2: 'opacity=".55"',
    3: 'font-style="italic"',
    4: 'text-decoration="underline"',
}

PROGRAM = """\
#!/bin/sh
# Prints a title as it may stand in a URL.
slug() {
    printf '%s\\n' "$1" | tr 'A-Z' 'a-z' | tr -c 'a-z0-9\\n' '-'
}

slug "$1"
"""
TEST = """\
check() {
    got=$(sh slug.sh "$1")
    [ "$got" = "$2" ] && echo "ok    $1" || { echo "FAIL  $1: got $got"; exit 1; }
}
check 'Hello' hello
check 'Hello, World' hello-world
"""
ANSWER = """\
Both tests pass. Each **run** of punctuation now becomes one dash:

- `tr -c` replaced the comma and the space separately
- `-s` squeezes the repeats
"""


def thinking(thought: str, call: Call) -> Reply:
    first, *rest = calls(call).pieces
    return Reply([first, delta(reasoning_content=thought), *rest])


def play() -> str:
    with hutch_on("native") as hutch, Tmux(hutch, COLUMNS, ROWS) as tmux:
        hutch.write("slug.sh", PROGRAM)
        hutch.write("test.sh", TEST)
        hutch.model.window = 32768
        mend = tool("edit_file", path="slug.sh", old_string="tr -c ", new_string="tr -cs ")
        hutch.model.script(
            calls(bash("sh test.sh")),
            thinking("Two dashes in a row: the comma and the space each get one.", mend),
            calls(bash("sh test.sh")),
            say(ANSWER),
        )
        tmux.start("--context=32768")
        tmux.send("Why does the test of @slug.sh fail? Fix it.")
        tmux.expect("tokens in", IDLE)
        return tmux.screen(colours=True)


def width_of(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def draw_row(row: str, y: int, codes: set[int]) -> Iterator[str]:
    """Each word is put in its cells, whatever font the viewer has. `codes` carries on."""
    column = 0
    for sequence, text in re.findall(r"\x1b\[([\d;]*)m|( +|[^\x1b ]+)", row):
        for code in [] if text else map(int, (sequence or "0").split(";")):
            codes -= set(codes) if code == 0 else set(COLOURS) if code // 10 == 3 else set()
            codes.add(code)
        if text.strip():
            looks = [f'fill="{COLOURS[code]}"' for code in codes & set(COLOURS)]
            looks += [MANNERS[code] for code in sorted(codes & set(MANNERS))]
            place = f'x="{MARGIN + column * CELL_WIDTH}" y="{y}"'
            yield f"<text {' '.join([place, *looks])}>{escape(text)}</text>"
        column += width_of(text)


def draw(screen: str, columns: int) -> str:
    rows, codes = screen.strip("\n").split("\n"), set[int]()
    width, height = columns * CELL_WIDTH + 2 * MARGIN, len(rows) * CELL_HEIGHT + 2 * MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" fill="{INK}" font-size="15" '
        'font-family="DejaVu Sans Mono, Menlo, Liberation Mono, monospace">',
        f'<rect width="{width}" height="{height}" rx="8" fill="{PAPER}"/>',
    ]
    for number, row in enumerate(rows):
        lines.append("".join(draw_row(row, MARGIN + 14 + number * CELL_HEIGHT, codes)))
    return "\n".join([*filter(None, lines), "</svg>"])


if __name__ == "__main__":
    print(draw(play(), COLUMNS))
