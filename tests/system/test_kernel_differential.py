"""For any packet, the kernel either gives the daemon's exact reply or passes the packet on."""

import select
import socket
import struct
from random import Random

import pytest

from rig import Connection, ask, query
from rig.generate import any_query, deserves_reply, dissect
from rig.kernel import heat, hits_during, nft, stats
from rig.process import wait_for

pytestmark = pytest.mark.usefixtures("kernel_cache")

QUERIES = 4000
DAEMON_ONLY_PORT = 5300  # translated to 53, so the kernel leaves it alone
SOL_UDP, UDP_SEGMENT, SO_NO_CHECK = 17, 103, 11

# The longest name that the kernel takes has 120 bytes.
LONG_NAMES = [f"{'x' * 60}.{'y' * size}.test" for size in (52, 53)]
RECORDS = [
    *(f"few.test. 600 A 192.0.2.{n}" for n in range(3)),
    *(f"few.test. 600 AAAA 2001:db8::{n}" for n in range(3)),
    *(f"sixteen.test. 600 A 192.0.2.{n}" for n in range(16)),
    *(f"many.test. 600 A 192.0.2.{n}" for n in range(40)),
    *(f"{name}. 600 A 192.0.2.1" for name in LONG_NAMES),
    "alias.test. 500 CNAME few.test.",
    "mail.test. 600 MX 10 in.mail.test.",
    f"text.test. 600 TXT {'t' * 243}",
    "az[`{_.test. 600 A 192.0.2.1",  # the characters next to the letters in ASCII have no case
    ". 600 NS a.test.",
]
QUESTIONS = [
    *((f"{name}.test", 1) for name in ["a", "few", "sixteen", "many", "alias", "none", "az[`{_",
                                       "az{@[_"]),
    *((name, 1) for name in LONG_NAMES),
    ("few.test", 28), ("a.test", 28), ("mail.test", 15), ("text.test", 16), (".", 2),
]


def exchange(client, wire):
    client.send(wire)
    return dissect(client.receive_wire())


@pytest.mark.parametrize("seed, server", [(1, "127.0.0.1"), (2, "::1")])
def test_generated_queries_get_the_daemons_reply(daemon, upstream, seed, server):
    def authentic(_, reply):
        reply.flags |= 0x0020
        return [reply]

    upstream.add(*RECORDS)
    upstream.fault("few.test", rewrite=authentic)
    nft(f"udp dport {DAEMON_ONLY_PORT} redirect to :53", hook="output", kind="nat")
    random = Random(seed)

    with Connection(server) as client, Connection(server, DAEMON_ONLY_PORT) as reference:
        heat(daemon, server=server)
        assert hits_during(daemon, lambda: exchange(reference, query("a.test")), 20) == 0

        for _ in range(QUERIES):
            wire = any_query(random, *random.choice(QUESTIONS))
            if not deserves_reply(wire):
                client.send(wire)  # a reply would be read as the next query's, and fail it
                continue

            before, got, after = (exchange(each, wire) for each in (reference, client, reference))
            assert got[:2] in (before[:2], after[:2]), wire.hex()
            for earlier, ttl, later in zip(before[2], got[2], after[2]):
                refreshed = later > earlier
                assert earlier >= ttl >= later or refreshed, wire.hex()

    print(f"the kernel answered {stats(daemon)['kernel_hits']} of {QUERIES}")
    assert stats(daemon)["kernel_hits"] > QUERIES / 4


ODD_SOCKETS = {
    "IP options": ("127.0.0.1", socket.IPPROTO_IP, socket.IP_OPTIONS, b"\1\1\1\0"),
    "no checksum": ("127.0.0.1", socket.SOL_SOCKET, SO_NO_CHECK, 1),
    "IPv6 options": ("::1", socket.IPPROTO_IPV6, socket.IPV6_DSTOPTS, b"\0\0\1\4\0\0\0\0"),
    "fragments": ("::1", socket.IPPROTO_IPV6, 24, 1280),  # IPV6_MTU
}


def padded_query(size):
    wire = query("a.test", payload=1232)
    return wire[:-2] + struct.pack("!HHH", size + 4, 12, size) + bytes(size)


@pytest.mark.parametrize("kind", ODD_SOCKETS)
def test_an_odd_packet_goes_on_to_the_daemon(daemon, kind):
    server, *option = ODD_SOCKETS[kind]
    expected = heat(daemon, server=server).addresses
    with Connection(server) as client:
        client.socket.setsockopt(*option)
        wire = padded_query(2000)

        def attempt():
            assert client.exchange(wire).addresses == expected
        assert hits_during(daemon, attempt, 5) == 0


def test_a_query_that_spans_pages_is_answered(daemon):
    heat(daemon)
    with Connection() as client:
        def attempt():
            assert client.exchange(padded_query(30000)).addresses == ["192.0.2.1"]
        wait_for(lambda: hits_during(daemon, attempt), "the kernel to answer")


def test_each_query_of_a_segmented_send_is_answered(daemon):
    heat(daemon)
    with Connection() as client:
        wires = [query("a.test") for _ in range(5)]
        client.socket.setsockopt(SOL_UDP, UDP_SEGMENT, len(wires[0]))
        client.send(b"".join(wires))
        assert [client.receive().wire[:2] for _ in wires] == [wire[:2] for wire in wires]


@pytest.mark.parametrize("longer_by, checksum, spare, answered", [
    pytest.param(0, 0, b"", True, id="plain"),
    pytest.param(0, 0, b"spare", True, id="bytes after the datagram"),
    pytest.param(0, 1, b"", False, id="wrong checksum"),
    pytest.param(1, 0, b"", False, id="cut off"),
    pytest.param(-30, 0, b"", False, id="shorter than its header"),
])
def test_a_raw_packet_is_left_to_the_kernels_own_checks(daemon, longer_by, checksum, spare,
                                                        answered):
    heat(daemon)
    wire = b"\0\1" + query("a.test")[2:]
    with Connection() as client, \
            socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_UDP) as raw:
        udp = struct.pack("!4H", client.socket.getsockname()[1], 53, 8 + len(wire) + longer_by,
                          checksum)
        assert hits_during(daemon, lambda: raw.sendto(udp + wire + spare, ("127.0.0.1", 0)), 3) == 0
        if answered:
            assert client.receive().addresses == ["192.0.2.1"]
        else:
            assert not select.select([client.socket], [], [], 0.2)[0]


@pytest.mark.parametrize("answered_by", ["kernel", "daemon"])
def test_the_last_second_of_a_lifetime_reads_one(daemon, upstream, answered_by):
    """Every hit on an answer with TTL 1 has less than a second left."""
    def hit():
        before = stats(daemon)
        assert ask("b.test", tcp=answered_by == "daemon").ttl == 1
        return stats(daemon)[counter] > before[counter]

    counter = "kernel_hits" if answered_by == "kernel" else "hits"
    upstream.add("b.test. 1 A 192.0.2.2")
    for _ in range(5):
        wait_for(hit, f"a hit in the {answered_by}")
