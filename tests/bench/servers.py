"""Configures and starts the servers that are compared, each with its best settings for these
workloads."""

import contextlib
import re
import socket
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import rig

import upstream

ADDRESS = "127.0.0.1"
KERNEL, DAEMON, ECHO = "neardns", "neardns-nokernel", "echo"
DAEMONSET_CONFIG = Path(__file__).resolve().parents[2] / "docker/kubernetes/neardns.conf"


class ServerError(Exception):
    """A server failed in a way that leaves nothing to measure."""


@dataclass(frozen=True)
class Tuning:
    """The workload for which a server's settings are chosen."""

    names: int = 100_000  # The cache must hold this many names, each with one address.
    threads: int = 1
    evicts: bool = False  # The cache will overflow.
    outages: bool = False  # The upstream will fail.
    stock: bool = False  # CoreDNS has the cache settings that Kubernetes gives it.
    pods: bool = False  # neardns is told that cluster.local is a Kubernetes zone.
    node: bool = False  # The server is a node's cache, and cluster.local has its own upstream.
    # Only neardns, dnsdist and CoreDNS use the next two fields. The last address must be ADDRESS.
    addresses: tuple[str, ...] = (ADDRESS,)
    upstream: str = upstream.ADDRESS
    settings: str = ""  # A further line for neardns.conf.


class Server(rig.Process):
    """A running server from COMMANDS, on port 53. It inherits the calling thread's cores."""

    def __init__(self, kind: str, build: Path, tuning: Tuning = Tuning()) -> None:
        super().__init__()
        self.kind = kind
        self.build = build
        self.tuning = tuning
        self.cleanup = contextlib.ExitStack()
        # Further commands, which are started once the main process serves.
        self.companions: list[list[str]] = []
        try:
            self.start(*COMMANDS[kind](self), ready=self._listens,
                       env={"GOMAXPROCS": str(tuning.threads)})
            self.pids = [self.popen.pid, *map(self._start_companion, self.companions)]
        except AssertionError as error:
            raise ServerError(error) from None

    def write(self, name: str, text: str) -> str:
        """Makes a file that lasts as long as the server, and returns its path."""
        path = self.folder / name
        path.write_text(text)
        return str(path)

    def stop(self) -> None:
        lasted = self.running
        super().stop()
        self.cleanup.close()
        if not lasted:
            raise ServerError(f"{self.kind} exited {self.popen.returncode}:\n{self.log}")

    def _start_companion(self, command: list[str]) -> int:
        process = rig.Process()
        process.start(*command, ready=lambda: True)
        return self.cleanup.enter_context(process).popen.pid

    def _listens(self) -> bool:
        """Waits for the server to listen, and returns whether it did. This polls much more often
        than the test rig does, because the start-up is timed."""
        for _ in range(1000):
            with socket.socket() as client:
                if (client.connect_ex((ADDRESS, 53)) == 0
                        and ":0035 " in Path("/proc/thread-self/net/udp").read_text()):
                    return True
            time.sleep(0.0005)
        return False


def neardns_config(tuning: Tuning) -> str:
    """Returns neardns's settings, which are the defaults apart from the cache's size. For a node's
    cache they are the DaemonSet's settings, without its addresses and paths."""
    if tuning.node:
        config = re.sub(r"(?m)^(listen|http|state-dir|kube-dns-dir|cluster-dns) = (.*,\n)*.*",
                        "", DAEMONSET_CONFIG.read_text())
        return config.replace("${KUBE_DNS_UPSTREAM_SERVICE_HOST}", upstream.CLUSTER_ADDRESS)
    config = f"cache-size = {tuning.names // 7}K\n{tuning.settings}"
    if tuning.pods:
        config += f"""
            zone "cluster.local" {{
                upstream = {{"{upstream.ADDRESS}"}}
                kubernetes = true
            }}
        """
    return config


def neardns(server: Server) -> list[str]:
    return [
        str(server.build / "neardnsd"),
        *("--config", server.write("neardns.conf", neardns_config(server.tuning))),
        *(f"--listen={address}" for address in server.tuning.addresses),
        *("--upstream", server.tuning.upstream),
        *("--control", str(server.folder / "control")),
        *("--kernel-cache", "auto" if server.kind == KERNEL else "off"),
        # After a change of user, the daemon would outlive a benchmark that is killed.
        *("--user", "root"),
    ]


def dnsdist(server: Server) -> list[str]:
    """Returns the command for dnsdist, which has no prefetch, and serves stale answers only once
    its health checks fail."""
    config = "".join(f"""
        for _ = 1, {server.tuning.threads} do
            addLocal("{address}:53", {{reusePort = true, maxInFlight = 64}})
        end
    """ for address in server.tuning.addresses)
    config += f"""
        setMaxTCPClientThreads({server.tuning.threads})
        setSecurityPollSuffix("")
        setUDPMultipleMessagesVectorSize(64)
        setRingBuffersSize(100, 1)
        newServer({{address = "{server.tuning.upstream}:53"}})
        getPool(""):setCache(newPacketCache({server.tuning.names * 5 // 4},
                                            {{keepStaleData = true}}))
        setStaleCacheEntriesTTL(86400)
    """
    return ["dnsdist", "--supervised", "--disable-syslog",
            "--config", server.write("dnsdist.conf", config)]


def unbound(server: Server) -> list[str]:
    """Returns the command for Unbound. It runs without the validator, and with a client timeout of
    0, so it serves an expired answer at once."""
    config = f"""
        server:
            interface: {ADDRESS}
            username: ""
            chroot: ""
            pidfile: ""
            directory: "{server.folder}"
            use-syslog: no
            do-not-query-localhost: no
            module-config: "iterator"
            num-threads: {server.tuning.threads}
            so-reuseport: yes
            incoming-num-tcp: 64
            msg-cache-size: {server.tuning.names * 400}
            rrset-cache-size: {server.tuning.names * 400}
            rrset-roundrobin: no
            prefetch: yes
            serve-expired: yes
            serve-expired-client-timeout: 0
        forward-zone:
            name: "."
            forward-addr: {upstream.ADDRESS}
    """
    if server.tuning.node:
        config += f"""
            forward-zone:
                name: "cluster.local"
                forward-addr: {upstream.CLUSTER_ADDRESS}
            server:
                cache-max-negative-ttl: 5
        """
    return ["unbound", "-d", "-c", server.write("unbound.conf", config)]


def dnsmasq(server: Server) -> list[str]:
    """Returns the command for dnsmasq.

    dnsmasq has no prefetch: it serves an expired answer at once, and then refreshes it. Unless its
    own retries are on, it never recovers from a cold start. A higher --dns-forward-max would double
    its latency in an outage.
    """
    return [
        "dnsmasq",
        "--keep-in-foreground",  # Under --no-daemon it would serve one TCP client at a time.
        *("--user=", "--group=", "--pid-file=", "--log-facility=-"),
        "--conf-file=/dev/null",
        "--no-resolv",
        "--no-hosts",
        "--bind-interfaces",
        f"--listen-address={ADDRESS}",
        f"--server={upstream.ADDRESS}",
        f"--cache-size={server.tuning.names + 100}",
        "--use-stale-cache",
        "--fast-dns-retry=100",
    ]


def knot(server: Server) -> list[str]:
    """Returns the command for Knot Resolver.

    It runs one process for each core, keeps their cache file in memory, and has no trust anchor, so
    it does not validate. It uses the policy FORWARD, because with STUB version 5.6 takes more
    memory, and asks the upstream again within seconds.
    """
    cache = server.cleanup.enter_context(tempfile.TemporaryDirectory(dir="/run"))
    config = f"""
        net.listen("{ADDRESS}", 53)
        cache.open({server.tuning.names * 400}, "lmdb://{cache}")
        trust_anchors.remove(".")
        for _, name in ipairs({{"priming", "detect_time_skew", "detect_time_jump", "ta_sentinel",
                               "ta_signal_query"}}) do
            modules.unload(name)
        end
        policy.add(policy.all(policy.FORWARD("{upstream.ADDRESS}")))
    """
    if server.tuning.outages:
        config += 'modules = {"serve_stale < cache", predict = {period = 0}}'
    command = ["kresd", "--noninteractive", "--config", server.write("kresd.conf", config), cache]
    server.companions = [command] * (server.tuning.threads - 1)
    if server.tuning.evicts:
        server.companions.append(["kres-cache-gc", "-c", cache, "-d", "100"])
    return command


NODELOCAL_COREFILE = f"""
    cluster.local:53 {{
        bind {ADDRESS}
        cache {{
            success 9984 30
            denial 9984 5
        }}
        forward . {upstream.CLUSTER_ADDRESS} {{
            force_tcp
        }}
    }}
    .:53 {{
        bind {ADDRESS}
        cache 30
        forward . {upstream.ADDRESS}
    }}
"""


def corefile(tuning: Tuning) -> str:
    """Returns a Corefile with only the cache and forward plugins. CoreDNS divides its cache into
    256 parts, each of which has its own limit."""
    if tuning.node:
        return NODELOCAL_COREFILE
    size = tuning.names * 5 // 4
    tuned = f"""{{
        success {size}
        denial {size}
        {"prefetch 1 1m 20%" if tuning.outages else ""}
        serve_stale
    }}"""
    return f"""
        .:53 {{
            bind {" ".join(tuning.addresses)}
            cache {30 if tuning.stock else tuned}
            forward . {tuning.upstream}
        }}
    """


def coredns(server: Server) -> list[str]:
    return ["coredns", "-quiet", "-conf", server.write("Corefile", corefile(server.tuning))]


def echo(server: Server) -> list[str]:
    return [str(server.build / "tests/bench/bench-echo"), ADDRESS]


COMMANDS: dict[str, Callable[[Server], list[str]]] = {
    KERNEL: neardns,
    DAEMON: neardns,
    **{command.__name__: command for command in (dnsdist, unbound, dnsmasq, knot, coredns, echo)},
}
PEERS = [kind for kind in COMMANDS if kind not in (KERNEL, DAEMON, ECHO)]
