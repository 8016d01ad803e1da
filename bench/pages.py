"""Markdown for the manual: numbers, tables, and the marked sections of a page that a run replaces."""

import math
import re
from pathlib import Path


def number(value: float) -> str:
    """Three digits, or a whole number; nothing for NaN."""
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}".rstrip(".")


def table(titles: list[str], rows: list[list[str]], text_columns: int) -> str:
    """Leaves out empty columns. Those after the first `text_columns` are aligned to the right."""
    columns = [[title, *cells] for title, *cells in zip(titles, *rows, strict=True)]
    padded = []
    for i, column in enumerate(columns):
        if any(column[1:]):
            width = max(3, *map(len, column))
            cells = [cell.ljust(width) if i < text_columns else cell.rjust(width) for cell in column]
            padded.append([cells[0], "-" * (width - 1) + ("-" if i < text_columns else ":"), *cells[1:]])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*padded, strict=True))


def replace_section(page: Path, name: str, content: str) -> None:
    """Replaces what stands between the page's two markers of that name."""
    begin, end = f"<!-- begin {name} -->\n", f"<!-- end {name} -->"
    text, count = re.subn(f"(?s){begin}.*{end}", lambda _: f"{begin}{content}{end}", page.read_text())
    if count != 1:
        raise ValueError(f"{page} lacks the markers for {name}")
    page.write_text(text)
