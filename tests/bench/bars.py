"""Draws panels of horizontal bars as SVG, two in a row."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

OURS, OURS_ALONE, THEIRS = "#0b62c4", "#7fb2ec", "#9aa3ad"

MARGIN, PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH = 16, 390, 132, 195
HEADING_HEIGHT, ROW_HEIGHT, BAR_HEIGHT = 40, 20, 14


class Bar(NamedTuple):
    label: str
    colour: str
    value: float
    text: str


class Bars(NamedTuple):
    title: str
    note: str
    bars: Sequence[Bar]


def draw_panel(panel: Bars) -> Iterator[str]:
    yield f'<text y="12" font-weight="bold">{panel.title}</text>'
    yield f'<text y="28" font-size="11" fill="#59636e">{panel.note}</text>'
    for row, bar in enumerate(panel.bars):
        top = HEADING_HEIGHT + row * ROW_HEIGHT
        baseline = top + BAR_HEIGHT - 2
        width = max(1, round(BAR_WIDTH * bar.value / (max(each.value for each in panel.bars) or 1)))
        yield f'<text x="{LABEL_WIDTH - 8}" y="{baseline}" text-anchor="end">{bar.label}</text>'
        yield (f'<rect x="{LABEL_WIDTH}" y="{top}" width="{width}" height="{BAR_HEIGHT}" '
               f'fill="{bar.colour}"/>')
        yield f'<text x="{LABEL_WIDTH + width + 6}" y="{baseline}">{escape(bar.text)}</text>'


def draw_panels(title: str, panels: Sequence[Bars]) -> Iterator[str]:
    rows = max((len(panel.bars) for panel in panels), default=0)
    panel_height = HEADING_HEIGHT + rows * ROW_HEIGHT + MARGIN
    width, height = 2 * PANEL_WIDTH + MARGIN, (len(panels) + 1) // 2 * panel_height + MARGIN
    yield (f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
           f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" '
           'fill="#1f2328">')
    yield f"<title>{title}</title>"
    yield '<rect width="100%" height="100%" rx="6" fill="#fff"/>'
    for i, panel in enumerate(panels):
        left, top = MARGIN + i % 2 * PANEL_WIDTH, MARGIN + i // 2 * panel_height
        yield f'<g transform="translate({left} {top})">'
        yield from draw_panel(panel)
        yield "</g>"
    yield "</svg>"
