"""Cache hits a second, with the server on one core and the load on another."""

import contextlib
import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import rig

import upstream
from servers import Server, ServerError
from table import print_heading, print_table

FILL_TIMEOUT_S = 60


@dataclass(frozen=True)
class Workload:
    names: int = 10_000
    rounds: int = 5
    round_s: int = 2
    gso: bool = False


@dataclass(frozen=True)
class Round:
    seconds: float
    right: int
    wrong: int
    lost: int
    cpu_s: float
    upstream_queries: int

    @property
    def rate(self) -> float:
        return self.right / self.seconds


class Load:
    def __init__(self, build: Path, workload: Workload, mock: upstream.Upstream) -> None:
        self._program = build / "tests/bench/bench-load"
        self._workload = workload
        self._mock = mock

    def fill(self, server: Server) -> None:
        result = self._run(server, FILL_TIMEOUT_S, "--fill")
        if result.right != self._workload.names:
            raise ServerError(
                f"{server.kind} answered {result.right} of {self._workload.names} names rightly, "
                f"and {result.wrong} wrongly")

    def measure(self, server: Server) -> Round:
        return self._run(server, self._workload.round_s, *(["--gso"] if self._workload.gso else []))

    def _run(self, server: Server, seconds: float, *flags: str) -> Round:
        command = [str(self._program), f"--names={self._workload.names}", f"--seconds={seconds}",
                   *flags, *(["--echo"] if server.kind == "echo" else []), server.address]
        cpu_s, queries = server.cpu_s(), self._mock.queries()
        output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        return Round(**json.loads(output), cpu_s=server.cpu_s() - cpu_s,
                     upstream_queries=self._mock.queries() - queries)


@contextlib.contextmanager
def pinned(core: int) -> Iterator[None]:
    """Programs that are started in this block stay on `core`."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [core])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def measure(build: Path, kinds: Sequence[str], workload: Workload) -> dict[str, list[Round]]:
    cores = sorted(os.sched_getaffinity(0))
    rounds: dict[str, list[Round]] = {kind: [] for kind in kinds}
    with rig.sandbox(), contextlib.ExitStack() as stack:
        load = Load(build, workload, stack.enter_context(upstream.run(build)))
        with pinned(cores[-1]):
            running = [stack.enter_context(Server(kind, build, f"127.0.2.{i}"))
                       for i, kind in enumerate(kinds, start=1)]

        stack.enter_context(pinned(cores[0]))
        for server in running:
            load.fill(server)

        # Taking turns spreads any drift in the machine's speed over all the servers.
        for _ in range(workload.rounds):
            for server in running:
                rounds[server.kind].append(load.measure(server))
    return rounds


def format_row(kind: str, rounds: Sequence[Round], best_peer_rate: float) -> list[str]:
    rates = [each.rate for each in rounds]
    return [
        kind,
        f"{median(rates):,.0f}",
        f"{min(rates):,.0f} to {max(rates):,.0f}",
        f"{median(rates) / best_peer_rate:.2f}" if best_peer_rate else "-",
        f"{median(each.cpu_s / max(each.right, 1) for each in rounds) * 1e6:.2f}",
        f"{median(each.cpu_s / each.seconds for each in rounds):.0%}",
        str(sum(each.wrong for each in rounds)),
        str(sum(each.lost for each in rounds)),
        f"{max(each.upstream_queries / max(each.right, 1) for each in rounds):.2%}",
    ]


def run(build: Path, kinds: Sequence[str], workload: Workload) -> bool:
    """Prints the table. Returns whether every answer was right."""
    print_heading(
        "Cache hits",
        f"{workload.names:,} cached names, asked at random over UDP; every reply is checked. The "
        f"median of {workload.rounds} interleaved rounds of {workload.round_s} s. Each server "
        "has one core and the load has another. A server that is not near 100% busy was held "
        "back by the load or by other work. The echo only sends each query back.")

    results = measure(build, kinds, workload)
    best_peer_rate = max((median(each.rate for each in rounds) for kind, rounds in results.items()
                          if kind not in ("neardns", "echo")), default=0)
    print_table(
        ["server", "hits/s", "range", "x best peer", "CPU us/hit", "busy", "wrong", "lost",
         "missed"],
        [format_row(kind, rounds, best_peer_rate) for kind, rounds in results.items()])
    return not any(each.wrong for rounds in results.values() for each in rounds)
