"""Defines the parameters and the results of a storm, which is the benchmark in storm.py."""

from dataclasses import dataclass

# A lookup that takes longer than this counts as unanswered. It equals glibc's first timeout.
PATIENCE_S = 5


@dataclass(frozen=True)
class Storm:
    names: int = 100
    ttl_s: int = 5
    rate: int = 500
    delay_ms: float = 20
    loss: float = 0.02
    phase_s: int = 10
    seed: int = 1
    countdown: bool = False
    cold: bool = False

    @property
    def warm_up_s(self) -> int:
        """The warm-up lasts until every answer that first filled the cache has expired."""
        return 0 if self.cold else self.ttl_s + 1

    @property
    def losses(self) -> list[float]:
        """The share of queries that the upstream loses in each measured phase."""
        return [self.loss] if self.cold else [self.loss, 1]


@dataclass(frozen=True)
class Phase:
    loss: float
    # The lookups' times, in the order of the calls. The time of an unanswered lookup is infinite.
    times_ms: list[float]
    upstream_rate: float
