"""Fills the CNI's result cache as containerd does, and reads the list of pods that neardns-node
makes from it."""

from __future__ import annotations

import base64
import json
import secrets
import time
from collections.abc import Sequence
from pathlib import Path

from .namespace import HOST_ETC
from .process import wait_for

# On a node this is /var/lib/cni/results, but only /run is private to a test.
RESULTS = Path("/run/cni-results")
LIST = Path("/run/neardns/pods/names")

# A runtime takes longer than this to start a pod's first container.
START_S = 0.05


def flags() -> list[str]:
    """Makes the directory, and returns the flags with which neardns-node follows it."""
    assert HOST_ETC.exists(), "not in a sandbox"
    RESULTS.mkdir(mode=0o700, exist_ok=True)
    return ["--cni-results", str(RESULTS)]


def result(name: str, ips: Sequence[str], sandbox: str = "0" * 64, network: str = "pods",
           device: str = "eth0") -> str:
    """The text of the file for one network of the pod NAMESPACE/NAME."""
    namespace, _, pod = name.partition("/")
    return json.dumps({
        "kind": "cniCacheV1", "containerId": sandbox, "ifName": device, "networkName": network,
        "config": base64.b64encode(json.dumps({"name": network}).encode()).decode(),
        "cniArgs": [["K8S_POD_NAME", pod], ["K8S_POD_INFRA_CONTAINER_ID", sandbox],
                    ["IgnoreUnknown", "1"], ["K8S_POD_NAMESPACE", namespace]],
        "capabilityArgs": {"io.kubernetes.cri.pod-annotations": {"team": "shop"}},
        "result": {"cniVersion": "1.0.0", "dns": {}, "interfaces": [{"name": device}],
                   "ips": [{"address": f"{ip}/{64 if ':' in ip else 24}", "interface": 0}
                           for ip in ips]},
    })


def add(name: str, ips: Sequence[str]) -> str:
    """Writes a file for the pod's loopback and one for its addresses. Returns its sandbox's ID."""
    flags()
    sandbox = secrets.token_hex(32)
    for network, device, own in ("cni-loopback", "lo", ["127.0.0.1", "::1"]), ("pods", "eth0", ips):
        path = RESULTS / f"{network}-{sandbox}-{device}"
        path.touch(mode=0o600)
        path.write_text(result(name, own, sandbox, network, device))
    return sandbox


def remove(sandbox: str) -> None:
    for path in RESULTS.glob(f"*-{sandbox}-*"):
        path.unlink()


def listed() -> dict[str, str]:
    """The pods' names by address, as neardns-node has given them to the daemon."""
    lines = LIST.read_text().splitlines() if LIST.exists() else []
    return {address: name for address, name in map(str.split, lines)}


def await_listed(name: str, ips: Sequence[str]) -> None:
    wait_for(lambda: all(listed().get(ip) == name for ip in ips), f"neardns-node to list {name}")
    time.sleep(START_S)
