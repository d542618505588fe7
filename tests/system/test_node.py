"""Tests neardns-node on a model node, with one pod and a Service translated as kube-proxy would."""

import contextlib
import functools
import shlex
import signal
import socket
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig import Connection, Process, add_address, query, wait_for, web, write_resolv_conf
from rig.daemon import BUILD
from rig.interception import BY_DAEMON, BY_SERVICE, CLUSTER_IP, CLUSTER_IP6, Node, ask_from
from rig.load import steady_traffic
from rig.namespace import in_network
from rig.process import run

ENDPOINT, ENDPOINT6 = "10.244.1.2", "fd00:244:1::2"
NETLINK_NETFILTER = 12

in_pod = functools.partial(in_network, "/run/netns/pod")
pod_asks = functools.partial(ask_from, "/run/netns/pod")


@contextlib.contextmanager
def clients(tcp):
    """Sockets that keep their ports: the host's and the pod's, of each family."""
    with contextlib.ExitStack() as stack:
        def connect():
            return [stack.enter_context(Connection(ip, tcp=tcp))
                    for ip in (CLUSTER_IP, CLUSTER_IP6)]
        with in_pod():
            connections = connect()
        yield connections + connect()


def all_get(expected, connections):
    return all(each.exchange(query("a.test")).addresses == expected for each in connections)


def state():
    return (run("nft", "--stateless", "list", "ruleset").stdout,
            run("ip", "-4", "route", "show", "table", "all").stdout,
            run("ip", "-6", "route", "show", "table", "local", "dev", "lo").stdout)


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
        "address add fd00:244::1/64 dev veth0 nodad",
        "route add fd00:96::/64 dev veth0",
        "-n pod address add fd00:244::7/64 dev eth0 nodad",
        "-n pod route add default via fd00:244::1",
    ]:
        run("ip", *command.split())
    for family, ip, endpoint in ("ip", CLUSTER_IP, ENDPOINT), ("ip6", CLUSTER_IP6, ENDPOINT6):
        add_address(endpoint)
        start_upstream(endpoint).add("a.test. 300 A 192.0.2.2")
        run("nft", f"""table {family} kube-proxy {{
            chain services {{ {family} daddr {ip} dnat to {endpoint}; }}
            chain pods {{ type nat hook prerouting priority -100; jump services; }}
            chain host {{ type nat hook output priority -100; jump services; }}
        }}""")
    # A new link carries IPv6 only some time after IPv4.
    for ip in CLUSTER_IP, CLUSTER_IP6:
        wait_for(lambda: pod_asks(timeout_s=0.2, ip=ip) == BY_SERVICE, "the Service")


@pytest.fixture
def daemon(start_daemon, upstream):
    return start_daemon("--listen", CLUSTER_IP, "--listen", CLUSTER_IP6,
                        "--upstream", upstream.endpoint)


@pytest.fixture
def node(machine, daemon):
    """Starts neardns-node. It is killed at the end, since the last instance takes 5 s to exit."""
    node = machine.enter_context(Node())
    machine.callback(lambda: (node.popen.kill(), node.popen.wait()))
    return node


def test_the_daemon_answers_for_the_cluster_ip(node, tcp):
    with clients(tcp) as connections:
        assert all_get(BY_DAEMON, connections)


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


def test_it_fails_open_if_the_upstream_goes_silent_and_nothing_is_cached(node, daemon, upstream):
    upstream.fault(silent=True)
    assert daemon.ctl("flush", "--all").returncode == 0
    # The daemon itself waits for longer than this before it gives an error.
    wait_for(lambda: pod_asks(timeout_s=0.1) == BY_SERVICE, "the Service", 3)


def test_the_last_instance_stays_for_the_slowest_answer(node, upstream):
    upstream.fault("slow.test", silent=True)
    with in_pod():
        connection = Connection(CLUSTER_IP)
    with connection:
        connection.send(query("slow.test"))
        wait_for(lambda: upstream.asked("slow.test"), "the query to reach the upstream")
        node.stop()
        assert connection.receive().rcode == "REFUSED"


def test_the_daemons_answer_every_query_of_a_rollout(machine, start_daemon, upstream, daemon, node):
    done = threading.Event()

    def keep_asking():
        answers = []
        while not done.wait(0.005):
            answers += [pod_asks(), pod_asks(tcp=True)]
        return answers

    with ThreadPoolExecutor() as pool:
        load = pool.submit(keep_asking)
        try:
            start_daemon("--listen", CLUSTER_IP, "--listen", CLUSTER_IP6,
                         "--upstream", upstream.endpoint, control=daemon.control)
            wait_for(lambda: "standing by" in daemon.log, "the hand-over")
            machine.enter_context(Node())
            node.stop()
            daemon.stop()
            time.sleep(0.5)
        finally:
            done.set()
    assert {str(answer) for answer in load.result()} == {str(BY_DAEMON)}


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


def test_a_port_that_got_a_late_answer_fails_open_too(node, daemon, upstream):
    upstream.fault("slow.test", delay_s=0.5)
    with clients(tcp=False) as connections:
        for connection in connections:
            connection.send(query("slow.test"))
        node.popen.kill()
        node.popen.wait()
        for connection in connections:
            assert connection.receive().rcode == "NXDOMAIN"
        assert all_get(BY_SERVICE, connections)


def test_the_host_does_not_send_from_the_cluster_ip(node):
    with Connection(CLUSTER_IP) as connection:
        assert connection.socket.getsockname()[0] == "10.244.0.1"


def test_a_tcp_connection_stays_with_the_server_that_accepted_it(daemon):
    with clients(tcp=True) as earlier, Node() as node, clients(tcp=True) as later:
        assert all_get(BY_SERVICE, earlier) and all_get(BY_DAEMON, later)
        node.popen.kill()
        node.popen.wait()
        assert all_get(BY_SERVICE, earlier) and all_get(BY_DAEMON, later)


@pytest.mark.parametrize("first_to_leave", [0, 1], ids=["rollout", "undo"])
def test_no_lookup_is_lost_as_instances_come_and_go(daemon, first_to_leave):
    def look_up(tcp):
        with clients(tcp) as connections:
            for connection in connections:
                assert connection.exchange(query("a.test")).addresses

    before = state()
    with steady_traffic(lambda _: look_up(False), lambda _: look_up(True)):
        with Node() as old, Node() as new:
            assert "cannot serve HTTP" not in new.log
            (old, new)[first_to_leave].stop()
            wait_for(lambda: web.metrics()("neardns_node_intercepting"), "the other's metrics")
    assert state() == before


def test_a_socket_that_was_connected_before_the_first_instance_is_answered(request):
    with clients(tcp=False) as connections:
        request.getfixturevalue("node")
        assert all(each.exchange(query("a.test")).addresses for each in connections)


def test_a_new_instance_adopts_what_a_killed_one_left(daemon):
    before = state()
    with Node() as killed:
        killed.popen.kill()
    with Node():
        assert pod_asks() == BY_DAEMON
    assert state() == before


def test_it_does_not_intercept_unless_the_name_resolves(daemon, upstream):
    upstream.remove("a.test")
    with Node(until="does not resolve"):
        assert web.metrics()("neardns_node_not_intercepting", reason="bad_reply") == 1
        assert pod_asks() == BY_SERVICE


def test_it_steps_aside_if_the_pods_queries_are_still_dropped(node):
    run("nft", f"""table ip firewall {{
        chain early {{
            type filter hook prerouting priority mangle
            iifname veth0 ip daddr {CLUSTER_IP} ct state untracked drop
        }}
    }}""")
    wait_for(lambda: pod_asks(timeout_s=0.1) == BY_SERVICE and "firewall" in node.log, "a reason")
    assert web.metrics()("neardns_node_left_to_service", source="10.244.0.7") == 1
    assert pod_asks(ip=CLUSTER_IP6) == BY_DAEMON


@pytest.mark.parametrize("iptables", ["iptables-nft", "iptables-legacy"])
def test_it_takes_nodelocal_dnscaches_place_in_iptables(daemon, iptables):
    def rules():
        saved = run(f"{iptables}-save")
        assert "incompatible" not in saved.stdout + saved.stderr
        return [line for line in saved.stdout.splitlines() if line.startswith("-A")]

    dns = f"-d {CLUSTER_IP} -p udp --dport 53 -m comment --comment"
    for rule in ["-P INPUT DROP", "-A INPUT -i lo -j ACCEPT",
                 f"-I INPUT {dns} 'NodeLocal DNS Cache: allow DNS traffic' -j ACCEPT",
                 f"-t raw -I PREROUTING {dns} 'NodeLocal DNS Cache: skip conntrack' -j NOTRACK"]:
        run(iptables, *shlex.split(rule))
    run("ip", "link", "add", "nodelocaldns", "type", "bridge")
    run("ip", "address", "add", CLUSTER_IP, "dev", "nodelocaldns")

    with Node():
        assert pod_asks() == pod_asks(tcp=True) == BY_DAEMON
        assert sum(f"neardns-node {CLUSTER_IP}" in rule for rule in rules()) == 4
    assert rules() == ["-A INPUT -i lo -j ACCEPT"]
    assert "nodelocaldns" not in run("ip", "link").stdout


@pytest.mark.parametrize("iptables", ["iptables-nft", "iptables-legacy"])
def test_nodelocal_dnscache_on_another_address_is_left_alone(daemon, iptables):
    def nodelocal():
        return (run(iptables, "-t", "raw", "-S").stdout,
                run("ip", "address", "show", "nodelocaldns").stdout)

    run(iptables, *shlex.split("-t raw -I PREROUTING -d 169.254.25.10 -j NOTRACK "
                               "-m comment --comment 'NodeLocal DNS Cache: skip conntrack'"))
    run("ip", "link", "add", "nodelocaldns", "type", "bridge")
    run("ip", "address", "add", "169.254.25.10", "dev", "nodelocaldns")
    before = nodelocal()
    with Node() as node:
        assert pod_asks() == BY_DAEMON
        node.kill()
    run(BUILD / "neardns-node", "cleanup")
    assert nodelocal() == before

    run(BUILD / "neardns-node", "cleanup", "--address", "169.254.25.10")
    assert "nodelocaldns" not in run("ip", "link").stdout


def test_an_address_from_a_variable_that_is_not_set_is_skipped(daemon):
    with Node(more=["--address=$(COREDNS_SERVICE_HOST)", "--address="]) as node:
        assert pod_asks() == BY_DAEMON
        node.kill()
    assert "not set" not in node.log


def test_it_does_not_intercept_for_a_daemon_without_a_default_upstream(start_daemon, upstream):
    write_resolv_conf(f"nameserver {CLUSTER_IP}\n")
    start_daemon("--listen", CLUSTER_IP, "--listen", CLUSTER_IP6,
                 "--forward", f"test={upstream.endpoint}")
    with Node(until="no upstream for outside names") as node:
        assert web.metrics()("neardns_node_not_intercepting", reason="upstream") == 1
        assert pod_asks() == BY_SERVICE
        node.kill()


def test_it_puts_back_the_rules_that_an_older_instance_has_flushed(node):
    run("nft", "flush table inet neardns")
    wait_for(lambda: pod_asks() == BY_DAEMON, "the daemon")


def add_ipvs_link():
    """Adds the link by which kube-proxy shows that it uses IPVS. Real IPVS needs a guest."""
    run("ip", "link", "add", "kube-ipvs0", "type", "bridge")
    run("ip", "address", "add", CLUSTER_IP, "dev", "kube-ipvs0")


def test_intercepted_packets_have_another_port_while_ipvs_sees_them(node, tcp):
    add_ipvs_link()
    wait_for(lambda: "ipvs" in run("nft", "list", "table", "inet", "neardns").stdout, "the rules")
    run("nft", """table inet ipvs {
        chain input { type filter hook input priority 99; ct state untracked th dport 53 drop; }
        chain output { type filter hook output priority -98; ct state untracked th dport 53 drop; }
    }""")
    with clients(tcp) as connections:
        assert all_get(BY_DAEMON, connections)


@pytest.mark.parametrize("sign_of_calico", [
    "iptables-nft -N cali-INPUT",
    "ip link add cali0123 type bridge",
], ids=["chain", "interface"])
def test_under_ipvs_it_lets_go_as_soon_as_calico_arrives(node, sign_of_calico):
    add_ipvs_link()
    wait_for(lambda: "ipvs" in run("nft", "list", "table", "inet", "neardns").stdout, "the rules")
    time.sleep(0.5)  # By now neardns-node has looked for Calico, and has not found it.
    assert pod_asks() == BY_DAEMON
    run(*sign_of_calico.split())
    wait_for(lambda: pod_asks() == BY_SERVICE, "the Service", 3)


def test_under_ipvs_with_calico_it_intercepts_only_if_told_to(daemon):
    add_ipvs_link()
    run("ip", "link", "add", "cali0123", "type", "bridge")
    with Node(until="--ignore-egress-policy") as node:
        assert web.metrics()("neardns_node_not_intercepting", reason="policy") == 1
        assert pod_asks() == BY_SERVICE
        node.kill()
    with Node(more=["--ignore-egress-policy"]) as node:
        assert pod_asks() == BY_DAEMON
        node.kill()


def test_a_set_that_a_newer_nft_made_is_no_obstacle(daemon):
    def attr(kind, data):
        return struct.pack("HH", 4 + len(data), kind) + data + bytes(-len(data) % 4)

    def message(kind, flags, family, body=b""):
        return struct.pack("IHHII4B", 20 + len(body), kind, flags, 0, 0, family, 0, 0, 10) + body

    # `set s { type ipv4_addr; }` as nft 1.1.3 writes it. Attribute 13 is its user data.
    new_set = (attr(1, b"host\0") + attr(2, b"s\0") + attr(4, (7).to_bytes(4, "big")) +
               attr(5, (4).to_bytes(4, "big")) + attr(10, (1).to_bytes(4, "big")) +
               attr(13, bytes.fromhex("00040200000003080004040000000100")))
    run("nft", "add table inet host")
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_NETFILTER) as netlink:
        netlink.send(message(16, 1, 0) + message(0xa09, 0x405, 1, new_set) + message(17, 1, 0))
        assert netlink.recv(4096)[16:20] == bytes(4)
    with Node():
        assert pod_asks() == BY_DAEMON


@pytest.mark.parametrize("hook, rule, over_tcp", [
    ("output", "udp sport 53 oifname veth0 ct state untracked", False),
    ("input", "tcp dport 53 iifname veth0 ct state untracked", True),
], ids=["replies", "tcp"])
def test_it_steps_aside_if_the_firewall_drops_only_some(daemon, hook, rule, over_tcp):
    run("nft", f"""table inet firewall {{
        chain refuse {{ drop; }}
        chain {hook} {{ type filter hook {hook} priority filter; {rule} jump refuse; }}
    }}""")
    with Node():
        wait_for(lambda: pod_asks(over_tcp, timeout_s=0.1) == BY_SERVICE, "the Service")


def test_one_denied_pod_does_not_cost_the_others_their_cache(node):
    run("ip", "-n", "pod", "address", "add", "10.244.0.8/24", "dev", "eth0")
    run("nft", """table ip cni {
        chain denied { ip saddr 10.244.0.8 drop; }
        chain input { type filter hook input priority filter; jump denied; }
    }""")
    with in_pod(), Connection(CLUSTER_IP, source="10.244.0.8") as denied:
        wait_for(lambda: denied.send(query("a.test")) or "firewall" in node.log, "the drops")
    assert pod_asks() == BY_DAEMON


def test_a_firewall_that_owns_its_table_and_admits_pods_is_no_obstacle(daemon):
    with subprocess.Popen(["nft", "-i"], stdin=subprocess.PIPE, text=True) as firewalld:
        print("add table inet firewalld { flags owner; };"
              "add chain inet firewalld input { type filter hook input priority 10; };"
              "add rule inet firewalld input iifname { lo, veth0 } accept;"
              "add rule inet firewalld input reject", file=firewalld.stdin, flush=True)
        wait_for(lambda: "reject" in run("nft", "list", "ruleset").stdout, "the firewall")
        with Node():
            assert pod_asks() == BY_DAEMON


def test_a_rule_that_an_old_iptables_saved_without_its_port_is_replaced(daemon):
    comment = f"-m comment --comment 'neardns-node {CLUSTER_IP}'"
    for rule in ["-P INPUT DROP", "-A INPUT -i lo -j ACCEPT",
                 f"-I INPUT -d {CLUSTER_IP} -p tcp {comment} -j ACCEPT"]:
        run("iptables-nft", *shlex.split(rule))
    with Node():
        ours = [rule for rule in run("iptables-nft-save").stdout.splitlines() if "neardns" in rule]
    assert len(ours) == 4 and all("port 53" in rule for rule in ours)


def test_pause_outlasts_a_firewall_reload(node):
    run(BUILD / "neardns-node", "pause")
    wait_for(lambda: "paused" in node.log, "the pause")
    run("nft", "flush ruleset")
    wait_for(lambda: "table inet neardns\n" in run("nft", "list", "tables").stdout, "the repair")
    assert "neardns-paused" in run("nft", "list", "tables").stdout
