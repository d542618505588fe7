"""Measures how soon a server answers after it is started, and how much memory it has by then."""

import time
from statistics import median

import load
import nodes
import usage
from plan import Figures, Plan, Results
from servers import Tuning
from table import print_figures, print_heading

TUNING = Tuning(names=10_000)
SETTLE_S = 0.2
COLUMNS = {"start_ms": ("start-up ms", ".0f"), "idle_mib": ("idle MiB", ".1f")}


def measure(plan: Plan, kind: str, tuning: Tuning = TUNING) -> tuple[float, int]:
    """Returns the seconds until the first answer, and the server's memory in bytes just after that
    answer."""
    with nodes.start(plan, [kind], tuning) as [node]:
        load.fill(node, 1)
        seconds = time.monotonic() - node.started_at
        time.sleep(SETTLE_S)
        return seconds, usage.memory_bytes(node.server)


def run(plan: Plan) -> Results:
    print_heading(
        "Start-up and idle memory",
        f"From the start to the first right answer, with one thread and room for {TUNING.names:,} "
        "names. Memory is the resident set just after that, plus BPF maps and programs.")
    rounds = [{kind: measure(plan, kind) for kind in plan.caches} for _ in range(plan.rounds)]
    figures: Figures = {kind: {"start_ms": median(each[kind][0] for each in rounds) * 1000,
                               "idle_mib": median(each[kind][1] for each in rounds) / 2**20}
                        for kind in plan.caches}
    print_figures(figures, COLUMNS)
    return {"startup": figures}
