"""Large answers: size limits, compression and truncation."""

import pytest

from rig import ask
from rig.process import run

pytestmark = pytest.mark.usefixtures("daemon")

COMPRESSED_A_BYTES = 16


def add_addresses(upstream, name, count):
    addresses = {f"10.0.{n // 256}.{n % 256}" for n in range(count)}
    upstream.add(*(f"{name}. 300 A {address}" for address in addresses))
    return addresses


@pytest.mark.parametrize("filled_by", [None, {}, {"payload": 1232}, {"tcp": True}],
                         ids=["miss", "plain", "edns", "tcp"])
def test_a_large_answer_is_cut_to_the_whole_records_that_fit(upstream, filled_by):
    addresses = add_addresses(upstream, "big.test", 100)
    if filled_by is not None:
        ask("big.test", **filled_by)

    for options, limit in [({}, 512), ({"payload": 100}, 512), ({"payload": 700}, 700),
                           ({"payload": 1232}, 1232), ({"payload": 4096}, 1232)]:
        reply = ask("big.test", **options)
        assert "TC" in reply.flags
        assert limit - COMPRESSED_A_BYTES < len(reply.wire) <= limit
        assert len(set(reply.addresses)) == len(reply.data)
        assert set(reply.addresses) < addresses

    with upstream.not_asked():
        whole = ask("big.test", tcp=True)
    assert "TC" not in whole.flags and set(whole.addresses) == addresses


def test_compression_lets_25_addresses_reach_a_plain_client(upstream):
    addresses = add_addresses(upstream, "many.test", 25)
    for _ in "miss", "hit":
        reply = ask("many.test")
        assert "TC" not in reply.flags and set(reply.addresses) == addresses
        assert len(reply.wire) == 427


def test_an_answer_of_nearly_64_kb_crosses_whole(upstream):
    lines = {" ".join([f'"{n:0250}"'] * 10) for n in range(25)}
    lines.add(" ".join(['"' + "x" * 240 + '"'] * 10))
    upstream.add(*(f"huge.test. 300 TXT {line}" for line in lines))
    for _ in "miss", "hit":
        reply = ask("huge.test", "TXT", tcp=True)
        assert set(reply.data) == lines
        assert len(reply.wire) > 65400


def test_names_beyond_the_reach_of_a_pointer_stay_right(upstream):
    hosts = {f"10 {n:060}.zone{n // 2}.test." for n in range(250)}
    upstream.add(*(f"far.test. 300 MX {host}" for host in hosts))
    for _ in "miss", "hit":
        reply = ask("far.test", "MX", tcp=True)
        assert set(reply.data) == hosts
        assert len(reply.wire) > 1 << 14


def test_a_record_too_large_for_udp_leaves_an_empty_truncated_reply(upstream):
    upstream.add("wide.test. 300 TXT " + " ".join(['"' + "x" * 250 + '"'] * 3))
    reply = ask("wide.test", "TXT")
    assert (reply.rcode, reply.data, "TC" in reply.flags) == ("NOERROR", [], True)


def test_a_reply_that_is_larger_than_the_link_still_arrives(upstream):
    upstream.add(*(f"wide.test. 300 A 192.0.2.{n}" for n in range(72)))
    run("ip", "link", "set", "lo", "mtu", "1200")
    assert len(ask("wide.test", payload=1232).addresses) == 72
