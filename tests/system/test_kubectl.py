"""The kubectl plugin, on a cluster of two nodes with a daemon each."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess

import pytest

from rig import ask, wait_for
from rig.control import frozen
from rig.kubectl import PLUGIN, ApiServer, Cluster
from rig.process import PATIENCE_S

ADDRESSES = {"one": "127.0.1.1", "two": "127.0.1.2"}

# A longer limit is tried only if the machine was too slow for the previous limit.
TIME_LIMITS_S = 1, 4, 16

with_both_kubectls = pytest.mark.parametrize("cluster", ["stand-in", "real"], indirect=True)


def real_kubectl_has_websockets():
    """Whether kubectl uses WebSockets for exec, which is the default since version 1.30."""
    return shutil.which("kubectl") and re.search(r"v1\.[3-9]\d", subprocess.run(
        ["kubectl", "version", "--client"], capture_output=True, text=True).stdout)


@pytest.fixture
def daemons(start_daemon, upstream):
    return {node: start_daemon("--upstream", upstream.endpoint, "--listen", address)
            for node, address in ADDRESSES.items()}


@pytest.fixture
def cluster(request, machine, tmp_path, daemons):
    cluster = Cluster(tmp_path)
    if getattr(request, "param", None) == "real":
        if not real_kubectl_has_websockets():
            pytest.skip("needs kubectl 1.30 or later, such as conda-forge's kubernetes-client")
        cluster.use_real_kubectl(machine.enter_context(ApiServer(cluster)))
    for node, daemon in daemons.items():
        cluster.add_node(node, pool=node)
        cluster.add_neardns(f"neardns-{node}", node, daemon)
    return cluster


def objects(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def ran(cluster):
    """Returns each pod in which the plugin ran neardnsctl, with the arguments."""
    return sorted((call[call.index("--") - 1], *call[call.index("--") + 2:])
                  for call in cluster.calls("exec"))


def test_every_nodes_output_is_labelled(cluster):
    ask("a.test", server=ADDRESSES["two"])
    done = cluster.neardns("--all-nodes", "flush", "--all")
    assert done.stdout == "one | flushed 0 entries\ntwo | flushed 1 entry\n"
    assert (done.returncode, done.stderr) == (0, "kubectl neardns: 2 of 2 nodes succeeded\n")

    done = cluster.neardns("stats", "--json", "-l", "pool=two")
    assert [(line["node"], line["misses"]) for line in objects(done)] == [("two", 1)]


@with_both_kubectls
def test_every_node_that_failed_is_reported(cluster, daemons):
    for node in ("bare", "crashed", "unready"):
        cluster.add_node(node)
    cluster.add_neardns("neardns-c", "crashed", None, ready=False)
    cluster.add_neardns("neardns-u", "unready", daemons["one"], ready=False)
    cluster.add_neardns("neardns-unscheduled", None, None, ready=False)
    cluster.state["commands"]["kube-system/neardns-two"][-1] = '/no\t"such"\\socket'

    done = cluster.neardns("-A", "--json", "flush", "--all")
    lines = objects(done)
    assert [line["node"] for line in lines if "flushed" in line] == ["one", "unready"]
    errors = {line["node"]: line["error"] for line in lines if "error" in line}
    assert errors.keys() == {"two", "bare", "crashed", "unready"}
    assert 'cannot connect to /no "such"\\socket' in errors["two"]
    assert "terminated" not in errors["two"]
    assert errors["bare"] == "it has no neardns pod"
    assert re.match("pod neardns-c is not ready; .*container not found", errors["crashed"])
    assert errors["unready"] == "pod neardns-u is not ready; the command ran all the same"
    assert set(re.findall(r"(\w+) failed: ", done.stderr)) == errors.keys()
    assert done.returncode == 1 and "1 of 5 nodes succeeded" in done.stderr


@with_both_kubectls
def test_problems_that_status_finds_are_not_a_failure_to_ask(cluster, daemons):
    with frozen(daemons["two"]):
        done = cluster.neardns("-A", "status", "--timeout", "1", "--json")
    # On a busy machine, the other daemon may have stalled too.
    healthy = {line["node"]: line["healthy"] for line in objects(done)}
    assert healthy.keys() == {"one", "two"} and not healthy["two"]
    troubled = "two" if healthy["one"] else "one two"
    assert done.returncode == 3 and f"status found problems on: {troubled}\n" in done.stderr
    assert "terminated" not in done.stderr and "failed" not in done.stderr


@with_both_kubectls
def test_a_pod_chooses_its_node(cluster, daemons):
    cluster.add_pod("default", "web", "one")
    cluster.add_pod("prod", "web", "two")
    for where, node in [(["--pod=web"], "one"), (["--pod", "prod/web"], "two")]:
        [line] = objects(cluster.neardns(*where, "status", "--json"))
        assert (line["node"], line["pid"]) == (node, daemons[node].popen.pid)

    done = cluster.neardns("--pod", "gone", "-n", "prod", "history")
    assert done.returncode == 1 and "there is no pod gone in the namespace prod" in done.stderr
    assert "kubectl neardns --all-nodes history --pod prod/gone\n" in done.stderr


@with_both_kubectls
def test_a_refusal_by_the_api_is_not_taken_for_an_empty_cluster(cluster):
    cluster.state["forbidden"].append("pods")
    done = cluster.neardns("-A", "ready")
    assert done.returncode == 1 and "Forbidden" in done.stderr and "no neardns" not in done.stderr


def test_the_pod_is_passed_on_to_the_commands_that_take_it(cluster):
    cluster.add_pod("default", "web", "two")
    cluster.add_pod("default", "agent", "two", hostNetwork=True)
    cluster.neardns("--pod", "web", "history", "--help")
    assert ran(cluster) == [("neardns-two", "history", "--help", "--pod", "default/web")]

    cluster.neardns("--all-nodes", "history", "--pod", "prod/gone")
    assert ran(cluster) == [(f"neardns-{node}", "history", "--pod", "prod/gone")
                            for node in ADDRESSES]

    cluster.neardns("--node", "one", "history", "--pod", "prod/")
    assert ran(cluster) == [("neardns-one", "history", "--pod", "prod/")]

    assert "uses its node's network" in cluster.neardns("--pod", "agent", "history").stderr
    assert ran(cluster) == [("neardns-two", "history")]


def test_a_node_in_a_rollout_is_asked_once(cluster, daemons):
    cluster.add_neardns("neardns-starting", "one", None, ready=False)
    cluster.add_neardns("neardns-new", "two", daemons["two"])
    leaving = cluster.add_neardns("neardns-undone", "two", daemons["two"])
    leaving["metadata"]["deletionTimestamp"] = "2025-01-01T00:01:00Z"
    assert cluster.neardns("-A", "ready").returncode == 0
    assert ran(cluster) == [("neardns-new", "ready"), ("neardns-one", "ready")]


def test_neardns_is_found_in_another_namespace(cluster, daemons):
    cluster.state["pods"].clear()
    cluster.add_neardns("neardns-x", "one", daemons["one"], namespace="dns")
    assert cluster.neardns("--node", "one", "ready").stdout == "ready\n"
    done = cluster.neardns("--node", "one", "--neardns-namespace", "other", "ready")
    assert done.returncode == 1 and "one failed: it has no neardns pod" in done.stderr
    assert "there is no node three" in cluster.neardns("--node", "three", "ready").stderr


def test_the_manifests_have_the_label_and_container_that_the_plugin_looks_for():
    [label] = re.findall(r"--selector=(app\S+)=(\S+)", PLUGIN.read_text())
    [container] = re.findall(r"--container=(\S+)", PLUGIN.read_text())
    for manifest in ("helm/neardns/templates", "kubernetes"):
        text = (PLUGIN.parents[1] / "docker" / manifest / "daemonset.yaml").read_text()
        assert f"\n        {': '.join(label)}\n" in text
        assert f"\n        - name: {container}\n" in text


def test_arguments_arrive_as_they_were_typed(cluster):
    odd = "a b'\"$(id)*\\032.test"
    cluster.neardns("--context", odd, "show", odd, "--node", "one", "--insecure-skip-tls-verify")
    assert ran(cluster) == [("neardns-one", "show", odd)]
    for call in cluster.calls("get") + cluster.calls("exec"):
        assert call[1:3] == [f"--context={odd}", "--insecure-skip-tls-verify"]

    corefile = "a.test:53 {\n forward . 192.0.2.53\n}\n"
    assert "192.0.2.53" in cluster.neardns("--node", "one", "import", "-", stdin=corefile).stdout


def test_wrong_usage_runs_nothing(cluster):
    for args in ["status", "-A", "--node one -A status", "--node one --node two status",
                 "-A --pod web flush --all", "-A --parallel 0 status", "-A status --selector=",
                 "-A --count 1 top", "--pod prod/ top", "-A status --context"]:
        assert cluster.neardns(*args.split()).returncode == 2, args
        assert not ran(cluster)
    assert cluster.neardns("-A", "no-such-command").returncode == 2


def test_a_node_that_hangs_costs_only_its_time_limit(cluster, daemons):
    for limit_s in TIME_LIMITS_S:
        with frozen(daemons["one"]):
            done = cluster.neardns("-A", "--parallel=1", f"--time-limit={limit_s}", "ready",
                                   "--timeout=3600")
        if "two failed: no result" not in done.stderr:
            break
    assert (done.returncode, done.stdout) == (1, "two | ready\n")
    assert f"one failed: no result within {limit_s} s" in done.stderr


@pytest.mark.parametrize("parallel, fate_of_two", [
    ("1", "interrupted before this node was asked"),
    ("2", "interrupted; the command may have run")])
def test_nodes_are_asked_at_once_up_to_the_bound(cluster, daemons, parallel, fate_of_two):
    command = cluster.command("-A", "--parallel", parallel, "ready", "--timeout=3600")
    with frozen(daemons["one"]), frozen(daemons["two"]), subprocess.Popen(
            command, env=cluster.env, stderr=subprocess.PIPE, text=True) as plugin:
        wait_for(lambda: len(ran(cluster)) >= int(parallel), "the nodes to be asked")
        plugin.send_signal(signal.SIGTERM)
        assert f"two failed: {fate_of_two}" in plugin.communicate(timeout=PATIENCE_S)[1]
    assert plugin.returncode == 1


def test_endless_commands_end_on_all_nodes(cluster):
    done = cluster.neardns("-A", "top", "--json")
    assert (done.returncode, [line["node"] for line in objects(done)]) == (0, ["one", "two"])

    for limit_s in TIME_LIMITS_S:
        command = cluster.command("-A", f"--time-limit={limit_s}", "trace", "--json")
        with subprocess.Popen(command, env=cluster.env, stdout=subprocess.PIPE) as plugin:
            wait_for(lambda: ask("a.test", server=ADDRESSES["two"]) and plugin.poll() is not None,
                     "the trace to end")
            lines = list(map(json.loads, plugin.stdout))
        saw_queries = {line["node"] for line in lines if line.get("name") == "a.test."}
        if saw_queries and sum("tracing" in line for line in lines) == 2:
            break
    assert (plugin.returncode, saw_queries) == (0, {"two"})
    assert ran(cluster)[0] == ("neardns-one", "trace", "--json", "--for", f"{limit_s}s")


def test_a_trace_can_end_by_itself(cluster):
    done = cluster.neardns("--node", "one", "trace", "--for", "1s", "--json")
    assert (done.returncode, objects(done)) == (0, [{"node": "one", "tracing": True}])


def test_top_gets_a_terminal_only_if_we_have_one(cluster):
    ours, its = pty.openpty()
    with subprocess.Popen(cluster.command("--node=one", "top"), env=cluster.env, stdin=its,
                          stdout=its) as plugin, open(ours, "r+b", buffering=0) as terminal:
        os.close(its)
        while b"q quits" not in terminal.readline():
            pass
        terminal.write(b"q")
        assert plugin.wait(PATIENCE_S) == 0
    assert "--tty" in cluster.calls("exec")[0]

    cluster.neardns("--node=one", "top", "--help")
    assert "--tty" not in cluster.calls("exec")[0]
