"""A pod's name gets from the container runtime's files to the daemon, and never outlasts the
pod."""

import itertools
import json
import os
import time

import pytest

from rig import add_address, ask, cni, wait_for
from rig.cluster import Cluster, clients_of
from rig.daemon import BUILD, SANITIZER_REPORT
from rig.namespace import is_real_root
from rig.process import Process

POD = "10.244.0.9"
LINGER_S, TRUSTED_S = 4, 30

new_names = (f"n{n}.test" for n in itertools.count())


def recorded(daemon, name):
    """The pod that the history gives for the one query for this name, or None."""
    def find():
        lines = map(json.loads, daemon.ctl("history", "--json", "--name", name).stdout.splitlines())
        return [line for line in lines if "client" in line]

    (record,) = wait_for(find, f"{name} in the history")
    return record.get("pod")


def pod_behind(daemon, source=POD):
    name = next(new_names)
    ask(name, source=source)
    return recorded(daemon, name)


@pytest.fixture
def start_namer(machine):
    """`neardns-node names`, with no capability, as its container runs it."""
    add_address(POD)

    def start(results=cni.RESULTS):
        namer = Process()
        namer.start("setpriv", "--bounding-set=-all", "--inh-caps=-all", BUILD / "neardns-node",
                    "names", "--cni-results", results, ready=cni.LIST.exists)
        machine.callback(check_exit, namer)
        return machine.enter_context(namer)

    def check_exit(namer):
        assert namer.popen.returncode <= 0 and not SANITIZER_REPORT.search(namer.log), namer.log

    return start


def add_pod(name):
    sandbox = cni.add(name, [POD])
    cni.await_listed(name, [POD])
    return sandbox


@pytest.fixture
def start_named(start_namer, start_daemon, upstream, tmp_path):
    """Starts daemons that share a control socket, on a node with one pod."""
    def start():
        return start_daemon("--upstream", upstream.endpoint, control=tmp_path / "control")

    start.namer = start_namer()
    start.sandbox = add_pod("shop/web-0")
    return start


def test_a_node_names_its_pods_in_both_families_and_follows_a_reused_address(machine):
    cluster = machine.enter_context(Cluster())
    cluster.install()

    def pods_behind(clients):
        names = [next(new_names) for _ in clients]
        for client, name in zip(clients, names):
            assert client.asks(name)
        return [recorded(cluster.daemon, name) for name in names]

    def assert_named(pod, name):
        wait_for(lambda: pods_behind(clients_of(pod)) == [name, name], f"the name {name}")

    routed, bridged = cluster.pods
    routed.set_name("shop/web-0")
    assert_named(routed, "shop/web-0")
    assert pods_behind(clients_of(bridged)) == [None, None]

    routed.delete()
    routed.set_name("jobs/backup-7")
    assert_named(routed, "jobs/backup-7")


def test_a_name_arrives_long_before_a_container_could_start(start_named):
    """Both programs also poll for new names, but polling would take a second or more."""
    daemon = start_named()
    time.sleep(0.2)  # the daemon's first heartbeat

    def is_named_at_once(n):
        cni.add(f"shop/new-{n}", [POD])
        time.sleep(0.02)
        return pod_behind(daemon) == f"shop/new-{n}"

    rounds = (all(is_named_at_once(f"{attempt}-{n}") for n in range(5)) for attempt in range(20))
    assert any(rounds)


def test_a_deleted_pod_keeps_its_name_for_a_few_seconds(start_named):
    daemon = start_named()
    deleted = time.monotonic()
    cni.remove(start_named.sandbox)
    wait_for(lambda: time.sleep(0.2) or pod_behind(daemon) is None, "the name to go")
    assert time.monotonic() - deleted > LINGER_S - 0.1


def test_a_new_daemon_has_the_names_for_its_first_query(start_named):
    start_named.namer.popen.kill()
    old = start_named()
    assert pod_behind(old) == "shop/web-0"
    assert pod_behind(old, "127.0.0.1") is None

    new = start_named()
    old.await_log("the new daemon has taken over")
    old.stop()
    assert pod_behind(new) == "shop/web-0"


def test_a_restarted_namer_finds_what_changed_meanwhile(start_named, start_namer):
    daemon = start_named()
    start_named.namer.stop()
    assert pod_behind(daemon) == "shop/web-0"

    cni.remove(start_named.sandbox)
    cni.add("shop/web-1", [POD])
    start_namer()
    wait_for(lambda: pod_behind(daemon) == "shop/web-1", "the new name")


def test_a_list_that_nobody_keeps_up_is_dropped(start_named):
    daemon = start_named()
    start_named.namer.stop()
    assert pod_behind(daemon) == "shop/web-0"
    os.utime(cni.LIST, (0, time.time() - TRUSTED_S - 2))
    wait_for(lambda: pod_behind(daemon) is None, "the name to go")


def test_a_missing_directory_is_no_error_and_is_found_later(start_namer):
    namer = start_namer()
    assert not cni.RESULTS.exists() and cni.listed() == {}
    add_pod("shop/web-0")
    assert namer.log == ""


def test_a_directory_that_cannot_be_read_is_reported_once(start_namer):
    cni.RESULTS.mkdir(mode=0)
    namer = start_namer()
    time.sleep(0.5)
    assert namer.log.count(f"pods will have no names: cannot read {cni.RESULTS}") == 1


def test_a_daemon_that_is_not_root_reads_the_list_whatever_the_umask(
        start_namer, start_daemon, upstream):
    if not is_real_root():
        pytest.skip("becoming another user needs root outside any user namespace")
    umask = os.umask(0o077)
    try:
        start_namer()
    finally:
        os.umask(umask)
    daemon = start_daemon("--upstream", upstream.endpoint, "--user", "nobody")
    add_pod("shop/web-0")
    wait_for(lambda: pod_behind(daemon) == "shop/web-0", "the name")
