"""Compares a run's figures with the project's targets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from plan import Results
from pod import DNSDIST
from servers import DAEMON, KERNEL, PEERS
from table import print_heading, print_table
from walks import MIXES


@dataclass(frozen=True)
class Target:
    label: str
    server: str
    measures: Sequence[str]  # Each server's best result among these measurements counts.
    figure: str
    format_spec: str
    least_ratio: float | None = None
    most_ratio: float | None = None
    most: float | None = None
    peers: Sequence[str] = tuple(PEERS)

    def describe(self) -> str:
        if self.least_ratio:
            return f"ratio >= {self.least_ratio:g}"
        return f"ratio <= {self.most_ratio:g}" if self.most_ratio else f"<= {self.most:g}"

    def is_met(self, value: float, ratio: float) -> bool:
        if self.least_ratio:
            return ratio >= self.least_ratio
        return ratio <= self.most_ratio if self.most_ratio else value <= (self.most or 0)


TARGETS = [
    # Another server may do better with one core to itself, while the load runs on the other core.
    Target("1. hits/s, two cores", KERNEL, ["hits_shared", "hits_one_core"], "rate", ",.0f",
           least_ratio=2),
    Target("2. hits/s, one core, no kernel cache", DAEMON, ["hits_one_core"], "rate", ",.0f",
           least_ratio=1),
    Target("3. getaddrinfo p99 ms, busy node", KERNEL, ["lookups_busy"], "p99_ms", ".2f",
           most_ratio=0.1),
    Target("4. misses/s, one core", KERNEL, ["misses"], "rate", ",.0f", least_ratio=2,
           peers=["dnsmasq", "unbound"]),
    Target("   the same, against every peer", KERNEL, ["misses"], "rate", ",.0f", least_ratio=1),
    Target("5. bytes per name", KERNEL, ["memory"], "bytes_per_name", ".0f", most=115),
    Target("   the same, no kernel cache", DAEMON, ["memory"], "bytes_per_name", ".0f", most=115),
    Target("6. idle MiB", KERNEL, ["startup"], "idle_mib", ".1f", most=16),
    Target("   the same, no kernel cache", DAEMON, ["startup"], "idle_mib", ".1f", most=11),
]

NODELOCAL = ["coredns"]
KUBERNETES_TARGETS = [
    Target("node: cluster queries/s", DAEMON, ["node_base"], "cluster_rate", ".1f", most=64,
           peers=NODELOCAL),
    Target("node: % of repeats that waited", DAEMON, ["node_base"], "waited_percent", ".2f", most=1,
           peers=NODELOCAL),
    Target("node: round trips for a new host", DAEMON, ["node_base"], "round_trips", ".0f", most=2,
           peers=NODELOCAL),
    Target("node: outside queries/s", DAEMON, ["node_base"], "outside_rate", ".1f", most_ratio=1.3,
           peers=NODELOCAL),
    *(Target(f"node: cluster queries/s, {name}", DAEMON, [f"node_{name}"], "cluster_rate", ".1f",
             most_ratio=1, peers=NODELOCAL) for name in MIXES if name != "base"),
    Target("cold storm: seconds to recover", KERNEL, ["storm_cold_loss_0.02"], "recovery_s", ".1f",
           most=2.5),
    Target("pod: hits/s", KERNEL, ["pod_hits_shared", "pod_hits_one_core"], "rate", ",.0f",
           least_ratio=2, peers=DNSDIST),
    Target("pod: getaddrinfo p50 ms", KERNEL, ["pod_lookups_idle"], "p50_ms", ".3f",
           most_ratio=0.5, peers=DNSDIST),
    Target("pod: getaddrinfo p99 ms, busy node", KERNEL, ["pod_lookups_busy"], "p99_ms", ".2f",
           most_ratio=0.1, peers=DNSDIST),
    Target("     the same, asking seldom", KERNEL, ["pod_lookups_seldom"], "p99_ms", ".2f",
           most_ratio=0.1, peers=DNSDIST),
    Target("pod: misses/s, one core", KERNEL, ["pod_misses"], "rate", ",.0f", least_ratio=0.9,
           peers=DNSDIST),
]


def format_row(target: Target, results: Results) -> list[str]:
    best = max if target.least_ratio else min

    def values(kinds: Sequence[str]) -> list[tuple[float, str]]:
        """Returns each result with its server's name. A measured server lacks a figure only if that
        figure is an infinite time."""
        return [(results[measure][kind].get(target.figure, math.inf), kind)
                for measure in target.measures
                for kind in kinds if kind in results.get(measure, ())]

    ours, theirs = values([target.server]), values(target.peers)
    has_peer = bool(theirs) and best(theirs)[0] > 0
    if not ours or not (has_peer or target.most):
        return [target.label, "-", "-", "-", "-", target.describe(), "not measured"]

    value, _ = best(ours)
    peer_value, peer = best(theirs) if has_peer else (math.nan, "-")
    ratio = value / peer_value
    figures = [(peer_value, target.format_spec), (value, target.format_spec), (ratio, ".2f")]
    return [target.label, peer,
            *("-" if math.isnan(figure) else format(figure, spec) for figure, spec in figures),
            target.describe(), "met" if target.is_met(value, ratio) else "missed"]


def print_summary(results: Results, with_speed: bool) -> None:
    """Prints the targets' table. The six targets for speed and size are printed together, and each
    other target only if its part of the benchmark ran."""
    targets = [*(TARGETS if with_speed else []),
               *(each for each in KUBERNETES_TARGETS if results.keys() & each.measures)]
    if not targets:
        return
    print_heading("Targets", "Each ratio is neardns's figure over the best peer's, in this run. "
                  "On a node, the peer is NodeLocal DNSCache's Corefile. From a pod, it is "
                  "dnsdist.")
    print_table(["measure", "best peer", "its figure", "neardns", "ratio", "target", "result"],
                [format_row(target, results) for target in targets], labels=2)
