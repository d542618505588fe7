"""Names whose data follows from the time, so that each answer shows when it was fetched."""

import ipaddress
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import dns.message
import dns.rcode
import dns.rrset
from dns.message import Message

import rig

HOT_ZONE = "hot.test"
HOT_NAMES = [f"n{n}.{HOT_ZONE}" for n in range(80)]

_START_S = time.monotonic()


def now_ms() -> int:
    return int((time.monotonic() - _START_S) * 1000)


@dataclass(frozen=True)
class Name:
    """A version of its data is known by the time at which it began. That is in the last bits of
    each address, or in the serial of a denial's SOA."""

    text: str

    @property
    def is_hot(self) -> bool:
        return self.text.endswith(HOT_ZONE)

    @property
    def ttl_s(self) -> int:
        return self._pick("ttl", 1, 2, 5, 10, 30)

    @property
    def version_ms(self) -> int:
        """How long each version lasts."""
        return self._pick("version", 1, 1, 7_000, 61_000)

    @property
    def address_count(self) -> int:
        """The largest answers need TCP."""
        return self._pick("count", *[1] * 20, *[4] * 9, 48)

    def exists(self, version: int) -> bool:
        """Most names always do, some never, and some in every other version."""
        return bool(self._pick("exists", 1, 1, 0, version // self.version_ms % 2))

    def addresses(self, version: int) -> list[str]:
        prefix = 0x20010db8 << 96 | zlib.crc32(self.text.encode()) << 64
        return [str(ipaddress.IPv6Address(prefix | n << 32 | version))
                for n in range(self.address_count if self.exists(version) else 0)]

    def _pick(self, aspect: str, *choices: int) -> int:
        return choices[zlib.crc32(f"{aspect} {self.text}".encode()) % len(choices)]


def version_in(reply: rig.Reply) -> int:
    if reply.addresses:
        return int(ipaddress.IPv6Address(reply.addresses[0])) & 0xffffffff
    return int(reply.message.authority[0][0].serial)


class Server(rig.Upstream):
    def watch(self, beat: Callable[[], None]) -> None:
        """Has the server's thread call `beat` whenever it has a moment, a few times a second."""
        def repeat() -> None:
            beat()
            self._loop.call_later(0.04, repeat)
        self._loop.call_soon_threadsafe(repeat)

    def answer(self, query: Message) -> Message:
        reply = dns.message.make_response(query, recursion_available=True)
        owner = query.question[0].name
        name = Name(owner.to_text(omit_final_dot=True).lower())
        version = now_ms() // name.version_ms * name.version_ms
        if addresses := name.addresses(version):
            reply.answer.append(dns.rrset.from_text(owner, name.ttl_s, "IN", "AAAA", *addresses))
        else:
            reply.set_rcode(dns.rcode.NXDOMAIN)
            reply.authority.append(
                dns.rrset.from_text(".", name.ttl_s, "IN", "SOA", f". . {version} 1 1 1 3600"))
        return reply
