"""Any server that works for a stub resolver must also work through the daemon."""

import itertools
import time

import dns.message
import dns.rcode
import pytest

from rig import Connection, ask, query, wait_for
from rig.broken import InOrderUpstream
from rig.control import frozen, request
from rig.kernel import nft
from rig.timing import outcome, time_to, within
from rig.tls import NAME, Authority
from rig.wire import raw_reply

ADDRESS = "192.0.2.1"


def known_names(count, *servers, zone="test"):
    names = [f"n{n}.{zone}" for n in range(count)]
    for server in servers:
        server.add(*(f"{name}. 300 A {ADDRESS}" for name in names))
    return names


def state_of_the_server(daemon):
    """Reads the state from the control socket, since `neardnsctl status` may exit 3 after a
    stall."""
    with request(daemon, "status") as answer:
        return next(answer)["zones"][0]["upstreams"][0]["state"]


@pytest.fixture
def tcp_only(tmp_path):
    (tmp_path / "neardns.conf").write_text("tcp = true\n")
    return f"--config={tmp_path}/neardns.conf"


@pytest.mark.parametrize("udp_loss", [0, 1], ids=["with udp", "without udp"])
def test_a_server_that_closes_after_each_reply_gets_a_few_sends_for_each_miss(
        start_daemon, upstream, tcp_only, udp_loss):
    daemon = start_daemon(tcp_only, "--upstream", upstream.endpoint)
    names = known_names(200, upstream)
    upstream.fault(close=True, loss=udp_loss)
    with Connection(tcp=True) as client:
        for name in names:
            client.send(query(name))
        assert [client.receive().addresses for _ in names] == [[ADDRESS]] * len(names)

    stats = daemon.stats()
    # Each name may cost one send over UDP, and then three over TCP.
    assert stats["upstream_queries"] - stats["upstream_probes"] <= 4 * len(names)


@pytest.mark.parametrize("transport", ["tcp", "tls"])
def test_no_query_waits_behind_a_slow_one_on_a_connection(machine, start_daemon, tcp_only, tmp_path,
                                                          transport):
    def slowest_quick_name(zone):
        names = known_names(23, server, zone=zone)
        first, slow, quick = names[0], names[1:3], names[3:]
        with start_daemon(*flags), Connection() as client:
            assert outcome(first) == ADDRESS
            for name in slow:
                server.fault(name, delay_s=1)
                client.send(query(name))
            times_s = []
            for name in quick:
                times_s.append(time_to(ADDRESS, name))
                time.sleep(0.02)
            assert [client.receive().addresses for _ in slow] == [[ADDRESS]] * len(slow)
        return max(times_s)

    if transport == "tls":
        authority = Authority(tmp_path)
        server = machine.enter_context(InOrderUpstream("127.0.0.10", 853, authority.issue()))
        flags = [f"--upstream=tls://{server.address}#{NAME}",
                 f"--tls-ca-file={authority.certificate}"]
    else:
        server = machine.enter_context(InOrderUpstream())
        flags = [tcp_only, f"--upstream={server.endpoint}"]

    # This is sooner than a re-send could rescue a query that was put behind a slow one.
    within(0.09, slowest_quick_name)


def test_a_refusing_member_behind_one_address_costs_no_query(start_daemon, start_upstream,
                                                             tcp_only, tcp):
    members = [start_upstream("127.0.0.11"), start_upstream("127.0.0.12")]
    nft("ip daddr 127.0.0.53 dnat ip to numgen inc mod 3 map "
        "{ 0 : 127.0.0.13, 1 : 127.0.0.11, 2 : 127.0.0.12 }", hook="output", kind="nat")
    daemon = start_daemon("--upstream", "127.0.0.53", *([tcp_only] if tcp else []))
    assert {outcome(name) for name in known_names(100, *members)} == {ADDRESS}
    assert daemon.stats()["upstream_errors"] > 0, "the refusing member was never tried"
    assert state_of_the_server(daemon) == "up"


def error_without_opt(rcode):
    def replies(query):
        reply = dns.message.make_response(query, recursion_available=True)
        reply.use_edns(False)
        reply.set_rcode(rcode)
        return [reply]
    return replies


def counting_an_opt_that_it_lacks(query):
    return [raw_reply(query, bytes([203, 0, 113, 66]), additional=1)]


REPLIES_TO_EDNS = {
    "silence": lambda _: [],
    "FORMERR": error_without_opt(dns.rcode.FORMERR),
    "NOTIMP": error_without_opt(dns.rcode.NOTIMP),
    "NXDOMAIN": error_without_opt(dns.rcode.NXDOMAIN),
    "missing OPT": counting_an_opt_that_it_lacks,
}


@pytest.mark.parametrize("case", REPLIES_TO_EDNS)
def test_a_server_that_works_only_without_edns_is_asked_without(daemon, upstream, case):
    first, second = known_names(2, upstream)
    upstream.fault(
        rewrite=lambda query, reply: REPLIES_TO_EDNS[case](query) if query.edns >= 0 else [reply])
    assert (outcome(first), outcome(second)) == (ADDRESS, ADDRESS)
    assert upstream.asked(first)[0].message.edns == 0
    assert {asked.message.edns for asked in upstream.asked(second)} == {-1}


def test_a_pause_of_the_daemon_is_not_blamed_on_the_server(daemon, upstream):
    before, during, after = known_names(3, upstream)
    ask("a.test")
    upstream.fault(delay_s=0.3)
    with Connection() as client:
        client.send(query(before))
        time.sleep(0.23)  # a probe has just gone out
        with frozen(daemon):
            client.send(query(during))
            time.sleep(0.5)
            upstream.heal()
        assert [client.receive().addresses for _ in range(2)] == [[ADDRESS]] * 2
    assert outcome(after) == ADDRESS
    assert state_of_the_server(daemon) == "up" and "is down" not in daemon.log


def test_a_client_that_asks_for_the_name_of_a_probe_is_no_loop(daemon, upstream):
    def loop_probes():
        ask(f"slow{next(serial)}.test")
        return [probe.name for probe in upstream.probes() if probe.name.startswith("neardns-")]

    serial = itertools.count()
    ask("a.test")
    upstream.fault(delay_s=0.4)
    name = wait_for(loop_probes, "a probe for a loop")[0]
    ask("late.test")  # its reply comes after the probe's
    upstream.heal()
    assert outcome(name) == "NXDOMAIN"
    assert outcome(*known_names(1, upstream)) == ADDRESS
    assert state_of_the_server(daemon) == "up" and "forwarding loop" not in daemon.log
