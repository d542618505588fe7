"""Any legal name and record passes through intact, even those that c-ares itself would refuse."""

import struct

import dns.flags
import pytest

from rig import Connection, ask, query
from rig.wire import raw_reply

pytestmark = pytest.mark.usefixtures("daemon")

LONGEST = ".".join(["a" * 63] * 3 + ["b" * 56, "test"])


@pytest.mark.parametrize("name", [
    r"My\032Printer._ipp._tcp.test",
    r"caf\195\169.test",
    r"dot\.inside.test",
    r"nul\000byte.test",
    "*.test",
    pytest.param(LONGEST, id="longest"),
    pytest.param(".".join([r"\255" * 60] * 4), id="long and escaped"),
    ".",
])
def test_a_name_crosses_intact(upstream, name):
    upstream.add(f"{name} 60 A 192.0.2.2")
    for _ in "miss", "hit":
        assert ask(name).addresses == ["192.0.2.2"]


@pytest.mark.parametrize("rdtype, data", [
    ("AAAA", "2001:db8::1"),
    ("MX", "10 mail.b.test."),
    ("NS", "ns.b.test."),
    ("PTR", "host.b.test."),
    ("SOA", "ns.b.test. admin.b.test. 1 2 3 4 500"),
    ("SRV", "1 2 443 web.b.test."),
    ("TXT", r'"" "two" "\000\255"'),
    ("HTTPS", '1 . alpn="h2"'),
    ("NAPTR", r'1 1 "u" "caf\195\169" "" b.test.'),
    ("DNSKEY", "257 3 13 a2V5"),
])
def test_a_record_crosses_intact(upstream, rdtype, data):
    upstream.add(f"b.test. 60 {rdtype} {data}")
    direct = ask("b.test", rdtype, server=upstream.address)
    assert direct.types == [rdtype]
    for _ in "miss", "hit":
        assert ask("b.test", rdtype).message.answer == direct.message.answer


@pytest.mark.parametrize("over_tcp", [False, True], ids=["udp upstream", "tcp upstream"])
@pytest.mark.parametrize("rdtype, rdclass, data", [
    pytest.param(65280, 1, b"\xc0\x0c\x00\xff", id="unknown type that looks compressed"),
    pytest.param(65280, 1, b"", id="unknown type without data"),
    pytest.param(42, 1, b"", id="empty APL"),
    pytest.param(257, 1, b"\x00\x05issue", id="CAA with an empty value"),
    pytest.param(13, 1, b"\x02\xc3\xa9\x01\xff", id="HINFO that is not ASCII"),
    pytest.param(16, 65280, b"\x02hi", id="unknown class"),
])
def test_odd_data_crosses_byte_for_byte(upstream, rdtype, rdclass, data, over_tcp):
    upstream.fault("odd.test", truncate=over_tcp,
                   rewrite=lambda query, _: [raw_reply(query, data)])
    with Connection() as client:
        for _ in "miss", "hit":
            client.send(query("odd.test", f"TYPE{rdtype}", rdclass=f"CLASS{rdclass}"))
            wire = client.receive_wire()
            assert wire[3:12] == struct.pack("!B4H", 0x80, 1, 1, 0, 0)
            assert wire.endswith(struct.pack("!H", len(data)) + data)


@pytest.mark.parametrize("trusted", [True, False])
def test_the_ad_bit_is_passed_on_only_if_it_is_trusted(start_daemon, upstream, trusted):
    def authenticate(_, reply):
        reply.flags |= dns.flags.AD
        return [reply]

    upstream.fault(rewrite=authenticate)
    start_daemon("--upstream", upstream.endpoint, "--listen=127.0.0.2", f"--trust-ad={trusted}")
    for _ in "miss", "hit", "hit in the kernel":
        assert ("AD" in ask("a.test", server="127.0.0.2", flags="RD AD").flags) == trusted
