"""Holds a run's figures against the project's six targets."""

from collections.abc import Sequence
from dataclasses import dataclass

from plan import Results
from servers import DAEMON, KERNEL, PEERS
from table import print_heading, print_table


@dataclass(frozen=True)
class Target:
    label: str
    server: str
    measures: Sequence[str]  # Each server is taken at its best of these.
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
    # A peer may do better with one core to itself and the other left to the load.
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


def format_row(target: Target, results: Results) -> list[str]:
    best = max if target.least_ratio else min

    def values(kinds: Sequence[str]) -> list[tuple[float, str]]:
        return [(results[measure][kind][target.figure], kind) for measure in target.measures
                for kind in kinds if kind in results.get(measure, ())]

    ours, theirs = values([target.server]), values(target.peers)
    if not ours or not theirs or best(theirs)[0] <= 0:
        return [target.label, "-", "-", "-", "-", target.describe(), "not measured"]

    (value, _), (peer_value, peer) = best(ours), best(theirs)
    ratio = value / peer_value
    return [target.label, peer, *(format(each, target.format_spec) for each in (peer_value, value)),
            f"{ratio:.2f}", target.describe(), "met" if target.is_met(value, ratio) else "missed"]


def print_summary(results: Results) -> None:
    print_heading("Targets", "Each ratio is neardns's figure over the best peer's, in this run.")
    print_table(["measure", "best peer", "its figure", "neardns", "ratio", "target", "result"],
                [format_row(target, results) for target in TARGETS], labels=2)
