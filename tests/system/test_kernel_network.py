"""The kernel answers only a query that addresses, firewalls and NAT would let the daemon answer."""

import select
import socket
import time

import pytest

from rig import Connection, Reply, add_address, ask, query, wait_for
from rig.kernel import ADMITTED_S, heat, hits_during, nft, stats
from rig.process import PATIENCE_S

pytestmark = pytest.mark.usefixtures("kernel_cache")

# For each family: where the daemon listens, and another address of the host.
FAMILIES = {"ip": ("127.0.0.1", "127.0.0.2"), "ip6": ("::1", "fd00::2")}


@pytest.fixture(params=FAMILIES)
def family(request):
    add_address("fd00::2")
    return request.param


def is_answered(**options):
    """The kernel answers before send() returns, but the daemon needs a short wait."""
    with Connection(**options) as client:
        client.send(query("a.test"))
        return bool(select.select([client.socket], [], [], 0.2)[0])


def ask_unconnected(server):
    with socket.socket(socket.AF_INET6 if ":" in server else socket.AF_INET,
                       socket.SOCK_DGRAM) as client:
        client.settimeout(PATIENCE_S)
        client.sendto(query("a.test"), (server, 53))
        wire, sender = client.recvfrom(512)
    assert sender[:2] == (server, 53)
    return Reply(wire)


def assert_the_daemon_answers(daemon, server, **options):
    """Asserts that the kernel answers nothing, for long enough that the daemon tests the return
    path to the client again."""
    def both_kinds_of_client():
        assert ask("a.test", server=server, **options).addresses == ["192.0.2.1"]
        assert options or ask_unconnected(server).addresses == ["192.0.2.1"]
        time.sleep(0.1)

    assert hits_during(daemon, both_kinds_of_client, 25) == 0
    assert stats(daemon)["bad_queries"] == 0


@pytest.mark.parametrize("other_port", [False, True], ids=["address", "port"])
def test_another_server_gets_its_queries_untouched(daemon, family, other_port):
    ours, other = FAMILIES[family]
    address, port = (ours, 54) if other_port else (other, 53)
    heat(daemon, server=ours)

    with Connection(address, port, source=ours) as client, \
            socket.socket(client.socket.family, socket.SOCK_DGRAM) as server:
        server.settimeout(PATIENCE_S)
        server.bind((address, port))
        client.send(wire := query("a.test"))
        assert server.recv(512) == wire


def test_a_wildcard_is_answered_from_the_address_that_was_asked(start_daemon, upstream, family):
    daemon = start_daemon("--upstream", upstream.endpoint, "--listen=0.0.0.0:5300",
                          "--listen=[::]:5300")
    for server in FAMILIES[family]:
        assert heat(daemon, server=server, port=5300).addresses == ["192.0.2.1"]


def test_a_source_outside_the_access_list_is_not_answered(start_daemon, upstream):
    daemon = start_daemon("--upstream", upstream.endpoint, "--allow=127.0.0.1/32")
    heat(daemon)
    assert hits_during(daemon, lambda: is_answered(source="127.0.0.2"), 5) == 0
    wait_for(lambda: stats(daemon)["access_refusals"] == 5, "the refusals")


def test_a_source_that_the_firewall_drops_is_not_answered(daemon):
    nft("ip saddr 127.0.0.2 udp dport 53 drop", hook="input")
    heat(daemon)
    assert not any(is_answered(source="127.0.0.2") for _ in range(5))


def test_a_rule_that_tells_clients_apart_by_their_mark_holds(daemon):
    nft("meta mark 7 udp dport 53 drop", hook="input")
    heat(daemon)
    with Connection() as marked:
        marked.socket.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, 7)
        assert hits_during(daemon, lambda: marked.send(query("a.test")), 5) == 0


def test_a_new_firewall_rule_holds_within_seconds(daemon, family):
    ours, _ = FAMILIES[family]
    heat(daemon, server=ours)
    nft("udp dport 53 drop", hook="input")
    ends_s = time.monotonic() + ADMITTED_S + 0.1
    while time.monotonic() < ends_s:
        is_answered(server=ours)
        time.sleep(0.05)
    assert not any(is_answered(server=ours) for _ in range(5))


def test_it_answers_under_conntrack(daemon, family):
    ours, _ = FAMILIES[family]
    nft("ct state invalid drop", hook="input")
    heat(daemon, server=ours)
    wait_for(lambda: hits_during(daemon, lambda: ask_unconnected(ours)), "an unconnected client")


def test_a_firewall_that_accepts_only_established_replies_loses_none(daemon, family):
    nft("ct state established accept", "udp dport 53 accept", "meta l4proto udp drop", hook="input")
    assert_the_daemon_answers(daemon, FAMILIES[family][0])


def test_a_flow_with_dnat_gets_its_answer(daemon, family):
    ours, other = FAMILIES[family]
    nft(f"{family} daddr {other} dnat {family} to {ours}", hook="output", kind="nat")
    heat(daemon, server=ours)
    assert_the_daemon_answers(daemon, other, source=ours)
    assert_the_daemon_answers(daemon, other)


def test_a_flow_with_snat_gets_its_answer(daemon, family):
    ours, other = FAMILIES[family]
    nft(f"{family} saddr {other} snat {family} to {ours}", hook="postrouting", kind="nat")
    heat(daemon, server=ours)
    assert_the_daemon_answers(daemon, ours, source=other)


def test_where_every_flow_is_translated_the_daemon_answers(daemon, family):
    ours, _ = FAMILIES[family]
    low_port = "[::1]:1000-1023" if family == "ip6" else "127.0.0.1:1000-1023"
    nft(f"{family} daddr {ours} udp dport 53 snat {family} to {low_port}", hook="postrouting",
        kind="nat")
    with Connection(ours) as client:
        assert hits_during(daemon, lambda: client.exchange(query("a.test")), 20) == 0
    assert (stats(daemon)["queries"], stats(daemon)["bad_queries"]) == (20, 0)
