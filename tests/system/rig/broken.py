"""Broken upstreams and a blocked log, for trouble that the Fault in upstream.py cannot describe."""

from __future__ import annotations

import asyncio
import contextlib
import os
import select
import socket
import threading
import time
from typing import Any, Literal

from .daemon import Daemon
from .upstream import Fault, Upstream


class FailingUpstream:
    """A UDP server that gives SERVFAIL or no reply. It parses nothing, so it keeps up with a
    flood.

    With replies_to="probes" it acts like a forwarder whose own upstream is dead: it replies to
    probes, but to no client's question."""

    def __init__(self, address: str, replies_to: Literal["nothing", "probes", "all"]) -> None:
        self.endpoint = f"{address}:53"
        self._replies_to = replies_to
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        self._socket.bind((address, 53))
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        while self._replies_to != "nothing" and not self._stop.is_set():
            if not select.select([self._socket], [], [], 0.05)[0]:
                continue
            wire, peer = self._socket.recvfrom(512)
            if self._replies_to == "all" or b"neardns-" in wire or b"\2id\6server" in wire:
                self._socket.sendto(wire[:2] + b"\x81\x82" + wire[4:], peer)

    def __enter__(self) -> FailingUpstream:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        self._socket.close()


class ReplacedUpstream(Upstream):
    """A server behind NAT whose pod was replaced. Existing flows still go to the deleted pod."""

    _orphans: frozenset[tuple[bool, int]] = frozenset()

    def orphan_flows(self) -> None:
        """Ignores, from now on, every connection and source port seen so far."""
        self._orphans = frozenset((query.tcp, query.port) for query in self._log)

    def heal(self) -> None:
        self._orphans = frozenset()
        super().heal()

    def _serve(self, wire: bytes, peer: Any, stream: asyncio.StreamWriter | None) -> None:
        if (stream is not None, peer[1]) not in self._orphans:
            super()._serve(wire, peer, stream)


class InOrderUpstream(Upstream):
    """Works on one query of a connection at a time, as CoreDNS does."""

    def __init__(self, *args: Any) -> None:
        self._busy_until_s: dict[asyncio.StreamWriter, float] = {}
        super().__init__(*args)

    def _delay_s(self, fault: Fault, stream: asyncio.StreamWriter | None) -> float:
        if not stream:
            return fault.delay_s
        now_s = time.monotonic()
        # The extra millisecond keeps the loop from reordering replies that are due together.
        done_s = max(now_s, self._busy_until_s.get(stream, 0) + 0.001) + fault.delay_s
        self._busy_until_s[stream] = done_s
        return done_s - now_s


class CloggedDaemon(Daemon):
    """A daemon whose stderr is a pipe that is full from the start, until `log` is read."""

    def start(self, *args: Any, **options: Any) -> None:
        os.mkfifo(self.folder / "log")
        self._pipe = os.open(self.folder / "log", os.O_RDWR | os.O_NONBLOCK)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(self._pipe, bytes(select.PIPE_BUF))
        super().start(*args, **options)

    @property
    def log(self) -> str:
        with contextlib.suppress(BlockingIOError):
            while not self.stopped:
                self._log += os.read(self._pipe, 1 << 16).strip(b"\0").decode(errors="replace")
        return self._log

    def __exit__(self, *_: object) -> None:
        with open(self._pipe, "rb"):
            self.stop()
