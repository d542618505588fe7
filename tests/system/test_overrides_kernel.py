"""On a model node, one command blocks or pins a name that the kernel has been giving to pods."""

import time

import pytest

from rig import ask, control, getaddrinfo, kernel, query, use_pod_resolv_conf
from rig.cluster import PROBE, Cluster
from rig.interception import BY_DAEMON, CLUSTER_IP

PINNED = ["192.0.2.99"]
NAMES = "api.vendor.test", "alias.test"


@pytest.fixture
def cluster(machine, kernel_cache):
    """A cluster in which the kernel answers a name, and an alias of that name, for every pod."""
    cluster = machine.enter_context(Cluster())
    cluster.upstream.add(f"api.vendor.test. 300 A {BY_DAEMON[0]}",
                         "api.vendor.test. 300 AAAA 2001:db8::1",
                         "alias.test. 300 CNAME api.vendor.test.")
    cluster.install()
    heat(cluster)
    use_pod_resolv_conf(nameserver=CLUSTER_IP)
    return cluster


def heat(cluster):
    for client in cluster.clients:
        for name in NAMES:
            assert cluster.heat(client, name).addresses == BY_DAEMON


def replies(cluster):
    """Returns replies to so many queries that the kernel would have cached the names again."""
    return [client.exchange(query(name, payload=1232))
            for _ in range(3) for client in cluster.clients for name in NAMES]


def glibc_finds(cluster, name):
    with cluster.pods[0].entered():
        return getaddrinfo(name)


def await_kernel(cluster):
    """Waits until the kernel answers again, since it stops answering while a change is made."""
    for client in cluster.clients:
        cluster.heat(client, "a.test")


def test_block_a_domain_now(cluster):
    assert glibc_finds(cluster, "api.vendor.test") == {*BY_DAEMON, "2001:db8::1"}
    assert cluster.daemon.ctl("block", "vendor.test").returncode == 0

    at_once = replies(cluster)
    await_kernel(cluster)
    for reply in at_once + replies(cluster):
        assert reply.rcode == "NXDOMAIN" and reply.message.options[0].code == 15
    assert [glibc_finds(cluster, name) for name in NAMES] == [{"EAI_NONAME"}] * 2

    assert cluster.daemon.ctl("unblock", "vendor.test").returncode == 0
    heat(cluster)


def test_pin_a_name_for_an_hour(cluster):
    assert cluster.daemon.ctl("pin", "api.vendor.test", *PINNED, "--for", "1h").returncode == 0

    at_once = replies(cluster)
    await_kernel(cluster)
    assert all(reply.addresses == PINNED and reply.ttl <= 5 for reply in at_once + replies(cluster))
    assert [glibc_finds(cluster, name) for name in NAMES] == [set(PINNED)] * 2

    assert 3500 < control.lines(cluster.daemon, "overrides")[0]["overrides"][0]["seconds_left"]

    # The kernel's clock cannot be moved, so the hour is cut short.
    assert cluster.daemon.ctl("pin", "api.vendor.test", *PINNED, "--for", "1s").returncode == 0
    cluster.daemon.await_log("unpinned api.vendor.test., because its time is up")
    assert glibc_finds(cluster, "api.vendor.test") == {*BY_DAEMON, "2001:db8::1"}
    heat(cluster)


def test_blocking_the_probed_name_does_not_make_the_node_let_go(cluster):
    assert cluster.daemon.ctl("block", PROBE).returncode == 0
    deadline = time.monotonic() + 2
    while time.monotonic() < deadline:
        assert cluster.clients[0].exchange(query(PROBE)).rcode == "NXDOMAIN"
        time.sleep(0.05)


def test_the_refresh_of_an_alias_does_not_put_it_back_in_the_kernel(kernel_cache, daemon, upstream):
    upstream.add("alias.test. 2 CNAME a.test.")
    kernel.heat(daemon, "alias.test")
    assert daemon.ctl("block", "a.test").returncode == 0

    fetches = len(upstream.asked("alias.test"))
    while len(upstream.asked("alias.test")) == fetches:
        assert ask("alias.test").rcode == "NXDOMAIN"
        time.sleep(0.02)
    assert {ask("alias.test").rcode for _ in range(20)} == {"NXDOMAIN"}
