"""The summary as an SVG: a bar for each row's ratio to its peer, on a logarithmic scale."""

import math
from html import escape

from race import Row

LABELS, PLOT, MARGIN, PITCH, TOP = 420, 410, 70, 24, 48
INK, GRID, MET, MISSED = "#1f2328", "#d0d7de", "#0969da", "#bc4c00"


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def box(left: float, right: float, top: float, height: float, colour: str) -> str:
    place = f'x="{min(left, right):.0f}" y="{top:.0f}" width="{max(abs(right - left), 1):.0f}"'
    return f'<rect {place} height="{height:.0f}" fill="{colour}"/>'


def draw(rows: list[Row]) -> str:
    powers = [math.log10(value) for row in rows for value in (row.ratio, row.limit)]
    least, most = math.floor(min(*powers, -1)), math.ceil(max(*powers, 1))
    width, bottom = LABELS + PLOT + MARGIN, TOP + PITCH * len(rows)

    def x_of(ratio: float) -> float:
        return LABELS + PLOT * (math.log10(ratio) - least) / (most - least)

    parts = [
        box(0, width, 0, bottom + 30, "white"),
        text(12, 24, "hutch's time or memory over its peer's. Left is better; a tick is a target."),
    ]
    for power in range(least, most + 1):
        x = x_of(10**power)
        parts.append(box(x, x, TOP - 6, bottom - TOP + 6, GRID if power else INK))
        parts.append(text(x, bottom + 18, f"{10**power:g}", "middle"))
    for index, row in enumerate(rows):
        y = TOP + PITCH * index
        parts += [
            text(LABELS - 12, y + 13, f"{row.work} / {row.peer}".replace("`", ""), "end"),
            box(x_of(1), x_of(row.ratio), y + 2, 14, MET if row.is_met else MISSED),
            box(x_of(row.limit) - 1, x_of(row.limit) + 1, y - 1, 20, INK),
            text(LABELS + PLOT + 8, y + 13, f"{row.ratio:.2g}"),
        ]
    frame = f'viewBox="0 0 {width} {bottom + 30}" font-family="sans-serif" font-size="13"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {frame} fill="{INK}">'
    return "\n".join([opening, *parts, "</svg>\n"])
