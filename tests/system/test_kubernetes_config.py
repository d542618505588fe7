"""The settings that the DaemonSet ships with give what NodeLocal DNSCache's users rely on."""

from pathlib import Path

import pytest

from rig import Clock, add_address, ask, write_resolv_conf

CONFIG = Path(__file__).parents[2] / "docker/kubernetes/neardns.conf"
LINK_LOCAL, KUBE_DNS, KUBE_DNS_UPSTREAM = "169.254.20.10", "10.96.0.10", "10.96.7.7"
SERVICE = "web.default.svc.cluster.local"


@pytest.fixture
def cluster_dns(start_upstream):
    add_address(KUBE_DNS_UPSTREAM)
    return start_upstream(KUBE_DNS_UPSTREAM)


@pytest.fixture
def clock(tmp_path):
    return Clock(tmp_path)


@pytest.fixture(autouse=True)
def daemon(start_daemon, cluster_dns, upstream, clock, tmp_path):
    """neardnsd as the DaemonSet starts it, on a node whose resolv.conf names `upstream`."""
    add_address(LINK_LOCAL)
    add_address(KUBE_DNS)
    write_resolv_conf(f"nameserver {upstream.address}\n")
    return start_daemon("--config", CONFIG, "--state-dir", tmp_path, env={
        **clock.env,
        "NODE_IP": "127.0.0.1",
        "KUBE_DNS_SERVICE_HOST": KUBE_DNS,
        "KUBE_DNS_UPSTREAM_SERVICE_HOST": KUBE_DNS_UPSTREAM,
    })


@pytest.mark.parametrize("server", [LINK_LOCAL, KUBE_DNS])
def test_a_pod_with_a_public_address_is_served_on_both_addresses(server, tcp):
    add_address("198.51.100.7")
    assert ask("a.test", server=server, tcp=tcp, source="198.51.100.7").addresses == ["192.0.2.1"]


@pytest.mark.parametrize("name", [SERVICE, "9.0.96.10.in-addr.arpa", "0.0.d.f.ip6.arpa"])
def test_the_clusters_zones_go_to_its_dns_over_tcp(cluster_dns, upstream, name):
    cluster_dns.add(f"{name}. 300 TXT cluster")
    with upstream.not_asked():
        reply = ask(name, "TXT", server=KUBE_DNS)
    assert reply.data == ['"cluster"']
    assert 25 < reply.ttl <= 30
    assert {query.tcp for query in cluster_dns.asked(name)} == {True}


def test_other_names_go_to_the_nodes_servers_over_udp(cluster_dns, upstream):
    with cluster_dns.not_asked():
        assert 25 < ask("a.test", server=KUBE_DNS).ttl <= 30
    assert {query.tcp for query in upstream.asked("a.test")} == {False}


@pytest.mark.parametrize("name", ["missing.test", "9.0.96.10.in-addr.arpa"])
def test_a_denial_outside_the_cluster_domain_lasts_30_s(cluster_dns, upstream, name):
    for server in cluster_dns, upstream:
        server.set_soa(ttl_s=300, minimum_s=300)
    reply = ask(name, server=KUBE_DNS)
    assert reply.rcode == "NXDOMAIN"
    assert 25 < reply.ttl <= 30


def test_a_new_service_is_hidden_for_at_most_5_s(cluster_dns, clock):
    cluster_dns.set_soa(ttl_s=30, minimum_s=30)
    reply = ask(SERVICE, server=KUBE_DNS)
    assert reply.rcode == "NXDOMAIN"
    assert 0 < reply.ttl <= 5

    cluster_dns.add(f"{SERVICE}. 30 A 10.96.0.9")
    clock.suspend(5)
    assert ask(SERVICE, server=KUBE_DNS).addresses == ["10.96.0.9"]
