"""Compares a run through neardns with its control, and reports where neardns did worse."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from clients import Demand, Result
from lab import Run

# A lookup has waited if it took this much longer than in the control. The delays of a busy machine
# stay below this.
WAIT_S = 0.5
MOST_THREADS = 0.6


@dataclass(frozen=True)
class Row:
    client: str
    control: str
    neardns: str
    failure: str = ""
    examples: tuple[str, ...] = ()


def judge(control: Run, cached: Run) -> Iterator[Row]:
    if not any(result.is_right for results in control.results.values() for result in results):
        yield Row("all", "nothing resolved", "", "the control proves nothing")

    for client, results in cached.results.items():
        yield judge_lookups(client, control.results[client], results)
        if (threads := threads_held(results)) is not None:
            yield Row(client, f"{threads_held(control.results[client]):.2f} threads",
                      f"{threads:.2f} threads",
                      f"the limit is {MOST_THREADS}" if threads >= MOST_THREADS else "")

    allowed = int(control.queries * 1.5 + 100 + 3 * cached.took_s)
    yield Row("all", f"{control.queries} queries", f"{cached.queries} queries",
              f"the allowance is {allowed}" if cached.queries > allowed else "")


def judge_lookups(client: str, control: list[Result], cached: list[Result]) -> Row:
    worse = [(how, before, after) for before, after in zip(control, cached, strict=True)
             if (how := how_worse(before, after))]
    counts = Counter(how for how, _, _ in worse)
    return Row(client, summary(control), summary(cached),
               ", ".join(f"{count} {how}" for how, count in counts.items()),
               tuple(f"{after.lookup.name.full} at {after.lookup.at_s:.2f} s: "
                     f"control {outcome(before)}; neardns {outcome(after)}"
                     for _, before, after in worse))


def how_worse(control: Result, cached: Result) -> str:
    demand = cached.lookup.demand
    if cached.is_right:
        waited = demand is Demand.NO_WAIT and cached.took_s > control.took_s + WAIT_S
        return "waited" if waited else ""

    must_succeed = (demand in (Demand.SUCCESS, Demand.NO_WAIT)
                    or (demand is Demand.AS_CONTROL and control.is_right))
    if not cached.found <= cached.lookup.name.right:
        return "at another host" if must_succeed or cached.found != control.found else ""
    # A client that is given only some of the addresses has lost the others.
    return "lost" if must_succeed or (control.found > cached.found > frozenset()) else ""


def threads_held(results: list[Result]) -> float | None:
    """How many of the evenly spaced lookups that must fail fast were under way, on average."""
    failing = [result for result in results if result.lookup.demand is Demand.FAST_FAILURE]
    if not failing:
        return None
    interval_s = failing[1].lookup.at_s - failing[0].lookup.at_s
    return sum(result.took_s for result in failing) / len(failing) / interval_s


def summary(results: list[Result]) -> str:
    slowest_s = max((result.took_s for result in results), default=0)
    return f"{sum(result.is_right for result in results)}/{len(results)}, {slowest_s:.1f} s"


def outcome(result: Result) -> str:
    found = " ".join(sorted(result.found)) if len(result.found) < 4 else (
        f"{len(result.found)} addresses")
    return f"{found or result.error} in {result.took_s:.2f} s"
