"""A model node on which neardns is installed, and the pods that the tests ask from."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import cni, kernel
from .client import Connection, Reply, query
from .daemon import Daemon
from .interception import BY_DAEMON, BY_SERVICE, CLUSTER_IP, CLUSTER_IP6, CLUSTER_IPS, Node
from .pods import Model, Pod
from .process import PATIENCE_S, run, wait_for
from .upstream import Upstream

PROBE = "probe.test"
CONTROL = Path("/run/neardns.control")

# kube-dns and the daemon's upstream give these names different addresses, so an answer shows which
# of the two gave it.
NAMES = ["a.test", PROBE, *(f"n{n}.test" for n in range(200))]


@dataclass(frozen=True)
class Client:
    """A pod that asks one of the ClusterIPs."""

    pod: Pod
    ip: str

    @property
    def source(self) -> str:
        return self.pod.source_for(self.ip)

    def connect(self, source: str | None = None) -> Connection:
        return self.pod.connect(self.ip, source)

    def asks(self, name: str = "a.test", **options: Any) -> list[str] | None:
        return self.pod.asks(self.ip, name, **options)

    def exchange(self, wire: bytes, source: str | None = None) -> Reply:
        with self.connect(source) as connection:
            return connection.exchange(wire)

    def __repr__(self) -> str:
        return self.source


def clients_of(*pods: Pod) -> list[Client]:
    return [Client(pod, ip) for pod in pods for ip in CLUSTER_IPS]


class Cluster(Model):
    """A node with a routed and a bridged pod. kube-dns serves both until install() is called."""

    def __init__(self) -> None:
        super().__init__()
        self.service = self.start_kube_dns(*(f"{name}. 300 A {BY_SERVICE[0]}" for name in NAMES))
        self.upstream = self.enter_context(Upstream())
        self.upstream.add(*(f"{name}. 300 A {BY_DAEMON[0]}" for name in NAMES))
        self.pods = self.add_pod(), self.add_pod(bridged=True)
        self.clients = clients_of(*self.pods)

    def install(self, *flags: str | Path, env: Mapping[str, str] | None = None) -> None:
        self.daemon = self.start_daemon(*flags, env=env)
        self.node = self.start_node()

    def start_daemon(self, *flags: str | Path, env: Mapping[str, str] | None = None) -> Daemon:
        """Starts a daemon on the ClusterIPs. If a daemon already runs, the new daemon takes
        over."""
        daemon = Daemon("--listen", CLUSTER_IP, "--listen", CLUSTER_IP6,
                        "--upstream", self.upstream.endpoint, *flags, control=CONTROL, env=env)
        self.callback(lambda: print(daemon.log))  # pytest shows this if the test fails
        return self.enter_context(daemon)

    def start_node(self) -> Node:
        node = self.enter_context(Node(probe=PROBE, more=cni.flags()))
        self.callback(lambda: print(node.log))
        self.callback(node.kill)
        return node

    def problems(self) -> dict[str, Any]:
        """What `neardnsctl status` finds, by cause."""
        status = json.loads(self.daemon.ctl("--json", "status").stdout)
        return {problem["cause"]: problem for problem in status["problems"]}

    def heat(self, client: Client, name: str = "a.test", source: str | None = None) -> Reply:
        """Asks until the kernel answers, and returns that reply."""
        return kernel.answer_to(self.daemon, lambda: client.exchange(query(name), source),
                                f"{name} for {source or client}")

    def heat_all(self) -> None:
        for client in self.clients:
            assert self.heat(client).addresses == BY_DAEMON

    def await_all(self, addresses: list[str], timeout_s: float = PATIENCE_S) -> None:
        """Waits until every client gets this answer."""
        wait_for(lambda: all(client.asks(timeout_s=0.1) == addresses for client in self.clients),
                 f"every pod to get {addresses}", timeout_s)


class PacketCounter:
    """Counts the packets that match an nftables expression, just before the filter chains."""

    def __init__(self, hook: str, match: str) -> None:
        self._table = f"count{id(self)}"
        run("nft", f"""table inet {self._table} {{
            counter seen {{ }}
            chain count {{ type filter hook {hook} priority -10; {match} counter name seen; }}
        }}""")

    def read(self) -> int:
        listing = run("nft", "list", "counter", "inet", self._table, "seen").stdout
        return int(listing.split("packets")[1].split()[0])


def received(connections: list[Connection], timeout_s: float) -> list[list[str] | None]:
    """Closes each connection, and returns the addresses that it got within the time, or None."""
    deadline = time.monotonic() + timeout_s

    def receive(connection: Connection) -> list[str] | None:
        with connection, contextlib.suppress(TimeoutError):
            connection.socket.settimeout(max(deadline - time.monotonic(), 0.001))
            return connection.receive().addresses
        return None
    return [receive(connection) for connection in connections]


def send_from_each(clients: list[Client], name: str = "a.test") -> list[Connection]:
    """Sends a query from a new socket of each client, without waiting for the reply."""
    connections = [client.connect() for client in clients]
    for connection in connections:
        connection.send(query(name))
    return connections
