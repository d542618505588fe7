"""How the daemon asks upstreams: zones, transports, and replies that are late, lost or wrong."""

import time

import dns.message
import pytest
from dns.edns import EDECode

from rig import Connection, ask, query, wait_for
from rig.timing import forward_zones, within
from rig.wire import REPLY_FLAGS, raw_reply

WRONG_ADDRESS = bytes([203, 0, 113, 66])
TC = 0x0200


def test_a_truncated_reply_is_fetched_again_over_tcp(daemon, upstream):
    upstream.fault("a.test", truncate=True)
    reply = ask("a.test")
    assert (reply.addresses, "TC" in reply.flags) == (["192.0.2.1"], False)
    assert {asked.tcp for asked in upstream.asked("a.test")} == {False, True}


def test_tc_is_obeyed_even_if_the_reply_is_cut_inside_a_record(daemon, upstream):
    def cut_the_first(query, _):
        upstream.heal()
        return [raw_reply(query, WRONG_ADDRESS, flags=REPLY_FLAGS | TC)[:-2]]

    upstream.fault("a.test", rewrite=cut_the_first)
    assert ask("a.test").addresses == ["192.0.2.1"]
    assert any(asked.tcp for asked in upstream.asked("a.test"))


def test_a_reset_of_a_reused_connection_is_retried(daemon, upstream):
    upstream.fault(truncate=True)
    ask("warm.test")
    upstream.fault("a.test", truncate=True, reset=1)
    assert ask("a.test").addresses == ["192.0.2.1"]


def test_a_lost_query_is_sent_again(daemon, upstream):
    upstream.fault("a.test", drop=1)
    assert ask("a.test").addresses == ["192.0.2.1"]
    assert len(upstream.asked("a.test")) >= 2


def test_tcp_is_tried_when_every_datagram_is_lost(daemon, upstream):
    upstream.fault("a.test", loss=1)
    assert ask("a.test").addresses == ["192.0.2.1"]
    assert upstream.asked("a.test")[-1].tcp


def test_a_slow_reply_is_heard(daemon, upstream):
    for n in range(5):
        ask(f"quick{n}.test")
    upstream.fault("a.test", delay_s=0.8)
    assert ask("a.test").addresses == ["192.0.2.1"]


@pytest.mark.parametrize("rcode", ["SERVFAIL", "REFUSED", "NOTIMP"])
def test_an_upstreams_error_is_passed_on_as_it_is(daemon, upstream, rcode):
    upstream.fault(rcode=rcode)
    reply = ask("a.test", payload=1232)
    assert (reply.rcode, list(reply.message.options)) == (rcode, [])


def test_silence_means_refused_just_before_the_stub_gives_up(start_daemon, upstream):
    def attempt(name):
        start = time.monotonic()
        reply = ask(name, payload=1232)
        taken_s = time.monotonic() - start
        assert reply.rcode == "REFUSED" and taken_s > 4.4
        assert [option.code for option in reply.message.options] == [EDECode.NO_REACHABLE_AUTHORITY]
        return taken_s

    start_daemon(*forward_zones(upstream))
    upstream.fault(silent=True)
    within(5, attempt)


def test_a_closed_port_means_refused_and_hits_go_on(daemon, upstream):
    ask("a.test")
    upstream.stop()
    assert ask("b.test").rcode == "REFUSED"
    assert ask("a.test").addresses == ["192.0.2.1"]


def test_upstreams_are_used_in_order(start_daemon, start_upstream, upstream):
    second = start_upstream("127.0.0.20")
    second.add("a.test. 60 A 192.0.2.2", "b.test. 60 A 192.0.2.2")
    start_daemon("--upstream", upstream.address, "--upstream", second.address)
    assert ask("a.test").addresses == ["192.0.2.1"]
    upstream.stop()
    assert ask("b.test").addresses == ["192.0.2.2"]


def other_id(query):
    query.id ^= 1
    return raw_reply(query, WRONG_ADDRESS)


def other_question(name, rdtype):
    return lambda query: raw_reply(dns.message.make_query(name, rdtype, id=query.id), WRONG_ADDRESS)


NOT_THE_REPLY = {
    "other ID": other_id,
    "other name": other_question("b.test", "A"),
    "other type": other_question("a.test", "TYPE65280"),
    "no QR": lambda query: raw_reply(query, WRONG_ADDRESS, flags=0x0180),
    "too short": lambda query: raw_reply(query, WRONG_ADDRESS)[:5],
}

MALFORMED = {
    "cut record": lambda query: raw_reply(query, WRONG_ADDRESS)[:-2],
    "missing record": lambda query: raw_reply(query, WRONG_ADDRESS, answers=2),
    "short address": lambda query: raw_reply(query, WRONG_ADDRESS[:3]),
    "pointer loop": lambda query: raw_reply(query, WRONG_ADDRESS, owner=b"\xc0\x18"),
    "pointer past the end": lambda query: raw_reply(query, WRONG_ADDRESS, owner=b"\xff\xff"),
}


@pytest.mark.parametrize("case", NOT_THE_REPLY)
def test_a_message_that_is_not_the_reply_is_ignored(daemon, upstream, case):
    upstream.fault("a.test", rewrite=lambda query, reply: [NOT_THE_REPLY[case](query), reply])
    assert ask("a.test").addresses == ["192.0.2.1"]


@pytest.mark.parametrize("case", MALFORMED)
def test_a_malformed_reply_is_not_cached_and_harms_no_other_query(daemon, upstream, case):
    upstream.add("b.test. 60 A 192.0.2.2")
    upstream.fault("b.test", delay_s=0.2)
    upstream.fault("a.test", rewrite=lambda query, _: [MALFORMED[case](query)])
    with Connection() as bystander:
        bystander.send(query("b.test"))
        assert ask("a.test").rcode == "REFUSED"
        assert bystander.receive().addresses == ["192.0.2.2"]

    upstream.heal()
    assert wait_for(lambda: ask("a.test").addresses, "the failure to lapse") == ["192.0.2.1"]


def test_ids_and_source_ports_are_hard_to_guess(daemon, upstream):
    for n in range(300):
        ask(f"n{n}.test", id=7)
    asked = upstream.asked()
    steps = {(b.message.id - a.message.id) % 65536 for a, b in zip(asked, asked[1:])}
    assert len(steps) > 250
    assert len({each.port for each in asked}) >= 16


@pytest.fixture
def zones(start_daemon, start_upstream, upstream):
    corp, lab = start_upstream("127.0.0.20"), start_upstream("127.0.0.30", 5353)
    start_daemon("--upstream", upstream.endpoint, "--forward", f"lab.corp.test={lab.endpoint}",
                 "--forward", f"corp.test={corp.address}")
    return {".": upstream, "corp": corp, "lab": lab}


@pytest.mark.parametrize("name, zone", [
    ("corp.test", "corp"),
    ("db.corp.test", "corp"),
    ("db.lab.corp.test", "lab"),
    ("notcorp.test", "."),
    (r"db\.corp.test", "."),
])
def test_the_longest_zone_that_matches_whole_labels_is_used(zones, name, zone):
    ask(name)
    assert [each for each, server in zones.items() if server.asked()] == [zone]


def test_a_zone_never_falls_back_to_another_zones_servers(zones):
    zones["lab"].stop()
    with zones["."].not_asked(), zones["corp"].not_asked():
        assert ask("db.lab.corp.test").rcode == "REFUSED"


def test_letter_case_changes_neither_zone_nor_entry_and_is_echoed(zones):
    def check(name):
        wire = query(name)
        with Connection() as client:
            reply = client.exchange(wire)
        assert reply.addresses == ["192.0.2.2"]
        assert reply.wire[12:len(wire)] == wire[12:]

    zones["corp"].add("db.corp.test. 300 A 192.0.2.2")
    check("Db.CoRp.TeSt")
    with zones["corp"].not_asked():
        check("db.corp.test")
        check("dB.cOrP.tEsT")
