"""What is cached, for how long, and for whom."""

import time
from collections import Counter

import dns.rdatatype
import pytest

from rig import Connection, ask, control, query, wait_for

pytestmark = pytest.mark.usefixtures("daemon")

THREE = ["192.0.2.1", "192.0.2.2", "192.0.2.3"]


def test_a_repeated_question_is_answered_from_the_cache(upstream, tcp):
    assert ask("a.test", tcp=tcp).addresses == ["192.0.2.1"]
    with upstream.not_asked():
        assert ask("a.test", tcp=tcp).addresses == ["192.0.2.1"]


def test_ttl_counts_down(upstream):
    upstream.add("b.test. 30 A 192.0.2.2")
    before_miss = time.monotonic()
    ask("b.test")
    time.sleep(10)
    with upstream.not_asked():
        ttl = ask("b.test").ttl
    assert 29 - (time.monotonic() - before_miss) <= ttl <= 20


def test_ttl_zero_is_relayed_and_not_cached(upstream):
    for address in THREE:
        upstream.replace(f"b.test. 0 A {address}")
        reply = ask("b.test")
        assert (reply.addresses, reply.ttl) == ([address], 0)


def test_ttl_one_is_not_raised(upstream):
    upstream.add("b.test. 1 A 192.0.2.2")
    assert ask("b.test").ttl <= 1
    assert ask("b.test").ttl <= 1


def test_ttl_is_capped_at_an_hour(upstream):
    upstream.add("b.test. 86400 A 192.0.2.2")
    for _ in "miss", "hit":
        assert 3500 < ask("b.test").ttl <= 3600


def test_an_expired_answer_is_fetched_again(upstream):
    upstream.add("b.test. 1 A 192.0.2.2")
    assert ask("b.test").addresses == ["192.0.2.2"]
    upstream.replace("b.test. 1 A 192.0.2.3")
    time.sleep(1.5)
    assert ask("b.test").addresses == ["192.0.2.3"]


def test_a_chain_lives_as_long_as_its_shortest_link(upstream):
    upstream.add("alias.test. 1 CNAME a.test.")
    assert ask("alias.test").addresses == ["192.0.2.1"]
    upstream.replace("alias.test. 1 CNAME b.test.", "b.test. 300 A 192.0.2.2")
    time.sleep(1.5)
    assert ask("alias.test").addresses == ["192.0.2.2"]


@pytest.mark.parametrize("name, rdtype, rcode", [
    ("missing.test", "A", "NXDOMAIN"),
    ("a.test", "AAAA", "NOERROR"),
    ("www", "A", "NXDOMAIN"),
])
def test_a_denial_keeps_its_code_and_soa_on_miss_and_hit(upstream, name, rdtype, rcode):
    miss = ask(name, rdtype)
    assert upstream.asked(name, rdtype)
    with upstream.not_asked():
        hit = ask(name, rdtype)
    for reply in miss, hit:
        assert (reply.rcode, reply.data) == (rcode, [])
        assert [record.rdtype for record in reply.message.authority] == [dns.rdatatype.SOA]


@pytest.mark.parametrize("soa_ttl, minimum, kept", [(20, 900, 20), (900, 15, 15), (900, 900, 30)])
def test_a_denial_lasts_for_the_least_of_soa_ttl_minimum_and_cap(upstream, soa_ttl, minimum, kept):
    upstream.set_soa(soa_ttl, minimum)
    for _ in "miss", "hit":
        assert kept - 5 < ask("missing.test").ttl <= kept


def test_a_denial_without_soa_lasts_five_seconds_at_most(upstream):
    def drop_soa(_, reply):
        reply.authority.clear()
        return [reply]

    upstream.fault("new.test", rewrite=drop_soa)
    assert ask("new.test").rcode == "NXDOMAIN"
    upstream.add("new.test. 60 A 192.0.2.2")
    time.sleep(5.2)
    assert ask("new.test").addresses == ["192.0.2.2"]


def test_a_denial_covers_its_own_type_only(upstream):
    upstream.fault("a.test", rcode="NXDOMAIN")
    assert ask("a.test", "AAAA").rcode == "NXDOMAIN"
    upstream.heal()
    assert ask("a.test", "A").addresses == ["192.0.2.1"]


def test_a_reply_answers_its_own_question_only(upstream):
    upstream.add("alias.test. 300 CNAME a.test.")
    ask("alias.test")
    upstream.replace("a.test. 300 A 192.0.2.9")
    assert ask("a.test").addresses == ["192.0.2.9"]


def test_a_single_label_name_is_forwarded(upstream):
    upstream.add("www. 60 A 192.0.2.2")
    assert ask("www").addresses == ["192.0.2.2"]


@pytest.mark.parametrize("state", ["missing", "expired"])
def test_identical_misses_share_one_fetch(upstream, machine, state):
    if state == "expired":
        upstream.add("busy.test. 1 A 192.0.2.2")
        ask("busy.test")
        time.sleep(1.5)
    upstream.replace("busy.test. 60 A 192.0.2.2")
    upstream.fault("busy.test", delay_s=0.05)
    wire = query("busy.test")
    clients = [machine.enter_context(Connection()) for _ in range(10)]
    before, start = len(upstream.asked()), time.monotonic()

    for client in clients:
        for query_id in range(50):
            client.send(query_id.to_bytes(2, "big") + wire[2:])
        ask("localhost")  # a local answer shows that the daemon's socket has room again
    replies = [[client.receive_wire() for _ in range(50)] for client in clients]

    resends_due = int((time.monotonic() - start) / 0.1)
    assert 1 <= len(upstream.asked()) - before <= 1 + resends_due
    for batch in replies:
        assert sorted(int.from_bytes(reply[:2], "big") for reply in batch) == list(range(50))
        assert all(reply.endswith(bytes([192, 0, 2, 2])) for reply in batch)


def test_each_waiter_gets_its_own_case_edns_and_size(daemon, upstream):
    upstream.add(*(f"big.test. 60 A 192.0.2.{n}" for n in range(50)))
    upstream.fault("big.test", delay_s=0.5)
    with Connection() as plain, Connection() as edns:
        plain.send(query("BIG.test"))
        edns.send(query("big.TEST", payload=1232))
        small, large = plain.receive(), edns.receive()

    assert daemon.stats()["shared_fetches"] == 1
    assert (str(small.message.question[0].name), small.message.edns) == ("BIG.test.", -1)
    assert (str(large.message.question[0].name), large.message.edns) == ("big.TEST.", 0)
    assert "TC" in small.flags and len(small.wire) <= 512
    assert "TC" not in large.flags and len(large.addresses) == 50


def test_addresses_take_turns_to_come_first(upstream):
    upstream.add(*(f"pool.test. 300 A {address}" for address in THREE))
    replies = [ask("pool.test").addresses for _ in range(301)][1:]
    assert all(sorted(addresses) == THREE for addresses in replies)
    first = Counter(addresses[0] for addresses in replies)
    assert min(first[address] for address in THREE) >= 60


def test_a_cname_chain_stays_in_order_before_its_addresses(upstream):
    upstream.replace("a.test. 300 CNAME b.test.", "b.test. 300 CNAME c.test.",
                     *(f"c.test. 300 A {address}" for address in THREE))
    for _ in range(30):
        reply = ask("a.test")
        assert reply.types == ["CNAME", "CNAME", "A", "A", "A"]
        assert reply.data[:2] == ["b.test.", "c.test."]
        assert sorted(reply.addresses) == THREE


@pytest.mark.parametrize("name, rdtype, rcode, addresses", [
    ("localhost", "A", "NOERROR", ["127.0.0.1"]),
    ("LocalHost", "AAAA", "NOERROR", ["::1"]),
    ("app.localhost", "A", "NOERROR", ["127.0.0.1"]),
    ("localhost", "MX", "NOERROR", []),
    ("anything.invalid", "A", "NXDOMAIN", []),
])
def test_special_names_are_answered_locally(upstream, name, rdtype, rcode, addresses):
    with upstream.not_asked():
        reply = ask(name, rdtype)
    assert (reply.rcode, reply.addresses) == (rcode, addresses)


def test_a_small_cache_stays_within_its_budget(start_daemon, upstream):
    small = start_daemon("--listen", "127.0.0.2", "--upstream", upstream.endpoint,
                         "--cache-size", "1M")
    bulk = " ".join(['"' + "x" * 250 + '"'] * 40)
    for n in range(200):
        upstream.add(f"n{n}.test. 300 TXT {bulk}")
        assert ask(f"n{n}.test", "TXT", server="127.0.0.2", tcp=True).types == ["TXT"]
    stats = small.stats()
    assert 0 < stats["cache_bytes"] <= 1 << 20
    assert 0 < stats["entries"] < 105


def test_names_cannot_be_built_to_collide(daemon, start_daemon, upstream):
    """`show` walks the buckets in order, so the same order twice would mean the same hash."""
    def bucket_order(daemon):
        for n in range(20):
            wait_for(lambda: ask(f"n{n}.test").rcode == "NXDOMAIN", "an answer")
        with daemon, control.request(daemon, "show") as lines:
            return [next(lines)["name"] for _ in range(20)]

    first = bucket_order(daemon)
    second = bucket_order(start_daemon("--upstream", upstream.endpoint))
    assert sorted(first) == sorted(second) and first != second
