"""Finds out which of the servers can run here, and their versions."""

import re
import shutil
import sysconfig
from pathlib import Path

import rig

import nodes
from plan import Plan
from servers import DAEMON, ECHO, KERNEL

PEER_VERSIONS = {
    "dnsdist": ("dnsdist", "--version"),
    "unbound": ("unbound", "-V"),
    "dnsmasq": ("dnsmasq", "--version"),
    "knot": ("kresd", "--version"),
    "coredns": ("coredns", "-version"),
}


def version(*command: str) -> str:
    found = re.search(r"\d+(\.\d+)+", rig.process.run(*command, check=False).stdout)
    return found[0] if found else "unknown"


def mount_knot_modules() -> None:
    """Mounts Knot Resolver's modules under /usr/lib, because kresd looks for them there even if it
    was only unpacked and not installed."""
    libraries = Path("lib", sysconfig.get_config_var("MULTIARCH"))
    prefix = Path(rig.process.find("kresd")).parent.parent
    if prefix != Path("/usr") and (prefix / libraries / "knot-resolver").is_dir():
        rig.process.run("mount", "-t", "overlay", "overlay", "-o",
                        f"lowerdir={prefix / libraries}:/usr/{libraries}", f"/usr/{libraries}")


def obstacle(plan: Plan, kind: str) -> str | None:
    if kind == "coredns" and not shutil.which("coredns"):
        return "Debian has no package of it; ./dev bench gets conda-forge's if it finds micromamba"
    if kind == KERNEL:
        with nodes.start(plan, [KERNEL]) as [node]:
            if refusal := re.search("without the kernel cache.*", node.server.log):
                return f"it would run {refusal[0]}"
    return None


def prepare(plan: Plan) -> dict[str, str]:
    """Returns the version of each server that can run. The caller must be in a private mount
    namespace."""
    if "knot" in plan.servers:
        mount_knot_modules()

    versions = {}
    for kind in plan.servers:
        if reason := obstacle(plan, kind):
            print(f"Skipping {kind}: {reason}.")
        elif kind in (KERNEL, DAEMON, ECHO):
            versions[kind] = version(str(plan.build / "neardnsd"), "--version")
        else:
            versions[kind] = version(*PEER_VERSIONS[kind])
    return versions
