"""Turns the times of a storm's lookups into a table."""

import math
from collections.abc import Mapping, Sequence

from storm_types import PATIENCE_S, Phase, Storm
from table import print_heading, print_table

# A cold start is over once every second has a p99 below this, for at least CALM_S seconds.
CALM_P99_MS = 100
CALM_S = 3


def percentile(times_ms: Sequence[float], share: float) -> float:
    """Returns a percentile by the nearest-rank method. Unanswered lookups count as the slowest."""
    return sorted(times_ms)[math.ceil(share * len(times_ms)) - 1]


def answered(phase: Phase) -> float:
    return 1 - phase.times_ms.count(math.inf) / len(phase.times_ms)


def recovery_s(storm: Storm, phase: Phase) -> float:
    """Returns how long a cold start lasted, or infinity if the lookups never became fast. It finds
    the end by sliding a window of one second along, in steps of a tenth of a second."""
    calm_from_s = 0.0
    for tenth in range((storm.phase_s - 1) * 10 + 1):
        first = tenth * storm.rate // 10
        if percentile(phase.times_ms[first:first + storm.rate], 0.99) > CALM_P99_MS:
            calm_from_s = (tenth + 1) / 10
    return calm_from_s if calm_from_s + CALM_S <= storm.phase_s else math.inf


def summarize(storm: Storm, phase: Phase) -> dict[str, float]:
    """Returns the figures of one phase. An infinite time is left out, because JSON has no
    infinity."""
    times = {"p50_ms": percentile(phase.times_ms, 0.5), "p99_ms": percentile(phase.times_ms, 0.99)}
    if storm.cold:
        times["recovery_s"] = recovery_s(storm, phase)
    return {"answered": answered(phase), "upstream_rate": phase.upstream_rate,
            **{key: time for key, time in times.items() if time != math.inf}}


def format_ms(time_ms: float) -> str:
    if time_ms == math.inf:
        return f">{PATIENCE_S * 1000}"
    return f"{time_ms:.2f}" if time_ms < 100 else f"{time_ms:.0f}"


def format_recovery(storm: Storm, phase: Phase) -> str:
    time_s = recovery_s(storm, phase)
    return "no" if time_s == math.inf else f"{time_s:.1f} s"


def format_row(kind: str, storm: Storm, phase: Phase) -> list[str]:
    return [
        f"{phase.loss * 100:g}%",
        kind,
        f"{answered(phase):.2%}",
        *(format_ms(percentile(phase.times_ms, share)) for share in (0.5, 0.99, 1)),
        f"{phase.upstream_rate:.0f}",
        *([format_recovery(storm, phase)] if storm.cold else []),
    ]


def print_method(storm: Storm) -> None:
    title = f"Storm: {storm.names:,} names, TTL {storm.ttl_s} s"
    method = (f"{storm.rate} dns.lookup() calls a second with ndots:5, 80% of them for five names; "
              f"the upstream is {storm.delay_ms:g} ms away. Answered means the right address "
              f"within {PATIENCE_S} s. ")
    if storm.countdown:
        title += ", upstream TTLs count down"
    if storm.cold:
        title += ", cold start"
        method += (f"No warm-up; {storm.phase_s} s in all. Recovered means that from then on each "
                   f"second's p99 is under {CALM_P99_MS} ms.")
    else:
        method += (f"Warm-up: each name once, then {storm.warm_up_s} s of the storm with no loss. "
                   f"Then {storm.phase_s} s at each loss, without a pause.")
    print_heading(title, method)


def print_results(storm: Storm, results: Mapping[str, Sequence[Phase]]) -> None:
    header = ["loss", "server", "answered", "p50 ms", "p99 ms", "max ms", "upstream q/s"]
    rows = [format_row(kind, storm, phases[i])
            for i in range(len(storm.losses)) for kind, phases in results.items()]
    print_table(header + (["recovered"] if storm.cold else []), rows, labels=2)
