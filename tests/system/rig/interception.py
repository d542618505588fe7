"""Runs neardns-node, and tells whether the daemon or the Service answered for the ClusterIP."""

from __future__ import annotations

import contextlib
import os
import signal
import unittest
from collections.abc import Sequence
from pathlib import Path

from . import web
from .client import Connection, query
from .daemon import BUILD, SANITIZER_REPORT
from .namespace import in_network
from .process import Process

CLUSTER_IP, CLUSTER_IP6 = CLUSTER_IPS = "10.96.0.10", "fd00:96::a"

# The Service and the daemon's upstream disagree about a.test, so an answer shows who gave it.
BY_SERVICE, BY_DAEMON = ["192.0.2.2"], ["192.0.2.1"]


class Node(Process):
    """Starts `neardns-node run` for both ClusterIPs, and waits until its log has `until`."""

    def __init__(self, until: str = ": intercepting", probe: str = "a.test",
                 build: Path = BUILD, more: Sequence[str] = ()) -> None:
        if os.environ.get("NEARDNS_EMULATED"):
            raise unittest.SkipTest("qemu-user does not pass on netfilter's netlink")
        super().__init__()
        self.start(build / "neardns-node", "run", "--address", CLUSTER_IP, "--address", CLUSTER_IP6,
                   "--probe", probe, "--http", web.ENDPOINT, *more,
                   ready=lambda: until in self.log)

    def kill(self) -> None:
        """Ends the process faster than stop(), since the last instance takes 5 s to exit."""
        self.popen.kill()
        self.popen.wait()

    def stop(self) -> None:
        super().stop()
        assert not SANITIZER_REPORT.search(self.log), self.log
        assert self.popen.returncode in (0, -signal.SIGKILL), self.log


def ask_from(network: str, tcp: bool = False, timeout_s: float = 5.0, ip: str = CLUSTER_IP,
             name: str = "a.test") -> list[str] | None:
    """The addresses that a client in that network namespace gets, or None if nothing answers."""
    with contextlib.suppress(TimeoutError, ConnectionError):
        with in_network(network):
            connection = Connection(ip, tcp=tcp, timeout_s=timeout_s)
        with connection:
            return connection.exchange(query(name)).addresses
    return None
