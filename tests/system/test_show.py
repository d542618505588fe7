"""`show` tells when and from where an answer came, and finds the full name for a short one."""

import re
import time

import pytest

import rig
from rig import ask, wait_for
from rig.cluster import Cluster
from rig.control import lines

WEB = "web.prod.svc.cluster.local"


def entry(daemon, name="a.test"):
    return lines(daemon, "show", name)[0]


def source(daemon, name="a.test"):
    """Returns the answer's server and age. The age is in whole minutes, so that the test's own
    duration does not matter."""
    shown = entry(daemon, name)
    return shown["upstream"], (shown["fetched_seconds_ago"] + 5) // 60


@pytest.fixture
def clock(tmp_path):
    return rig.Clock(tmp_path)


@pytest.fixture
def second(start_upstream):
    server = start_upstream("::1", 5353)
    server.add("a.test. 300 A 192.0.2.2")
    return server


@pytest.fixture
def node(machine):
    """A node on which a pod has looked up WEB, and WEB has since moved to another address."""
    def start(ttl_s):
        cluster = machine.enter_context(Cluster())
        cluster.upstream.add(f"{WEB}. {ttl_s} A 10.0.0.1")
        cluster.install()
        assert cluster.clients[0].asks(WEB) == ["10.0.0.1"]
        cluster.upstream.replace(f"{WEB}. {ttl_s} A 10.0.0.2")
        return cluster
    return start


def test_why_a_pod_got_an_old_address_within_its_ttl(node):
    cluster = node(ttl_s=300)
    assert cluster.clients[0].asks(WEB) == ["10.0.0.1"]
    assert re.fullmatch(rf"""; {WEB}\. IN A: NOERROR, fresh, \dm \d+s left, in use
; fetched from {cluster.upstream.endpoint} at \d\d:\d\d:\d\d, \d+s ago
; clients may get this until its TTL runs out, even if the server has a newer answer
{WEB}\. \d+ IN A 10\.0\.0\.1

; 1 entry
""", cluster.daemon.ctl("show", WEB).stdout)


def test_why_a_pod_got_an_old_address_while_the_server_is_down(node):
    cluster = node(ttl_s=1)
    cluster.upstream.stop()
    wait_for(lambda: entry(cluster.daemon, WEB)["state"] == "stale", "the TTL to run out")
    assert cluster.clients[0].asks(WEB) == ["10.0.0.1"]
    wait_for(lambda: not entry(cluster.daemon, WEB)["zone_replies"], "the outage to be noticed")
    assert re.fullmatch(rf"""; {WEB}\. IN A: NOERROR, stale, ran out \d+s ago(, in use)?
; fetched from {cluster.upstream.endpoint} at \d\d:\d\d:\d\d, \d+s ago
(; an attempt to fetch it again failed \d+s ago
)?; clients get this old answer because no server of the zone "\." replies
{WEB}\. 0 IN A 10\.0\.0\.1

; 1 entry
""", cluster.daemon.ctl("show", WEB).stdout)


def test_only_a_fetch_that_succeeds_makes_an_answer_newer(start_daemon, upstream, clock):
    daemon = start_daemon("--upstream", upstream.endpoint, env=clock.env)
    before = time.time()
    ask("a.test")
    after = time.time()
    clock.suspend(600)
    upstream.fault("a.test", rcode="SERVFAIL")
    wait_for(lambda: ask("a.test") and entry(daemon)["failed_seconds_ago"] is not None, "a failure")
    assert source(daemon) == (upstream.endpoint, 10)
    assert before - 2 <= entry(daemon)["fetched_at"] <= after + 2
    assert "; an attempt to fetch it again failed" in daemon.ctl("show", "a.test").stdout

    upstream.heal()
    clock.suspend(600)
    wait_for(lambda: ask("a.test") and entry(daemon)["state"] == "fresh", "a new answer")
    assert source(daemon) == (upstream.endpoint, 0) and entry(daemon)["failed_seconds_ago"] is None


def test_the_server_is_named_even_once_a_reload_has_removed_it(start_daemon, upstream, second,
                                                               tmp_path):
    config = tmp_path / "neardns.conf"
    config.write_text(f'upstream = {{"127.0.0.99", "{second.endpoint}"}}')
    daemon = start_daemon("--config", config)
    assert ask("a.test").addresses == ["192.0.2.2"]

    config.write_text(f'upstream = {{"127.0.0.99", "{upstream.endpoint}"}}')
    lines(daemon, "reload")
    assert source(daemon) == (second.endpoint, 0)


@pytest.mark.parametrize("handover", [False, True], ids=["restart", "handover"])
def test_the_next_daemon_knows_the_same(start_daemon, second, clock, tmp_path, handover):
    def start(**options):
        return start_daemon("--upstream", "127.0.0.99", "--upstream", second.endpoint,
                            "--state-dir", tmp_path / "state", control=tmp_path / "control",
                            env=clock.env, **options)

    old = start()
    ask("a.test")
    clock.suspend(120)
    if handover:
        new = start(wait=False)
        old.await_log("the new daemon has taken over")
    old.stop()
    new = new if handover else start()
    assert wait_for(lambda: len(lines(new, "show")) > 1 and source(new), "the entry") == (
        second.endpoint, 2)


def test_a_witness_makes_a_denial_last_but_no_newer(start_daemon, upstream, clock, tmp_path):
    """The TTL is long, because one step of the clock must not pass both the refresh and the
    expiry."""
    def is_extended():
        clock.suspend(1)
        ask(denied)
        shown = entry(daemon, denied)
        return shown["witness"] and shown["state"] == "fresh" and shown["fetched_seconds_ago"] > 40

    denied = "api.vendor.com.cluster.local"
    upstream.add("default.svc.cluster.local. 30 TXT namespace")
    config = tmp_path / "neardns.conf"
    config.write_text(f'''upstream = {{"{upstream.endpoint}"}}
        zone "cluster.local" {{\n kubernetes = true\n max-negative-ttl = 30s\n}}''')
    daemon = start_daemon("--config", config, env=clock.env)
    wait_for(is_extended, "a denial that is fresh long after it came")
    assert entry(daemon, denied)["upstream"] == upstream.endpoint


def test_an_alias_into_another_zone_says_that_its_target_came_separately(start_daemon, upstream,
                                                                         second, tmp_path):
    upstream.add("www.example. 300 CNAME a.test.")
    config = tmp_path / "neardns.conf"
    config.write_text(f'''upstream = {{"{upstream.endpoint}"}}
        zone "test" {{ upstream = {{"{second.endpoint}"}} }}''')
    daemon = start_daemon("--config", config)
    assert ask("www.example").addresses == ["192.0.2.2"]
    assert source(daemon, "www.example") == (upstream.endpoint, 0)
    assert "target was looked up separately" in daemon.ctl("show", "www.example").stdout
    assert source(daemon) == (second.endpoint, 0) and not entry(daemon)["joined"]


def test_a_short_name_gets_the_full_names_that_exist(daemon, upstream):
    def suggested(name):
        return lines(daemon, "show", name)[-1].get("suggestions")

    upstream.add(f"{WEB}. 300 A 10.0.0.1", "webhook.test. 300 A 10.0.0.2")
    for name in ["web.other.svc.cluster.local", WEB, "webhook.test", "typo.svc.cluster.local"]:
        ask(name), ask(name, "AAAA")
    assert daemon.ctl("show", "web").stdout == (
        f"; 0 entries\n; did you mean one of these cached names?\n;   {WEB}.\n")
    assert suggested("web.prod") == [f"{WEB}."]
    assert suggested("typo") == ["typo.svc.cluster.local."]
    assert suggested("we") is suggested("prod") is suggested(".") is None

    # A search walk may have ended at the short name itself.
    assert ask("web").rcode == "NXDOMAIN" and suggested("web") == [f"{WEB}."]
    ask(f"{WEB}.svc.cluster.local")
    assert suggested(WEB) is None


def test_suggestions_are_few_and_stay_text(daemon):
    for n in range(30):
        ask(rf"db.\027\010{n:02}")
    summary = lines(daemon, "show", "db")[-1]
    assert summary["suggestions"] == [rf"db.\027\010{n:02}." for n in range(10)]
    assert re.fullmatch(r"[ -~\n]+and others\n", daemon.ctl("show", "db").stdout)


def test_a_name_that_is_never_cached_says_why(daemon):
    assert lines(daemon, "show", "localhost") == [{"shown": 0, "answered_by": "local"}]
    assert "answered locally" in daemon.ctl("show", "localhost").stdout


def test_a_pin_is_named_where_it_changes_an_answer(daemon, upstream):
    upstream.add("www.test. 300 CNAME a.test.")
    ask("www.test")
    lines(daemon, "pin", "a.test", "192.0.2.9")
    assert "; a pin changes what clients get" in daemon.ctl("show", "www.test").stdout
    assert "; a pin answers for this name" in daemon.ctl("show", "a.test").stdout


def test_the_settings_that_shaped_an_answer_are_named(start_daemon, upstream, tmp_path):
    config = tmp_path / "neardns.conf"
    config.write_text(f'''upstream = {{"{upstream.endpoint}"}}
        zone "test" {{\n min-ttl = 10m\n filter-aaaa = true\n}}''')
    daemon = start_daemon("--config", config)
    for rdtype in "A", "AAAA", "AAAA":
        ask("a.test", rdtype)
    text = daemon.ctl("show", "a.test").stdout
    assert "; min-ttl has made its TTL longer" in text
    assert "; made from another cached answer" in text and "unknown" not in text
