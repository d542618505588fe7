"""A DNS client for tests. It keeps the bytes of each reply, and never retries."""

from __future__ import annotations

import socket
from typing import Any

import dns.flags
import dns.message
import dns.rcode
import dns.rdatatype

from .process import PATIENCE_S


def query(name: str, rdtype: str = "A", *, flags: str = "RD", **options: Any) -> bytes:
    """Builds a query. The options are dnspython's: payload=1232 or want_dnssec=True adds EDNS."""
    message = dns.message.make_query(name, rdtype, **options)
    message.flags = dns.flags.Flag(dns.flags.from_text(flags))
    return message.to_wire()


def ask(name: str, rdtype: str = "A", *, server: str = "127.0.0.1", port: int = 53,
        tcp: bool = False, source: str | None = None, **options: Any) -> Reply:
    """Asks one question from a new socket. The options are those of query()."""
    with Connection(server, port, tcp=tcp, source=source) as connection:
        return connection.exchange(query(name, rdtype, **options))


def frame(wire: bytes) -> bytes:
    """Returns the message with the length prefix that it has on a TCP stream."""
    return len(wire).to_bytes(2, "big") + wire


class Reply:
    """A well-formed reply. Its records keep the order in which they were sent."""

    def __init__(self, wire: bytes) -> None:
        self.wire = wire
        self.message = dns.message.from_wire(wire, one_rr_per_rrset=True)
        self.rcode = dns.rcode.to_text(self.message.rcode())
        self.flags = set(dns.flags.to_text(self.message.flags).split())
        self.types = [dns.rdatatype.to_text(record.rdtype) for record in self.message.answer]
        self.data = [record[0].to_text() for record in self.message.answer]
        self.addresses = [data for rdtype, data in zip(self.types, self.data)
                          if rdtype in ("A", "AAAA")]

    @property
    def ttl(self) -> int:
        """How long a client may keep this: the least TTL of the answer, or else of the SOA."""
        return int(min(record.ttl for record in self.message.answer or self.message.authority))

    def __repr__(self) -> str:
        return self.message.to_text()


class Connection:
    """A UDP or TCP socket. It is connected, so it hears only the address that it asked."""

    def __init__(self, server: str = "127.0.0.1", port: int = 53, *, tcp: bool = False,
                 source: str | None = None, timeout_s: float = PATIENCE_S) -> None:
        self.tcp = tcp
        self.socket = socket.socket(socket.AF_INET6 if ":" in server else socket.AF_INET,
                                    socket.SOCK_STREAM if tcp else socket.SOCK_DGRAM)
        self.socket.settimeout(timeout_s)
        if tcp:
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if source:
            self.socket.bind((source, 0))
        self.socket.connect((server, port))

    def send(self, wire: bytes) -> None:
        self.socket.sendall(frame(wire) if self.tcp else wire)

    def receive_wire(self) -> bytes:
        """Raises EOFError if the server closed the stream, or TimeoutError."""
        if self.tcp:
            return self._read(int.from_bytes(self._read(2), "big"))
        return self.socket.recv(65535)

    def receive(self) -> Reply:
        return Reply(self.receive_wire())

    def exchange(self, wire: bytes) -> Reply:
        self.send(wire)
        reply = self.receive()
        assert dns.message.from_wire(wire).is_response(reply.message), f"not ours:\n{reply}"
        return reply

    def _read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := self.socket.recv(size - len(data))):
                raise EOFError("the server closed the connection")
            data += more
        return data

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()
