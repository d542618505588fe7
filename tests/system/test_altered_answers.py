"""The settings that change what a client is told: filter-aaaa, min-ttl, rotate, and local aliases
to forwarded names. The scenarios in tests/replay have the details."""

from pathlib import Path

import pytest

from rig import Nsd, ask, getaddrinfo, wait_for
from rig.kernel import heat
from rig.stubs import use_pod_resolv_conf
from rig.timing import outcome

CONFIG, CONTROL = Path("/run/neardns.conf"), Path("/run/control")
ALIAS = 'record = "db.lan CNAME b.test"'
V4, V6 = "192.0.2.2", "2001:db8::2"


class Site:
    """A daemon whose settings can be changed by a reload or by a hand-over."""

    def __init__(self, start_daemon, server):
        self.start_daemon, self.server = start_daemon, server

    def start(self, settings, **options):
        CONFIG.write_text(settings)
        self.daemon = self.start_daemon("--config", CONFIG, "--upstream", self.server,
                                        control=CONTROL, **options)

    def reload(self, settings):
        CONFIG.write_text(settings)
        assert self.daemon.ctl("reload").returncode == 0

    def hand_over(self, settings):
        """Applies the settings by a hand-over. They go in a new file, so that the old daemon
        does not reload them first."""
        old, config = self.daemon, CONFIG.with_suffix(f".{self.daemon.popen.pid}")
        config.write_text(settings)
        self.daemon = self.start_daemon("--config", config, "--upstream", self.server,
                                        control=CONTROL, wait=False)
        old.await_log("the new daemon has taken over")


@pytest.fixture
def site(start_daemon, upstream):
    upstream.add(f"b.test. 300 A {V4}", f"b.test. 300 AAAA {V6}")
    return Site(start_daemon, upstream.endpoint)


@pytest.fixture(params=["reload", "hand_over"])
def change(request, site):
    return getattr(site, request.param)


@pytest.mark.parametrize("libc", ["glibc", "musl"])
def test_real_clients_follow_an_alias_and_a_filter(start_daemon, machine, libc):
    nsd = machine.enter_context(Nsd(f"b.test. 300 A {V4}", f"b.test. 300 AAAA {V6}",
                                    "www.test. 300 CNAME b.test.", f"six.test. 300 AAAA {V6}"))
    use_pod_resolv_conf()
    site = Site(start_daemon, nsd.address)
    aliases = 'record = {"db.lan CNAME www.test", "old.lan CNAME gone.test"}'
    site.start(aliases)
    assert getaddrinfo("db.lan", libc, times=3) == {V4, V6}
    assert getaddrinfo("old.lan", libc) == {"EAI_NONAME"}

    site.reload(f"{aliases} filter-aaaa = true")
    for name in ["b.test", "www.test", "db.lan"]:
        assert getaddrinfo(name, libc, times=3) == {V4}
    assert getaddrinfo("gone.test", libc) == {"EAI_NONAME"}
    assert V6 not in getaddrinfo("six.test", libc)


def test_the_filter_applies_to_what_is_cached(site, change, upstream):
    site.start("")
    assert [outcome("b.test", rdtype=kind) for kind in ["A", "AAAA"] * 3] == [V4, V6] * 3
    change("filter-aaaa = true")
    with upstream.not_asked():
        assert [outcome("b.test", rdtype="AAAA") for _ in range(3)] == ["NOERROR"] * 3
    change("")
    assert outcome("b.test", rdtype="AAAA") == V6


def test_min_ttl_applies_to_what_is_cached(site, change, upstream):
    upstream.add(f"short.test. 20 A {V4}")
    site.start("")
    assert ask("short.test").ttl <= 20 and ask("b.test").ttl > 200
    change("min-ttl = 100")
    wait_for(lambda: 20 < ask("short.test").ttl <= 100, "a longer TTL")
    change("")
    wait_for(lambda: ask("short.test").ttl <= 20, "a shorter TTL")
    assert ask("b.test").ttl > 200 and len(upstream.asked("short.test")) == 1


def test_rotation_stops_and_starts_in_the_kernel(kernel_cache, site, change, upstream):
    upstream.add(*(f"pool.test. 300 A 192.0.2.{n}" for n in range(1, 4)))

    def orders():
        return {tuple(heat(site.daemon, "pool.test").addresses) for _ in range(12)}

    site.start("")
    servers_order = tuple(ask("pool.test").addresses)
    assert len(orders()) > 1
    change("rotate = false")
    assert orders() == {servers_order}
    change("")
    assert len(orders()) > 1


def test_the_kernel_gives_derived_answers_until_the_settings_change(kernel_cache, site):
    site.start(f"{ALIAS} filter-aaaa = true")
    assert heat(site.daemon, "db.lan").data == ["b.test.", V4]
    assert heat(site.daemon, "db.lan", "AAAA").data == ["b.test."]
    assert heat(site.daemon, "b.test", "AAAA").data == []

    site.reload("")
    assert heat(site.daemon, "db.lan").rcode == "NXDOMAIN"
    assert heat(site.daemon, "b.test", "AAAA").data == [V6]


def test_an_alias_in_the_kernel_follows_its_targets_refreshes(kernel_cache, site, upstream):
    upstream.add(f"brief.test. 2 A {V4}")
    site.start('record = "db.lan CNAME brief.test"')
    assert heat(site.daemon, "db.lan").addresses == [V4]
    upstream.add("brief.test. 2 A 192.0.2.3")
    wait_for(lambda: len(heat(site.daemon, "db.lan").addresses) == 2, "the new address")
    assert site.daemon.stats()["refreshes"] > 0


def test_overrides_and_flushes_reach_through_an_alias(site, upstream):
    site.start(f"{ALIAS} filter-aaaa = true")

    def after(*command):
        assert site.daemon.ctl(*command).returncode == 0
        results = [(outcome("db.lan"), outcome("db.lan", rdtype="AAAA")) for _ in range(4)]
        assert results == results[:1] * 4
        return results[0]

    assert after("flush", "b.test") == after("flush", "b.test") == (V4, "NOERROR")
    assert len(upstream.asked("b.test")) == 2
    with upstream.not_asked():
        assert after("pin", "b.test", "10.0.0.1", "fd00::1") == ("10.0.0.1", "fd00::1")
        assert site.daemon.ctl("unpin", "b.test").returncode == 0
        assert after("block", "b.test") == ("NXDOMAIN", "NXDOMAIN")
    assert after("unblock", "b.test") == (V4, "NOERROR")
