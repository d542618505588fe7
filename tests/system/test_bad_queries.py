"""Malformed and unsupported queries are rejected, and do not harm the daemon."""

import random

import dns.rcode
import pytest

from rig import Connection, ask, query
from rig.wire import header

pytestmark = pytest.mark.usefixtures("daemon")

A_IN = b"\0\1\0\1"
QUESTION = b"\1a\4test\0" + A_IN
OPT = b"\0\0\x29\x04\xd0" + bytes(6)

REJECTED = {
    "no question": (header(questions=0), "FORMERR"),
    "two questions": (header(questions=2) + QUESTION * 2, "FORMERR"),
    "cut question": (header() + QUESTION[:-2], "FORMERR"),
    "pointer loop": (header() + b"\xc0\x0c" + A_IN, "FORMERR"),
    "long label": (header() + b"\x40" + b"a" * 64 + b"\0" + A_IN, "FORMERR"),
    "long name": (header() + b"\1a" * 128 + b"\0" + A_IN, "FORMERR"),
    "two OPTs": (header(additional=2) + QUESTION + OPT * 2, "FORMERR"),
    "cut OPT": (header(additional=1) + QUESTION + OPT[:-3], "FORMERR"),
    "STATUS": (header(flags=2 << 11) + QUESTION, "NOTIMP"),
    "NOTIFY": (header(flags=4 << 11) + QUESTION, "NOTIMP"),
    "UPDATE": (header(flags=5 << 11) + QUESTION, "NOTIMP"),
    "AXFR": (header() + b"\4test\0\0\xfc\0\1", "REFUSED"),
    "IXFR": (header() + b"\4test\0\0\xfb\0\1", "REFUSED"),
}


@pytest.mark.parametrize("case", REJECTED)
def test_a_bad_query_gets_its_error(upstream, case, tcp):
    wire, rcode = REJECTED[case]
    with upstream.not_asked(), Connection(tcp=tcp) as client:
        client.send(wire)
        reply = client.receive_wire()
    assert reply[:2] == wire[:2]
    assert reply[2] & 0xf8 == 0x80 | wire[2] & 0x78, "QR and the query's opcode"
    assert dns.rcode.to_text(reply[3] & 0x0f) == rcode


@pytest.mark.parametrize("wire", [b"", header()[:11], header(flags=0x8180) + QUESTION],
                         ids=["empty", "cut header", "a reply"])
def test_what_is_not_a_query_gets_silence(wire):
    with Connection() as client:
        client.send(wire)
        # A reply to the first message would be received before this one.
        assert client.exchange(query("a.test")).addresses == ["192.0.2.1"]


def test_mangled_queries_leave_the_daemon_serving():
    chance = random.Random(1)
    with Connection() as client:
        for _ in range(40):
            for _ in range(50):
                wire = bytearray(header(additional=1) + b"\1a\7invalid\0" + A_IN + OPT)
                for at in chance.sample(range(len(wire)), 3):
                    wire[at] = chance.randrange(256)
                client.send(bytes(wire[:chance.randrange(10, 2 * len(wire))]))
            assert ask("a.test").addresses == ["192.0.2.1"]
