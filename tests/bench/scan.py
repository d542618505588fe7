"""Measures whether a scan of many names, each asked for once, pushes the names in use out of a
small cache."""

import load
import nodes
from plan import Plan, Results
from servers import Tuning
from table import print_figures, print_heading

TUNING = Tuning(names=10_000, evicts=True)
NAMES_IN_USE = 2000
USES = 3
SCANNED_NAMES = 50_000
COLUMNS = {
    "before": ("hits before", ".1%"),
    "after": ("hits after", ".1%"),
    "newcomers": ("hits on new names", ".1%"),
}


def hit_rate(node: nodes.Node, first: int, uses: int) -> float:
    """Asks for a set of names `uses` times over, and returns the share of hits in the last pass."""
    last = [load.fill(node, NAMES_IN_USE, first) for _ in range(uses)][-1]
    return max(0, 1 - last.upstream_queries / NAMES_IN_USE)


def measure(node: nodes.Node) -> dict[str, float]:
    before = hit_rate(node, 0, USES)
    load.fill(node, SCANNED_NAMES, NAMES_IN_USE)
    return {"before": before, "after": hit_rate(node, 0, 1),
            "newcomers": hit_rate(node, NAMES_IN_USE + SCANNED_NAMES, USES)}


def run(plan: Plan) -> Results:
    print_heading(
        "A scan",
        f"Each cache is sized to hold {TUNING.names:,} names with some room to spare. "
        f"{NAMES_IN_USE:,} names are asked {USES} times, then {SCANNED_NAMES:,} others once, then "
        f"the first again. Last, {NAMES_IN_USE:,} new names are asked {USES} times, which shows a "
        "cache that keeps its names only by taking no more.")
    with nodes.start(plan, plan.caches, TUNING) as running:
        figures = {node.server.kind: measure(node) for node in running}
    print_figures(figures, COLUMNS)
    return {"scan": figures}
