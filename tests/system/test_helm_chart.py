"""What `helm template` makes of the chart, and what the daemon does with the settings in it."""

import json
import re
import shutil
from pathlib import Path

import pytest

from rig import add_address, ask, write_resolv_conf
from rig.daemon import neardnsctl
from rig.manifests import (KUBE_DNS, LINK_LOCAL, NODE, POD, SECOND_IP, STRANGER,
                           assert_names_reach_the_daemon, assert_serves_and_intercepts, containers,
                           environment, host_mounts, need_kubectl, parse)
from rig.process import run
from rig.prometheus import MONITORING

DOCKER = Path(__file__).parents[2] / "docker"
CHART = DOCKER / "helm/neardns"
DAEMONSET = "DaemonSet/neardns"
CILIUM = {"enabled": True, "podRanges": ["10.244.0.0/16"]}

pytestmark = pytest.mark.skipif(not shutil.which("helm"),
                                reason="needs helm, such as conda-forge's kubernetes-helm")


@pytest.fixture
def helm(tmp_path):
    def helm(command, values):
        (tmp_path / "values.json").write_text(json.dumps(values))
        return run("helm", command, CHART, "--kube-version", "1.34.0",
                   "--values", tmp_path / "values.json", check=False)

    return helm


@pytest.fixture
def render(helm):
    need_kubectl()

    def render(**values):
        done = helm("template", values)
        assert done.returncode == 0, done.stderr
        return parse(done.stdout)

    return render


@pytest.fixture
def start(start_daemon, upstream, tmp_path):
    """Starts the daemon on the pod's own files, with `upstream` as the cluster's DNS."""
    for address in NODE, KUBE_DNS:
        add_address(address)

    def start(objects, service="KUBE_DNS"):
        pod = objects[DAEMONSET]["spec"]["template"]
        (tmp_path / "conf.d").mkdir()
        for item in pod["spec"]["volumes"][0]["downwardAPI"]["items"]:
            key = item["fieldRef"]["fieldPath"].split("'")[1]
            (tmp_path / item["path"]).write_text(pod["metadata"]["annotations"][key])
        env = {**environment(containers(objects[DAEMONSET])["neardns"], service),
               "NEARDNS_UPSTREAM_SERVICE_HOST": upstream.address}
        return start_daemon("--config", tmp_path / "neardns.conf", "--state-dir", tmp_path, env=env)

    return start


def test_the_kustomize_form_is_what_the_chart_gives(tmp_path):
    folder = tmp_path / "made"
    run(DOCKER / "helm/generate", folder)
    made = [path.relative_to(folder) for path in folder.rglob("*.*")]
    assert Path("daemonset.yaml") in made
    for path in made:
        assert (DOCKER / "kubernetes" / path).read_text() == (folder / path).read_text(), \
            "edit the chart, and run ./dev manifests"


def test_helm_finds_no_fault(helm):
    done = helm("lint", {})
    assert done.returncode == 0, done.stdout


def test_no_object_is_nodelocals_and_the_upstream_outlasts_the_pods(render):
    objects = render()
    assert set(objects) == {DAEMONSET, "Service/neardns", "Service/neardns-upstream",
                            "Pod/neardns-doctor"}
    assert {each["metadata"]["namespace"] for each in objects.values()} == {"kube-system"}
    upstream = objects["Service/neardns-upstream"]
    assert upstream["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
    assert upstream["spec"]["selector"] == {"k8s-app": "kube-dns"}


def test_a_selector_replaces_the_default(render):
    objects = render(dns={"selector": {"app": "dns"}})
    assert objects["Service/neardns-upstream"]["spec"]["selector"] == {"app": "dns"}


@pytest.mark.parametrize("values, service, addresses", [
    ({}, "KUBE_DNS", {LINK_LOCAL, KUBE_DNS}),
    ({}, "COREDNS", {LINK_LOCAL, KUBE_DNS}),
    ({"dns": {"service": "our-dns"}}, "OUR_DNS", {LINK_LOCAL, KUBE_DNS}),
    ({"dns": {"clusterIPs": [KUBE_DNS, SECOND_IP]}}, "KUBE_DNS", {LINK_LOCAL, KUBE_DNS, SECOND_IP}),
    ({"dns": {"clusterIPs": [KUBE_DNS], "intercept": False}}, "KUBE_DNS", {LINK_LOCAL}),
    ({"localAddresses": []}, "KUBE_DNS", {KUBE_DNS}),
    ({"localAddresses": ["fd00::10"]}, "KUBE_DNS", {"fd00::10", KUBE_DNS}),
])
def test_both_containers_have_the_same_addresses(render, start, values, service, addresses):
    objects = render(**values)
    assert_serves_and_intercepts(objects[DAEMONSET], start(objects, service), addresses, service)


def test_a_named_service_must_exist(render, start):
    with pytest.raises(AssertionError, match="OUR_DNS_SERVICE_HOST"):
        start(render(dns={"service": "our-dns"}))


def test_the_doctor_has_the_nodes_flags(render):
    objects = render(ignoreEgressPolicy=True, dns={"domain": "k8s.test", "service": "our-dns"})
    flags = {f"--address={LINK_LOCAL}", "--address=$(OUR_DNS_SERVICE_HOST)",
             "--probe=kubernetes.default.svc.k8s.test", "--ignore-egress-policy"}
    doctor = objects["Pod/neardns-doctor"]["spec"]["containers"][0]
    assert set(doctor["args"]) == {"doctor", "--installed", *flags}
    assert flags < set(containers(objects[DAEMONSET])["node"]["args"])


def test_settings_and_zones_reach_the_daemon(render, start, start_upstream, upstream):
    corp = start_upstream("127.0.0.99")
    corp.add("db.corp.test. 300 A 192.0.2.2")
    upstream.add("web.k8s.test. 300 A 192.0.2.3")
    start(render(
        dns={"domain": "k8s.test"},
        settings={"max-ttl": "20s", "refresh-rate": 1000000, "record": ['note.test TXT "a b"']},
        zones={"corp.test": {"upstream": [corp.endpoint], "tcp": True}, "k8s.test": {"max-ttl": 7}},
        extraConfig=f'zone "extra.test" {{\n  upstream = {{"{corp.endpoint}"}}\n}}\n'))
    corp.add("db.extra.test. 300 A 192.0.2.4")

    for name, address, ttl in [("a.test", "192.0.2.1", 20), ("db.corp.test", "192.0.2.2", 20),
                               ("web.k8s.test", "192.0.2.3", 7),
                               ("db.extra.test", "192.0.2.4", 20)]:
        reply = ask(name, server=KUBE_DNS)
        assert reply.addresses == [address]
        assert ttl - 3 < reply.ttl <= ttl
    assert ask("note.test", "TXT", server=KUBE_DNS).data == ['"a b"']


def test_an_imported_corefile_serves_as_extra_config(render, start, start_upstream, upstream):
    nodes_server = start_upstream("127.0.0.99")
    nodes_server.add("a.test. 300 A 192.0.2.9")
    write_resolv_conf(f"nameserver {nodes_server.address}\n")
    upstream.add("web.cluster.local. 300 A 192.0.2.3")

    imported = neardnsctl("import", "--helm", Path(__file__).parent / "corefiles/stock.yaml").stdout
    start(render(outsideNames="node", extraConfig=imported))
    assert ask("a.test", server=KUBE_DNS).addresses == ["192.0.2.9"]
    assert ask("web.cluster.local", server=KUBE_DNS).addresses == ["192.0.2.3"]
    assert upstream.asked("web.cluster.local")[0].tcp


@pytest.mark.parametrize("outside, address", [("cluster", "192.0.2.1"), ("node", "192.0.2.9")])
def test_who_is_asked_for_outside_names(render, start, start_upstream, outside, address):
    nodes_server = start_upstream("127.0.0.99")
    nodes_server.add("a.test. 300 A 192.0.2.9")
    write_resolv_conf(f"nameserver {nodes_server.address}\n")
    start(render(outsideNames=outside))
    assert ask("a.test", server=KUBE_DNS).addresses == [address]


def test_under_cilium_only_pods_and_the_node_are_served(render, start):
    objects = render(cilium=CILIUM, dns={"service": "coredns"})
    assert list(containers(objects[DAEMONSET])) == ["neardns", "names"]
    policy = objects["CiliumLocalRedirectPolicy/neardns"]["spec"]
    assert policy["redirectFrontend"]["serviceMatcher"]["serviceName"] == "coredns"

    add_address(POD)
    add_address(STRANGER)
    start(objects, "COREDNS")
    for source in POD, NODE:
        assert ask("a.test", server=NODE, source=source).addresses == ["192.0.2.1"]
    assert ask("a.test", server=NODE, source=STRANGER).rcode == "REFUSED"


@pytest.mark.parametrize("values, reader", [({}, "node"), ({"cilium": CILIUM}, "names")])
def test_only_neardns_node_can_read_the_cnis_results(render, values, reader):
    assert_names_reach_the_daemon(render(**values)[DAEMONSET], reader)


@pytest.mark.parametrize("values, names", [({}, {"neardns", "node"}),
                                           ({"cilium": CILIUM}, {"neardns"})])
def test_the_host_paths_can_be_left_out(render, values, names):
    daemonset = render(hostPaths={"cniResults": "", "state": ""}, **values)[DAEMONSET]
    assert set(containers(daemonset)) == names
    assert all(path.startswith("/run/") for name in names
               for path in host_mounts(daemonset, name))


def test_the_state_directory_outlasts_the_pod(render):
    objects = render()
    state = host_mounts(objects[DAEMONSET], "neardns")["/var/lib/neardns-daemonset"]
    settings = objects[DAEMONSET]["spec"]["template"]["metadata"]["annotations"]["neardns.conf"]
    assert f'state-dir = "{state["mountPath"]}"' in settings


def test_the_policy_allows_each_address_to_the_selected_pods(render):
    selector = {"matchLabels": {"egress": "limited"}}
    policy = render(dns={"clusterIPs": [KUBE_DNS, SECOND_IP]},
                    networkPolicy={"namespaces": {"shop": selector}})["NetworkPolicy/allow-neardns"]
    assert (policy["metadata"]["namespace"], policy["spec"]["podSelector"]) == ("shop", selector)
    assert {to["ipBlock"]["cidr"] for to in policy["spec"]["egress"][0]["to"]} == {
        f"{KUBE_DNS}/32", f"{SECOND_IP}/128", f"{LINK_LOCAL}/32"}


def test_monitoring_has_the_projects_rules_and_dashboard(render, tmp_path):
    on = {"enabled": True}
    objects = render(serviceMonitor=on, dashboard=on, prometheusRule={**on, "corednsNames": True})
    assert ([each["port"] for each in objects["ServiceMonitor/neardns"]["spec"]["endpoints"]]
            == [each["name"] for each in objects["Service/neardns"]["spec"]["ports"]])
    assert (json.loads(objects["ConfigMap/neardns-dashboard"]["data"]["neardns.json"])
            == json.loads((MONITORING / "dashboard.json").read_text()))

    def count_rules(*files):
        report = run("promtool", "check", "rules", *files).stdout
        return sum(map(int, re.findall(r"(\d+) rules", report)))

    (tmp_path / "rules.json").write_text(json.dumps(objects["PrometheusRule/neardns"]["spec"]))
    assert (count_rules(tmp_path / "rules.json")
            == count_rules(MONITORING / "alerts.yml", MONITORING / "coredns.yml") > 0)


@pytest.mark.parametrize("values, complaint", [
    ({"dns": {"servce": "coredns"}}, "servce"),
    ({"dns": {"clusterIPs": ["10.96.0"]}}, "clusterIPs"),
    ({"image": {"repository": "registry.example:5000/neardns:1"}}, "repository"),
    ({"settings": {"listen": ["0.0.0.0"]}}, "listen"),
    ({"dns": {"intercept": False}, "localAddresses": []}, "no address to serve"),
    ({"cilium": {"enabled": True}}, "cilium.podRanges"),
    ({"networkPolicy": {"namespaces": ["shop"]}}, "array"),
    ({"networkPolicy": {"namespaces": {"shop": {}}}}, "dns.clusterIPs"),
    ({"networkPolicy": {"namespaces": {"shop": {}}}, "cilium": CILIUM}, "cilium.allowHost"),
    ({"cilium": {**CILIUM, "allowHost": {"enabled": True}}}, "endpointSelector"),
    ({"extraConfig": '# imported\nlisten = {"169.254.20.10"}'}, "import --helm"),
    ({"extraConfig": 'allow = {"0.0.0.0/0"}', "cilium": CILIUM}, "import --helm"),
])
def test_values_that_cannot_work_are_refused(helm, values, complaint):
    done = helm("template", values)
    assert done.returncode != 0
    assert complaint in done.stderr
