"""Puts a server under load from bench-load or dnsperf, and measures the result."""

import itertools
import json
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

import rig

import usage
from nodes import Node, pinned
from plan import CLIENT_CORE, CORES
from servers import ECHO, ServerError

FIRST_LARGE_HOST = 16_000_000  # as in zone.h
CLIENTS = 8
FILL_TIMEOUT_S = 600

_seeds = itertools.count()


@dataclass(frozen=True)
class Replies:
    seconds: float
    right: int
    wrong: int
    lost: int


@dataclass(frozen=True)
class Round(Replies):
    server_cpu_s: float
    node_cpu_s: float
    upstream_queries: int


def fill(node: Node, names: int, first: int = 0, tcp: bool = False) -> Round:
    """Asks for each name once."""
    node.enter()
    result = _run(node, [f"--names={names}", f"--first={first}", f"--seconds={FILL_TIMEOUT_S}",
                         "--fill", "--sleep", *(["--tcp"] if tcp else [])])
    if result.right != names:
        raise ServerError(f"{node.server.kind} answered {result.right} of {names} names rightly, "
                          f"and {result.wrong} wrongly")
    return result


def from_own_core(node: Node, seconds: float, *flags: str) -> Round:
    with pinned(CLIENT_CORE):
        return _run(node, [f"--seconds={seconds}", *flags])


def from_every_core(node: Node, seconds: float, *flags: str) -> Round:
    return _run(node, *([f"--seconds={seconds}", f"--clients={CLIENTS // len(CORES)}", "--sleep",
                         *flags] for _ in CORES))


def from_dnsperf(node: Node, seconds: float, names: int) -> Round:
    """Runs one round with dnsperf, which does not read the records, so any NOERROR counts as a
    right answer."""
    queries = node.server.write(
        "queries", "".join(f"h{host:08}.bench.example A\n" for host in range(names)))

    def ask() -> Replies:
        report = rig.process.run("dnsperf", "-s", node.address, "-d", queries, "-l", str(seconds),
                                 "-c", str(CLIENTS), "-q", "128", "-t", "0.5").stdout

        def number(label: str) -> float:
            found = re.search(rf"{re.escape(label)}\s+([\d.]+)", report)
            return float(found[1]) if found else 0

        right = int(number("NOERROR"))
        return Replies(number("Run time (s):"), right, int(number("completed:")) - right,
                       int(number("lost:")))

    return _meter(node, ask)


def _run(node: Node, *flags_of_each: list[str]) -> Round:
    """Runs one bench-load for each list of flags, all at once."""
    command = [node.plan.program("bench-load"), *(["--echo"] if node.server.kind == ECHO else [])]

    def ask() -> Replies:
        # Each round gets a new seed. Otherwise every round would ask for the same few names, and a
        # cache could learn them.
        processes = [subprocess.Popen([*command, f"--seed={next(_seeds)}", *flags, node.address],
                                      stdout=subprocess.PIPE) for flags in flags_of_each]
        outputs = [process.communicate()[0] for process in processes]
        if any(process.returncode for process in processes):
            raise ServerError(f"the load on {node.server.kind} failed:\n{node.server.log}")
        parts = [json.loads(output) for output in outputs]
        return Replies(max(part["seconds"] for part in parts),
                       *(sum(part[key] for part in parts) for key in ("right", "wrong", "lost")))

    return _meter(node, ask)


def _meter(node: Node, ask: Callable[[], Replies]) -> Round:
    queries = node.mock.queries()
    server_s, node_s = usage.server_cpu_s(node.server), usage.node_cpu_s()
    return Round(**vars(ask()), server_cpu_s=usage.server_cpu_s(node.server) - server_s,
                 node_cpu_s=usage.node_cpu_s() - node_s,
                 upstream_queries=node.mock.queries() - queries)
