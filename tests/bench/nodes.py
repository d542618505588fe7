"""Gives each server its own network and its own upstream, so that no server's setup slows the
packets of another server."""

import contextlib
import ctypes
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import rig

import upstream
from plan import CLIENT_CORE, CORES, SERVER_CORE, Plan
from servers import ADDRESS, Server, Tuning

T = TypeVar("T")


@dataclass(frozen=True)
class Node:
    plan: Plan
    name: str
    server: Server
    mock: upstream.Upstream
    network_fd: int
    started_at: float
    address: str = ADDRESS  # the address to which the clients send queries

    def enter(self) -> None:
        """Moves the calling thread to the clients' network. Programs that the thread starts
        afterwards run there too."""
        if ctypes.CDLL(None, use_errno=True).setns(self.network_fd, 0) != 0:
            raise OSError(ctypes.get_errno(), "cannot enter a network namespace")

    def confine_server(self) -> None:
        for pid in self.server.pids:
            for thread in os.listdir(f"/proc/{pid}/task"):
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(int(thread), [SERVER_CORE])


@contextlib.contextmanager
def pinned(*cores: int) -> Iterator[None]:
    """Programs that are started in this block stay on `cores`."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextlib.contextmanager
def start_each(setups: Sequence[tuple[Plan, str, Tuning]]) -> Iterator[list[Node]]:
    """Starts a node for each setup. The servers and their clients may use both cores, and lookups
    use a pod's search list."""
    with rig.sandbox(), pinned(*CORES), contextlib.ExitStack() as stack:
        rig.use_pod_resolv_conf()
        yield [_start_node(*setup, stack) for setup in setups]


def start(plan: Plan, kinds: Sequence[str],
          tuning: Tuning = Tuning()) -> contextlib.AbstractContextManager[list[Node]]:
    return start_each([(plan, kind, tuning) for kind in kinds])


def take_turns(nodes: Sequence[Node], measure: Callable[[Node], T]) -> dict[str, list[T]]:
    """Measures the nodes in turn, one round at a time, and returns each node's results. Taking
    turns spreads any drift in the machine's speed over all the servers."""
    rounds: dict[str, list[T]] = {node.name: [] for node in nodes}
    for turn in range(max((node.plan.rounds for node in nodes), default=0)):
        for node in reversed(nodes) if turn % 2 else nodes:
            node.enter()
            rounds[node.name].append(measure(node))
    return rounds


def _start_node(plan: Plan, kind: str, tuning: Tuning, stack: contextlib.ExitStack) -> Node:
    rig.unshare()
    rig.process.run("ip", "link", "set", "lo", "up")
    network = stack.enter_context(open("/proc/thread-self/ns/net"))
    with pinned(CLIENT_CORE):
        mock = stack.enter_context(upstream.run(plan.build))
    started_at = time.monotonic()
    server = stack.enter_context(Server(kind, plan.build, tuning))
    return Node(plan, kind, server, mock, network.fileno(), started_at)
