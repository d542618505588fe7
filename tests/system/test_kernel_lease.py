"""The kernel answers only for a daemon that is alive and serving, with either kind of
attachment."""

import select
import socket
import time
from pathlib import Path

import pytest

from rig import Connection, ask, control, query, wait_for
from rig.kernel import LEASE_S, heat, stats, without_tcx
from rig.process import PATIENCE_S, run

pytestmark = pytest.mark.usefixtures("kernel_cache")

CONTROL = Path("/run/control")

# Classic BPF for tc: drops a frame with 1,000 bytes of UDP over IPv4, and passes others on.
DROP_1000_BYTES = "4,128 0 0 0,21 0 1 1042,6 0 0 2,6 0 0 4294967295"


@pytest.fixture(params=["tcx", "filter"])
def start(request, start_daemon, upstream):
    env = without_tcx() if request.param == "filter" else None
    return lambda *args, **options: start_daemon("--upstream", upstream.endpoint, *args, env=env,
                                                 **options)


def answers_unaided(daemon):
    with control.frozen(daemon), Connection() as client:
        client.send(query("a.test"))
        return bool(select.select([client.socket], [], [], 0.1)[0])


def assert_the_lease_ends(daemon):
    wait_for(lambda: heat(daemon) and answers_unaided(daemon), "an answer without the daemon")
    with Connection() as client:
        with control.frozen(daemon):
            time.sleep(LEASE_S + 0.1)
            # one query may go to the daemon anyway, to renew the client's admission
            for _ in range(3):
                client.send(query("a.test"))
            assert not select.select([client.socket], [], [], 0.1)[0]
        assert client.receive().addresses == ["192.0.2.1"]
    heat(daemon)


def test_a_frozen_daemon_loses_its_lease(start):
    assert_the_lease_ends(start())


@pytest.mark.parametrize("offset_s", [86400, -5])
def test_its_clock_is_right_in_a_time_namespace(start_daemon, upstream, offset_s):
    daemon = start_daemon("--upstream", upstream.endpoint,
                          via=["unshare", "--time", f"--boottime={offset_s}"])
    assert Path(f"/proc/{daemon.popen.pid}/ns/time").readlink() != \
        Path("/proc/self/ns/time").readlink()
    assert ask("a.test").ttl >= heat(daemon).ttl >= ask("a.test", tcp=True).ttl
    assert_the_lease_ends(daemon)


@pytest.mark.parametrize("how", ["SIGTERM", "SIGKILL"])
def test_a_dead_daemon_shadows_no_other_server(start, how):
    daemon = start()
    heat(daemon)
    if how == "SIGTERM":
        daemon.stop()
    else:
        daemon.kill()
        time.sleep(LEASE_S + 0.1)

    with socket.socket(type=socket.SOCK_DGRAM) as server, Connection() as client:
        server.settimeout(PATIENCE_S)
        server.bind(("127.0.0.1", 53))
        for _ in range(3):
            client.send(wire := query("a.test"))
            assert server.recv(512) == wire


@pytest.mark.parametrize("how", ["SIGTERM", "SIGKILL"])
def test_it_follows_a_hand_over_and_its_undo(start, upstream, how):
    old = start(control=CONTROL)
    heat(old)
    new = start(control=CONTROL, wait=False)
    old.await_log("the new daemon has taken over")

    upstream.replace("a.test. 300 A 192.0.2.2")
    assert new.ctl("flush", "a.test").returncode == 0
    assert ask("a.test").addresses == heat(new).addresses == ["192.0.2.2"]

    new.stop() if how == "SIGTERM" else new.kill()
    old.await_log("serving again")
    assert heat(old).addresses == ["192.0.2.2"]


def test_two_daemons_each_answer_for_their_own_address(start, start_upstream):
    other = start_upstream("127.0.0.11")
    other.add("a.test. 300 A 192.0.2.2")
    first, second = start(), start("--listen=127.0.0.2", f"--forward=test={other.endpoint}")
    assert heat(second, server="127.0.0.2").addresses == ["192.0.2.2"]
    assert heat(first).addresses == ["192.0.2.1"]


@pytest.mark.parametrize("priority", ["1", "1000"], ids=["before", "after"])
def test_another_tc_program_keeps_working(start, priority):
    def the_other_drops():
        with socket.socket(type=socket.SOCK_DGRAM) as both:
            both.settimeout(PATIENCE_S)
            both.bind(("127.0.0.1", 0))
            for size in 1000, 999:
                both.sendto(bytes(size), both.getsockname())
            return len(both.recv(2000)) == 999

    run("tc", "qdisc", "add", "dev", "lo", "clsact")
    run("tc", "filter", "add", "dev", "lo", "ingress", "priority", priority, "bpf", "direct-action",
        "bytecode", DROP_1000_BYTES)
    daemon = start()
    assert heat(daemon) and the_other_drops()
    daemon.stop()
    assert the_other_drops()


def test_restarts_leave_one_filter(start_daemon, upstream):
    for port in 5300, 5301, 5302:
        daemon = start_daemon("--upstream", upstream.endpoint, f"--listen=127.0.0.1:{port}",
                              env=without_tcx())
        assert stats(daemon)["kernel_active"]
        daemon.kill()
    assert run("tc", "filter", "show", "dev", "lo", "ingress").stdout.count(" handle ") == 1
