"""Reads Kubernetes manifests, and works out what the kubelet would give their containers."""

import functools
import json
import re
import shutil
import subprocess
from typing import Any

import pytest

from . import Daemon, cni

Object = dict[str, Any]

NODE, POD, STRANGER = "10.0.0.7", "10.244.0.9", "10.0.0.8"
LINK_LOCAL, KUBE_DNS, SECOND_IP = "169.254.20.10", "10.96.0.10", "fd00:96::a"


@functools.cache
def _has_kustomize() -> bool:
    """Whether kustomize is new enough. Debian 12's kubectl lacks `patches` and components."""
    return bool(shutil.which("kubectl")) and "Kustomize Version: v5" in subprocess.run(
        ["kubectl", "version", "--client"], capture_output=True, text=True).stdout


def need_kubectl() -> None:
    if not _has_kustomize():
        pytest.skip("needs kubectl 1.27 or later, such as conda-forge's kubernetes-client")


def parse(yaml: str) -> dict[str, Object]:
    """Returns the objects by "kind/name"."""
    text = subprocess.check_output(
        ["kubectl", "label", "--local", "-f", "-", "unused-", "--output", "json"],
        input=yaml, text=True)
    objects = json.loads("[" + text.replace("\n}\n{", "},{") + "]")
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in objects}


def containers(workload: Object) -> dict[str, Object]:
    pod = workload["spec"]["template"]["spec"]
    return {each["name"]: each for each in pod.get("initContainers", []) + pod["containers"]}


def environment(container: Object, service: str = "KUBE_DNS") -> dict[str, str]:
    """Returns the variables that the kubelet would set for the container.

    The manifests' only variable without a value is the node's address."""
    return {f"{service}_SERVICE_HOST": KUBE_DNS,
            **{each["name"]: each.get("value", NODE) for each in container["env"]}}


def arguments(container: Object, env: dict[str, str]) -> list[str]:
    """Expands the container's arguments. Like the kubelet, it leaves an unknown $(NAME) as it
    is."""
    def expand(found: re.Match[str]) -> str:
        return env.get(found[1], found[0])

    return [re.sub(r"\$\((\w+)\)", expand, argument) for argument in container.get("args", [])]


def host_mounts(workload: Object, container: str) -> dict[str, Object]:
    """The container's mounts of the node's files, by their paths on the node."""
    paths = {volume["name"]: volume["hostPath"]["path"]
             for volume in workload["spec"]["template"]["spec"]["volumes"] if "hostPath" in volume}
    return {paths[mount["name"]]: mount for mount in containers(workload)[container]["volumeMounts"]
            if mount["name"] in paths}


def assert_names_reach_the_daemon(daemonset: Object, reader: str) -> None:
    """Only the container `reader` may see the CNI's results. It shares just the list of pods
    with the daemon."""
    results, shared = "/var/lib/cni/results", "/run/neardns-daemonset"
    readers, daemons = host_mounts(daemonset, reader), host_mounts(daemonset, "neardns")
    assert readers[results]["mountPath"] == results and readers[results]["readOnly"]
    assert results not in daemons and shared not in readers
    assert (readers[f"{shared}/pods"]["mountPath"] == f"{daemons[shared]['mountPath']}/pods"
            == str(cni.LIST.parent))


def assert_serves_and_intercepts(daemonset: Object, daemon: Daemon, expected: set[str],
                                 service: str = "KUBE_DNS") -> None:
    node = containers(daemonset)["node"]
    flags = "\n".join(arguments(node, environment(node, service)))
    intercepted = set(re.findall(r"--address=([^$].*)", flags))
    served = set(re.findall(r"listening on \[?(.*?)]?:53", daemon.log))
    assert intercepted == served == expected, (intercepted, served)
