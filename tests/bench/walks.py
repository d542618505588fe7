"""Measures what a Kubernetes node's search walks cost its pods and its upstreams. This is the
benchmark's part called "node"."""

import multiprocessing
import socket
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import mean, median_high

import rig

import upstream
from plan import Results
from servers import DAEMON, KERNEL, Server, ServerError, Tuning
from table import print_figures, print_heading
from walks_client import Client, Walk
from walks_traffic import Mix, generate

# In this part, neardns runs with its kernel cache only if --servers asks for that.
DEFAULT_SERVERS = [DAEMON, "coredns", "unbound"]
SERVERS = [KERNEL, *DEFAULT_SERVERS]

MIXES = {
    "base": Mix("ordinary traffic"),
    "names": Mix("20,000 names", hosts=20_000),
    "namespaces": Mix("50 namespaces", namespaces=50),
    "countdown": Mix("upstream TTLs count down", countdown=True),
    "everything": Mix("every namespace calls every name", common_hosts=Mix.hosts,
                      foreign_services=Mix.services),
}

COLUMNS = {
    "cluster_rate": ("cluster q/s", ".1f"),
    "outside_rate": ("outside q/s", ".1f"),
    "waited_percent": ("% of repeats that waited", ".2f"),
    "round_trips": ("new host, round trips", ".0f"),
    "late_percent": ("% late", ".2f"),
    "wrong": ("wrong", "d"),
    "lost": ("lost", "d"),
}

LEGEND = (
    "Each lookup walks the search list as glibc does with ndots:5. A Service is asked for as "
    "`name` in its own namespace, and elsewhere as `name.ns` or in full. A repeat has the "
    "namespace and name of an earlier lookup, and it waited if it took over half a round trip. A "
    "new host's figure is a median. neardns has its DaemonSet's settings, CoreDNS has NodeLocal "
    "DNSCache's Corefile, and Unbound prefetches, serves expired answers and keeps denials for "
    "5 s. A lookup is late if it started over half a round trip after its time. Late lookups show "
    "that the machine was too busy, and then some of the waiting was for the CPU.")


def describe(mix: Mix) -> str:
    return (
        f"{mix.rate} lookups a second, at random times, from {mix.namespaces} namespaces. Of "
        f"{mix.hosts:,} outside hosts, all namespaces call {mix.common_hosts}, and divide the rest "
        f"among them. Of {mix.services} Services, each namespace calls its own and up to "
        f"{mix.foreign_services} others. It ranks its names in its own order, for a Zipf "
        f"distribution with exponent {mix.zipf_exponent:g}; {mix.new_share:.0%} of lookups are "
        f"for a new host instead. TTLs are {mix.ttl_s} s, and the upstreams {mix.delay_ms:g} ms "
        f"away. Warm-up: {mix.warm_up_s} s. Measured: {mix.phase_s} s.")


def summarize_times(mix: Mix, walks: Sequence[Walk]) -> dict[str, float]:
    """Sums up the lookups' times. A lookup that was never answered counts as having waited."""
    waits = [bool(walk.steps) or walk.time_ms > mix.delay_ms / 2
             for walk in walks if walk.lookup.repeated]
    round_trips = [round(walk.time_ms / mix.delay_ms)
                   for walk in walks if walk.lookup.is_new_host and not walk.steps]
    if not waits or not round_trips:
        raise ServerError("no repeated lookup, or no new host, was measured")
    return {"waited_percent": 100 * mean(waits), "round_trips": median_high(round_trips),
            "late_percent": 100 * mean(walk.late_ms > mix.delay_ms / 2 for walk in walks)}


def measure(build: Path, kind: str, mix: Mix) -> dict[str, float]:
    lookups = list(generate(mix))
    with (rig.sandbox(), upstream.run(build) as outside,
          upstream.run(build, upstream.CLUSTER_ADDRESS) as cluster):
        mocks = {"cluster_rate": cluster, "outside_rate": outside}
        for mock in mocks.values():
            mock.set(ttl=mix.ttl_s, delay=mix.delay_ms, countdown=mix.countdown)
        with Server(kind, build, Tuning(node=True)), socket.socket(type=socket.SOCK_DGRAM) as udp:
            client = Client(udp)
            warm_up = client.play(each for each in lookups if each.at_s < mix.warm_up_s)
            before = {key: mock.queries() for key, mock in mocks.items()}
            walks = client.play(lookups[len(warm_up):])
            rates = {key: (mock.queries() - before[key]) / mix.phase_s
                     for key, mock in mocks.items()}
            client.finish()

    return {**rates, **summarize_times(mix, walks),
            "wrong": sum(walk.wrong for walk in warm_up + walks),
            "lost": sum(bool(walk.steps) for walk in warm_up + walks)}


def run(build: Path, mixes: Mapping[str, Mix], kinds: Sequence[str]) -> Results:
    """Runs every mix against every server. The rates are low, so all the runs take place at once,
    in separate namespaces."""
    if not kinds:
        raise ServerError(f"the node part needs one of {','.join(SERVERS)}")
    print_heading("Node", LEGEND)
    results = {}
    with multiprocessing.Pool(len(mixes) * len(kinds)) as pool:
        jobs = {name: {kind: pool.apply_async(measure, (build, kind, mix)) for kind in kinds}
                for name, mix in mixes.items()}
        for name, mix in mixes.items():
            print_heading(f"Node: {mix.title}", describe(mix))
            results[f"node_{name}"] = {kind: job.get() for kind, job in jobs[name].items()}
            print_figures(results[f"node_{name}"], COLUMNS)
    return results
