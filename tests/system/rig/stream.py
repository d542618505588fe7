"""Sends queries at a fixed rate, each only once, and checks that every query is answered."""

from __future__ import annotations

import contextlib
import select
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Iterator

import dns.message
import dns.rdatatype
import dns.rrset
from dns.message import Message

from .client import Connection
from .process import PATIENCE_S, wait_for
from .upstream import Upstream
from .wire import header

HOT_NAMES = [f"hot{n}.test" for n in range(50)]
MISS_EVERY = 101  # a prime, so that misses fall on every client
MISS_DELAY_S = 0.06
TCP_CLIENTS = 4
TCP_EVERY = 10
NEW_CONNECTION_EVERY = 251

# Sending pauses while this many queries are unanswered, and then catches up. Otherwise a stall of
# the whole machine would end in a burst of replies that overflows the client's socket, which holds
# fewer than 200.
WINDOW = 100


def answer_everything(upstream: Upstream) -> None:
    """Gives every name an address for an hour, slowly enough that a stream has misses pending."""
    def rewrite(query: Message, _: Message) -> list[Message | bytes]:
        reply = dns.message.make_response(query, recursion_available=True)
        question = query.question[0]
        if question.rdtype == dns.rdatatype.A:
            reply.answer.append(dns.rrset.from_text(question.name, 3600, "IN", "A", "192.0.2.1"))
        return [reply]
    upstream.fault(delay_s=MISS_DELAY_S, rewrite=rewrite)


class Stream:
    """Sends mostly hits over UDP. Some queries are for new names, and some go over TCP, on both
    long-lived and new connections."""

    def __init__(self, per_second: int) -> None:
        self.per_second = per_second
        self.sent = 0
        self.new_names: list[str] = []
        self.longest_wait_s = 0.0
        self._unanswered: dict[tuple[Connection, int], tuple[str, float]] = {}
        self._udp = Connection()
        self._lasting = [Connection(tcp=True) for _ in range(TCP_CLIENTS)]
        self._brief: list[Connection] = []

    def run(self, stop: threading.Event) -> None:
        """Returns once every query that was due before `stop` has its answer."""
        began_s = heard_s = time.monotonic()
        due, stopped = 0, False
        while not stopped or self.sent < due or self._unanswered:
            if not stopped:
                stopped = stop.is_set()
                due = int((time.monotonic() - began_s) * self.per_second)
            while self.sent < due and len(self._unanswered) < WINDOW:
                self._send()
            if self._receive():
                heard_s = time.monotonic()
            assert time.monotonic() - heard_s < PATIENCE_S, f"lost {self._unanswered.values()}"

    def close(self) -> None:
        for client in self._udp, *self._lasting, *self._brief:
            client.socket.close()

    def _send(self) -> None:
        n = self.sent
        name = HOT_NAMES[n % len(HOT_NAMES)]
        if n % MISS_EVERY == 0:
            name = f"new{n}.test"
            self.new_names.append(name)

        client = self._udp
        if n % NEW_CONNECTION_EVERY == 0:
            client = Connection(tcp=True)
            self._brief.append(client)
        elif n % TCP_EVERY == 0:
            client = self._lasting[n // TCP_EVERY % TCP_CLIENTS]

        labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
        assert (client, n % 65536) not in self._unanswered, f"lost {self._unanswered.values()}"
        self._unanswered[client, n % 65536] = name, time.monotonic()
        client.send(header(n % 65536) + labels + b"\0\0\1\0\1")
        self.sent += 1

    def _receive(self) -> bool:
        clients = {client.socket: client for client in (self._udp, *self._lasting, *self._brief)}
        ready = select.select(list(clients), [], [], 0.002)[0]
        for client in (clients[sock] for sock in ready):
            wire = client.receive_wire()
            name, sent_s = self._unanswered.pop((client, int.from_bytes(wire[:2], "big")))
            assert wire.endswith(bytes([192, 0, 2, 1])), f"{name} got {wire!r}"
            self.longest_wait_s = max(self.longest_wait_s, time.monotonic() - sent_s)
            if client in self._brief:
                self._brief.remove(client)
                client.socket.close()
        return bool(ready)


@contextlib.contextmanager
def stream(per_second: int) -> Iterator[Stream]:
    """Sends queries while the block runs. Fails if a query is lost or a connection is closed."""
    stop = threading.Event()
    with contextlib.closing(Stream(per_second)) as queries, ThreadPoolExecutor(1) as pool:
        running = pool.submit(queries.run, stop)

        def await_progress() -> None:
            enough = queries.sent + WINDOW + MISS_EVERY
            wait_for(lambda: running.done() or queries.sent > enough, "queries", 2 * PATIENCE_S)

        try:
            await_progress()
            yield queries
            await_progress()
        finally:
            stop.set()
        running.result()
