"""Clients that send heavy or steady traffic."""

from __future__ import annotations

import contextlib
import itertools
import select
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Iterable, Iterator

import dns.rcode

from .client import Connection, query
from .process import wait_for
from .wire import header

BATCH = 50  # a default socket buffer holds several of these
MARKER = query("localhost")


class Flood(Connection):
    """Sends queries as fast as the daemon reads them, and counts the replies by rcode."""

    def __init__(self, source: str | None = None) -> None:
        super().__init__(source=source)
        self.sent = 0
        self.rcodes: Counter[str] = Counter()

    def ask(self, names: Iterable[str]) -> None:
        self.send_all(map(_bare_query, names))

    def send_all(self, wires: Iterable[bytes]) -> None:
        """Returns once the daemon has read every query, answered or not."""
        wires = iter(wires)
        while batch := list(itertools.islice(wires, BATCH)):
            for wire in batch:
                self.send(wire)
            self.sent += len(batch)
            # The daemon answers the marker itself, after it has read the batch. The marker needs
            # its own socket, because the flood's socket overflows when thousands of queries fail
            # together.
            with Connection() as marker:
                marker.send(MARKER)
                marker.receive_wire()
            while select.select([self.socket], [], [], 0)[0]:
                self._count(self.receive_wire())

    def await_replies(self) -> None:
        while self.rcodes.total() < self.sent:
            self._count(self.receive_wire())

    def _count(self, wire: bytes) -> None:
        self.rcodes[dns.rcode.Rcode(wire[3] & 0x0f).name] += 1


def _bare_query(name: str) -> bytes:
    """Builds an A query by hand, because dnspython is slower at that than the daemon is at
    answering."""
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    return header() + labels + b"\0\0\1\0\1"


@contextlib.contextmanager
def steady_traffic(*checks: Callable[[int], None]) -> Iterator[None]:
    """Calls each check with 0, 1, 2 and so on, in its own thread, for as long as the block runs.

    Fails if any call fails."""
    stop = threading.Event()
    calls = [0] * len(checks)

    def repeat(which: int) -> None:
        while not stop.wait(0.002):
            checks[which](calls[which])
            calls[which] += 1

    with ThreadPoolExecutor(len(checks)) as pool:
        clients = [pool.submit(repeat, which) for which in range(len(checks))]

        def await_progress() -> None:
            before = calls.copy()
            wait_for(lambda: all(client.done() or now > then + 1
                                 for client, now, then in zip(clients, calls, before)), "traffic")

        try:
            await_progress()
            yield
            await_progress()
        finally:
            stop.set()
    for client in clients:
        client.result()
