"""Runs neardnsd between real clients and upstreams, in private namespaces.

    with sandbox(), Upstream() as upstream, Daemon("--upstream", upstream.endpoint) as daemon:
        upstream.add("db.test. 60 A 192.0.2.7")
        assert ask("db.test").addresses == ["192.0.2.7"]
        assert daemon.stats()["misses"] == 1
"""

from .client import Connection, Reply, ask, query
from .clock import Clock
from .daemon import Daemon, neardnsctl, neardnsd
from .namespace import add_address, sandbox, unshare, write_resolv_conf
from .nsd import Nsd
from .process import Process, wait_for
from .stubs import POD_SEARCH, dig, getaddrinfo, node, use_pod_resolv_conf
from .upstream import Upstream

__all__ = [
    "POD_SEARCH", "Clock", "Connection", "Daemon", "Nsd", "Process", "Reply", "Upstream",
    "add_address", "ask", "dig", "getaddrinfo", "neardnsctl", "neardnsd", "node", "query",
    "sandbox", "unshare", "use_pod_resolv_conf", "wait_for", "write_resolv_conf",
]
