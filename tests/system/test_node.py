"""neardns-node on a model of a node: one pod, and a Service that is translated as by kube-proxy."""

import contextlib
import ctypes
import signal
import time

import pytest

from rig import Connection, Process, add_address, query, wait_for
from rig.daemon import BUILD
from rig.process import run

CLUSTER_IP, ENDPOINT = "10.96.0.10", "10.244.1.2"
BY_SERVICE, BY_DAEMON = ["192.0.2.2"], ["192.0.2.1"]
CLONE_NEWNET = 0x40000000


class Node(Process):
    def __init__(self):
        super().__init__()
        self.start(BUILD / "neardns-node", "run", "--address", CLUSTER_IP, "--probe", "a.test",
                   ready=lambda: ": intercepting" in self.log)


@contextlib.contextmanager
def in_pod():
    setns = ctypes.CDLL(None).setns
    with open("/proc/thread-self/ns/net") as node, open("/run/netns/pod") as pod:
        assert setns(pod.fileno(), CLONE_NEWNET) == 0
        try:
            yield
        finally:
            assert setns(node.fileno(), CLONE_NEWNET) == 0


def pod_asks(tcp=False, timeout_s=5.0):
    """The addresses that the pod gets, which show who answered, or None."""
    with contextlib.suppress(TimeoutError, ConnectionError):
        with in_pod():
            connection = Connection(CLUSTER_IP, tcp=tcp)
        with connection:
            connection.socket.settimeout(timeout_s)
            return connection.exchange(query("a.test")).addresses


def state():
    return (run("nft", "--stateless", "list", "ruleset").stdout,
            run("ip", "-4", "route", "show", "table", "all").stdout)


@pytest.fixture(autouse=True)
def service(start_upstream):
    for command in [
        "netns add pod",
        "link add veth0 type veth peer eth0 netns pod",
        "address add 10.244.0.1/24 dev veth0",
        "link set veth0 up",
        "route add 10.96.0.0/16 dev veth0",
        "-n pod address add 10.244.0.7/24 dev eth0",
        "-n pod link set eth0 up",
        "-n pod route add default via 10.244.0.1",
    ]:
        run("ip", *command.split())
    add_address(ENDPOINT)
    start_upstream(ENDPOINT).add("a.test. 300 A 192.0.2.2")
    run("nft", f"""table ip kube-proxy {{
        chain services {{
            type nat hook prerouting priority dstnat
            ip daddr {CLUSTER_IP} dnat to {ENDPOINT}
        }}
    }}""")
    wait_for(lambda: pod_asks() == BY_SERVICE, "the Service")


@pytest.fixture
def daemon(start_daemon, upstream):
    return start_daemon("--listen", CLUSTER_IP, "--upstream", upstream.endpoint)


@pytest.fixture
def node(machine, daemon):
    return machine.enter_context(Node())


def test_the_daemon_answers_for_the_cluster_ip(node, tcp):
    assert pod_asks(tcp) == BY_DAEMON


def test_its_own_probes_do_not_look_like_dropped_queries(node):
    time.sleep(2)
    assert pod_asks() == BY_DAEMON, node.log


@pytest.mark.parametrize("victim", ["node", "daemon"])
@pytest.mark.parametrize("how, limit_s", [(signal.SIGKILL, 1), (signal.SIGSTOP, 3)])
def test_it_fails_open(request, node, victim, how, limit_s):
    process = request.getfixturevalue(victim)
    process.popen.send_signal(how)
    try:
        wait_for(lambda: pod_asks(timeout_s=0.1) == BY_SERVICE, "the Service", limit_s)
        assert pod_asks(tcp=True) == BY_SERVICE
    finally:
        process.popen.kill()
        Process.stop(process)


def test_traffic_stays_intercepted_when_one_of_two_instances_leaves(node):
    with Node():
        node.stop()
        assert pod_asks() == BY_DAEMON


def test_pause_lasts_until_resume(node):
    run(BUILD / "neardns-node", "pause")
    wait_for(lambda: pod_asks() == BY_SERVICE, "the Service")
    run(BUILD / "neardns-node", "ready")
    run(BUILD / "neardns-node", "resume")
    wait_for(lambda: pod_asks() == BY_DAEMON, "the daemon")


def test_it_opens_a_firewall_and_leaves_the_node_as_it_was(daemon):
    run("nft", """table inet firewall {
        chain input {
            type filter hook input priority filter; policy drop
            ct state established accept
            ip daddr 127.0.0.0/8 accept
        }
    }""")
    before = state()
    with Node():
        assert pod_asks() == pod_asks(tcp=True) == BY_DAEMON
    assert state() == before


def test_cleanup_needs_no_daemon(daemon):
    before = state()
    with Node() as node:
        node.popen.kill()
    daemon.stop()
    assert state() != before
    run(BUILD / "neardns-node", "cleanup")
    assert state() == before


def test_it_removes_the_rules_that_nodelocal_dnscache_left(daemon):
    run("nft", f"""table ip raw {{
        chain PREROUTING {{
            type filter hook prerouting priority raw
            ip daddr {CLUSTER_IP} udp dport 53 notrack comment "NodeLocal DNS Cache: skip conntrack"
        }}
    }}""")
    assert pod_asks(timeout_s=0.5) is None
    with Node():
        assert pod_asks() == BY_DAEMON
    assert pod_asks() == BY_SERVICE
