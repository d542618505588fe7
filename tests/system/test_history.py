"""`neardnsctl history` shows which client asked for which name, and what answer it got."""

import re
import time
from collections import Counter
from pathlib import Path

import dns.name
import pytest

from rig import ask, control, kernel, query, wait_for
from rig.client import Connection
from rig.cluster import Cluster
from rig.interception import BY_DAEMON
from rig.load import Flood

CONTROL = Path("/run/control")
CONFIG = Path("/run/neardns.conf")


def rows(daemon, *args):
    *found, end = control.lines(daemon, "history", *args)
    assert end["shown"] == len(found)
    return found


def names(daemon, *args):
    return [row["name"] for row in rows(daemon, *args)]


def replies(daemon, *args):
    return sum(row["count"] for row in rows(daemon, *args))


def ask_from(source, name):
    with Connection(source=source) as connection:
        return connection.exchange(query(name))


@pytest.fixture
def start(start_daemon, upstream):
    return lambda *args, **options: start_daemon("--upstream", upstream.endpoint, *args,
                                                 control=CONTROL, **options)


def test_repeats_are_one_row_with_the_answer_its_sources_and_its_times(daemon, upstream):
    upstream.fault(delay_s=0.05)
    before = time.time()
    for _ in range(50):
        ask("A.Test")
    after = time.time()

    [row] = rows(daemon)
    assert before - 0.01 <= row.pop("first") <= row.pop("last") <= after + 0.01
    assert row.pop("max_ms") >= 50
    sources = row.pop("from")
    assert sources.pop("upstream") == 1
    assert sources == {"cache": 49} or sources["kernel"] == kernel.stats(daemon)["kernel_hits"]
    assert row == {"count": 50, "client": "127.0.0.1", "pod": None, "name": "a.test.", "type": "A",
                   "rcode": "NOERROR", "answer": ["A 192.0.2.1"], "cut": False,
                   "may_be_step": False}


def test_stale_local_and_failed_replies_say_so(start, upstream):
    upstream.add("old.test. 1 A 192.0.2.2")
    daemon = start("--record", "mine.test A 192.0.2.3", "--refresh-rate=0")
    ask("old.test")
    ask("mine.test")
    upstream.fault(rcode="SERVFAIL")
    ask("new.test")
    time.sleep(1.1)
    ask("old.test")

    assert [(row["name"], row["rcode"], row["from"]) for row in rows(daemon)] == [
        ("old.test.", "NOERROR", {"upstream": 1}), ("mine.test.", "NOERROR", {"local": 1}),
        ("new.test.", "SERVFAIL", {"failed": 1}), ("old.test.", "NOERROR", {"stale": 1})]


def test_each_filter_selects_its_rows(daemon, upstream):
    upstream.add("www.b.test. 300 CNAME cdn.test.", "cdn.test. 300 A 198.51.100.7")
    ask_from("127.0.0.2", "a.test")
    time.sleep(1.1)
    ask_from("127.0.0.3", "www.b.test")
    ask_from("127.0.0.3", "none.test")

    assert names(daemon, "--client", "127.0.0.2") == ["a.test."]
    assert names(daemon, "--name", "b.test") == names(daemon, "cdn.test") == ["www.b.test."]
    assert names(daemon, "--address", "198.51.100.0/24") == ["www.b.test."]
    assert names(daemon, "--rcode", "nxdomain") == ["none.test."]
    assert names(daemon, "--since", "1m") == ["a.test.", "www.b.test.", "none.test."]
    assert "a.test." not in names(daemon, "--since", "1s")
    assert "Nothing matches" in daemon.ctl("history", "--pod", "web").stdout


def test_an_address_is_not_taken_for_a_name_unless_it_ends_with_a_dot(daemon):
    ask("192.0.2.1")
    for address in "192.0.2.1", "10.244.0.0/16", "fd00::1":
        refused = daemon.ctl("history", address)
        assert refused.returncode == 1 and "--client or --address" in refused.stderr
    assert names(daemon, "192.0.2.1.") == ["192.0.2.1."]


def test_bytes_from_the_wire_stay_text(daemon, upstream):
    name = dns.name.Name([b'\x1b[2J"\n\xff', b"test", b""]).to_text()
    upstream.add(f"{name} 300 CNAME x{name}", f'x{name} 300 TXT "\\027[2J\\010\\255"')
    ask(name, "TXT")

    assert names(daemon) == [name.lower()]
    for flags in [], ["--json"]:
        text = daemon.ctl("history", *flags).stdout
        assert "TXT" in text and re.fullmatch(r"[ -~\n]+", text)


def test_a_flood_drops_only_its_own_rows_and_the_history_says_so(start):
    daemon = start("--history-size=64K", "--local-zone=flood.test")
    ask_from("127.0.0.2", "a.test")
    with Flood("127.0.0.3") as flood:
        flood.ask(f"n{n}.flood.test" for n in range(3000))
        flood.await_replies()

    *kept, end = control.lines(daemon, "history")
    [gap] = end["gaps"]
    assert "a.test." in [row["name"] for row in kept]
    assert (gap["cause"], gap["client"]) == ("crowding", "127.0.0.3")
    assert gap["replies"] + sum(row["count"] for row in kept) == kernel.stats(daemon)["queries"]
    assert f"{gap['replies']:,} replies to 127.0.0.3" in daemon.ctl("history").stdout
    assert not control.lines(daemon, "history", "--client=127.0.0.2")[-1]["gaps"]


def test_a_reload_changes_the_budget_and_0_turns_it_off(start):
    def resize(size):
        CONFIG.write_text(f"history-size = {size}\n")
        assert daemon.ctl("reload").returncode == 0

    CONFIG.write_text("")
    daemon = start("--config", CONFIG)
    ask("a.test")
    resize("1M")
    assert names(daemon) == ["a.test."]

    resize("0")
    ask("a.test")
    refused = daemon.ctl("history")
    assert refused.returncode == 1 and "history-size is 0" in refused.stderr
    resize("1M")
    assert names(daemon) == []


def test_a_listing_that_a_resize_cuts_short_fails(start):
    CONFIG.write_text("")
    daemon = start("--config", CONFIG, "--local-zone=many.test")
    with Flood() as flood:
        flood.ask(f"n{n}.many.test" for n in range(5000))
        flood.await_replies()

    with control.request(daemon, "history") as lines:
        next(lines)
        CONFIG.write_text("history-size = 4M\n")
        assert daemon.ctl("reload").returncode == 0
        last = next(line for line in lines if "name" not in line)
    assert "history-size was changed" in last["error"]


def test_it_goes_to_the_successor_and_comes_back_with_each_reply_once(start, upstream):
    old = start("--local-zone=many.test")
    with Flood() as flood:
        flood.ask(f"n{n}.many.test" for n in range(8000))
        flood.await_replies()
    for _ in range(20):
        ask("a.test")
    began = control.lines(old, "history", "a.test")[-1]["began"]

    upstream.fault("slow.test", delay_s=1)
    with Connection() as waiting:
        waiting.send(query("slow.test"))
        new = start(wait=False)
        old.await_log("the new daemon has taken over")
        waiting.receive()
    wait_for(lambda: names(new, "slow.test") == ["slow.test."], "the old daemon's last reply")
    wait_for(lambda: replies(new, "test") == 8021, "the old daemon's history")
    assert control.lines(new, "history", "a.test")[-1]["began"] == pytest.approx(began, abs=0.01)

    ask("a.test")
    new.stop()
    old.await_log("serving again")
    wait_for(lambda: replies(old, "a.test") == 21, "the new daemon's history")
    assert replies(old, "test") == 8022


def test_what_arrives_after_a_second_hand_over_is_passed_on(start, upstream):
    first = start()
    upstream.fault("slow.test", delay_s=1)
    with Connection() as waiting:
        waiting.send(query("slow.test"))
        second = start(wait=False)
        first.await_log("the new daemon has taken over")
        with control.frozen(first):
            third = start(wait=False)
            second.await_log("the new daemon has taken over")
        waiting.receive()
    wait_for(lambda: names(third) == ["slow.test."], "the first daemon's last reply")


def test_the_kernels_last_hits_before_a_hand_over_are_passed_on(kernel_cache, start):
    old = start("--local-zone=many.test")
    with Flood() as flood:
        flood.ask(f"n{n}.many.test" for n in range(30000))
        flood.await_replies()

    asked, wire = 0, query("a.test")
    new = start(wait=False)
    with Connection() as connection:
        while "the new daemon has taken over" not in old.log:
            for _ in range(1000):
                connection.send(wire)
                connection.receive_wire()
                asked += 1
    old.stop()

    # The kernel may have been in the middle of one hit as it was stopped.
    wait_for(lambda: asked - replies(new, "a.test") in (0, 1), "the old daemon's hits")


def test_the_kernels_hits_keep_their_answer_when_it_leaves_the_kernel(kernel_cache, daemon,
                                                                      upstream):
    """Each answer takes over the kernel's slot from the previous answer, usually before the
    daemon has read that slot's hits."""
    given = Counter()
    with Connection() as connection:
        for n in range(1, 11):
            upstream.add(f"n{n}.test. 300 A 192.0.2.{n}")
            for _ in range(30):
                given[f"A {connection.exchange(query(f'n{n}.test')).addresses[0]}"] += 1
            daemon.ctl("flush", "--all")

    *found, end = control.lines(daemon, "history")
    assert {row["answer"][0]: row["count"] for row in found} == given and not end["gaps"]
    by_kernel = sum(row["from"].get("kernel", 0) for row in found)
    assert by_kernel == kernel.stats(daemon)["kernel_hits"] > 0


def test_one_command_shows_what_a_pod_that_has_been_deleted_resolved(kernel_cache, machine):
    cluster = machine.enter_context(Cluster())
    cluster.install()
    client, neighbour = cluster.clients[0], cluster.clients[-1]
    client.pod.set_name("shop/checkout-7d4b9-x2k8p")
    neighbour.pod.set_name("shop/cart-5f6c7-q9z4m")
    cluster.heat(client)
    cluster.heat(neighbour, "n1.test")
    client.asks("payments.test")
    for _ in range(20):
        client.asks()

    # The pod is deleted, and another pod gets its address.
    client.pod.delete()
    client.pod.set_name("batch/report-29011-m7w2c")
    assert client.asks("n2.test") == BY_DAEMON

    shown = cluster.daemon.ctl("history", "--pod", "checkout").stdout
    print(shown)
    lines = [line for line in shown.splitlines() if client.source in line]
    assert len(lines) == 2 and all("shop/checkout-7d4b9-x2k8p" in line for line in lines)
    assert int(lines[0].split()[2]) > 20
    assert re.search(rf"a\.test\. A -> A {BY_DAEMON[0]}  \(kernel \d+, ", lines[0])
    assert "payments.test. A -> NXDOMAIN  (upstream; took " in lines[1]
    assert names(cluster.daemon, "--pod", "batch/") == ["n2.test."]
