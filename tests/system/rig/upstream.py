"""An upstream that misbehaves on request, over UDP and TCP, and logs what it was asked."""

from __future__ import annotations

import asyncio
import contextlib
import random
import socket
import ssl
import struct
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Coroutine, Iterator

import dns.flags
import dns.message
import dns.rcode
import dns.rdatatype
from dns.message import Message

from .client import frame
from .process import PATIENCE_S
from .records import Records


@dataclass
class Fault:
    """What goes wrong with a reply."""

    delay_s: float = 0
    drop: int = 0              # ignore this many queries, then answer
    loss: float = 0            # ignore this share of UDP queries
    silent: bool = False
    rcode: str | None = None   # an empty reply with this code
    truncate: bool = False     # over UDP, an empty reply with TC
    reset: int = 0             # over TCP, reset the connection for this many queries
    close: bool = False        # over TCP, close the connection after the reply
    # Given the query and the right reply, returns all the messages to send instead.
    rewrite: Callable[[Message, Message], list[Message | bytes]] | None = None


@dataclass(frozen=True)
class Asked:
    """One query as it arrived."""

    name: str                  # lower case, without the final dot
    rdtype: str
    tcp: bool
    port: int
    at_s: float                # on time.monotonic()
    message: Message

    @property
    def is_probe(self) -> bool:
        """Whether neardnsd made this question up. Probes that repeat a client's question are not
        recognised."""
        return self.name == "id.server" or self.name.startswith("neardns-")


class Upstream(Records):
    """Serves its records from a thread until it is stopped. With a certificate, it speaks TLS in
    place of plain TCP."""

    def __init__(self, address: str = "127.0.0.10", port: int = 53,
                 certificate: Path | None = None) -> None:
        super().__init__()
        self.address = address
        self.endpoint = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
        self._faults: dict[str | None, Fault] = {}
        self._log: list[Asked] = []
        self._streams: set[asyncio.StreamWriter] = set()
        self._random = random.Random(0)
        self._errors: list[dict[str, Any]] = []

        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda _, error: self._errors.append(error))
        self._loop.run_until_complete(self._listen(port, certificate))
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def fault(self, name: str | None = None, **how: Any) -> None:
        """Sets the Fault for one name. Without a name, sets it for all names that have no Fault."""
        self._faults[name] = Fault(**how)

    def heal(self) -> None:
        self._faults.clear()

    def asked(self, name: str | None = None, rdtype: str | None = None) -> list[Asked]:
        """Returns the queries received so far, without probes. Each re-send is listed too."""
        self._call(self._catch_up())
        return [query for query in self._log if not query.is_probe
                and name in (None, query.name) and rdtype in (None, query.rdtype)]

    def probes(self) -> list[Asked]:
        self._call(self._catch_up())
        return [query for query in self._log if query.is_probe]

    def forget(self) -> None:
        """Empties the log of queries, which a long run would fill memory with."""
        self._log = []

    @contextlib.contextmanager
    def not_asked(self) -> Iterator[None]:
        """Fails if the block causes a query."""
        before = len(self.asked())
        yield
        extra = [f"{query.name} {query.rdtype}" for query in self.asked()[before:]]
        assert not extra, f"the upstream was asked for {extra}"

    def stop(self) -> None:
        """Closes the ports, so that the kernel refuses queries. May be called again."""
        if not self._loop.is_closed():
            self._call(self._close())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
            assert not self._errors, f"the scripted upstream failed: {self._errors}"

    def __enter__(self) -> Upstream:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _call(self, coroutine: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(PATIENCE_S)

    # The methods below run on the event loop's thread.

    async def _listen(self, port: int, certificate: Path | None) -> None:
        tls = None
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate)
        family, _, _, _, address = socket.getaddrinfo(self.address, port,
                                                      flags=socket.AI_NUMERICHOST)[0]
        self._udp = socket.socket(family, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        self._udp.bind(address)
        self._loop.add_reader(self._udp, self._read_datagrams)
        self._tcp = await asyncio.start_server(
            self._read_stream, sock=socket.create_server(address, family=family), ssl=tls)

    async def _close(self) -> None:
        self._loop.remove_reader(self._udp)
        self._udp.close()
        self._tcp.close()
        for stream in self._streams:
            stream.transport.abort()
        await asyncio.gather(*(asyncio.all_tasks() - {asyncio.current_task()}))

    async def _catch_up(self) -> None:
        self._read_datagrams()

    def _read_datagrams(self) -> None:
        while self._udp.fileno() >= 0:
            try:
                wire, peer = self._udp.recvfrom(65535)
            except BlockingIOError:
                return
            self._serve(wire, peer, None)

    async def _read_stream(self, reader: asyncio.StreamReader,
                           stream: asyncio.StreamWriter) -> None:
        self._streams.add(stream)
        stream.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(EOFError, OSError):
            while self._tcp.is_serving():
                wire = await reader.readexactly(int.from_bytes(await reader.readexactly(2), "big"))
                self._serve(wire, stream.get_extra_info("peername"), stream)
        self._streams.remove(stream)
        stream.close()

    def _serve(self, wire: bytes, peer: Any, stream: asyncio.StreamWriter | None) -> None:
        query = dns.message.from_wire(wire)
        question = query.question[0]
        name = question.name.to_text(omit_final_dot=True).lower()
        self._log.append(Asked(name, dns.rdatatype.to_text(question.rdtype), stream is not None,
                               peer[1], time.monotonic(), query))

        fault = self._faults.get(name) or self._faults.get(None) or Fault()
        if fault.drop:
            fault.drop -= 1
        elif stream and fault.reset:
            fault.reset -= 1
            _reset(stream)
        elif not fault.silent and (stream or self._random.random() >= fault.loss):
            replies = self._replies(query, fault, tcp=stream is not None)
            self._loop.call_later(self._delay_s(fault, stream), self._send, replies, peer, stream,
                                  fault.close)

    def _delay_s(self, fault: Fault, stream: asyncio.StreamWriter | None) -> float:
        return fault.delay_s

    def _replies(self, query: Message, fault: Fault, tcp: bool) -> list[bytes]:
        if fault.rcode:
            reply = dns.message.make_response(query, recursion_available=True)
            reply.set_rcode(dns.rcode.from_text(fault.rcode))
        else:
            reply = self.answer(query)

        messages: list[Message | bytes] = fault.rewrite(query, reply) if fault.rewrite else [reply]
        wires = [message if isinstance(message, bytes) else message.to_wire(max_size=65535)
                 for message in messages]
        if not tcp and (fault.truncate or any(len(w) > max(512, query.payload) for w in wires)):
            reply = dns.message.make_response(query, recursion_available=True)
            reply.flags |= dns.flags.TC
            return [reply.to_wire()]
        return wires

    def _send(self, replies: list[bytes], peer: Any, stream: asyncio.StreamWriter | None,
              close: bool) -> None:
        for reply in replies:
            if stream and not stream.is_closing():
                stream.write(frame(reply))
            elif not stream and self._udp.fileno() >= 0:
                self._udp.sendto(reply, peer)
        if stream and close:
            stream.close()


def _reset(stream: asyncio.StreamWriter) -> None:
    """Makes closing the connection send RST, by setting a linger time of 0."""
    stream.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER,
                                               struct.pack("ii", 1, 0))
    stream.transport.abort()
