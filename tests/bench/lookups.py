"""How long glibc's getaddrinfo() takes for a cached name, on an idle node and on a busy one."""

import contextlib
import subprocess
from collections.abc import Sequence

import rig

import nodes
from plan import CORES, Figures, Plan, Results
from servers import ServerError, Tuning
from storm_report import percentile
from table import print_figures, print_heading

BUSY_PROCESSES = 4
COLUMNS = {
    "p50_ms": ("p50 ms", ".3f"),
    "p99_ms": ("p99 ms", ".3f"),
    "max_ms": ("max ms", ".3f"),
    "lookups": ("lookups", ",d"),
}


def look_up(node: nodes.Node, seconds: float) -> list[float]:
    done = subprocess.run([node.plan.program("bench-lookup"), str(seconds)],
                          capture_output=True, text=True)
    if done.returncode != 0:
        raise ServerError(f"with {node.server.kind}, {done.stderr.strip()}")
    return [float(line) for line in done.stdout.split()]


def measure(running: Sequence[nodes.Node], seconds: float) -> Figures:
    figures: Figures = {}
    for kind, rounds in nodes.take_turns(running, lambda node: look_up(node, seconds)).items():
        times_ms = [time_ms for each in rounds for time_ms in each]
        figures[kind] = {"p50_ms": percentile(times_ms, 0.5), "p99_ms": percentile(times_ms, 0.99),
                         "max_ms": max(times_ms), "lookups": len(times_ms)}
    print_figures(figures, COLUMNS)
    return figures


def run(plan: Plan) -> Results:
    results = {}
    method = ("Ten cached names with ndots:5 and a pod's search list, so eight queries a lookup. "
              "Lookups follow each other by half a millisecond. Everything shares two cores.")
    with (nodes.start(plan, plan.caches, Tuning(threads=len(CORES))) as running,
          contextlib.ExitStack() as busy):
        if not plan.targets_only:
            print_heading("getaddrinfo, idle node", method)
            results["lookups_idle"] = measure(running, plan.round_s / 2)

        for _ in range(BUSY_PROCESSES):
            busy.enter_context(rig.Process()).start("sh", "-c", "while :; do :; done",
                                                    ready=lambda: True)
        print_heading(f"getaddrinfo, {BUSY_PROCESSES} busy processes", method)
        results["lookups_busy"] = measure(running, plan.round_s)
    return results
