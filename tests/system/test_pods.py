"""No pod loses DNS to the interception, and the operator is told which pods are not served."""

import itertools
import time

import pytest

from rig import control, wait_for, web
from rig.cluster import PROBE, Cluster, PacketCounter, clients_of, received, send_from_each
from rig.daemon import BUILD
from rig.interception import BY_DAEMON, BY_SERVICE, CLUSTER_IP, CLUSTER_IP6, CLUSTER_IPS
from rig.load import steady_traffic
from rig.namespace import move_to_new_network
from rig.pods import KUBE_DNS_IPS, UPLINK_GATEWAYS, ip_batch
from rig.process import run
from rig.timing import time_until


@pytest.fixture
def cluster(machine):
    return machine.enter_context(Cluster())


def allow_only_the_kube_dns_pods(cluster, pods):
    """Lets the pods reach only the kube-dns pods. Returns a function that undoes this."""
    for pod in pods:
        pod.allow_egress(KUBE_DNS_IPS)
    return lambda: [pod.allow_egress(KUBE_DNS_IPS + CLUSTER_IPS) for pod in pods]


def route_before_the_local_table(cluster, pods):
    """Adds routing rules as EKS does for a pod with its own security group.

    Returns a function that undoes this."""
    for family, flag in enumerate(["-4", "-6"]):
        ip_batch(f"route add default via {UPLINK_GATEWAYS[family]} table 100",
                 f"route add {KUBE_DNS_IPS[family]} dev {cluster.kube_dns.veth} table 100")
        run("ip", flag, "rule", "add", "pref", "20", "lookup", "local")
        run("ip", flag, "rule", "delete", "pref", "0")
        for pod in pods:
            run("ip", flag, "rule", "add", "pref", "10", "from", pod.ips[family], "lookup", "100")
    return lambda: [run("ip", flag, "route", "flush", "table", "100") for flag in ("-4", "-6")]


def all_get(addresses, clients):
    return all(client.asks(tcp=tcp) == addresses for client in clients for tcp in (False, True))


def intercepted_from(client):
    """Counts the client's intercepted packets. If it cannot reach the daemon, they are lost."""
    family = "ip6" if ":" in client.ip else "ip"
    return PacketCounter("prerouting", f"{family} saddr {client.source} ct state untracked")


def text_of(cluster, cause):
    return cluster.problems().get(cause, {}).get("text", "")


def left_to_service():
    return {sample.labels["source"] for sample in web.metrics().samples
            if sample.name == "neardns_node_left_to_service" and sample.value == 1}


@pytest.mark.parametrize("cut_off", [allow_only_the_kube_dns_pods, route_before_the_local_table])
def test_a_pod_that_cannot_reach_the_daemon_is_left_to_the_service(cluster, cut_off):
    def ask_as_neighbour(_):
        assert all(client.asks() == BY_DAEMON for client in cluster.clients)

    pods = cluster.add_pod(), cluster.add_pod(bridged=True)
    clients = clients_of(*pods)
    undo = cut_off(cluster, pods)
    assert all_get(BY_SERVICE, clients)
    intercepted = [intercepted_from(client) for client in clients]
    cluster.install()

    with steady_traffic(ask_as_neighbour):
        for client, tcp in itertools.product(clients, (False, True)):
            assert client.asks(tcp=tcp, timeout_s=0.1) in (None, BY_SERVICE)
        assert all_get(BY_SERVICE, clients)

        sources = {client.source for client in clients}
        wait_for(lambda: left_to_service() == sources, "the metric to name the pods")
        wait_for(lambda: all(source in text_of(cluster, "pods_left_to_service")
                             for source in sources), "status to name the pods")

        cluster.start_node()
        assert all_get(BY_SERVICE, clients)
        cluster.node.stop()
        assert all_get(BY_SERVICE, clients)
    assert max(counter.read() for counter in intercepted) <= 2

    undo()
    run(BUILD / "neardns-node", "resume")
    wait_for(lambda: all_get(BY_DAEMON, clients), "a new trial")
    wait_for(lambda: "pods_left_to_service" not in cluster.problems(), "status to recover")


def test_it_lets_go_while_the_service_resolves_what_the_daemon_cannot():
    def seconds_without_new_names():
        move_to_new_network()
        with Cluster() as cluster:
            cluster.install()
            assert all_get(BY_DAEMON, cluster.clients)
            names = (f"n{n}.test" for n in itertools.count())

            def all_resolve():
                answers = received(send_from_each(cluster.clients, next(names)), 0.1)
                return all(answer == BY_SERVICE for answer in answers)

            cluster.upstream.fault(silent=True)
            taken_s = time_until(all_resolve, limit_s=10)
            assert web.metrics()("neardns_node_not_intercepting", reason="upstream") == 1
            cluster.upstream.heal()
            cluster.await_all(BY_DAEMON)
            return taken_s

    assert any(seconds_without_new_names() < 3 for _ in range(3))


def test_stale_answers_go_on_if_the_service_is_dead_too(cluster):
    cluster.install("--max-ttl", "1s")
    assert all_get(BY_DAEMON, cluster.clients)
    for server in cluster.upstream, *cluster.service:
        server.fault(silent=True)

    end = time.monotonic() + 4
    while time.monotonic() < end:
        assert all(client.asks() == BY_DAEMON for client in cluster.clients)
        time.sleep(0.1)
    assert web.metrics()("neardns_node_intercepting") == 1


def test_status_says_that_a_paused_node_serves_no_pod(cluster):
    cluster.install()
    assert all_get(BY_DAEMON, cluster.clients)
    run(BUILD / "neardns-node", "pause")
    wait_for(lambda: "no_pods_served" in cluster.problems(), "status to notice the pause")
    run(BUILD / "neardns-node", "resume")
    cluster.await_all(BY_DAEMON)
    wait_for(lambda: "no_pods_served" not in cluster.problems(), "status to recover")


def test_status_says_so_after_10_s_if_the_cluster_ip_is_translated_before_the_node_sees_it(cluster):
    for pod in cluster.pods:
        with pod.entered():
            run("nft", f"""table inet cni {{
                chain sockets {{
                    type nat hook output priority -100
                    ip daddr {CLUSTER_IP} dnat ip to {KUBE_DNS_IPS[0]}
                    ip6 daddr {CLUSTER_IP6} dnat ip6 to {KUBE_DNS_IPS[1]}
                }}
            }}""")

    def is_reported():
        time.sleep(0.25)
        return all_get(BY_SERVICE, cluster.clients) and "no_pods_served" in cluster.problems()

    start = time.monotonic()
    cluster.install()
    wait_for(is_reported, "status to notice")
    assert time.monotonic() - start >= 10

    assert cluster.add_pod().asks() == BY_DAEMON
    wait_for(lambda: "no_pods_served" not in cluster.problems(), "status to recover")


def test_the_probe_is_not_traffic(cluster):
    cluster.install()
    with control.request(cluster.daemon, "trace") as trace, \
            control.request(cluster.daemon, "top") as top:
        assert next(trace) == {"tracing": True}
        assert not any(frame["names"] or frame["clients"] for frame in itertools.islice(top, 2))
        assert cluster.clients[0].asks() == BY_DAEMON
        assert next(trace)["name"] == "a.test."
    assert cluster.upstream.asked(PROBE)
    assert [cluster.daemon.stats()[key] for key in ("queries", "hits")] == [1, 0]
