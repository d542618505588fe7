"""Runs node_service.js in a pod with one remedy, and sums up what it measured."""

import contextlib
import math
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import rig
from rig import programs

import storm
import upstream
from node_remedies import MODULES, Remedy
from servers import Server
from storm_report import percentile
from storm_types import PATIENCE_S, Storm

HERE = Path(__file__).resolve().parent
TIMER_LOG = Path("/run/lookups")  # This path is in the sandbox's own tmpfs.
READ_RATE = 50

# glibc asks only for the address families that an interface other than loopback has, so the pod
# needs such an interface.
POD_NETWORK = [
    "link add eth0 up type veth peer name eth1",
    "link set eth1 up",
    "address add 192.0.2.2/24 dev eth0",
    "address add 2001:db8::2/64 dev eth0 nodad",
    "route add local 10.0.0.0/8 dev lo",  # This covers the address of every host in zone.h.
]

# The start and duration of a piece of work, in milliseconds. The duration is None if the work never
# ended.
Span = tuple[float, float | None]


def split_lookups(lookups: Sequence[Span], log: str) -> dict[str, list[Span]]:
    """Splits each lookup's time into its wait for a thread and its execution, using the log that
    node_timer.c writes. Threads take lookups in the order of the calls, so the two lists match."""
    began_ms = sorted(map(float, re.findall(r"began (\S+)\n", log)))
    ran_ms = {float(at): float(ms) for at, ms in re.findall(r"ran (\S+) (\S+)\n", log)}
    if not began_ms:
        return {}
    return {
        "wait": [(called, began_ms[i] - called if i < len(began_ms) else None)
                 for i, (called, _) in enumerate(lookups)],
        "run": [(began, ran_ms.get(began)) for began in began_ms],
    }


def summarize(spans: dict[str, list[Span]], start_ms: float, end_ms: float) -> dict[str, float]:
    """Sums up the work that began in the period. Work that failed, or that took longer than
    PATIENCE_S, counts as taking an infinite time."""
    figures: dict[str, float] = {}
    for kind, each in spans.items():
        times_ms = [math.inf if ms is None or ms > PATIENCE_S * 1000 else ms
                    for at_ms, ms in each if start_ms <= at_ms < end_ms]
        figures[f"{kind}_count"] = len(times_ms)
        if times_ms:
            figures[f"{kind}_answered"] = 1 - times_ms.count(math.inf) / len(times_ms)
            figures[f"{kind}_p50_ms"] = percentile(times_ms, 0.5)
            figures[f"{kind}_p99_ms"] = percentile(times_ms, 0.99)
    return figures


def start_pod(stack: contextlib.ExitStack, build: Path, remedy: Remedy,
              load: Storm) -> upstream.Upstream:
    """Starts the servers that the service talks to, and fills the DNS cache if the remedy has a
    cache."""
    stack.enter_context(rig.sandbox())
    for command in POD_NETWORK:
        rig.process.run("ip", *command.split())
    hosts = stack.enter_context(rig.Process())
    hosts.start("node", HERE / "node_hosts.js", ready=lambda: "listening" in hosts.log)
    mock = stack.enter_context(upstream.run(build))
    mock.set(ttl=load.ttl_s, delay=load.delay_ms)
    if remedy.server:
        rig.use_pod_resolv_conf()
        server = stack.enter_context(Server(remedy.server, build, remedy.tuning))
        storm.fill_cache(server, load.names)
    else:
        rig.use_pod_resolv_conf(nameserver=upstream.ADDRESS)
    return mock


def measure(build: Path, remedy: Remedy, load: Storm,
            show: Callable[[str], None]) -> dict[str, float]:
    with contextlib.ExitStack() as stack:
        show("starting")
        mock = start_pod(stack, build, remedy, load)
        service = stack.enter_context(storm.run_application(
            remedy.threads, "node_service.js", stderr=stack.enter_context(TIMER_LOG.open("a")),
            env={"NODE_PATH": str(MODULES), **programs.preload(str(HERE / "node_timer.c"))},
            client=remedy.client, names=load.names, rate=load.rate, read_rate=READ_RATE,
            seconds=load.warm_up_s + load.phase_s, patience_s=PATIENCE_S))

        show("warming up")
        service.sleep_until(load.warm_up_s)
        mock.set(loss=load.loss, seed=load.seed)
        start_ms, queries = time.monotonic() * 1000, mock.queries()
        show("measuring")
        service.sleep_until(load.warm_up_s + load.phase_s)
        end_ms, queries = time.monotonic() * 1000, mock.queries() - queries

        show("waiting for late answers")
        spans = service.wait_for_report()
        spans |= split_lookups(spans["lookup"], TIMER_LOG.read_text())
    return summarize(spans, start_ms, end_ms) | {"upstream_rate": queries / load.phase_s}
