"""Measures how many cache hits each server answers in a second."""

import load
import nodes
import rates
from plan import CORES, Plan, Results
from servers import ECHO, Tuning

FEW_NAMES = 100
LARGE_NAMES = 1000


def tune(plan: Plan, threads: int) -> Tuning:
    return Tuning(names=max(Tuning.names, 2 * plan.names), threads=threads)


def warm(node: nodes.Node, names: int) -> None:
    """Fills the cache, and then asks for every name again. That keeps each name's first hit, at
    which a cache may do extra work, out of the measurement."""
    for _ in range(2):
        load.fill(node, names)


def on_shared_cores(plan: Plan) -> Results:
    results = {}
    with nodes.start(plan, plan.servers, tune(plan, len(CORES))) as running:
        for node in running:
            warm(node, max(plan.names, FEW_NAMES))
        results["hits_shared"] = rates.compare(
            "Hits, two cores shared with the clients",
            f"{plan.names:,} cached names, asked at random over UDP by two processes. A server "
            "that can use two threads or processes has them.",
            running, lambda node: load.from_every_core(node, plan.round_s, f"--names={plan.names}"))
        if plan.targets_only:
            return results

        caches = [node for node in running if node.server.kind != ECHO]
        seconds = plan.round_s / 2
        results["hits_dnsperf"] = rates.compare(
            "Hits, asked by dnsperf", "The same names and cores. dnsperf checks only the rcode.",
            caches, lambda node: load.from_dnsperf(node, seconds, plan.names))
        results["hits_few"] = rates.compare(
            f"Hits, {FEW_NAMES} names", "Two cores, shared with the clients.",
            caches, lambda node: load.from_every_core(node, seconds, f"--names={FEW_NAMES}"))

        for node in caches:
            load.fill(node, LARGE_NAMES, load.FIRST_LARGE_HOST)
        results["hits_large"] = rates.compare(
            "Hits, large answers",
            f"{LARGE_NAMES:,} names with 24 addresses each, in 425 bytes. Two cores, shared with "
            "the clients.",
            caches, lambda node: load.from_every_core(node, seconds, f"--names={LARGE_NAMES}",
                                                      f"--first={load.FIRST_LARGE_HOST}"))
    return results


def on_one_core(plan: Plan) -> Results:
    results = {}
    names = f"--names={plan.names}"
    with nodes.start(plan, plan.servers, tune(plan, 1)) as running:
        for node in running:
            node.confine_server()
            warm(node, plan.names)
        results["hits_one_core"] = rates.compare(
            "Hits, one core",
            f"{plan.names:,} cached names, asked at random over UDP. The server has one core, and "
            "the load polls on the other. The kernel cache works on the load's core.",
            running, lambda node: load.from_own_core(node, plan.round_s, names,
                                                     *(["--gso"] if plan.gso else [])))
        if plan.targets_only:
            return results

        caches = [node for node in running if node.server.kind != ECHO]
        for node in caches:
            # Dnsdist caches TCP answers apart from UDP answers.
            load.fill(node, plan.names, tcp=True)
        results["hits_tcp"] = rates.compare(
            "Hits over TCP, one core",
            "The same over eight connections, with 16 queries in flight on each. One that the "
            "server closes is opened again.",
            caches, lambda node: load.from_own_core(node, plan.round_s / 2, names, "--tcp"))
    return results


def run(plan: Plan) -> Results:
    return on_shared_cores(plan) | on_one_core(plan)
