"""Measures how long glibc's getaddrinfo() takes for a cached name, on an idle node and on a busy
node."""

import contextlib
import subprocess
from collections.abc import Iterator, Sequence

import rig

import nodes
from plan import CORES, Figures, Plan, Results
from servers import ServerError, Tuning
from storm_report import percentile
from table import print_figures, print_heading

BUSY_PROCESSES = 4
METHOD = ("Ten cached names with ndots:5 and a pod's search list, so eight queries a lookup. "
          "Lookups follow each other by half a millisecond. Everything shares two cores.")
COLUMNS = {
    "p50_ms": ("p50 ms", ".3f"),
    "p99_ms": ("p99 ms", ".3f"),
    "max_ms": ("max ms", ".3f"),
    "lookups": ("lookups", ",d"),
}


def look_up(node: nodes.Node, seconds: float, *arguments: str) -> list[float]:
    done = subprocess.run([node.plan.program("bench-lookup"), str(seconds), *arguments],
                          capture_output=True, text=True)
    if done.returncode != 0:
        raise ServerError(f"with {node.server.kind}, {done.stderr.strip()}")
    return [float(line) for line in done.stdout.split()]


def measure(running: Sequence[nodes.Node], seconds: float, *arguments: str) -> Figures:
    """Times lookups through each server. `arguments` are passed on to bench-lookup."""
    figures: Figures = {}
    turns = nodes.take_turns(running, lambda node: look_up(node, seconds, *arguments))
    for kind, rounds in turns.items():
        times_ms = [time_ms for each in rounds for time_ms in each]
        figures[kind] = {"p50_ms": percentile(times_ms, 0.5), "p99_ms": percentile(times_ms, 0.99),
                         "max_ms": max(times_ms), "lookups": len(times_ms)}
    print_figures(figures, COLUMNS)
    return figures


@contextlib.contextmanager
def busy_node() -> Iterator[None]:
    with contextlib.ExitStack() as busy:
        for _ in range(BUSY_PROCESSES):
            busy.enter_context(rig.Process()).start("sh", "-c", "while :; do :; done",
                                                    ready=lambda: True)
        yield


def run(plan: Plan) -> Results:
    results = {}
    with nodes.start(plan, plan.caches, Tuning(threads=len(CORES))) as running:
        if not plan.targets_only:
            print_heading("getaddrinfo, idle node", METHOD)
            results["lookups_idle"] = measure(running, plan.round_s / 2)

        with busy_node():
            print_heading(f"getaddrinfo, {BUSY_PROCESSES} busy processes", METHOD)
            results["lookups_busy"] = measure(running, plan.round_s)
    return results
