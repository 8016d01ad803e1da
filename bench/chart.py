"""A run's chart, as SVG: for each case, the best peer's time over Sinter's."""

import html
import math
from collections.abc import Iterator

PANELS = 3
TOP, LINE, LABEL_WIDTH, PLOT_WIDTH = 64, 17, 170, 170  # in pixels
# The scale is logarithmic. A bar stops at its ends, and its number tells the rest.
LEAST, MOST, TICKS = 0.25, 16, (0.25, 0.5, 1, 2, 4, 8, 16)
AHEAD, BEHIND = "#2b6cb0", "#c05621"
GAP = 36


def _text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{html.escape(content)}</text>'


def _panel(leads: list[tuple[str, float]], left: int) -> Iterator[str]:
    def at(lead: float) -> float:
        return left + LABEL_WIDTH + PLOT_WIDTH * math.log(min(max(lead, LEAST), MOST) / LEAST, MOST / LEAST)

    for tick in TICKS:
        colour = "#555" if tick == 1 else "#e2e2e2"
        yield f'<path d="M{at(tick):.0f} {TOP - 4}v{len(leads) * LINE + 4}" stroke="{colour}"/>'
        yield _text(at(tick), TOP - 9, f"{tick:g}", 'text-anchor="middle" fill="#555"')
    for i, (label, lead) in enumerate(leads):
        y, (start, end) = TOP + i * LINE, sorted([at(1), at(lead)])
        yield _text(left + LABEL_WIDTH - 6, y + 10, label, 'text-anchor="end"')
        yield f'<path d="M{start:.1f} {y + 6}H{end:.1f}" stroke="{AHEAD if lead >= 1 else BEHIND}" stroke-width="11"/>'
        yield _text(end + 4, y + 10, f"{lead:.2f}" if lead < 10 else f"{lead:.0f}")


def svg(title: str, leads: dict[str, float]) -> str:
    listed = list(leads.items())
    lines, step = max(1, math.ceil(len(listed) / PANELS)), LABEL_WIDTH + PLOT_WIDTH + GAP
    size = f'width="{PANELS * step}" height="{TOP + lines * LINE + 8}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11" fill="#222">',
        f'<rect {size} fill="white"/>',
        _text(10, 24, title, 'font-size="15"'),
    ]
    for panel, start in enumerate(range(0, len(listed), lines)):
        parts += _panel(listed[start : start + lines], panel * step)
    return "\n".join([*parts, "</svg>\n"])
