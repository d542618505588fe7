"""Draws the chief figures of a benchmark run as an SVG chart, on standard output."""

import argparse
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple


class Panel(NamedTuple):
    title: str
    measure: str
    figure: str
    more_is_better: bool
    unit: float = 1
    format_spec: str = ",.0f"


PANELS = [
    Panel("Thousand hits a second, two shared cores", "hits_shared", "rate", True, 1000),
    Panel("getaddrinfo p99 on a busy node, ms", "lookups_busy", "p99_ms", False, 1, ".2f"),
    Panel("Thousand misses a second, one core", "misses", "rate", True, 1000),
    Panel("Bytes per cached name", "memory", "bytes_per_name", False),
]

OURS, OURS_ALONE, THEIRS = "#0b62c4", "#7fb2ec", "#9aa3ad"
SERVERS = {
    "neardns": ("neardns", OURS),
    "neardns-nokernel": ("no kernel cache", OURS_ALONE),
    "dnsdist": ("dnsdist", THEIRS),
    "unbound": ("Unbound", THEIRS),
    "dnsmasq": ("dnsmasq", THEIRS),
    "knot": ("Knot Resolver", THEIRS),
    "coredns": ("CoreDNS", THEIRS),
}

MARGIN, PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH = 16, 380, 112, 205
HEADING_HEIGHT, ROW_HEIGHT, BAR_HEIGHT = 40, 20, 14
PANEL_HEIGHT = HEADING_HEIGHT + len(SERVERS) * ROW_HEIGHT + MARGIN

Figures = Mapping[str, Mapping[str, float]]


def draw_panel(panel: Panel, figures: Figures) -> Iterator[str]:
    values = {kind: figures[kind][panel.figure] / panel.unit for kind in SERVERS if kind in figures}
    yield f'<text y="12" font-weight="bold">{panel.title}</text>'
    yield (f'<text y="28" font-size="11" fill="#59636e">'
           f'{"more" if panel.more_is_better else "less"} is better</text>')
    for row, (kind, value) in enumerate(values.items()):
        label, colour = SERVERS[kind]
        top = HEADING_HEIGHT + row * ROW_HEIGHT
        baseline = top + BAR_HEIGHT - 2
        width = max(1, round(BAR_WIDTH * value / (max(values.values()) or 1)))
        yield f'<text x="{LABEL_WIDTH - 8}" y="{baseline}" text-anchor="end">{label}</text>'
        yield (f'<rect x="{LABEL_WIDTH}" y="{top}" width="{width}" height="{BAR_HEIGHT}" '
               f'fill="{colour}"/>')
        yield (f'<text x="{LABEL_WIDTH + width + 6}" y="{baseline}">'
               f'{value:{panel.format_spec}}</text>')


def draw(results: Mapping[str, Figures]) -> Iterator[str]:
    panels = [panel for panel in PANELS if panel.measure in results]
    width, height = 2 * PANEL_WIDTH + MARGIN, (len(panels) + 1) // 2 * PANEL_HEIGHT + MARGIN
    yield (f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
           f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" '
           'fill="#1f2328">')
    yield "<title>neardns beside other DNS caches</title>"
    yield '<rect width="100%" height="100%" rx="6" fill="#fff"/>'
    for i, panel in enumerate(panels):
        left, top = MARGIN + i % 2 * PANEL_WIDTH, MARGIN + i // 2 * PANEL_HEIGHT
        yield f'<g transform="translate({left} {top})">'
        yield from draw_panel(panel, results[panel.measure])
        yield "</g>"
    yield "</svg>"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path, help="the file that ./dev bench wrote")
    print(*draw(json.loads(parser.parse_args().json.read_text())["results"]), sep="\n")
