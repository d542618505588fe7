"""What kustomize makes of the manifests, and what their command lines do on a model node."""

import itertools
import json
import os
import re
import shutil
import signal
import urllib.request
from pathlib import Path

import pytest

from rig import add_address, ask, wait_for
from rig.manifests import (KUBE_DNS, LINK_LOCAL, NODE, POD, SECOND_IP, STRANGER, arguments,
                           assert_names_reach_the_daemon, assert_serves_and_intercepts, containers,
                           environment, need_kubectl, parse)
from rig.process import run

SHIPPED = Path(__file__).parents[2] / "docker/kubernetes"


@pytest.fixture
def manifests(tmp_path):
    """Returns a copy of the manifests, which the test may edit."""
    need_kubectl()
    return shutil.copytree(SHIPPED, tmp_path / "base")


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text())
    assert count == 1
    path.write_text(text)


def enable(manifests, *names):
    """Uncomments these lines of kustomization.yaml."""
    for name in names:
        edit(manifests / "kustomization.yaml", rf"(?m)^#(  - .*{name}.*)", r"\1")


def overlay(base, **fields):
    folder = base.parent / "overlay"
    folder.mkdir()
    (folder / "kustomization.yaml").write_text(
        json.dumps({"resources": [f"../{base.name}"], **fields}))
    return folder


def build(folder):
    """Returns the objects by "kind/name"."""
    return parse(run("kubectl", "kustomize", folder).stdout)


@pytest.fixture
def start(start_daemon, upstream, tmp_path):
    """Starts the daemon as its container would, with `upstream` as the cluster's DNS."""
    add_address(NODE)

    def start(daemonset, service="KUBE_DNS"):
        container = containers(daemonset)["neardns"]
        env = {**environment(container, service),
               "KUBE_DNS_UPSTREAM_SERVICE_HOST": upstream.address}
        return start_daemon("--config", SHIPPED / "neardns.conf", "--state-dir", tmp_path,
                            *arguments(container, env), env=env, control=tmp_path / "control")

    return start


@pytest.mark.parametrize("service", ["KUBE_DNS", "COREDNS", "RKE2_COREDNS_RKE2_COREDNS"])
def test_both_containers_find_the_dns_service(manifests, start, service):
    daemonset = build(manifests)["DaemonSet/neardns"]
    daemon = start(daemonset, service)
    assert_serves_and_intercepts(daemonset, daemon, {LINK_LOCAL, KUBE_DNS}, service)


def test_dual_stack_adds_the_second_address(manifests, start):
    enable(manifests, "dual-stack")
    daemonset = build(manifests)["DaemonSet/neardns"]
    assert_serves_and_intercepts(daemonset, start(daemonset), {LINK_LOCAL, KUBE_DNS, SECOND_IP})


@pytest.mark.parametrize("order", itertools.permutations(["dual-stack", "link-local-only"]))
def test_link_local_only_outranks_dual_stack(manifests, start, order):
    patches = [{"patch": (manifests / f"patches/{name}.yaml").read_text(),
                "target": {"kind": "DaemonSet"}} for name in order]
    daemonset = build(overlay(manifests, patches=patches))["DaemonSet/neardns"]
    assert_serves_and_intercepts(daemonset, start(daemonset), {LINK_LOCAL})

    # neardns-node would take an unset variable for a Service that it failed to find.
    assert not any("--address=$" in flag for flag in containers(daemonset)["node"]["args"])


def test_all_patches_apply_together(manifests):
    enable(manifests, *(patch.name for patch in (manifests / "patches").iterdir()))
    daemonset = build(manifests)["DaemonSet/neardns"]
    assert "--ignore-egress-policy" in containers(daemonset)["node"]["args"]
    assert daemonset["spec"]["template"]["spec"]["nodeSelector"]["dns-cache"] == "neardns"


@pytest.mark.parametrize("folder, workload, ours", [
    (".", "DaemonSet/neardns", ["neardns", "node"]),
    ("sidecar", "Deployment/app-with-neardns", ["neardns"]),
])
def test_an_overlay_can_name_the_image(manifests, folder, workload, ours):
    images = [{"name": "neardns", "newName": "registry.example/dns", "newTag": "7"}]
    built = containers(build(overlay(manifests / folder, images=images))[workload])
    assert {built[name]["image"] for name in ours} == {"registry.example/dns:7"}


@pytest.fixture
def cilium(manifests):
    enable(manifests, "cilium", "labelled-nodes")
    edit(manifests / "cilium/node-address.yaml", "POD_RANGE", "10.244.0.0/16")
    return build(manifests)


def test_the_redirect_policy_selects_a_pod_that_declares_its_ports(cilium):
    policy = cilium["CiliumLocalRedirectPolicy/neardns"]
    stand_in = cilium["DaemonSet/neardns-redirect"]
    backend = policy["spec"]["redirectBackend"]
    assert policy["metadata"]["namespace"] == stand_in["metadata"]["namespace"] == "kube-system"
    assert (backend["localEndpointSelector"]["matchLabels"]
            == stand_in["spec"]["template"]["metadata"]["labels"])
    assert backend["toPorts"] == [
        {"name": port["name"], "port": str(port["containerPort"]), "protocol": port["protocol"]}
        for port in containers(stand_in)["ports"]["ports"]]

    daemon, _ = cilium["DaemonSet/neardns"]["spec"]["template"]["spec"]["containers"]
    assert daemon["name"] == "neardns"
    assert "ports" not in daemon and "restartPolicy" not in daemon


def test_under_cilium_neardns_node_only_names_the_pods(cilium):
    daemonset = cilium["DaemonSet/neardns"]
    assert list(containers(daemonset)) == ["neardns", "names"]
    names = containers(daemonset)["names"]
    assert names["args"] == ["names"] and "readinessProbe" not in names
    assert names["securityContext"]["capabilities"] == {"drop": ["ALL"]}
    assert_names_reach_the_daemon(daemonset, "names")


def test_on_the_nodes_address_only_pods_and_the_node_are_served(cilium, start):
    add_address(POD)
    add_address(STRANGER)
    start(cilium["DaemonSet/neardns"])
    for source in POD, NODE:
        assert ask("a.test", server=NODE, source=source).addresses == ["192.0.2.1"]
    assert ask("a.test", server=NODE, source=STRANGER).rcode == "REFUSED"


def test_the_daemon_does_not_start_without_the_pods_range(manifests, start):
    enable(manifests, "cilium")
    with pytest.raises(AssertionError, match='"POD_RANGE" is not an address range'):
        start(build(manifests)["DaemonSet/neardns"])


def test_the_redirects_pod_is_ready_while_a_daemon_serves(cilium, start):
    probe = containers(cilium["DaemonSet/neardns-redirect"])["ports"]["readinessProbe"]["httpGet"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def is_ready():
        try:
            opener.open(f"http://{NODE}:{probe['port']}{probe['path']}", timeout=1).close()
        except OSError:
            return False
        return True

    old = start(cilium["DaemonSet/neardns"])
    wait_for(is_ready, "the probe to pass")

    new = start(cilium["DaemonSet/neardns"])
    old.await_log("the new daemon has taken over")
    old.stop()
    wait_for(is_ready, "the probe to pass after a rollout")

    new.popen.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, new.popen.pid, os.WSTOPPED)
    assert not is_ready()
    new.kill()
    assert not is_ready()
