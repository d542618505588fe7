"""The ways in which neardns is installed, and the addresses that go with them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import rig

KUBERNETES = Path(__file__).resolve().parents[2] / "docker/kubernetes"

# The clients' servers. The sidecar's settings name the first.
FIRST, SECOND = "10.96.0.10", "10.96.0.11"
# Where real servers listen if a balancer or a relay has the address above.
BEHIND = ("10.244.0.1", "10.244.0.2", "10.244.0.3")
# The rest of the Internet, to which the real servers forward.
OUTSIDE = "10.0.0.53"
LINK_LOCAL, INTERCEPTED = "169.254.20.10", "10.96.0.12"
ADDRESSES = (FIRST, SECOND, *BEHIND, OUTSIDE, LINK_LOCAL, INTERCEPTED)


@dataclass(frozen=True)
class Setup:
    search: tuple[str, ...]
    ndots: int
    listener: str = "127.0.0.1"
    config: Path | None = None  # If None, neardns follows the resolv.conf that it replaces.
    env: Mapping[str, str] = field(default_factory=dict)
    flags: tuple[str, ...] = ()
    tls: bool = False


HOST = Setup(("office.lan.example", "lan.example"), ndots=1)
SIDECAR = Setup(rig.POD_SEARCH, ndots=5, config=KUBERNETES / "sidecar/neardns.conf")

SETUPS = {
    "host": HOST,
    "host-tcp": replace(HOST, flags=("--tcp",)),
    "daemonset": Setup(rig.POD_SEARCH, ndots=5, listener=INTERCEPTED,
                       config=KUBERNETES / "neardns.conf",
                       env={"NODE_IP": "127.0.0.1", "KUBE_DNS_SERVICE_HOST": INTERCEPTED,
                            "KUBE_DNS_UPSTREAM_SERVICE_HOST": FIRST}),
    "sidecar": SIDECAR,
    "sidecar-tcp": replace(SIDECAR, flags=("--tcp",)),
    "sidecar-tls": replace(SIDECAR, tls=True),
}
