"""Bounds on latency that hold on a busy machine.

A stall of the machine makes one try slow, while a wrong policy makes every try slow. So a bound is
never widened: it has to be met in one of a few tries, each in a zone of its own.
Only a try that is too slow is repeated. A wrong answer fails the test at once.
"""

import math
import time
from typing import Any, Callable

from .client import ask
from .upstream import Upstream

ZONES = [f"try{n}.test" for n in range(5)]


def forward_zones(*servers: Upstream) -> list[str]:
    """Returns flags that forward each of ZONES to the servers.

    Each try has its own zone, so that it does not profit from what an earlier try learnt about a
    server."""
    return [f"--forward={zone}={server.endpoint}" for zone in ZONES for server in servers]


def within(bound_s: float, attempt: Callable[[str], float]) -> None:
    """Calls the attempt with each of ZONES in turn, until it returns a time within the bound.

    Fails if no try does. The attempt must assert that its answers are right, and must never
    report a wrong answer as a long time."""
    times_s = []
    for zone in ZONES:
        times_s.append(attempt(zone))
        print(f"{zone} took {times_s[-1]:.4f} s of {bound_s} s")
        if times_s[-1] < bound_s:
            return
    raise AssertionError(f"no try was under {bound_s} s: {times_s}")


def outcome(name: str, **options: Any) -> str:
    """Asks once. Returns the first address, or else the rcode."""
    reply = ask(name, **options)
    return str(reply.addresses[0] if reply.addresses else reply.rcode)


def time_to(expected: str, name: str, *, if_late: tuple[str, float] | None = None,
            **options: Any) -> float:
    """Asks once, and returns the seconds that it took. Fails unless the outcome is as expected.

    `if_late` gives a second outcome, such as stale data, and a time in seconds. That outcome is
    also right if the reply took at least so long, and the try then counts as infinitely slow."""
    start = time.monotonic()
    got = outcome(name, **options)
    taken_s = time.monotonic() - start
    if if_late and got == if_late[0] and taken_s >= if_late[1]:
        return math.inf
    assert got == expected, f"{name} gave {got} after {taken_s:.3f} s, not {expected}"
    return taken_s


def time_until(condition: Callable[[], object], limit_s: float, every_s: float = 0.05) -> float:
    """Polls. Returns the seconds until the condition held, or infinity past the limit."""
    start = time.monotonic()
    while not condition():
        if time.monotonic() - start > limit_s:
            return math.inf
        time.sleep(every_s)
    return time.monotonic() - start
