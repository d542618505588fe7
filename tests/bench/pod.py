"""Measures a node's cache from a pod, through a veth and policy chains like Calico's."""

import contextlib
import dataclasses
import socket
import time
from collections import Counter
from collections.abc import Iterator, Sequence

import rig
from rig.interception import CLUSTER_IP, CLUSTER_IPS
from rig.interception import Node as Interceptor
from rig.pods import KUBE_DNS_IPS, Model

import hits
import load
import lookups
import misses
import nodes
import rates
import upstream
from plan import CLIENT_CORE, CORES, Figures, Plan, Results
from servers import ADDRESS, DAEMON, KERNEL, Server, Tuning
from table import print_heading


@dataclasses.dataclass(frozen=True)
class Setup:
    kind: str
    threads: int = len(CORES)
    light_rules: bool = True


LIGHT = f"{DAEMON}-light"
SETUPS = {
    KERNEL: Setup(KERNEL, light_rules=False),
    DAEMON: Setup(DAEMON, light_rules=False),
    LIGHT: Setup(DAEMON),
    "dnsdist": Setup("dnsdist"),
    "dnsdist-1thread": Setup("dnsdist", threads=1),
    "coredns": Setup("coredns"),
}
DNSDIST = [name for name, setup in SETUPS.items() if setup.kind == "dnsdist"]

# bench-lookup pauses for half a millisecond after each lookup. With this many source addresses,
# each address is therefore idle for over 250 ms between its lookups.
SELDOM_SOURCES = 512

# These addresses are in the spare ranges of the model node's first two pods, which are kube-dns and
# the client.
UPSTREAM, FIRST_SOURCE = "10.101.0.1", "10.102.0.1"

# Rules like NodeLocal DNSCache's, which have no lease and no counters.
LIGHT_RULES = f"""table ip nodelocal {{
    chain queries {{
        type filter hook prerouting priority raw; ip daddr {CLUSTER_IP} udp dport 53 notrack
    }}
    chain replies {{
        type filter hook output priority raw; ip saddr {CLUSTER_IP} udp sport 53 notrack
    }}
}}"""


def start_node(plan: Plan, name: str, stack: contextlib.ExitStack) -> nodes.Node:
    """Starts a model node with one of SETUPS. Its DNS Service never answers, so a query that is not
    intercepted counts as lost."""
    setup = SETUPS[name]
    rig.namespace.move_to_new_network()
    model = stack.enter_context(Model())
    pod = model.add_pod()
    with model.kube_dns.entered(), nodes.pinned(CLIENT_CORE):
        mock = stack.enter_context(upstream.run(plan.build, UPSTREAM))
        stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind((KUBE_DNS_IPS[0], 53))

    if setup.light_rules:
        rig.add_address(CLUSTER_IP)
        rig.process.run("nft", LIGHT_RULES)
    addresses = [CLUSTER_IP] if setup.light_rules else CLUSTER_IPS
    tuning = Tuning(names=plan.many_names, threads=setup.threads, addresses=(*addresses, ADDRESS),
                    upstream=UPSTREAM)
    started_at = time.monotonic()
    server = stack.enter_context(Server(setup.kind, plan.build, tuning))
    if not setup.light_rules:
        interceptor = Interceptor(probe="h00000000.bench.example", build=plan.build)
        stack.callback(stack.enter_context(interceptor).kill)
    return nodes.Node(plan, name, server, mock, stack.enter_context(open(pod.network)).fileno(),
                      started_at, CLUSTER_IP)


@contextlib.contextmanager
def start(plan: Plan) -> Iterator[list[nodes.Node]]:
    with rig.sandbox(), nodes.pinned(*CORES), contextlib.ExitStack() as stack:
        rig.use_pod_resolv_conf(nameserver=CLUSTER_IP)
        yield [start_node(plan, name, stack) for name, setup in SETUPS.items()
               if setup.kind in plan.servers]


def time_lookups(plan: Plan, running: Sequence[nodes.Node]) -> Results:
    print_heading("From a pod: getaddrinfo, idle node", lookups.METHOD)
    results = {"pod_lookups_idle": lookups.measure(running, plan.round_s / 2)}
    with lookups.busy_node():
        print_heading(f"From a pod: getaddrinfo, {lookups.BUSY_PROCESSES} busy processes",
                      lookups.METHOD)
        results["pod_lookups_busy"] = lookups.measure(running, plan.round_s)
        print_heading("From a pod that asks seldom: getaddrinfo, busy node",
                      f"The same, but the lookups come from {SELDOM_SOURCES} addresses in turn, so "
                      "that each address has been silent for over 250 ms.")
        results["pod_lookups_seldom"] = lookups.measure(running, plan.round_s, FIRST_SOURCE,
                                                        str(SELDOM_SOURCES))
    return results


def print_cost_of_rules(figures: Figures) -> None:
    if DAEMON in figures:
        ours_us, light_us = figures[DAEMON]["node_us"], figures[LIGHT]["node_us"]
        print(f"\nAgainst the light rules, neardns-node's add {ours_us - light_us:.2f} us of CPU "
              f"time to a hit in the daemon, or {ours_us / light_us - 1:.0%}.")


def run(plan: Plan) -> Results:
    names = f"--names={plan.names}"
    asked = Counter(dict.fromkeys(SETUPS, plan.names))

    with start(plan) as running:
        results = time_lookups(plan, running)
        for node in running:
            hits.warm(node, plan.names)
        results["pod_hits_shared"] = rates.compare(
            "From a pod: hits, two cores shared with the clients",
            f"Two processes in a routed pod ask the ClusterIP for {plan.names:,} cached names at "
            f"random. neardns-node intercepts for {KERNEL} and {DAEMON}; the others have two "
            "notrack rules, like NodeLocal DNSCache's.",
            running, lambda node: load.from_every_core(node, plan.round_s, names))
        print_cost_of_rules(results["pod_hits_shared"])

        for node in running:
            node.confine_server()
        results["pod_hits_one_core"] = rates.compare(
            "From a pod: hits, one core",
            "The server has one core, and the pod polls on the other. The kernel cache works on "
            "the pod's core.",
            running, lambda node: load.from_own_core(node, plan.round_s, names))
        results["pod_misses"] = rates.compare(
            "From a pod: misses, one core",
            "Every name is new, and an upstream in another pod answers at once over UDP. The "
            "server has one core, and the two pods share the other.",
            running, lambda node: misses.ask_new_names(node, asked))
    return results
