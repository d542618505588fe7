"""How soon a miss is answered when packets are lost, and servers die and come back."""

import itertools
import math
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig import Clock, Connection, add_address, ask, query, wait_for
from rig.broken import ReplacedUpstream
from rig.kernel import nft
from rig.process import run
from rig.timing import ZONES, forward_zones, outcome, time_to, within

FIRST, SECOND = "192.0.2.1", "192.0.2.2"

# This is sooner than any of the daemon's timers could fire.
AT_ONCE_S = 0.05


@pytest.fixture
def first(upstream):
    upstream.add(*(f"{zone}. 300 A {FIRST}" for zone in ZONES))
    return upstream


@pytest.fixture
def second(start_upstream):
    server = start_upstream("127.0.0.20")
    server.add(*(f"{name}. 300 A {SECOND}" for name in ["a.test", *ZONES]))
    return server


def warm_up(zone, queries=10):
    """Lets the daemon learn that the zone's server is quick."""
    for n in range(queries):
        ask(f"warm{n}.{zone}")


def time_together(names, expected="NXDOMAIN"):
    """Sends all the queries, then returns the time until the last reply."""
    start = time.monotonic()
    with Connection() as client:
        for name in names:
            client.send(query(name))
        rcodes = {client.receive().rcode for _ in names}
    assert rcodes == {expected}
    return time.monotonic() - start


def test_busy_upstream_sockets_are_replaced_within_a_minute(start_daemon, upstream, tmp_path):
    def flows_of_a_burst():
        before = len(upstream.asked())
        for n in itertools.islice(serial, 10):
            ask(f"n{n}.udp.test")
            ask(f"n{n}.tcp.test")
        return {(asked.tcp, asked.port) for asked in upstream.asked()[before:]}

    # These queries are too few to make the daemon replace a socket, and too frequent to let it
    # idle.
    def every_old_flow_has_ended():
        time.sleep(0.5)
        recent.append(flows_of_a_burst())
        return not any(old & flows for flows in recent[-4:])

    (tmp_path / "neardns.conf").write_text(
        f'zone "tcp.test" {{\n upstream = {{"{upstream.endpoint}"}}\n tcp = true\n}}\n')
    start_daemon("--config", tmp_path / "neardns.conf", "--upstream", upstream.endpoint)
    serial = itertools.count()
    old = flows_of_a_burst()
    recent = [old]
    assert {tcp for tcp, _ in old} == {False, True}
    wait_for(every_old_flow_has_ended, "new sockets", timeout_s=60)


def test_one_lost_packet_costs_under_half_a_second(start_daemon, first):
    def attempt(zone):
        first.fault(zone, drop=1)
        return time_to(FIRST, zone)

    start_daemon(*forward_zones(first))
    within(0.5, attempt)


def test_a_lost_packet_is_sent_again_after_a_suspend(start_daemon, first, tmp_path):
    clock = Clock(tmp_path)
    start_daemon("--upstream", first.endpoint, env=clock.env)
    # The daemon goes to sleep with nothing to do until a refresh, minutes away.
    ask("a.test")
    ask("a.test")
    time.sleep(0.5)
    clock.suspend(600)

    first.fault("b.test", drop=1)
    with Connection() as client:
        client.socket.settimeout(5)
        assert client.exchange(query("b.test")).rcode == "NXDOMAIN"


def test_a_and_aaaa_with_one_id_are_both_answered_despite_a_lost_packet(daemon, first):
    def attempt(name):
        first.add(f"{name}. 300 AAAA 2001:db8::1")
        first.fault(name, drop=1)
        start = time.monotonic()
        with Connection() as client:
            client.send(query(name, "A", id=7))
            client.send(query(name, "AAAA", id=7))
            replies = [client.receive(), client.receive()]
        assert {(reply.message.id, *reply.addresses) for reply in replies} == {
            (7, FIRST), (7, "2001:db8::1")}
        return time.monotonic() - start

    within(1, attempt)


def test_with_a_fifth_of_packets_lost_99_percent_of_misses_take_under_a_second(daemon, upstream):
    def percentile_99(zone):
        with ThreadPoolExecutor(10) as clients:
            times_s = clients.map(lambda n: time_to("NXDOMAIN", f"n{n}.{zone}"), range(500))
        return sorted(times_s)[494]

    upstream.fault(loss=0.2)
    within(1, percentile_99)
    assert daemon.stats()["upstream_resends"] > 50


def test_a_slow_name_is_heard_and_does_not_cause_a_failover(start_daemon, first, second):
    def attempt(zone):
        warm_up(zone)
        first.fault(zone, delay_s=0.8)
        return time_to(FIRST, zone, if_late=(SECOND, 0.4))

    start_daemon(*forward_zones(first, second))
    within(1.1, attempt)


def test_a_dead_first_upstream_delays_only_the_first_miss(start_daemon, first, second):
    start_daemon(*forward_zones(first, second))
    first.fault(silent=True)
    within(0.5, lambda zone: time_to(SECOND, zone))
    assert statistics.median(time_to("NXDOMAIN", f"n{n}.{ZONES[0]}") for n in range(100)) < 0.05


def test_a_refused_packet_means_the_next_upstream_at_once(start_daemon, first, second):
    start_daemon(*forward_zones(first, second))
    first.stop()
    within(AT_ONCE_S, lambda zone: time_to(SECOND, zone))


def test_a_query_outlasts_a_restart_of_the_only_upstream(start_daemon, start_upstream, second):
    daemon = start_daemon(f"--upstream={second.endpoint}")
    second.stop()
    with Connection() as client:
        client.send(query("a.test"))
        wait_for(lambda: daemon.stats()["upstream_errors"] >= 6, "every socket to be refused")
        start_upstream("127.0.0.20")
        assert client.receive().rcode == "NXDOMAIN"


@pytest.mark.parametrize("rcode, expected", [("SERVFAIL", SECOND), ("REFUSED", SECOND),
                                             ("NXDOMAIN", "NXDOMAIN")])
def test_an_error_leads_to_the_next_upstream_and_a_denial_is_final(start_daemon, first, second,
                                                                   rcode, expected):
    start_daemon(*forward_zones(first, second))
    first.fault(rcode=rcode)
    within(AT_ONCE_S, lambda zone: time_to(expected, zone))


def test_a_proven_outage_fails_queries_quickly_and_ends_with_the_first_reply(start_daemon, first,
                                                                             second):
    daemon = start_daemon("--upstream", first.endpoint, "--upstream", second.endpoint)
    first.fault(silent=True)
    assert outcome("a.test") == SECOND
    second.stop()
    assert outcome("b.test") == "REFUSED"
    daemon.await_log("is down", times=2)
    within(0.2, lambda zone: time_to("REFUSED", zone))

    first.heal()
    daemon.await_log("recovered")
    assert outcome(ZONES[0]) == FIRST


def test_a_tcp_zone_sends_no_datagram_while_it_has_a_free_connection(start_daemon, first, tmp_path):
    def attempt(zone):
        with start_daemon("--config", tmp_path / "neardns.conf", "--upstream", first.endpoint):
            first.forget()
            taken_s = time_together([f"n{n}.{zone}" for n in range(4)])
        # A stall of the machine causes a re-send, which uses UDP because every connection is busy.
        assert all(asked.tcp for asked in first.asked()) or taken_s >= 0.1
        return taken_s

    (tmp_path / "neardns.conf").write_text("tcp = true\n")
    within(0.1, attempt)


def test_a_burst_in_a_tcp_zone_is_quick_on_few_connections(start_daemon, first, tmp_path):
    def attempt(zone):
        names = [f"n{n}.{zone}" for n in range(40)]
        taken_s = time_together(names)
        ports = {asked.port for asked in first.asked() if asked.tcp and asked.name in names}
        return taken_s if len(ports) <= 4 else math.inf

    (tmp_path / "neardns.conf").write_text(
        f'zone "test" {{\n upstream = {{"{first.endpoint}"}}\n tcp = true\n}}\n')
    start_daemon("--config", tmp_path / "neardns.conf")
    # If the queries were answered one after another, even on four connections, they would take 0.5
    # s.
    first.fault(delay_s=0.05)
    within(0.3, attempt)


def test_queries_on_a_reset_connection_move_to_a_new_one_at_once(start_daemon, first, tmp_path):
    def attempt(zone):
        warm_up(zone)
        first.fault(reset=1)
        return time_together([f"n{n}.{zone}" for n in range(5)])

    (tmp_path / "neardns.conf").write_text("tcp = true\n")
    start_daemon("--config", tmp_path / "neardns.conf", *forward_zones(first))
    within(AT_ONCE_S, attempt)
    assert len({asked.port for asked in first.asked()}) > 1


def test_queries_on_flows_that_went_silent_move_to_new_ones(machine, start_daemon, tmp_path, tcp):
    def attempt(zone):
        server.heal()
        warm_up(zone, queries=100)
        server.orphan_flows()
        return time_together([f"n{n}.{zone}" for n in range(10)])

    server = machine.enter_context(ReplacedUpstream())
    (tmp_path / "neardns.conf").write_text(f"tcp = {str(tcp).lower()}\n")
    start_daemon("--config", tmp_path / "neardns.conf", *forward_zones(server))
    within(2, attempt)


def test_our_own_address_among_the_upstreams_is_skipped(start_daemon, first):
    daemon = start_daemon("--upstream", "127.0.0.1", "--upstream", first.endpoint)
    assert outcome("a.test") == FIRST
    assert daemon.stats()["queries"] == 1


def test_two_daemons_that_forward_to_each_other_fail_and_fall_quiet(start_daemon):
    def sent():
        return sum(daemon.stats()["upstream_queries"] for daemon in daemons)

    def only_probes_are_sent():
        before = sent()
        time.sleep(1)
        return sent() - before <= 4

    daemons = [start_daemon("--listen", "127.0.0.1", "--upstream", "127.0.0.2"),
               start_daemon("--listen", "127.0.0.2", "--upstream", "127.0.0.1")]
    assert outcome("a.test") == "REFUSED"
    wait_for(only_probes_are_sent, "the loop to die down")
    assert sent() < 100
    assert any("forwarding loop" in daemon.log for daemon in daemons)


def test_a_packet_that_our_own_firewall_drops_is_only_a_lost_packet(daemon, upstream):
    host = upstream.endpoint.split(":")[0]
    nft(f"ip daddr {host} numgen inc mod 1000 == 0 drop", hook="output")
    assert ask("a.test").addresses == [FIRST]
    assert "is down" not in daemon.log


def test_losing_our_own_address_is_not_blamed_on_the_server(start_daemon, start_upstream):
    def route_from(source):
        run("ip", "route", "replace", "table", "local", "local", "10.9.0.1", "dev", "lo",
            "src", source)

    for host in 1, 2, 3:
        add_address(f"10.9.0.{host}/32")
    route_from("10.9.0.2")
    daemon = start_daemon("--upstream", start_upstream("10.9.0.1").endpoint)
    assert {outcome(f"before{n}.test") for n in range(40)} == {"NXDOMAIN"}

    route_from("10.9.0.3")
    run("ip", "address", "delete", "10.9.0.2/32", "dev", "lo")
    assert {outcome(f"after{n}.test") for n in range(40)} == {"NXDOMAIN"}
    assert "unreachable" not in daemon.log
