"""What a storm is, and what is measured in it."""

from dataclasses import dataclass

# A lookup that takes longer counts as unanswered. glibc's own first timeout is as long.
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
        """Long enough for every answer of the first fill to have expired."""
        return 0 if self.cold else self.ttl_s + 1

    @property
    def losses(self) -> list[float]:
        """One for each measured phase."""
        return [self.loss] if self.cold else [self.loss, 1]


@dataclass(frozen=True)
class Phase:
    loss: float
    times_ms: list[float]  # In the order of the calls; infinite for an unanswered one.
    upstream_rate: float
