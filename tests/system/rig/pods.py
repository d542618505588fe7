"""A model of a dual-stack Kubernetes node, built in the calling thread's network namespace.

    with Model() as model:
        model.start_kube_dns("a.test. 300 A 192.0.2.2")
        assert model.add_pod(bridged=True).asks(CLUSTER_IP6) == ["192.0.2.2"]

The node filters by reverse path, and forwards only what a policy allows. Its uplink leads nowhere.
Neighbours are static, so that a packet which is lost was lost by the node's rules.
"""

from __future__ import annotations

import array
import contextlib
import fcntl
import ipaddress
import os
import socket
import struct
import subprocess
from collections.abc import Sequence
from pathlib import Path

from . import cni, pod_rules
from .client import Connection
from .interception import CLUSTER_IP, CLUSTER_IPS, ask_from
from .namespace import HOST_ETC, THIS_NETWORK, in_network, move_to_new_network
from .pod_rules import BRIDGE
from .process import find, wait_for
from .upstream import Upstream

# Indexes into each pair of addresses: IPv4 first, and then IPv6.
FAMILIES = 0, 1
KUBE_DNS_IPS = "10.244.1.1", "fd00:244:1::1"
UPLINK_GATEWAYS = "10.9.0.1", "fd00:9::1"
ROUTED_GATEWAYS = "169.254.1.1", "fe80::1"
BRIDGE_IPS = "10.244.2.254", "fd00:244:2::fe"
NODE_MAC = "ee:ee:ee:ee:ee:ee"

SIOCETHTOOL, ETHTOOL_STXCSUM = 0x8946, 0x17


def family_of(ip: str) -> int:
    return int(":" in ip)


class Pod:
    """A network namespace behind a veth. It may also send from any address of a spare range."""

    def __init__(self, number: int, bridged: bool) -> None:
        self.bridged = bridged
        self.veth = f"{'veth' if bridged else 'cali'}{number}"
        self.device = BRIDGE if bridged else self.veth  # the device that the node routes it to
        subnet = 2 if bridged else 1
        self.ips = f"10.244.{subnet}.{number}", f"fd00:244:{subnet}::{number:x}"
        self.spare_ranges = f"10.{100 + number}.0.0/16", f"fd00:{100 + number}::/64"
        self._mac = f"02:00:00:00:00:{number:02x}"

        with in_network(THIS_NETWORK):
            move_to_new_network()
            _set("ipv6/conf/default/accept_dad", 0)
            _set("ipv6/ip_nonlocal_bind", 1)
            self._network_fd = os.open(THIS_NETWORK, os.O_RDONLY)
        self.network = f"/proc/{os.getpid()}/fd/{self._network_fd}"

    def entered(self) -> contextlib.AbstractContextManager[None]:
        """Sockets and processes that are created in this block are in the pod's network."""
        return in_network(self.network)

    def asks(self, ip: str = CLUSTER_IP, name: str = "a.test", *, tcp: bool = False,
             timeout_s: float = 5.0) -> list[str] | None:
        return ask_from(self.network, tcp, timeout_s, ip, name)

    def connect(self, ip: str = CLUSTER_IP, source: str | None = None) -> Connection:
        with self.entered():
            return Connection(ip, source=source)

    def set_name(self, name: str) -> None:
        """Records the pod's NAMESPACE/NAME as a container runtime would, and waits until the
        daemon can read it. neardns-node must be running."""
        self._sandbox = cni.add(name, self.ips)
        cni.await_listed(name, self.ips)

    def delete(self) -> None:
        """Removes the record of the pod's name. Its network stays, so a later name reuses the
        addresses."""
        cni.remove(self._sandbox)

    def source_for(self, ip: str) -> str:
        return self.ips[family_of(ip)]

    def spare_sources(self, ip: str, count: int) -> list[str]:
        spare = ipaddress.ip_network(self.spare_ranges[family_of(ip)])
        return [str(spare[1 + n]) for n in range(count)]

    def allow_egress(self, destinations: Sequence[str]) -> None:
        """Replaces the pod's NetworkPolicy, so that it allows only DNS to these addresses."""
        for family in FAMILIES:
            _restore(family, self._egress_rules(family, destinations))

    def plug_in(self, egress: Sequence[str]) -> None:
        ip_batch(*self._node_commands())
        with self.entered():
            ip_batch(*self._own_commands())
            _await_link("eth0")
        for device in {self.veth, self.device}:
            _await_link(device)

        for family in FAMILIES:
            sources = self.ips[family], self.spare_ranges[family]
            chains = (pod_rules.for_bridged_pod(self.veth, sources) if self.bridged
                      else pod_rules.for_routed_pod(self.veth))
            _restore(family, chains + self._egress_rules(family, egress))

    def close(self) -> None:
        os.close(self._network_fd)

    def _egress_rules(self, family: int, destinations: Sequence[str]) -> str:
        return pod_rules.for_policy("from", self.veth,
                                    [ip for ip in destinations if family_of(ip) == family])

    def _node_commands(self) -> list[str]:
        commands = [f"link add {self.veth} type veth "
                    f"peer name eth0 address {self._mac} netns {self.network}",
                    f"link set {self.veth} up " + (f"master {BRIDGE}" if self.bridged
                                                   else f"address {NODE_MAC}")]
        for ip, spare in zip(self.ips, self.spare_ranges):
            commands += [f"neighbour add {ip} lladdr {self._mac} dev {self.device}",
                         f"route add {ip} dev {self.device}",
                         f"route add {spare} via {ip} dev {self.device}"]
        return commands

    def _own_commands(self) -> list[str]:
        commands = ["link set eth0 up"]
        gateways = BRIDGE_IPS if self.bridged else ROUTED_GATEWAYS
        for ip, spare, gateway in zip(self.ips, self.spare_ranges, gateways):
            commands += [f"address add {ip} dev eth0" + " nodad" * family_of(ip),
                         f"neighbour add {gateway} lladdr {NODE_MAC} dev eth0",
                         f"route add {gateway} dev eth0",
                         f"route add default via {gateway} dev eth0",
                         f"route add local {spare} dev lo"]
        return commands


class Model(contextlib.ExitStack):
    """The node, with a routed kube-dns pod behind the ClusterIPs. Nothing runs in that pod yet."""

    def __init__(self) -> None:
        assert HOST_ETC.exists(), "not in a sandbox"
        super().__init__()
        self._pods = 0
        _configure_kernel()
        ip_batch("link add uplink type veth peer name world", "link set uplink up",
                 "link set world up", "address add 10.9.0.2/24 dev uplink",
                 "address add fd00:9::2/64 dev uplink nodad",
                 *(f"route add default via {gateway}" for gateway in UPLINK_GATEWAYS),
                 f"link add {BRIDGE} address {NODE_MAC} up type bridge",
                 f"address add {BRIDGE_IPS[0]}/24 dev {BRIDGE}",
                 f"address add {BRIDGE_IPS[1]}/64 dev {BRIDGE} nodad")
        for family in FAMILIES:
            _restore(family, pod_rules.for_node(CLUSTER_IPS[family], KUBE_DNS_IPS[family]))

        self.kube_dns = self.add_pod(egress=())
        for family, ip in enumerate(self.kube_dns.ips):
            _restore(family, pod_rules.for_policy("to", self.kube_dns.veth, [ip]))

    def add_pod(self, bridged: bool = False,
                egress: Sequence[str] = CLUSTER_IPS + KUBE_DNS_IPS) -> Pod:
        self._pods += 1
        pod = Pod(self._pods, bridged)
        self.callback(pod.close)
        pod.plug_in(egress)
        return pod

    def start_kube_dns(self, *records: str) -> list[Upstream]:
        """Starts a server for each family in the kube-dns pod."""
        with self.kube_dns.entered():
            servers = [self.enter_context(Upstream(ip)) for ip in KUBE_DNS_IPS]
        for server in servers:
            server.add(*records)
        return servers


def ip_batch(*commands: str) -> None:
    _feed(["ip", "-batch", "-"], "\n".join(commands))


def disable_checksum_offload(device: str) -> None:
    """Makes the kernel finish each checksum before the device sends, so that the peer verifies
    it."""
    request = array.array("I", [ETHTOOL_STXCSUM, 0])
    with socket.socket(type=socket.SOCK_DGRAM) as any_socket:
        fcntl.ioctl(any_socket, SIOCETHTOOL,
                    struct.pack("16sP16x", device.encode(), request.buffer_info()[0]))


def set_bridge_netfilter(on: bool) -> None:
    """Turns br_netfilter on or off, if it is loaded. Policies apply to bridged pods either way."""
    with contextlib.suppress(FileNotFoundError):
        _set("bridge/bridge-nf-call-iptables", int(on))
        _set("bridge/bridge-nf-call-ip6tables", int(on))


def _configure_kernel() -> None:
    _set("ipv4/ip_forward", 1)
    _set("ipv4/conf/all/rp_filter", 1)
    _set("ipv6/conf/all/forwarding", 1)
    _set("ipv6/conf/default/accept_dad", 0)
    set_bridge_netfilter(True)


def _set(sysctl: str, value: int) -> None:
    Path("/proc/sys/net", sysctl).write_text(str(value))


def _await_link(device: str) -> None:
    """Waits for a new link, which drops packets until the kernel has noticed its carrier."""
    wait_for(lambda: "state UP" in _feed(["ip", "link", "show", device]), f"{device} to come up")


def _restore(family: int, rules: str) -> None:
    _feed([("iptables-nft-restore", "ip6tables-nft-restore")[family], "--noflush"],
          "\n".join(line.strip() for line in rules.splitlines()))


def _feed(command: Sequence[str], text: str = "") -> str:
    done = subprocess.run([find(command[0]), *command[1:]], input=text + "\n", text=True,
                          capture_output=True)
    assert done.returncode == 0, f"{command[0]}: {done.stderr}{text}"
    return done.stdout
