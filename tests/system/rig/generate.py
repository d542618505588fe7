"""Generates varied and sometimes damaged queries, and takes replies apart to compare them."""

import struct
from random import Random

from .wire import header

A, AAAA, OPT = 1, 28, 41
TC = 0x02
QUERY_FLAGS = [0x0100, 0x0020, 0x0010, 0x0040, 0x0080, 0x0200, 0x0400, 0x0003]


def any_query(random: Random, name: str, rdtype: int) -> bytes:
    spelling = bytes(random.choice(char.lower() + char.upper()).encode()[0] for char in name)
    labels = b"".join(bytes([len(label)]) + label for label in spelling.split(b".") if label)
    flags = sum(flag for flag in QUERY_FLAGS if random.random() < 0.4)
    opt = _any_opt(random) if random.random() < 0.6 else b""

    wire = header(random.getrandbits(16), flags, additional=int(bool(opt)))
    wire += labels + struct.pack("!BHH", 0, rdtype, 1) + opt
    return _damage(random, wire) if random.random() < 0.3 else wire


def _any_opt(random: Random) -> bytes:
    data = b""
    for _ in range(random.choice([0, 0, 1, 1, 2])):
        value = random.randbytes(random.choice([0, 1, 8, 40, 600]))
        data += struct.pack("!HH", random.choice([3, 8, 10, 12, 15, 65001]), len(value)) + value
    return struct.pack("!BHHBBHH", 0, OPT, random.choice([0, 100, 512, 1232, 4096, 65535]),
                       random.choice([0, 0, 0, 7]), random.choice([0] * 9 + [1]),
                       random.choice([0, 0x8000, 0x7fff, 0xffff]), len(data)) + data


def _damage(random: Random, wire: bytes) -> bytes:
    at = random.randrange(len(wire))
    return random.choice([
        wire[:at],
        wire + random.randbytes(random.randint(1, 12)),
        wire[:at] + bytes([wire[at] ^ 1 << random.randrange(8)]) + wire[at + 1:],
        wire[:at] + b"\xc0\x0c" + wire[at + 2:],
    ])


def deserves_reply(wire: bytes) -> bool:
    return len(wire) >= 12 and not wire[2] & 0x80


def dissect(reply: bytes) -> tuple[bytes, list[bytes], list[int]]:
    """Returns the reply with TTLs and addresses blanked, the sorted addresses, and the TTLs."""
    questions, *counts = struct.unpack_from("!4H", reply, 4)
    rest, addresses, ttls = bytearray(reply), [], []
    at = _skip_name(reply, 12) + 4 if questions else 12

    for _ in range(sum(counts)):
        at = _skip_name(reply, at) + 10
        rdtype, _, ttl, size = struct.unpack_from("!HHIH", reply, at - 10)
        if rdtype != OPT:
            ttls.append(ttl)
            rest[at - 6:at - 2] = bytes(4)
        if rdtype in (A, AAAA):
            addresses.append(reply[at:at + size])
            rest[at:at + size] = bytes(size)
        at += size
    # Rotation decides which addresses a truncated reply has room for.
    return bytes(rest), [] if reply[2] & TC else sorted(addresses), ttls


def _skip_name(wire: bytes, at: int) -> int:
    while 0 < wire[at] < 0xc0:
        at += 1 + wire[at]
    return at + (2 if wire[at] else 1)
