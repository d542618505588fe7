"""Draws the chief figures of a benchmark run as an SVG chart, on standard output."""

import argparse
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from bars import OURS, OURS_ALONE, THEIRS, Bar, Bars, draw_panels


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

SERVERS = {
    "neardns": ("neardns", OURS),
    "neardns-nokernel": ("no kernel cache", OURS_ALONE),
    "dnsdist": ("dnsdist", THEIRS),
    "unbound": ("Unbound", THEIRS),
    "dnsmasq": ("dnsmasq", THEIRS),
    "knot": ("Knot Resolver", THEIRS),
    "coredns": ("CoreDNS", THEIRS),
}

Figures = Mapping[str, Mapping[str, float]]


def to_bars(panel: Panel, figures: Figures) -> Bars:
    values = {kind: figures[kind][panel.figure] / panel.unit for kind in SERVERS if kind in figures}
    return Bars(panel.title, f"{'more' if panel.more_is_better else 'less'} is better",
                [Bar(*SERVERS[kind], value, format(value, panel.format_spec))
                 for kind, value in values.items()])


def draw(results: Mapping[str, Figures]) -> Iterator[str]:
    return draw_panels("neardns beside other DNS caches",
                       [to_bars(panel, results[panel.measure])
                        for panel in PANELS if panel.measure in results])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path, help="the file that ./dev bench wrote")
    print(*draw(json.loads(parser.parse_args().json.read_text())["results"]), sep="\n")
