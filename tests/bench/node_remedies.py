"""The remedies for slow lookups that the Node demo compares."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from servers import KERNEL, Tuning

MODULES = Path(__file__).resolve().parents[2] / ".cache/node/node_modules"


@dataclass(frozen=True)
class Remedy:
    label: str
    client: str = "plain"  # The name of one of the clients in node_service.js.
    threads: int = 4
    server: str | None = None  # If this is None, resolv.conf names the upstream itself.
    tuning: Tuning = Tuning(outages=True)

    @property
    def obstacle(self) -> str | None:
        if self.client == "cacheable" and not (MODULES / "cacheable-lookup").is_dir():
            return "./dev demo node gets it if it finds npm and a network"
        if self.server == "coredns" and not shutil.which("coredns"):
            return "./dev demo node gets conda-forge's if it finds micromamba and a network"
        return None


REMEDIES = {
    "none": Remedy("no cache"),
    "threads": Remedy("1,024 pool threads", threads=1024),
    "keep-alive": Remedy("keep-alive", client="keep-alive"),
    "resolve": Remedy("dns.resolve4", client="resolve"),
    "cacheable": Remedy("cacheable-lookup", client="cacheable"),
    "coredns-stock": Remedy("CoreDNS, stock", server="coredns", tuning=Tuning(stock=True)),
    "coredns": Remedy("CoreDNS, tuned", server="coredns"),
    KERNEL: Remedy("neardns", server=KERNEL),
}
