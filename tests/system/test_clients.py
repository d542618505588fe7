"""Real clients, through the daemon, against NSD."""

import pytest

from rig import POD_SEARCH, Nsd, dig, getaddrinfo, node, use_pod_resolv_conf

API = {"192.0.2.1", "2001:db8::1"}
BIG = {f"10.0.0.{n}" for n in range(100)}

ZONE = [
    "api.example.test. 300 A 192.0.2.1",
    "api.example.test. 300 AAAA 2001:db8::1",
    "www.example.test. 300 CNAME cdn.example.test.",
    "cdn.example.test. 300 CNAME api.example.test.",
    "web.default.svc.cluster.local. 300 A 10.96.0.7",
    "db.prod.svc.cluster.local. 300 A 10.96.0.8",
    *(f"big.example.test. 300 A {address}" for address in BIG),
]

LOOKUPS = {
    "glibc": lambda name: getaddrinfo(name, "glibc"),
    "musl": lambda name: getaddrinfo(name, "musl"),
    "node": lambda name: node("lookup", name),
}

each_libc = pytest.mark.parametrize("libc", ["glibc", "musl"])


@pytest.fixture
def pod(machine, start_daemon):
    """A daemon in front of NSD, and a pod's resolv.conf that points at it."""
    nsd = machine.enter_context(Nsd(*ZONE))
    use_pod_resolv_conf()
    return start_daemon("--upstream", nsd.address)


@pytest.mark.parametrize("client", LOOKUPS)
@pytest.mark.parametrize("name, addresses", [
    ("api.example.test", API),
    ("www.example.test", API),
    ("web", {"10.96.0.7"}),
    ("db.prod", {"10.96.0.8"}),
], ids=["outside", "alias", "same namespace", "other namespace"])
def test_a_lookup_works_on_miss_and_hit(pod, client, name, addresses):
    assert LOOKUPS[client](name) == addresses
    misses = pod.stats()["misses"]
    assert LOOKUPS[client](name) == addresses
    assert pod.stats()["misses"] == misses > 0


@each_libc
def test_a_missing_name_is_reported_as_missing(pod, libc):
    assert getaddrinfo("missing.example.test", libc, times=2) == {"EAI_NONAME"}


def test_glibc_gets_all_of_a_large_answer(pod):
    assert getaddrinfo("big.example.test", "glibc", times=2) == BIG


def test_musl_gets_usable_addresses_from_a_large_answer(pod):
    # Before version 1.2.4, musl has no TCP, and uses the records in the truncated reply.
    for _ in "miss", "hit":
        addresses = getaddrinfo("big.example.test", "musl")
        assert addresses <= BIG and len(addresses) >= 29


def test_node_resolve4(pod):
    for _ in "miss", "hit":
        assert node("resolve4", "www.example.test") == {"192.0.2.1"}
    assert node("resolve4", "big.example.test") == BIG
    assert node("resolve4", "missing.example.test") == {"ENOTFOUND"}


@pytest.mark.parametrize("options", ["+notcp", "+tcp", "+noedns", "+dnssec"])
def test_dig_finds_nothing_to_complain_of(pod, options):
    for _ in "miss", "hit":
        output = dig(options, "api.example.test")
        assert "status: NOERROR" in output and "flags: qr rd ra;" in output
        assert "\t192.0.2.1\n" in output
        assert "warning" not in output.lower()


def test_dig_follows_truncation_to_tcp(pod):
    assert set(dig("+short", "big.example.test").split()) == BIG


@each_libc
def test_a_repeated_pod_lookup_sends_nothing_upstream_and_is_counted(daemon, upstream, libc):
    upstream.add(*ZONE)
    use_pod_resolv_conf()
    assert getaddrinfo("api.example.test", libc) == API
    with upstream.not_asked():
        assert getaddrinfo("api.example.test", libc, times=10) == API

    stats = daemon.stats()
    assert [stats[name] for name in ("queries", "hits", "misses", "entries")] == [88, 80, 8, 8]


@each_libc
def test_a_hundred_lookups_with_four_suffixes_cost_ten_questions(daemon, upstream, libc):
    upstream.add(*ZONE)
    upstream.set_soa(ttl_s=5, minimum_s=5)
    use_pod_resolv_conf(search=(*POD_SEARCH, "corp.test"))
    assert getaddrinfo("api.example.test", libc, times=100) == API
    assert len(upstream.asked()) - daemon.stats()["upstream_resends"] <= 10
    assert daemon.stats()["queries"] == 1000
