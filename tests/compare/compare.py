"""Runs the same lookups with no cache and through neardns, and fails if neardns does worse."""

import argparse
import contextlib
import multiprocessing
import shutil
import sys
import traceback
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import product
from multiprocessing.pool import AsyncResult, Pool
from typing import TypeVar

import rig

from cases import CASES
from clients import CLIENTS, WALKERS
from cluster import Cluster, Dns
from lab import Lab, Run
from real_servers import SOFTWARE
from setups import SETUPS
from verdict import Row, judge
from search_walks import WALKS

CHOICES: dict[str, Collection[str]] = {
    "groups": ("faults", "walks"), "cases": [*CASES, *WALKS], "setups": SETUPS,
    "upstreams": dict.fromkeys([*SOFTWARE, *(kind.value for kind in Dns)]),
    "clients": dict.fromkeys([*CLIENTS, *WALKERS]),
}
LINE = "{:<42}{:<10}{:<18}{:<18}{:<22}{}"

T = TypeVar("T")


@dataclass(frozen=True)
class Trial:
    case: str
    setup: str
    software: str
    clients: tuple[str, ...]


def picked(words: list[str], **names: str) -> bool:
    """Whether the words on the command line select all these names.

    If the words mention no name of a kind, such as no client, they select every name of that
    kind."""
    return all(name in words or not any(word in CHOICES[kind] for word in words)
               for kind, name in names.items())


def choose_faults(words: list[str]) -> Iterator[Trial]:
    for name, case in CASES.items():
        clients = tuple(client for client in case.clients if picked(words, clients=client))
        for setup in case.setups:
            # A cluster's DNS is CoreDNS.
            for software in ["coredns"] if SETUPS[setup].config else SOFTWARE:
                if clients and picked(words, groups="faults", cases=name, setups=setup,
                                      upstreams=software):
                    yield Trial(name, setup, software, clients)


def choose_walks(words: list[str]) -> Iterator[Trial]:
    for name, walk in WALKS.items():
        for setup, kind, client in product(("daemonset", "sidecar"), walk.servers, walk.clients):
            if picked(words, groups="walks", cases=name, setups=setup, upstreams=kind.value,
                      clients=client):
                yield Trial(name, setup, kind.value, (client,))


def play_fault(trial: Trial, cleanup: contextlib.ExitStack, cached: bool) -> Run:
    lab = Lab(trial.software, SETUPS[trial.setup], trial.clients, cleanup)
    CASES[trial.case].plan(lab)
    return lab.run(cached)


def play_walk(trial: Trial, cleanup: contextlib.ExitStack) -> list[Row]:
    cluster = Cluster(Dns(trial.software), SETUPS[trial.setup], cleanup)
    return list(WALKS[trial.case].play(cluster, *trial.clients))


def in_sandbox(play: Callable[..., T], trial: Trial, *args: object) -> T:
    """Plays the trial in a new sandbox. The calling process must not be used for anything else."""
    with rig.sandbox(), contextlib.ExitStack() as cleanup:
        result = play(trial, cleanup, *args)
    return result


def begin(pool: Pool, trial: Trial) -> Callable[[], list[Row]]:
    """Returns a function that waits for the trial's rows."""
    if trial.case in WALKS:
        rows: AsyncResult[list[Row]] = pool.apply_async(in_sandbox, (play_walk, trial))
        return rows.get
    runs: list[AsyncResult[Run]] = [pool.apply_async(in_sandbox, (play_fault, trial, cached))
                                    for cached in (False, True)]
    return lambda: list(judge(runs[0].get(), runs[1].get()))


def rows_of(wait: Callable[[], list[Row]]) -> list[Row]:
    try:
        return wait()
    except Exception:
        traceback.print_exc()
        return [Row("all", "", "", "a run broke off")]


def compare(trials: list[Trial], jobs: int, verbose: bool) -> int:
    """Prints the table, and returns how many trials failed."""
    for client in WALKERS.keys() & {client for trial in trials for client in trial.clients}:
        WALKERS[client]()  # Built once, for all the processes.
    failed = 0
    with multiprocessing.get_context("fork").Pool(jobs, maxtasksperchild=1) as pool:
        waits = [begin(pool, trial) for trial in trials]
        print(LINE.format("case", "upstream", "client", "control", "neardns", "").rstrip())
        for trial, wait in zip(trials, waits):
            case = trial.case if trial.setup == "host" else f"{trial.case} ({trial.setup})"
            rows = rows_of(wait)
            failed += any(row.failure for row in rows)
            for row in rows:
                print(LINE.format(case, trial.software, row.client, row.control, row.neardns,
                                  row.failure and f"FAIL: {row.failure}").rstrip(), flush=True)
                for example in row.examples if verbose else ():
                    print(f"    {example}")
    return failed


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./dev compare", description=__doc__,
        epilog="\n\n".join(f"{kind}:\n  " + "\n  ".join(names) for kind, names in CHOICES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="NAME",
                        help="run only this group, case, setup, upstream or client")
    parser.add_argument("--jobs", type=int, default=16, help="runs side by side (default: 16)")
    parser.add_argument("--verbose", action="store_true", help="list each lookup that did worse")
    args = parser.parse_args()

    for word in args.words:
        if not any(word in names for names in CHOICES.values()):
            parser.error(f"{word} is not one of the names that --help lists")
    trials = [*choose_faults(args.words), *choose_walks(args.words)]
    if not shutil.which("go") and any("go" in trial.clients for trial in trials):
        print("Skipping Go's resolver: go is not on PATH.", file=sys.stderr)
        trials = [trial for trial in trials if "go" not in trial.clients]
    if not trials:
        parser.error("no case has that combination")
    for software in {"coredns" if trial.case in WALKS else trial.software for trial in trials}:
        if not shutil.which(software):
            parser.error(f"{software} is not on PATH; install it, or name the other upstreams")

    failed = compare(trials, args.jobs, args.verbose)
    print(f"\n{failed} of {len(trials)} comparisons failed.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
