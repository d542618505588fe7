"""Measures how long a query waits while a large cache is listed or flushed."""

import json
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

import rig

import load
import nodes
from plan import CLIENT_CORE, Plan, Results
from servers import KERNEL, Server, ServerError, Tuning
from table import print_heading, print_table

TARGET_MS = 10
PAUSE_S = 0.0005
AFTERMATH_S = 0.5  # memory may go back to the system after the command has returned
COMMANDS = {"show": ["show"], "flush --all": ["flush", "--all"]}


@dataclass(frozen=True)
class Round:
    seconds: float
    worst_ms: float
    worst_idle_ms: float


def worst_delay_ms(going_on: Callable[[], bool]) -> float:
    """Returns the longest wait for a reply, for as long as `going_on` returns true. The queries are
    for a local name, because no flush removes it and the kernel cache never answers it."""
    wire, worst_s = rig.query("localhost"), 0.0
    with rig.Connection() as client:
        while going_on():
            start = time.monotonic()
            client.send(wire)
            client.receive_wire()
            worst_s = max(worst_s, time.monotonic() - start)
            time.sleep(PAUSE_S)
    return worst_s * 1000


def lasting(seconds: float) -> Callable[[], bool]:
    end = time.monotonic() + seconds
    return lambda: time.monotonic() < end


def ctl(server: Server, *args: str) -> list[str]:
    return [str(server.build / "neardnsctl"), "--control", str(server.folder / "control"), *args]


def expect_entries(server: Server, count: int) -> None:
    entries = json.loads(subprocess.check_output(ctl(server, "stats", "--json")))["entries"]
    if entries != count:
        raise ServerError(f"the cache has {entries} entries, not {count}")


def measure_command(server: Server, args: list[str]) -> Round:
    start = time.monotonic()
    with subprocess.Popen(ctl(server, *args), stdout=subprocess.DEVNULL) as command:
        worst_ms = worst_delay_ms(lambda: command.poll() is None)
    if command.returncode != 0:
        raise ServerError(f"neardnsctl {args[0]} exited {command.returncode}")
    seconds = time.monotonic() - start
    return Round(seconds, max(worst_ms, worst_delay_ms(lasting(AFTERMATH_S))),
                 worst_delay_ms(lasting(seconds + AFTERMATH_S)))


def measure(plan: Plan) -> dict[str, list[Round]]:
    rounds = defaultdict(list)
    with (nodes.start(plan, [KERNEL], Tuning(names=2 * plan.many_names)) as [node],
          nodes.pinned(CLIENT_CORE)):
        node.confine_server()
        for _ in range(plan.rounds):
            load.fill(node, plan.many_names)
            expect_entries(node.server, plan.many_names)
            for label, args in COMMANDS.items():
                rounds[label].append(measure_command(node.server, args))
            expect_entries(node.server, 0)
    return rounds


def format_row(label: str, rounds: list[Round]) -> list[str]:
    added_ms = median(each.worst_ms - each.worst_idle_ms for each in rounds)
    return [
        label,
        f"{median(each.seconds for each in rounds):.2f}",
        ", ".join(f"{each.worst_ms:.1f}" for each in rounds),
        ", ".join(f"{each.worst_idle_ms:.1f}" for each in rounds),
        f"{added_ms:.1f}",
        "met" if added_ms <= TARGET_MS else "missed",
    ]


def run(plan: Plan) -> Results:
    print_heading(
        "Listing and flushing",
        f"The worst delay of a query while neardnsctl works through {plan.many_names:,} entries, "
        f"and for as long again with nothing running, in each of {plan.rounds} rounds. "
        "Queries follow each other by half a millisecond. The daemon has one core; the queries "
        "and neardnsctl share another. The delay added is the median over the rounds.")
    results = measure(plan)
    print_table(
        ["command", "took s", "worst ms", "worst ms, idle", "added ms", f"{TARGET_MS} ms target"],
        [format_row(label, rounds) for label, rounds in results.items()])
    return {"dump": {label: {"worst_ms": median(each.worst_ms for each in rounds)}
                     for label, rounds in results.items()}}
