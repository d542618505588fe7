"""Measures what the history costs, and how long a query waits while the history is listed."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from statistics import median

import dump
import hits
import load
import nodes
import usage
from nodes import Node
from plan import CLIENT_CORE, Figures, Plan, Results
from servers import DAEMON, KERNEL, Tuning
from table import print_figures, print_heading

ROUNDS_FACTOR = 3  # A difference of a few percent needs more rounds than a ratio of two does.
COLUMNS = {"with": ("with it", ",.1f"), "without": ("without", ",.1f"), "ratio": ("ratio", ".3f")}


@contextlib.contextmanager
def start_pair(plan: Plan, kind: str) -> Iterator[list[Node]]:
    """Starts two servers. The first has the default history. The second has no history, or is the
    baseline build if the plan names one."""
    tuning = hits.tune(plan, 1)
    control = ((dataclasses.replace(plan, build=plan.baseline), kind, tuning) if plan.baseline
               else (plan, kind, dataclasses.replace(tuning, settings="history-size = 0")))
    with nodes.start_each([(plan, kind, tuning), control]) as [ours, theirs]:
        yield [dataclasses.replace(ours, name="with"), dataclasses.replace(theirs, name="without")]


def thousands(pair: list[Node], measure: Callable[[Node], load.Round]) -> dict[str, float]:
    """Returns each server's right answers a second, in thousands, and the ratio between the two.
    The ratio is the median over pairs of neighbouring rounds, because a drift in the machine's
    speed affects both rounds of a pair alike."""
    rates = {name: [each.right / each.seconds / 1000 for each in rounds]
             for name, rounds in nodes.take_turns(pair, measure).items()}
    ratio = median(ours / theirs for ours, theirs in zip(rates["with"], rates["without"]))
    return {name: median(each) for name, each in rates.items()} | {"ratio": ratio}


def measure_cost(plan: Plan, kind: str) -> Figures:
    names, seconds = f"--names={plan.names}", plan.round_s
    large = f"--names={hits.LARGE_NAMES}", f"--first={load.FIRST_LARGE_HOST}"
    figures = {}
    with start_pair(plan, kind) as pair:
        for node in pair:
            load.fill(node, 1)
        figures["idle MiB"] = {node.name: usage.memory_bytes(node.server) / 2**20 for node in pair}

        for node in pair:
            hits.warm(node, plan.names)
            load.fill(node, hits.LARGE_NAMES, load.FIRST_LARGE_HOST)
        figures["hits"] = thousands(pair, lambda node: load.from_every_core(node, seconds, names))
        figures["large hits"] = thousands(
            pair, lambda node: load.from_every_core(node, seconds, *large))

        for node in pair:
            node.confine_server()
        figures["hits over TCP"] = thousands(
            pair, lambda node: load.from_own_core(node, seconds, names, "--tcp"))
    return {f"{kind}, {label}": row for label, row in figures.items()}


def measure_listing(plan: Plan) -> Figures:
    with (nodes.start(plan, [KERNEL], Tuning(names=2 * plan.many_names)) as [node],
          nodes.pinned(CLIENT_CORE)):
        node.confine_server()
        load.fill(node, plan.many_names)
        commands: dict[str, list[str]] = {"all": [], "one name": ["h00999999.bench.example"]}
        return {label: dataclasses.asdict(dump.measure_command(node.server, ["history", *args]))
                for label, args in commands.items()}


def run(plan: Plan) -> Results:
    print_heading(
        "The cost of the history",
        "Thousands of hits a second, and idle memory, with the default history and with "
        f"{'the baseline build' if plan.baseline else 'history-size = 0'}. The loads are those of "
        "the hits.")
    plan = dataclasses.replace(plan, rounds=ROUNDS_FACTOR * plan.rounds)
    cost: Figures = {}
    for kind in sorted({KERNEL, DAEMON} & set(plan.servers)):
        cost |= measure_cost(plan, kind)
    print_figures(cost, COLUMNS)

    print_heading("Listing the history",
                  f"neardnsctl history, after {plan.many_names:,} names have filled it.")
    listing = measure_listing(plan)
    print_figures(listing, {"seconds": ("took s", ".2f"), "worst_ms": ("a query's worst ms", ".1f"),
                            "worst_idle_ms": ("the same, idle", ".1f")})
    return {"history": cost, "history_listing": listing}
