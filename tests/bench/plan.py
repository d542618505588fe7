"""Defines what a benchmark run is asked to measure, and the types of its results."""

import os
from dataclasses import dataclass
from pathlib import Path

from servers import ECHO

CORES = sorted(os.sched_getaffinity(0))[:2]
CLIENT_CORE, SERVER_CORE = CORES[0], CORES[-1]

Figures = dict[str, dict[str, float]]  # Keyed by the server's name, and then by the figure's name.
Results = dict[str, Figures]  # Keyed by the measurement's name.


@dataclass(frozen=True)
class Plan:
    build: Path
    servers: list[str]
    names: int = 10_000
    many_names: int = 1_000_000
    rounds: int = 3
    round_s: float = 1
    # An earlier build, against which the cost of the history is measured.
    baseline: Path | None = None
    gso: bool = False
    targets_only: bool = False

    @property
    def caches(self) -> list[str]:
        return [kind for kind in self.servers if kind != ECHO]

    def program(self, name: str) -> str:
        return str(self.build / "tests/bench" / name)
