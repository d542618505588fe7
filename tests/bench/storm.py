"""Runs a storm: a Node application in a pod calls dns.lookup() at a fixed rate, while the upstream
loses packets."""

import contextlib
import json
import math
import os
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

import rig

import upstream
from plan import Results
from servers import Server, ServerError, Tuning
from storm_report import print_method, print_results, summarize
from storm_types import PATIENCE_S, Phase, Storm


class Application:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdout
        self._output = process.stdout
        self._output.readline()
        self._start = time.monotonic()

    def sleep_until(self, seconds: float) -> None:
        time.sleep(max(0, self._start + seconds - time.monotonic()))

    def wait_for_report(self) -> Any:
        return json.loads(self._output.readline())

    def wait_for_times_ms(self) -> list[float]:
        return [math.inf if ms is None else ms for ms in self.wait_for_report()]


@contextlib.contextmanager
def run_application(threads: int = 4, script: str = "lookups.js", stderr: IO[str] | None = None,
                    env: Mapping[str, str] | None = None,
                    **settings: object) -> Iterator[Application]:
    """Runs a Node script, and passes `settings` to it. libuv lets only half of the pool's `threads`
    run getaddrinfo()."""
    command = [rig.process.find("node"), str(Path(__file__).with_name(script)),
               json.dumps(settings)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True,
                          env={"UV_THREADPOOL_SIZE": str(threads), **(env or {})}) as process:
        try:
            yield Application(process)
        finally:
            process.kill()


def fill_cache(server: Server, names: int) -> None:
    """Looks every name up once. It makes 64 lookups at a time, so that the first answers do not
    expire before the last have come."""
    with run_application(threads=128, names=names, fill=True, patience_s=60) as application:
        missing = application.wait_for_times_ms().count(math.inf)
    if missing:
        raise ServerError(
            f"{server.kind} left {missing} of {names} names unanswered, with no loss upstream")


def run_phases(storm: Storm, mock: upstream.Upstream) -> list[Phase]:
    """Runs the storm's phases. One Node process runs through all of them, so lookups that are
    queued in one phase delay the next phase."""
    starts_s = [storm.warm_up_s + i * storm.phase_s for i in range(len(storm.losses))]
    upstream_rates = []
    with run_application(names=storm.names, rate=storm.rate, patience_s=PATIENCE_S,
                         seconds=starts_s[-1] + storm.phase_s) as application:
        for loss, start_s in zip(storm.losses, starts_s):
            application.sleep_until(start_s)
            mock.set(loss=loss, seed=storm.seed)
            before = mock.queries()
            application.sleep_until(start_s + storm.phase_s)
            upstream_rates.append((mock.queries() - before) / storm.phase_s)
        times_ms = application.wait_for_times_ms()

    return [Phase(loss, times_ms[start_s * storm.rate:(start_s + storm.phase_s) * storm.rate], rate)
            for loss, start_s, rate in zip(storm.losses, starts_s, upstream_rates)]


def measure(build: Path, kind: str, storm: Storm) -> list[Phase]:
    with rig.sandbox(), upstream.run(build) as mock:
        rig.use_pod_resolv_conf()
        mock.set(ttl=storm.ttl_s, delay=storm.delay_ms, countdown=storm.countdown)
        with Server(kind, build, Tuning(outages=True, pods=True)) as server:
            if not storm.cold:
                fill_cache(server, storm.names)
            return run_phases(storm, mock)


def run(build: Path, storms: Mapping[str, tuple[Storm, Sequence[str]]], jobs: int) -> Results:
    """Runs each storm against the servers that are listed with it, and prints a table for each
    storm.

    Up to `jobs` servers are measured at once. Each server has its own namespaces, and its own core,
    which it shares only with its Node process and its upstream.
    """
    cores = sorted(os.sched_getaffinity(0))
    pool = ThreadPoolExecutor(min(jobs, len(cores)),
                              initializer=lambda: os.sched_setaffinity(0, [cores.pop()]))
    try:
        futures = {name: {kind: pool.submit(measure, build, kind, storm) for kind in kinds}
                   for name, (storm, kinds) in storms.items()}
        results = {}
        for name, (storm, _) in storms.items():
            print_method(storm)
            phases = {kind: future.result() for kind, future in futures[name].items()}
            print_results(storm, phases)
            for i, loss in enumerate(storm.losses):
                results[f"storm_{name}_loss_{loss:g}"] = {
                    kind: summarize(storm, each[i]) for kind, each in phases.items()}
        return results
    finally:
        pool.shutdown(cancel_futures=True)
