"""The kernel cache gives frequently used answers, reports its hits to the daemon, and stops
answering when it must."""

import itertools
import re
import subprocess
import time
from pathlib import Path

import pytest

from rig import Connection, Nsd, ask, control, query, wait_for, web
from rig.kernel import descriptors, heat, hits_during, stats
from rig.load import Flood, steady_traffic
from rig.process import run

pytestmark = pytest.mark.usefixtures("kernel_cache")

CONFIG = Path("/run/neardns.conf")
ANSWER_KEY_SIZE = "128"


def test_an_answer_is_published_at_its_first_hit(daemon):
    def published_after_each_query(name):
        before = stats(daemon)["kernel_entries"]
        return [ask(name) and stats(daemon)["kernel_entries"] - before for _ in range(2)]

    # A stall of the machine can end the lease, so only one of a few names need show the pattern.
    tries = [published_after_each_query(f"n{n}.test") for n in range(5)]
    assert [0, 1] in tries and all(after_miss == 0 for after_miss, _ in tries)


def test_there_is_room_for_16000_answers(start_daemon, machine):
    nsd = machine.enter_context(Nsd("*.test. 3600 A 192.0.2.1"))
    daemon = start_daemon("--upstream", nsd.address)
    names = [f"n{n}.test" for n in range(16000)]

    with Flood() as flood:
        def ask_all():
            for start in range(0, len(names), 100):
                flood.ask(names[start:start + 100])
                flood.await_replies()

        ask_all()
        wait_for(lambda: ask_all() or stats(daemon)["kernel_entries"] == len(names), "room", 60)
    assert all(heat(daemon, name).addresses == ["192.0.2.1"] for name in names[::1000])


@pytest.mark.parametrize("server", ["127.0.0.1", "::1"])
@pytest.mark.parametrize("options", [{}, {"payload": 4096}, {"want_dnssec": True}], ids=str)
def test_it_serves_both_families_with_edns_or_without(daemon, server, options):
    reply = heat(daemon, server=server, **options)
    assert reply.addresses == ["192.0.2.1"]
    assert reply.message.edns == (0 if options else -1)


def test_addresses_rotate(daemon, upstream):
    upstream.add("a.test. 300 A 192.0.2.2", "a.test. 300 A 192.0.2.3")
    seen = set()
    wait_for(lambda: seen.add(heat(daemon).addresses[0]) or len(seen) == 3, "each to be first")


def test_an_expired_answer_is_not_given(daemon, upstream):
    upstream.replace("a.test. 2 A 192.0.2.1")
    heat(daemon)
    upstream.stop()
    time.sleep(2.1)
    assert hits_during(daemon, lambda: ask("a.test"), 10) == 0


def test_hits_are_counted_exactly(start_daemon, upstream):
    daemon = start_daemon("--upstream", upstream.endpoint, "--http", web.ENDPOINT)
    heat(daemon)
    heat(daemon, "none.test")
    before = stats(daemon)
    for name in ["a.test"] * 300 + ["none.test"] * 200:
        ask(name)
    assert daemon.ctl("flush", "--all").returncode == 0

    after = stats(daemon)
    added = {name: after[name] - before[name] for name in after}
    assert (added["queries"], added["hits"], added["negative_hits"]) == (500, 500, 200)
    assert 0 < added["kernel_hits"] <= 500
    wait_for(lambda: web.metrics()("neardns_kernel_hits_total") == after["kernel_hits"], "metrics")


def ask_the_kernel(name):
    """The kernel passes a query to the daemon now and then. A query for another name goes first,
    so that it is the one passed on."""
    wires = query("a.test"), query(name)
    with Connection() as client:
        for wire in wires:
            client.send(wire)
        client.receive(), client.receive()


def test_hits_keep_an_answer_fresh(daemon, upstream):
    """If the kernel's hits did not count as use, the entry would be refreshed two or three times
    and then expire."""
    def is_never_missed(name):
        upstream.add(f"{name}. 2 A 192.0.2.2")
        heat(daemon, name)
        misses = stats(daemon)["misses"]
        while len(upstream.asked(name)) < 7 and stats(daemon)["misses"] == misses:
            ask_the_kernel(name)
            time.sleep(0.3)
        return stats(daemon)["misses"] == misses

    # A stall of the machine can cause a miss too.
    assert any(is_never_missed(f"try{n}.test") for n in range(4))


def test_hits_put_off_eviction_and_what_is_evicted_leaves_it(start_daemon, upstream):
    daemon = start_daemon("--upstream", upstream.endpoint, "--cache-size=64K")
    upstream.add("busy.test. 300 A 192.0.2.2")
    numbers = itertools.count()

    def use_new_names_until(enough):
        with Flood() as flood:
            while not enough(now := stats(daemon)):
                for names in [[f"n{next(numbers)}.test" for _ in range(10)]] * 2:
                    flood.ask(names)
                    flood.await_replies()
        return now

    # Judged only by the queries that reach the daemon, busy.test is the least used name.
    heat(daemon, "busy.test")
    time.sleep(1)
    use_new_names_until(lambda now: now["cache_bytes"] > 0.9 * now["cache_max_bytes"])
    time.sleep(1)
    heat(daemon)
    ask_the_kernel("busy.test")

    now = use_new_names_until(lambda now: now["evictions"] > now["entries"] / 6)
    assert 0 < now["kernel_entries"] <= now["entries"]
    assert ask("busy.test").addresses == ["192.0.2.2"] and len(upstream.asked("busy.test")) == 1


@pytest.mark.parametrize("what", [["a.test"], ["--zone", "test"], ["--all"]], ids=" ".join)
def test_a_flush_reaches_it_before_the_command_returns(daemon, upstream, what):
    heat(daemon)
    upstream.replace("a.test. 300 A 192.0.2.2")
    assert daemon.ctl("flush", *what).returncode == 0
    assert ask("a.test").addresses == heat(daemon).addresses == ["192.0.2.2"]


@pytest.fixture
def reload(start_daemon, upstream):
    """Reloads new settings into a daemon that has a.test in the kernel, and returns the daemon."""
    def write(*lines, server=upstream):
        CONFIG.write_text("\n".join([f'upstream = {{"{server.endpoint}"}}', *lines]))

    def reload(*lines, **options):
        write(*lines, **options)
        assert daemon.ctl("reload").returncode == 0
        return daemon

    write()
    daemon = start_daemon("--config", CONFIG)
    heat(daemon)
    return reload


def test_a_new_upstream_reaches_it_before_the_reload_returns(reload, start_upstream):
    other = start_upstream("127.0.0.11")
    other.add("a.test. 300 A 192.0.2.2")
    daemon = reload(server=other)
    assert ask("a.test").addresses == heat(daemon).addresses == ["192.0.2.2"]


def test_a_new_access_list_reaches_it_before_the_reload_returns(reload):
    daemon = reload('allow = {"127.0.0.2/32"}')
    with Connection() as refused:
        refused.send(query("a.test"))
        heat(daemon, source="127.0.0.2")
        refused.send(query("a.test"))
        wait_for(lambda: stats(daemon)["access_refusals"] == 2, "both to be refused")


def test_an_address_that_a_reload_drops_is_not_answered(reload):
    reload('listen = {"127.0.0.2"}')
    with pytest.raises(ConnectionRefusedError):
        ask("a.test")


def test_a_reload_turns_it_off_and_on(reload):
    daemon = reload("kernel-cache = off")
    assert hits_during(daemon, lambda: ask("a.test"), 20) == stats(daemon)["kernel_active"] == 0
    assert heat(reload()).addresses == ["192.0.2.1"]


def test_trace_misses_no_query(daemon):
    heat(daemon)
    with control.request(daemon, "trace") as trace:
        assert next(trace) == {"tracing": True}
        assert hits_during(daemon, lambda: ask("a.test"), 50) == 0
        assert [line["name"] for line in itertools.islice(trace, 50)] == ["a.test."] * 50
    heat(daemon)


def test_top_counts_its_names_and_clients(daemon):
    heat(daemon)
    counted = {"names": 0, "clients": 0}
    with control.request(daemon, "top") as frames:
        next(frames)
        assert hits_during(daemon, lambda: ask("a.test"), 200) > 0
        for frame in itertools.takewhile(lambda frame: frame["names"] or not counted["names"],
                                         itertools.islice(frames, 60)):
            for kind in counted:
                counted[kind] += sum(row["queries"] for row in frame[kind])
    assert counted == {"names": 200, "clients": 200}


def test_top_gives_shares_of_all_queries_whoever_answered(daemon):
    heat(daemon)
    before = stats(daemon)["kernel_hits"]
    with steady_traffic(lambda _: ask("a.test")):
        shown = daemon.ctl("top", "--count", "2").stdout
    assert stats(daemon)["kernel_hits"] > before
    assert re.findall(r"(\S+)%.* a\.test\.$", shown, re.MULTILINE) == ["100.0", "100.0"]


def test_its_hits_count_among_the_quickest_replies(start_daemon, upstream):
    daemon = start_daemon("--upstream", upstream.endpoint, "--http", web.ENDPOINT)
    heat(daemon)
    hits = hits_during(daemon, lambda: ask("a.test"), 50)
    metrics = web.metrics()
    assert metrics("neardns_query_seconds_count") == metrics("neardns_queries_total")
    assert metrics("neardns_query_seconds_bucket", le="1.6e-05") >= hits > 0


def test_a_reload_says_that_it_cannot_load_the_program(start_daemon, upstream):
    CONFIG.write_text("kernel-cache = off\n")
    daemon = start_daemon("--config", CONFIG, "--upstream", upstream.endpoint)
    CONFIG.write_text("kernel-cache = auto\n")
    daemon.await_log("kernel-cache: auto takes effect at the next start")


def test_stats_and_status_show_its_share(daemon):
    heat(daemon)
    assert "in the kernel" in daemon.ctl("stats").stdout
    assert "% in kernel" in daemon.ctl("status").stdout


def test_an_answer_that_cannot_be_removed_ends_it(daemon, upstream):
    heat(daemon)
    answers, = (info for info in descriptors(daemon) if info.get("key_size") == ANSWER_KEY_SIZE)
    run("bpftool", "map", "freeze", "id", answers["map_id"])

    upstream.replace("a.test. 300 A 192.0.2.2")
    assert daemon.ctl("flush", "a.test").returncode == 0
    for _ in range(20):
        time.sleep(0.05)
        assert ask("a.test").addresses == ["192.0.2.2"]
    assert stats(daemon)["kernel_active"] == 0


def assert_serves_alone(daemon, reason):
    daemon.await_log("kernel")
    assert [line for line in daemon.log.splitlines() if "kernel" in line or "bpf" in line] == [
        f"neardnsd: serving without the kernel cache: {reason}"]
    assert all(ask("a.test").addresses == ["192.0.2.1"] for _ in range(5))
    assert [stats(daemon)[name] for name in ("hits", "kernel_hits", "kernel_active")] == [4, 0, 0]


@pytest.mark.parametrize("missing", ["bpf", "perfmon", "net_admin"])
def test_without_a_capability_the_daemon_says_so_in_one_line(start_daemon, upstream, missing):
    daemon = start_daemon("--upstream", upstream.endpoint,
                          via=["setpriv", f"--bounding-set=-sys_admin,-{missing}"])
    assert_serves_alone(daemon, "it needs CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN")


def test_a_build_without_it_serves_alone(start_daemon, upstream, tmp_path):
    checkout = Path(__file__).parents[2]
    for step in (["setup", tmp_path, checkout, "--buildtype=plain", "-Dkernel-cache=disabled"],
                 ["compile", "-C", tmp_path, "neardnsd", "neardnsctl"]):
        subprocess.run(["meson", *step], check=True)
    assert "libbpf" not in run("ldd", tmp_path / "neardnsd").stdout

    daemon = start_daemon("--upstream", upstream.endpoint, build=tmp_path)
    assert_serves_alone(daemon, "this build has none")
