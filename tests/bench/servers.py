"""The servers that are compared, each with its best settings for these workloads."""

import os
import socket
from collections.abc import Callable
from pathlib import Path

import rig

import upstream


class ServerError(Exception):
    """A server failed in a way that leaves nothing to measure."""


class Server(rig.Process):
    """One of COMMANDS, serving on port 53. It inherits the calling thread's cores."""

    def __init__(self, kind: str, build: Path, address: str = "127.0.0.1") -> None:
        super().__init__()
        self.kind = kind
        self.build = build
        self.address = address
        try:
            self.start(*COMMANDS[kind](self), ready=self._accepts)
        except AssertionError as error:
            raise ServerError(error) from None

    def write(self, name: str, text: str) -> str:
        """Makes a file that lasts as long as the server, and returns its path."""
        path = self.folder / name
        path.write_text(text)
        return str(path)

    def cpu_s(self) -> float:
        """User and system time so far, over all threads."""
        fields = Path(f"/proc/{self.popen.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def stop(self) -> None:
        lasted = self.running
        super().stop()
        if not lasted:
            raise ServerError(f"{self.kind} exited {self.popen.returncode}:\n{self.log}")

    def _accepts(self) -> bool:
        with socket.socket() as client:
            return client.connect_ex((self.address, 53)) == 0


def neardns(server: Server) -> list[str]:
    """The defaults, which is how users get it."""
    return [
        str(server.build / "neardnsd"),
        *("--config", server.write("neardns.conf", "")),
        *("--listen", server.address),
        *("--upstream", upstream.ADDRESS),
        *("--control", str(server.folder / "control")),
    ]


def dnsdist(server: Server) -> list[str]:
    """It has no prefetch, and serves stale answers only once its health checks fail."""
    config = f"""
        setLocal("{server.address}:53")
        setSecurityPollSuffix("")
        setUDPMultipleMessagesVectorSize(64)
        setRingBuffersSize(100, 1)
        newServer({{address = "{upstream.ADDRESS}:53"}})
        getPool(""):setCache(newPacketCache(200000, {{keepStaleData = true}}))
        setStaleCacheEntriesTTL(86400)
    """
    return ["dnsdist", "--supervised", "--disable-syslog",
            "--config", server.write("dnsdist.conf", config)]


def unbound(server: Server) -> list[str]:
    """No validator, and a client timeout of 0: an expired answer is served at once."""
    config = f"""
        server:
            interface: {server.address}
            username: ""
            chroot: ""
            pidfile: ""
            directory: "{server.folder}"
            use-syslog: no
            do-not-query-localhost: no
            module-config: "iterator"
            num-threads: 1
            msg-cache-size: 64m
            rrset-cache-size: 128m
            rrset-roundrobin: no
            prefetch: yes
            serve-expired: yes
            serve-expired-client-timeout: 0
        forward-zone:
            name: "."
            forward-addr: {upstream.ADDRESS}
    """
    return ["unbound", "-d", "-c", server.write("unbound.conf", config)]


def dnsmasq(server: Server) -> list[str]:
    """It has no prefetch: it serves an expired answer at once, and then refreshes it.

    Without its own retries it never recovers from a cold start. A higher --dns-forward-max would
    double its latency in an outage.
    """
    return [
        "dnsmasq",
        "--no-daemon",
        "--conf-file=/dev/null",
        "--no-resolv",
        "--no-hosts",
        "--bind-interfaces",
        f"--listen-address={server.address}",
        f"--server={upstream.ADDRESS}",
        "--cache-size=100000",
        "--use-stale-cache",
        "--fast-dns-retry=100",
    ]


def echo(server: Server) -> list[str]:
    return [str(server.build / "tests/bench/bench-echo"), server.address]


COMMANDS: dict[str, Callable[[Server], list[str]]] = {
    command.__name__: command for command in (neardns, dnsdist, unbound, dnsmasq, echo)
}
