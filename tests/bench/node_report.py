"""Turns the Node demo's figures into a table and a chart."""

import math
from collections.abc import Iterator

from bars import OURS, THEIRS, Bar, Bars, draw_panels
from node_remedies import REMEDIES
from plan import Figures
from servers import KERNEL
from storm_report import format_ms
from storm_types import PATIENCE_S, Storm
from table import print_table

# A longer lag of the event loop means that the service was short of CPU. On a quiet machine the lag
# is far below this.
DISTURBED_LAG_MS = 100
ENOUGH_FOR_P99 = 100

TIMES = {
    "lookup_p50_ms": "lookup p50",
    "lookup_p99_ms": "lookup p99",
    "wait_p99_ms": "pool wait p99",
    "run_p99_ms": "execution p99",
    "request_p50_ms": "request p50",
    "request_p99_ms": "request p99",
    "read_p99_ms": "file read p99",
    "lag_p99_ms": "loop lag p99",
}


def format_time(row: dict[str, float], key: str) -> str:
    return format_ms(row[key]) if key in row else "-"


def print_figures(figures: Figures) -> None:
    print_table(["remedy", "answered", "lookups", *TIMES.values(), "upstream q/s"],
                [[REMEDIES[name].label, f"{row['request_answered']:.1%}",
                  f"{row['lookup_count']:,}", *(format_time(row, key) for key in TIMES),
                  f"{row['upstream_rate']:.0f}"] for name, row in figures.items()])


def cap_ms(time_ms: float) -> float:
    return min(time_ms, PATIENCE_S * 1000)


def print_verdict(figures: Figures) -> None:
    without, ours = (figures.get(name, {}).get("lookup_p99_ms") for name in ("none", KERNEL))
    print()
    if without and ours and ours != math.inf:
        print(f"With no cache, the lookup p99 is {'over ' if without == math.inf else ''}"
              f"{math.floor(cap_ms(without) / ours):,} times that with neardns.")
    if disturbed := [REMEDIES[name].label for name, row in figures.items()
                     if row.get("lag_p99_ms", math.inf) > DISTURBED_LAG_MS]:
        print(f"The service was short of CPU with: {'; '.join(disturbed)}. "
              "If the machine was busy, run the demo again.")


def p99_bars(figures: Figures, kind: str) -> list[Bar]:
    bars = []
    for name, row in figures.items():
        if (count := row[f"{kind}_count"]) < ENOUGH_FOR_P99:
            value, text = 0.0, f"{count} {kind}s in all"
        else:
            value, text = cap_ms(row[f"{kind}_p99_ms"]), format_time(row, f"{kind}_p99_ms")
        bars.append(Bar(REMEDIES[name].label, OURS if name == KERNEL else THEIRS, value, text))
    return bars


def draw(load: Storm, figures: Figures) -> Iterator[str]:
    return draw_panels("A Node service over a slow, lossy DNS upstream", [
        Bars("DNS lookup p99, ms", f"Node, {load.rate} requests a second to {load.names} hosts",
             p99_bars(figures, "lookup")),
        Bars("HTTP request p99, ms",
             f"DNS upstream {load.delay_ms:g} ms away, {load.loss:.0%} loss; less is better",
             p99_bars(figures, "request")),
    ])
