"""Measures how many cache misses each server answers in a second."""

from collections import Counter

import load
import nodes
import rates
from plan import Plan, Results
from servers import Tuning

IN_FLIGHT = 128
SATURATED = 0.9


def ask_new_names(node: nodes.Node, asked: Counter[str], *flags: str) -> load.Round:
    """Runs a round in which every name is new to the server. For each node, `asked` holds the
    number of the first host that the node has not been asked for."""
    first = asked[node.name]
    result = load.from_own_core(node, node.plan.round_s, "--fill", "--sleep", *flags,
                                f"--first={first}", f"--names={load.FIRST_LARGE_HOST - first}")
    asked[node.name] += result.right + result.wrong + IN_FLIGHT
    return result


def run(plan: Plan) -> Results:
    asked = Counter[str]()
    with nodes.start(plan, plan.caches, Tuning(names=plan.many_names)) as running:
        for node in running:
            node.confine_server()
            load.fill(node, 1, load.FIRST_LARGE_HOST)  # Knot listens before its cache is ready.
        figures = rates.compare(
            "Misses, one core",
            "Every name is new, and the upstream answers at once over UDP. The server has one "
            "core. The load and the upstream share the other, so the load saves time with UDP GSO.",
            running, lambda node: ask_new_names(node, asked, "--gso"))

    if idle := [kind for kind, row in figures.items() if row["busy"] < SATURATED]:
        print(f"\nUnder {SATURATED:.0%} busy, so the rate is only a floor: {', '.join(idle)}.")
    return {"misses": figures}
