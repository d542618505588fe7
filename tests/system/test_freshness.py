"""Clients get a fresh answer whenever the upstream can give one, and a stale answer only
otherwise."""

import time

import dns.edns
import pytest

from rig import Clock, ask, getaddrinfo, use_pod_resolv_conf
from rig.timing import outcome, time_to, time_until, within

OLD, NEW = "192.0.2.1", "192.0.2.2"

# The shortest time that the daemon waits for a fresh answer, minus the rounding of its clock.
STALE_S = 0.345
OLD_IF_LATE = (OLD, STALE_S)


@pytest.fixture
def clock(tmp_path):
    return Clock(tmp_path)


@pytest.fixture
def start(start_daemon, upstream, clock, tmp_path):
    """Starts a daemon that uses the test's clock, with the given lines as its neardns.conf."""
    def start(*lines):
        (tmp_path / "neardns.conf").write_text("\n".join(lines) + "\n")
        return start_daemon("--config", tmp_path / "neardns.conf",
                            "--upstream", upstream.endpoint, env=clock.env)
    return start


def extended_errors(reply):
    return [option.code for option in reply.message.options if option.otype == dns.edns.EDE]


@pytest.mark.parametrize("hits, wait_s", [(0, 1), (0, 2), (3, 1)],
                         ids=["just expired", "expired", "in use"])
def test_a_change_is_seen_as_soon_as_the_ttl_has_run_out(daemon, upstream, hits, wait_s):
    def attempt(name):
        upstream.add(f"{name}. 1 A {OLD}")
        for _ in range(1 + hits):
            ask(name)
        upstream.replace(f"{name}. 1 A {NEW}")
        time.sleep(wait_s)
        return time_to(NEW, name, if_late=OLD_IF_LATE)

    within(0.2, attempt)


def test_a_slow_name_that_was_idle_for_an_hour_is_answered_fresh(start, upstream, clock):
    def attempt(name):
        with start():
            upstream.add(f"{name}. 30 A {OLD}")
            assert outcome(name) == OLD
            clock.suspend(3600)
            for n in range(20):
                ask(f"quick{n}.{name}")
            upstream.replace(f"{name}. 30 A {NEW}")
            upstream.fault(name, delay_s=0.6)
            return time_to(NEW, name, if_late=OLD_IF_LATE)

    within(1, attempt)


def test_names_in_use_do_not_wait_when_their_ttl_runs_out(daemon, upstream):
    def slowest_lookup(name):
        upstream.add(f"{name}. 2 A {OLD}")
        wanted = {name: OLD, f"missing.{name}": "NXDOMAIN"}
        for each in wanted:
            ask(each)
        times_s = []
        for _ in range(10):
            time.sleep(0.25)
            times_s += [time_to(expected, each) for each, expected in wanted.items()]
        return max(times_s)

    upstream.set_soa(ttl_s=2, minimum_s=2)
    upstream.fault(delay_s=0.15)
    within(0.1, slowest_lookup)


def test_a_name_asked_once_is_not_refreshed(daemon, upstream):
    upstream.replace(f"a.test. 1 A {OLD}")
    assert outcome("a.test") == OLD
    with upstream.not_asked():
        time.sleep(1.2)


def test_a_polled_name_is_seen_to_come_and_go(daemon, upstream):
    def time_to_appear(name):
        for _ in range(2):
            assert outcome(name) == "NXDOMAIN"
            time.sleep(0.5)
        upstream.add(f"{name}. 1 A {NEW}")
        taken_s = time_until(lambda: outcome(name) == NEW, limit_s=3, every_s=0.5)
        upstream.remove(name)
        time.sleep(1.1)
        return taken_s + time_to("NXDOMAIN", name, if_late=(NEW, STALE_S))

    upstream.set_soa(ttl_s=2, minimum_s=2)
    within(3, time_to_appear)


def test_servfail_neither_hides_old_data_nor_outlasts_the_outage(start, upstream, clock):
    start()
    upstream.replace(f"a.test. 2 A {OLD}")
    assert outcome("a.test") == OLD

    # Each failure is held for longer than the last.
    upstream.fault(rcode="SERVFAIL")
    for _ in range(5):
        clock.suspend(5)
        assert outcome("a.test") == OLD
    assert len(upstream.asked("a.test")) > 5

    upstream.replace(f"a.test. 2 A {NEW}")
    upstream.heal()
    clock.suspend(5)
    assert outcome("a.test") == NEW


def test_a_late_fetch_means_a_stale_answer_after_a_short_wait(start, upstream, clock):
    def attempt(name):
        upstream.add(f"{name}. 10 A {OLD}")
        ask(name)
        upstream.fault(name, silent=True)
        clock.suspend(11)
        taken_s = time_to(OLD, name)
        assert taken_s >= STALE_S
        return taken_s

    start()
    within(0.4, attempt)


@pytest.mark.parametrize("ttl, stale_ttl", [(300, 30), (5, 5)])
def test_a_stale_answer_says_so_and_is_short_lived(start, upstream, clock, ttl, stale_ttl):
    start()
    upstream.replace(f"a.test. {ttl} A {OLD}")
    assert extended_errors(ask("a.test", payload=1232)) == []
    upstream.stop()
    clock.suspend(600)
    reply = ask("a.test", payload=1232)
    assert (reply.addresses, extended_errors(reply)) == ([OLD], [dns.edns.EDECode.STALE_ANSWER])
    assert 0 < reply.ttl <= stale_ttl


@pytest.mark.parametrize("max_stale, expected", [("1h", OLD), ("1m", "REFUSED"), ("0", "REFUSED")])
def test_max_stale_limits_how_old_an_answer_may_be(start, upstream, clock, max_stale, expected):
    start(f"max-stale = {max_stale}")
    assert outcome("a.test") == OLD
    upstream.stop()
    clock.suspend(600)
    assert outcome("a.test") == expected


@pytest.mark.parametrize("libc", ["glibc", "musl"])
def test_a_known_name_resolves_in_a_pod_during_a_total_outage(start, upstream, clock, libc):
    daemon = start()
    use_pod_resolv_conf()
    upstream.add(f"api.example.test. 5 A {OLD}")
    assert getaddrinfo("api.example.test", libc) == {OLD}

    upstream.fault(silent=True)
    clock.suspend(60)
    assert getaddrinfo("api.example.test", libc) == {OLD}
    assert daemon.stats()["stale_answers"] >= 8  # four steps of the search, each A and AAAA


def test_a_zone_caps_the_ttl_of_its_own_answers(start, upstream, clock):
    start('zone "cluster.local" {', f'upstream = {{"{upstream.endpoint}"}}', "max-ttl = 30s", "}")
    upstream.add(f"db.cluster.local. 300 A {OLD}")
    assert ask("db.cluster.local").ttl <= 30 < ask("a.test").ttl

    upstream.replace(f"db.cluster.local. 300 A {NEW}", f"a.test. 300 A {NEW}")
    clock.suspend(30)
    assert (outcome("db.cluster.local"), outcome("a.test")) == (NEW, OLD)


def test_a_zone_caps_how_long_a_new_name_stays_hidden(start, upstream, clock):
    start('zone "cluster.local" {', f'upstream = {{"{upstream.endpoint}"}}',
          "max-negative-ttl = 5s", "}")
    upstream.set_soa(ttl_s=30, minimum_s=30)
    assert ask("web-0.cluster.local").ttl <= 5 < ask("web-0.test").ttl

    upstream.add(f"web-0.cluster.local. 30 A {NEW}", f"web-0.test. 30 A {NEW}")
    clock.suspend(5)
    assert (outcome("web-0.cluster.local"), outcome("web-0.test")) == (NEW, "NXDOMAIN")
