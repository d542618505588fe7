"""Measures a large cache: the memory that each name takes, and the rate of hits over all the
names."""

from concurrent.futures import ThreadPoolExecutor

import load
import nodes
import rates
import startup
import usage
from plan import CORES, Figures, Plan, Results
from servers import Tuning
from table import print_figures, print_heading

SAMPLE_S = 0.2
COLUMNS = {
    "bytes_per_name": ("bytes/name", ".0f"),
    "total_mib": ("total MiB", ",.0f"),
    "held": ("names held", ".1%"),
}


def weigh(node: nodes.Node, idle_bytes: int) -> dict[str, float]:
    node.enter()
    sample = load.from_own_core(node, SAMPLE_S, f"--names={node.plan.many_names}")
    held = 1 - sample.upstream_queries / max(sample.right, sample.upstream_queries, 1)
    total = usage.memory_bytes(node.server)
    return {"bytes_per_name": (total - idle_bytes) / max(node.plan.many_names * held, 1),
            "total_mib": total / 2**20, "held": held, "wrong": sample.wrong}


def run(plan: Plan) -> Results:
    names = plan.many_names
    print_heading(
        f"Memory for {names:,} names",
        "Each name is 23 bytes and has one address. A name's share is the growth over an idle "
        "server with a small cache, divided by the names that a random sample shows to be held. "
        "Memory is the resident set, with the used pages of Knot's cache file, plus BPF maps.")
    idle_bytes = {kind: startup.measure(plan, kind, Tuning(names=1000))[1] for kind in plan.caches}

    with nodes.start(plan, plan.caches, Tuning(names=names)) as running:
        with ThreadPoolExecutor(len(CORES)) as pool:
            list(pool.map(lambda node: load.fill(node, names), reversed(running)))
        for node in running:
            node.confine_server()

        # The first hits fill the kernel cache, so they must come before the memory is measured.
        zipf = nodes.take_turns(running, lambda node: load.from_own_core(
            node, plan.round_s / 2, f"--names={names}", "--zipf"))
        memory: Figures = {node.server.kind: weigh(node, idle_bytes[node.server.kind])
                           for node in running}
        print_figures(memory, COLUMNS)
        if plan.targets_only:
            return {"memory": memory}

        print_heading(f"Hits, {names:,} names, Zipf traffic",
                      "The nth name is asked about 1/n as often as the first. One core.")
        return {
            "memory": memory,
            "hits_zipf": rates.report(zipf),
            "hits_million": rates.compare(
                f"Hits, {names:,} names", "Each name is as likely as any other. One core.", running,
                lambda node: load.from_own_core(node, plan.round_s / 2, f"--names={names}")),
        }
