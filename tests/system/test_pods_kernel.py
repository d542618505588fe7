"""The kernel answers pods, reports its hits to the daemon, and never bypasses a network policy.

Each test asks from a routed and a bridged pod, over IPv4 and IPv6."""

import itertools
import platform
import re
import signal
import socket
import time
from collections import Counter
from pathlib import Path

import pytest

from rig import control, kernel, query, wait_for
from rig.cluster import Client, Cluster, PacketCounter, clients_of, received, send_from_each
from rig.daemon import BUILD
from rig.interception import BY_DAEMON, BY_SERVICE, CLUSTER_IP, CLUSTER_IP6
from rig.kernel import hits_during, stats
from rig.load import steady_traffic
from rig.namespace import move_to_new_network
from rig.pods import disable_checksum_offload, set_bridge_netfilter
from rig.process import PATIENCE_S, Process, run

CONFIG = Path("/run/neardns.conf")

# After the firewall has admitted a pod's query, the pod's queries may bypass it for this long.
ADMITTED_S = 0.1

HAS_TCX = tuple(map(int, re.findall(r"\d+", platform.release())[:2])) >= (6, 6)


@pytest.fixture
def bare_cluster(machine, kernel_cache):
    return machine.enter_context(Cluster())


@pytest.fixture
def cluster(bare_cluster):
    """A cluster in which the kernel has answered a.test for each client."""
    bare_cluster.install()
    bare_cluster.heat_all()
    return bare_cluster


def queries_through_the_firewall():
    return PacketCounter("input", "iif != lo udp dport 53")


def ask_quickly(client, times):
    wire = query("a.test")
    with client.connect() as connection:
        for _ in range(times):
            connection.send(wire)
            assert connection.receive_wire().endswith(socket.inet_aton(*BY_DAEMON))


def keep_sending(clients, seconds):
    """Keeps the clients busy. Returns the sockets, with any replies unread."""
    end, connections = time.monotonic() + seconds, []
    while time.monotonic() < end:
        connections += send_from_each(clients)
        time.sleep(0.01)
    return connections


def assert_no_answer_after_100_ms(clients):
    received(keep_sending(clients, ADMITTED_S), 0)
    assert not any(received(keep_sending(clients, 2 * ADMITTED_S), 0.1))


@pytest.mark.parametrize("tcx", [True, False], ids=["tcx", "no_tcx"])
def test_a_pod_that_asks_seldom_is_answered_once_the_firewall_has_seen_it(bare_cluster, tcx):
    cluster = bare_cluster
    cluster.install(env=None if tcx else kernel.without_tcx())
    cluster.heat_all()
    firewall = queries_through_the_firewall()

    def all_are_kernel_hits():
        time.sleep(2 * ADMITTED_S)
        before = firewall.read()
        hits = hits_during(cluster.daemon, lambda: [ask_quickly(c, 1) for c in cluster.clients])
        assert firewall.read() - before == len(cluster.clients)
        return hits == len(cluster.clients)
    wait_for(all_are_kernel_hits, "the kernel to answer a lone query from each pod")


@pytest.mark.skipif(not HAS_TCX, reason="the program attaches to a pod's veth only by tcx")
def test_a_busy_pod_is_answered_at_its_veth_even_if_it_is_newer_than_the_daemon(cluster):
    firewall = queries_through_the_firewall()

    def goes_round_the_firewall(client):
        before = firewall.read()
        hits = hits_during(cluster.daemon, lambda: ask_quickly(client, 500))
        return hits > 450 and firewall.read() - before < 50

    for client in cluster.clients + clients_of(cluster.add_pod(), cluster.add_pod(bridged=True)):
        wait_for(lambda: goes_round_the_firewall(client), f"answers at the veth of {client}")


@pytest.mark.parametrize("offload", [True, False], ids=["offload", "no_offload"])
def test_its_replies_equal_the_daemons_up_to_500_bytes(cluster, offload):
    cluster.upstream.add(f'big.test. 300 TXT "{"x" * 230}" "{"y" * 230}"')
    if not offload:
        for pod in cluster.pods:
            disable_checksum_offload(pod.veth)

    for wire in query("A.Test", payload=1232), query("none.test"), query("big.test", "TXT"):
        expected = cluster.clients[0].exchange(wire)
        time.sleep(ADMITTED_S)
        # Ask three times: a client's first query passes the firewall, and later ones may bypass it.
        for client, _ in itertools.product(cluster.clients, range(3)):
            reply = kernel.answer_to(cluster.daemon, lambda: client.exchange(wire), str(client))
            assert reply.message == expected.message and 0 < reply.ttl <= expected.ttl
            assert (reply.wire[:12], len(reply.wire)) == (expected.wire[:12], len(expected.wire))
    assert len(expected.wire) == 500


def test_300_sources_all_get_its_answers(cluster):
    def ask_from(client, sources):
        for source in sources:
            with client.connect(source) as connection:
                connection.send(wire)
                assert connection.receive_wire().endswith(socket.inet_aton(*BY_DAEMON))

    wire = query("a.test")
    for client in cluster.clients:
        sources = client.pod.spare_sources(client.ip, 300)
        wait_for(lambda: hits_during(cluster.daemon, lambda: ask_from(client, sources)) == 300,
                 f"the kernel to answer every address of {client}")


def test_a_source_that_is_no_longer_allowed_gets_no_answer(bare_cluster):
    cluster = bare_cluster
    CONFIG.write_text("")
    cluster.install("--config", CONFIG)
    cluster.heat_all()

    routed, bridged = cluster.pods
    CONFIG.write_text('allow = {"127.0.0.0/8", "::1", "10.9.0.0/24", "fd00:9::/64", '
                      f'"{CLUSTER_IP}", "{CLUSTER_IP6}", "{routed.ips[0]}", "{bridged.ips[1]}"}}')
    assert cluster.daemon.ctl("reload").returncode == 0
    allowed, refused = cluster.clients[::3], cluster.clients[1:3]
    assert not any(received(send_from_each(refused), 0.1))
    assert all(cluster.heat(client).addresses == BY_DAEMON for client in allowed)
    assert not any(received(keep_sending(refused, 0.05), 0.1))


def test_a_flush_reaches_it_before_the_command_returns(cluster):
    for n, client in enumerate(cluster.clients):
        address = f"192.0.2.{10 + n}"
        cluster.heat(client)
        cluster.upstream.replace(f"a.test. 300 A {address}")
        assert cluster.daemon.ctl("flush", "a.test").returncode == 0
        assert client.asks() == cluster.heat(client).addresses == [address]


def test_stats_and_top_count_each_query_once(cluster):
    before = stats(cluster.daemon)
    names, clients = Counter(), Counter()
    with control.request(cluster.daemon, "top") as frames:
        next(frames)
        for client in cluster.clients:
            ask_quickly(client, 100)
        for frame in itertools.takewhile(lambda frame: frame["names"] or not names,
                                         itertools.islice(frames, 60)):
            names.update({row["name"]: row["queries"] for row in frame["names"]})
            clients.update({row["client"]: row["queries"] for row in frame["clients"]})
    assert names == {"a.test.": 400}
    assert clients == {client.source: 100 for client in cluster.clients}

    after = stats(cluster.daemon)
    assert [after[key] - before[key] for key in ("queries", "hits", "misses")] == [400, 400, 0]
    assert 0 < after["kernel_hits"] - before["kernel_hits"] <= 400


def test_trace_misses_no_query(cluster):
    with control.request(cluster.daemon, "trace") as trace:
        assert next(trace) == {"tracing": True}
        for client in cluster.clients:
            ask_quickly(client, 10)
            for line in itertools.islice(trace, 10):
                assert line["name"] == "a.test." and client.source in line["client"]
    cluster.heat_all()


def test_no_query_is_lost_in_a_rollout(cluster):
    def look_up(n):
        for client in cluster.clients:
            assert client.asks() == client.asks(f"n{n % 200}.test") == BY_DAEMON

    old_daemon, old_node = cluster.daemon, cluster.node
    with steady_traffic(look_up):
        cluster.daemon = cluster.start_daemon()
        old_daemon.await_log("standing by")
        cluster.start_node()
        old_node.stop()
        old_daemon.stop()
    cluster.heat_all()


def test_a_pause_ends_its_answers_even_for_busy_pods(cluster):
    with steady_traffic(lambda _: [client.asks() for client in cluster.clients]):
        run(BUILD / "neardns-node", "pause")
        cluster.await_all(BY_SERVICE)
        assert all(client.asks() == BY_SERVICE for client in cluster.clients * 10)
    run(BUILD / "neardns-node", "resume")
    cluster.heat_all()


@pytest.mark.parametrize("victim", ["node", "daemon"])
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["kill", "stop"])
def test_busy_pods_go_back_to_the_service(cluster, victim, how):
    process = getattr(cluster, victim)
    process.popen.send_signal(how)
    try:
        cluster.await_all(BY_SERVICE, timeout_s=3)
    finally:
        process.popen.kill()
        Process.stop(process)


def test_a_denied_pod_gets_nothing(cluster):
    denied = clients_of(*(cluster.add_pod(bridged, egress=[]) for bridged in (False, True)))
    assert not any(received(keep_sending(denied, 2 * ADMITTED_S), 0.1))
    cluster.heat_all()


def test_a_new_deny_rule_holds_within_100_ms(cluster):
    with steady_traffic(lambda _: received(send_from_each(cluster.clients), 0)):
        for pod in cluster.pods:
            pod.allow_egress([])
            assert_no_answer_after_100_ms(clients_of(pod))


def test_a_query_that_is_diverted_to_a_dns_proxy_is_left_to_it(cluster):
    # Under br_netfilter, the kernel forgets the socket that TPROXY chose for a bridged packet.
    set_bridge_netfilter(False)
    with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as proxy:
        proxy.setsockopt(socket.SOL_IP, socket.IP_TRANSPARENT, 1)
        proxy.settimeout(PATIENCE_S)
        proxy.bind(("::", 10053))
        with steady_traffic(lambda _: received(send_from_each(cluster.clients), 0)):
            run("nft", f"""table inet proxy {{
                chain divert {{
                    type filter hook prerouting priority mangle
                    iif != lo ip daddr {CLUSTER_IP} udp dport 53 tproxy ip to :10053
                    iif != lo ip6 daddr {CLUSTER_IP6} udp dport 53 tproxy ip6 to :10053
                }}
            }}""")
            assert_no_answer_after_100_ms(cluster.clients)
        senders = {proxy.recvfrom(512)[1][0].removeprefix("::ffff:") for _ in range(40)}
    assert senders == {client.source for client in cluster.clients}


def drop_pods_packets_on_loopback(hook):
    device = "iif" if hook == "input" else "oif"
    kernel.nft(f"{device} lo ip saddr 10.244.0.0/16 drop",
               f"{device} lo ip6 saddr fd00:244::/32 drop", hook=hook)


def ask_new_names(clients, count, interval_s):
    """Returns how many queries each client lost."""
    connections = []
    for n in range(count):
        connections += send_from_each(clients, f"n{n}.test")
        time.sleep(interval_s)
    answers = received(connections, 1)
    assert all(answer in (None, BY_DAEMON, BY_SERVICE) for answer in answers)
    return [answers[i::len(clients)].count(None) for i in range(len(clients))]


@pytest.mark.parametrize("hook", ["input", "output"])
def test_a_firewall_that_drops_the_bounce_from_the_start_costs_no_query(bare_cluster, hook):
    drop_pods_packets_on_loopback(hook)
    bare_cluster.install()
    for n, client in itertools.product(range(30), bare_cluster.clients):
        assert client.asks(f"n{n}.test") == client.asks() == BY_DAEMON
        time.sleep(0.005)


@pytest.mark.parametrize("hook", ["input", "output"])
def test_a_firewall_that_begins_to_drop_the_bounce_costs_200_ms_at_most(kernel_cache, hook):
    def most_lost():
        move_to_new_network()
        with Cluster() as cluster:
            cluster.install()
            cluster.heat_all()
            time.sleep(ADMITTED_S)
            drop_pods_packets_on_loopback(hook)
            lost = ask_new_names(cluster.clients, 25, interval_s=0.02)
            assert all(client.asks("n100.test") == BY_DAEMON for client in cluster.clients)
            return max(lost)

    # A stall of neardns-node makes one try lose more.
    assert any(most_lost() <= 10 for _ in range(4))


def test_a_firewall_that_drops_some_pods_bounce_costs_later_ones_nothing(cluster):
    first, later = cluster.add_pod(), cluster.add_pod()
    run("nft", f"""table ip firewall {{ chain input {{
        type filter hook input priority 0; iif lo ip saddr {{ {first.ips[0]}, {later.ips[0]} }} drop
    }}; }}""")
    first.asks(name="n1.test", timeout_s=0.1)
    wait_for(lambda: "drops pods' queries on lo" in cluster.node.log, "the node to notice")

    time.sleep(2 * ADMITTED_S)
    cluster.heat_all()
    assert later.asks(name="n2.test") == first.asks(name="n3.test") == BY_DAEMON


@pytest.mark.skipif(not HAS_TCX, reason="stage 2 needs Linux 6.6")
def test_a_stateful_policy_engine_on_the_veth_cannot_drop_a_reply_of_stage_2(cluster):
    """Such an engine has not seen the query, so it would drop the reply as unsolicited."""
    def is_answered(client):
        with client.connect() as known, client.connect() as unknown:
            port = unknown.socket.getsockname()[1]
            run(*f"tc filter add dev {client.pod.veth} egress u32 match ip dport {port} 0xffff "
                "action mirred egress redirect dev uplink".split())  # which leads nowhere
            known.exchange(query("a.test"))
            unknown.send(query("a.test"))
            return received([unknown], 0.1) == [BY_DAEMON]

    for pod in cluster.pods:
        run("tc", "qdisc", "add", "dev", pod.veth, "clsact")
        wait_for(lambda: is_answered(Client(pod, CLUSTER_IP)), "a reply past the engine")
