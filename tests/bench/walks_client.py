"""Walks the search list for many lookups at once, as glibc would, and checks every reply."""

import functools
import itertools
import select
import socket
import struct
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from dns.rcode import NOERROR, NXDOMAIN
from dns.rdatatype import AAAA, A
from rig import wire

from servers import ADDRESS
from walks_traffic import Lookup

PATIENCE_S = 5  # glibc's first timeout.
FIRST_ADDRESS = 10 << 24
SO_TIMESTAMPNS = 35
HEADER = struct.Struct("!6H")
TIMESPEC = struct.Struct("ll")


@dataclass
class Walk:
    """A lookup under way, and then its outcome."""

    lookup: Lookup
    steps: list[str]  # The names that are still to be asked for, with the current name first.
    late_ms: float  # How long after its planned time the lookup started.
    sent_ns: int = 0
    awaited: list[int] = field(default_factory=list)  # The types not yet answered in this step.
    time_ms: float = 0
    wrong: bool = False


@functools.cache
def encode_question(name: str, rdtype: int) -> bytes:
    labels = (bytes([len(label)]) + label for label in name.encode().split(b"."))
    return b"".join(labels) + struct.pack("!BHH", 0, rdtype, 1)


def is_right(walk: Walk, rdtype: int, reply: bytes) -> bool:
    _, flags, _, answers, _, _ = HEADER.unpack_from(reply)
    outcome = (flags & 0xf, answers)
    if not reply.startswith(encode_question(walk.steps[0], rdtype), HEADER.size):
        return False
    if len(walk.steps) > 1:
        return outcome == (NXDOMAIN, 0)
    if rdtype == AAAA:
        return outcome == (NOERROR, 0)
    address = struct.pack("!I", FIRST_ADDRESS + walk.lookup.callee.number)
    return outcome == (NOERROR, 1) and reply.endswith(address)


class Client:
    """Plays lookups against one server. It uses the kernel's timestamp of each reply, so the
    measured times do not include this process's wait for a CPU."""

    def __init__(self, udp: socket.socket) -> None:
        udp.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        udp.connect((ADDRESS, 53))
        self._udp = udp
        self._ids = itertools.cycle(range(1 << 16))
        self._pending: dict[int, tuple[Walk, int]] = {}
        self._start = time.monotonic()

    def play(self, lookups: Iterable[Lookup]) -> list[Walk]:
        """Starts each lookup at its planned time. The last walks are still under way when this
        returns."""
        walks = []
        for lookup in lookups:
            while (wait_s := self._start + lookup.at_s - time.monotonic()) > 0:
                self._receive(wait_s)
            walks.append(Walk(lookup, lookup.steps(), late_ms=-wait_s * 1000))
            self._send_step(walks[-1])
            while self._receive(0):
                pass
        return walks

    def finish(self) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while self._pending and (wait_s := deadline - time.monotonic()) > 0:
            self._receive(wait_s)

    def _send_step(self, walk: Walk) -> None:
        walk.awaited = [A, AAAA]
        for rdtype in walk.awaited:
            query_id = next(self._ids)
            self._pending[query_id] = walk, rdtype
            walk.sent_ns = time.time_ns()
            self._udp.send(wire.header(query_id) + encode_question(walk.steps[0], rdtype))

    def _receive(self, wait_s: float) -> bool:
        """Takes one reply. Returns false if none came in time."""
        if not select.select([self._udp], [], [], wait_s)[0]:
            return False
        reply, [(_, _, stamp)], _, _ = self._udp.recvmsg(512, socket.CMSG_SPACE(TIMESPEC.size))
        if query := self._pending.pop(int.from_bytes(reply[:2], "big"), None):
            seconds, nanoseconds = TIMESPEC.unpack(stamp)
            self._advance(*query, reply, seconds * 10**9 + nanoseconds)
        return True

    def _advance(self, walk: Walk, rdtype: int, reply: bytes, arrived_ns: int) -> None:
        walk.wrong |= not is_right(walk, rdtype, reply)
        walk.awaited.remove(rdtype)
        if walk.awaited:
            return
        walk.time_ms += max(0, arrived_ns - walk.sent_ns) / 1e6
        del walk.steps[0]
        if walk.steps:
            self._send_step(walk)
