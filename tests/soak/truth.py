"""Defines names whose data depends on the time, so that each answer shows when it was fetched."""

import ipaddress
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset
from dns.message import Message

import rig

HOT_ZONE = "hot.test"
HOT_NAMES = [f"n{n}.{HOT_ZONE}" for n in range(80)]

# The names in this domain are steps of search walks. They form groups that each have one witness,
# such as com0.prod.svc.cluster.local.
CLUSTER_DOMAIN = "cluster.local"
NAMESPACES = [f"{name}svc.{CLUSTER_DOMAIN}" for name in ("", "default.", "prod.")]
WALK_NAMES = [f"n{n}.com{n % 4}.prod.svc.{CLUSTER_DOMAIN}" for n in range(16)]
CLUSTER_TTL_S = 5
CLUSTER_VERSION_MS = 97_000

_START_S = time.monotonic()


def now_ms() -> int:
    return int((time.monotonic() - _START_S) * 1000)


@dataclass(frozen=True)
class Name:
    """A name whose data changes regularly. Each version of the data is identified by the time at
    which it began. An answer holds that time in the last bits of each address, and a denial holds
    it in the serial of its SOA record."""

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
        """How many addresses the name has. The largest answers need TCP."""
        return self._pick("count", *[1] * 20, *[4] * 9, 48)

    def exists(self, version: int) -> bool:
        """Whether the name exists in this version. Most names always exist, some never do, and some
        exist in every other version."""
        return bool(self._pick("exists", 1, 1, 0, version // self.version_ms % 2))

    def addresses(self, version: int) -> list[str]:
        prefix = 0x20010db8 << 96 | zlib.crc32(self.text.encode()) << 64
        return [str(ipaddress.IPv6Address(prefix | n << 32 | version))
                for n in range(self.address_count if self.exists(version) else 0)]

    def version_now(self) -> int:
        return now_ms() // self.version_ms * self.version_ms

    def version_in(self, reply: rig.Reply) -> int:
        if reply.addresses:
            return int(ipaddress.IPv6Address(reply.addresses[0])) & 0xffffffff
        return int(reply.message.authority[0][0].serial)

    def _pick(self, aspect: str, *choices: int) -> int:
        return choices[zlib.crc32(f"{aspect} {self.text}".encode()) % len(choices)]


class ClusterName(Name):
    """The names below com0 and com1 come to exist in every other version, together with their
    witness, as when a Service is created. No other name in the namespace ever exists."""

    @property
    def ttl_s(self) -> int:
        return CLUSTER_TTL_S

    @property
    def version_ms(self) -> int:
        return CLUSTER_VERSION_MS

    @property
    def address_count(self) -> int:
        return int(self.text in WALK_NAMES)

    def exists(self, version: int) -> bool:
        comes_and_goes = not {"com0", "com1"}.isdisjoint(self.text.split("."))
        return self.text in NAMESPACES or (comes_and_goes and version // self.version_ms % 2 == 1)

    def version_in(self, reply: rig.Reply) -> int:
        """Returns the version that the reply shows. A witness keeps an old denial fresh, so a
        denial counts as the latest version in which the name is denied."""
        if reply.addresses:
            return super().version_in(reply)
        version = self.version_now()
        return version - self.version_ms if self.exists(version) else version


def name_of(text: str) -> Name:
    return ClusterName(text) if text.endswith(CLUSTER_DOMAIN) else Name(text)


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
        name = name_of(owner.to_text(omit_final_dot=True).lower())
        version = name.version_now()
        addresses = name.addresses(version)
        if addresses and query.question[0].rdtype == dns.rdatatype.AAAA:
            reply.answer.append(dns.rrset.from_text(owner, name.ttl_s, "IN", "AAAA", *addresses))
            return reply

        reply.set_rcode(dns.rcode.NOERROR if name.exists(version) else dns.rcode.NXDOMAIN)
        reply.authority.append(
            dns.rrset.from_text(".", name.ttl_s, "IN", "SOA", f". . {version} 1 1 1 {name.ttl_s}"))
        return reply
