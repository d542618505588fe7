"""Finds out whether the kernel cache can run here, and whether it gave a reply."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Callable

from . import control, programs
from .client import Reply, ask
from .daemon import Daemon
from .namespace import HOST_ETC, is_real_root
from .process import run, wait_for

CAP_NET_ADMIN, CAP_PERFMON, CAP_BPF = 12, 38, 39

LEASE_S = 1
ADMITTED_S = 4


def is_permitted() -> bool:
    held = int(Path("/proc/self/status").read_text().split("CapEff:")[1].split()[0], 16)
    return is_real_root() and all(held >> cap & 1 for cap in (CAP_NET_ADMIN, CAP_PERFMON, CAP_BPF))


def without_tcx() -> dict[str, str]:
    """An environment in which a daemon attaches as it would before Linux 6.6."""
    return programs.preload("no_tcx.c")


def stats(daemon: Daemon) -> dict[str, Any]:
    """Reads the daemon's statistics. It is faster than neardnsctl, so it can follow each query."""
    with control.request(daemon, "stats") as answer:
        return dict(next(answer))


def descriptors(daemon: Daemon) -> list[dict[str, str]]:
    """What the kernel says of each of the daemon's descriptors, such as a map's type and id."""
    with control.frozen(daemon):
        texts = [path.read_text() for path in Path(f"/proc/{daemon.popen.pid}/fdinfo").iterdir()]
    return [dict(re.findall(r"^(\w+):\s+(.*)", text, re.MULTILINE)) for text in texts]


def hits_during(daemon: Daemon, action: Callable[[], object], times: int = 1) -> int:
    before = stats(daemon)["kernel_hits"]
    for _ in range(times):
        action()
    return int(stats(daemon)["kernel_hits"] - before)


def heat(daemon: Daemon, name: str = "a.test", rdtype: str = "A", **options: Any) -> Any:
    """Asks until the kernel answers, and returns that reply.

    The kernel may pass any single query on to the daemon, even for a name that it holds."""
    return answer_to(daemon, lambda: ask(name, rdtype, **options), name)


def answer_to(daemon: Daemon, exchange: Callable[[], Reply], what: str) -> Reply:
    """Repeats the exchange until the reply comes from the kernel, and returns that reply."""
    replies: list[Reply] = []
    wait_for(lambda: hits_during(daemon, lambda: replies.append(exchange())),
             f"the kernel to answer {what}")
    return replies[-1]


def nft(*rules: str, hook: str, kind: str = "filter") -> None:
    """Adds rules for IPv4 and IPv6 to the sandbox's firewall."""
    assert HOST_ETC.exists(), "not in a sandbox"
    chain = f"type {kind} hook {hook} priority 0; " + "".join(f"{rule}; " for rule in rules)
    run("nft", f"add table inet test; add chain inet test {kind}_{hook} {{ {chain} }}")
