"""A second daemon takes over from the first, and the first serves again if that goes wrong."""

import contextlib
import json
import os
import signal
import socket
import struct
import time
from pathlib import Path

import dns.message
import pytest

from rig import Connection, ask, query, wait_for, web
from rig.client import frame
from rig.namespace import is_real_root, move_to_new_network
from rig.stream import HOT_NAMES, answer_everything, stream
from rig.timing import time_to, within

CONTROL = Path("/run/control")
RETIRED = "the new daemon has taken over"
RESUMED = "serving again"
OFFERED = "offering the sockets"
UNHARMED = "did not take over; serving on"

needs_users = pytest.mark.skipif(not is_real_root(), reason="this user namespace has only one user")


@pytest.fixture
def start(start_daemon, upstream):
    """Starts a daemon at the common control path, by default in front of the common upstream."""
    def start(*args, servers=(upstream,), **options):
        flags = [f"--upstream={server.endpoint}" for server in servers]
        return start_daemon(*flags, *args, control=CONTROL, **options)
    return start


@pytest.fixture
def succeed(start):
    """Starts a new daemon, and returns once the old daemon has retired."""
    def succeed(old, *args, **options):
        times = old.log.count(RETIRED)
        new = start(*args, wait=False, **options)
        old.await_log(RETIRED, times + 1)
        return new
    return succeed


@pytest.fixture
def old(start, upstream):
    """A daemon whose upstream has answered, and which has a.test in its cache."""
    daemon = start()
    assert ask("a.test").addresses == ["192.0.2.1"]
    return daemon


@pytest.fixture
def silent(start_upstream):
    server = start_upstream("127.0.0.11")
    server.fault(silent=True)
    return server


@pytest.fixture
def start_unproven(start, upstream, old, silent):
    """Starts a daemon that gets the cache, and then waits for a silent server of the zone corp."""
    upstream.add("db.corp. 300 A 10.0.0.1")
    silent.add("db.corp. 300 A 10.0.0.1")
    ask("db.corp")

    def start_unproven():
        new = start(f"--forward=corp={silent.endpoint}", wait=False)
        wait_for(lambda: silent.asked("db.corp"), "a probe")
        return new
    return start_unproven


@pytest.fixture
def warm(upstream, old):
    """Readies the upstream and the old daemon for a stream."""
    answer_everything(upstream)

    def all_answered():
        with Connection() as client:
            for name in HOT_NAMES:
                client.send(query(name))
            return all([client.receive().addresses for _ in HOT_NAMES])

    # On a busy machine, this burst can keep the scripted upstream silent until it counts as down.
    wait_for(all_answered, "a warm cache")


def serves_from_cache(upstream):
    with upstream.not_asked():
        return all(ask("a.test", tcp=tcp).addresses == ["192.0.2.1"] for tcp in (False, True))


def fill_with_text(asked, _):
    reply = dns.message.make_response(asked, recursion_available=True).to_wire()
    question_end = 12 + len(asked.question[0].name.to_wire()) + 4
    text = (b"\xfa" + b"x" * 250) * 240
    record = b"\xc0\x0c" + struct.pack("!HHIH", 16, 1, 300, len(text)) + text
    return [reply[:4] + struct.pack("!4H", 1, 1, 0, 0) + reply[12:question_end] + record]


def end(daemon, how):
    daemon.kill() if how == "SIGKILL" else daemon.stop()


def test_twenty_hand_overs_under_load_lose_no_query_and_refetch_nothing(succeed, old, upstream,
                                                                        warm):
    warm_up = len(upstream.asked())
    with stream(5000) as queries:
        for _ in range(20):
            new = succeed(old)
            old.stop()
            old = new
    print(f"{queries.sent} queries, {len(queries.new_names)} misses")

    assert {asked.name for asked in upstream.asked()[warm_up:]} == set(queries.new_names)
    with upstream.not_asked(), Connection() as client:
        for name in queries.new_names:
            assert client.exchange(query(name)).addresses == ["192.0.2.1"]


def test_sigterm_in_the_middle_of_a_hand_over_loses_no_query(start, old, warm):
    with stream(1000):
        new = start(wait=False)
        old.await_log(OFFERED)
        old.stop()
    assert "taking over" in new.log


def test_a_daemon_that_is_draining_still_hands_over(start, old, upstream):
    with Connection(tcp=True) as slow, Connection() as waiting:
        wire = frame(query("a.test"))
        slow.exchange(query("a.test"))
        slow.socket.sendall(wire[:5])
        ask("a.test")
        old.popen.terminate()
        start(wait=False)
        waiting.send(query("a.test"))
        old.await_log(RETIRED)

        slow.socket.sendall(wire[5:])
        assert slow.receive().addresses == waiting.receive().addresses == ["192.0.2.1"]
    assert old.await_exit() == 0


def test_the_old_daemon_waits_for_sigterm_and_removes_nothing(succeed, old, upstream):
    new = succeed(old, "--user=root")  # another user may not remove the control socket at the end
    new.stats()  # lets the new daemon send any probe for a.test that it had already queued
    assert serves_from_cache(upstream)
    time.sleep(1)
    assert new.stats()["queries"] == 2
    old.stop()
    assert serves_from_cache(upstream)
    assert new.stats()["queries"] == 4
    new.stop()
    assert not CONTROL.exists()


def test_a_pending_miss_is_answered_and_passed_on(succeed, old, upstream, tcp):
    upstream.add("slow.test. 300 A 192.0.2.2")
    upstream.fault("slow.test", delay_s=1)
    with Connection(tcp=tcp) as client:
        client.send(query("slow.test"))
        wait_for(lambda: upstream.asked("slow.test"), "the fetch")
        new = succeed(old)
        old.stop()
        assert client.receive().addresses == ["192.0.2.2"]
        assert client.exchange(query("slow.test")).addresses == ["192.0.2.2"]
    assert (new.stats()["hits"], new.stats()["misses"]) == (1, 0)


def test_a_tcp_client_passes_in_the_middle_of_a_query(succeed, old):
    wire = frame(query("a.test"))
    with Connection(tcp=True) as client:
        client.socket.sendall(wire + wire[:7])
        client.receive()
        new = succeed(old)
        client.socket.sendall(wire[7:] + wire)
        assert client.receive().addresses == client.receive().addresses == ["192.0.2.1"]
    assert new.stats()["tcp_queries"] == 1


@pytest.mark.parametrize("fault", [{"silent": True}, {"rcode": "REFUSED"}, None],
                         ids=["silent", "refusing", "closed"])
def test_a_wrong_upstream_does_not_take_over(start, start_upstream, old, warm, fault):
    wrong = start_upstream("127.0.0.11")
    wrong.fault(**fault) if fault else wrong.stop()
    with stream(200):
        new = start(servers=[wrong], wait=False)
        assert new.await_exit() == 1
    assert "not taking over: zone . gets no answer" in new.log
    old.await_log(UNHARMED)
    assert RETIRED not in old.log and old.ctl("flush", "--all").returncode == 0


def test_a_wrong_upstream_does_not_hide_behind_a_new_zone(start, old, upstream):
    upstream.add("db.corp. 300 A 10.0.0.1")
    ask("db.corp")
    new = start("--upstream=127.0.0.19", f"--forward=corp={upstream.endpoint}", servers=[],
                wait=False)
    assert new.await_exit() == 1
    assert "not taking over: zone . gets no answer from its upstreams for a.test." in new.log


def test_a_wrong_upstream_does_not_take_over_from_a_daemon_that_has_had_only_hits(start):
    first = start("--state-dir=/run/state")
    ask("a.test")
    first.stop()
    start("--state-dir=/run/state")
    assert start("--upstream=127.0.0.19", servers=[], wait=False).await_exit() == 1
    assert ask("a.test").addresses == ["192.0.2.1"]


def test_a_name_that_has_become_local_is_not_sent_out(start, succeed, start_upstream, upstream):
    corp = start_upstream("127.0.0.20")
    corp.add("secret.corp. 300 A 10.0.0.1")
    old = start(f"--forward=corp={corp.endpoint}")
    ask("secret.corp")
    succeed(old, "--local-zone=corp")
    assert not upstream.asked("secret.corp")


def test_a_new_server_need_not_answer_what_was_denied(succeed, old, start_upstream):
    corp = start_upstream("127.0.0.20")
    corp.fault("typo.corp", rcode="REFUSED")
    ask("typo.corp")
    succeed(old, f"--forward=corp={corp.endpoint}")


def test_a_server_that_is_down_may_be_replaced_by_any(succeed, old, upstream):
    upstream.stop()
    wait_for(lambda: ask("b.test") and "is down" in old.log, "the outage")
    succeed(old, "--upstream=127.0.0.19", servers=[])


def test_an_upstream_that_is_down_for_both_does_not_stop_an_upgrade(succeed, old, upstream):
    upstream.stop()
    assert ask("b.test").rcode == "REFUSED"
    succeed(old)
    assert ask("a.test").addresses == ["192.0.2.1"]


@pytest.mark.parametrize("gone", ["silent", "closed"])
def test_a_server_that_went_unnoticed_does_not_stop_an_upgrade(start, succeed, start_upstream,
                                                               gone):
    vpn = start_upstream("127.0.0.20")
    vpn.add("db.corp. 300 A 10.0.0.1")
    old = start(f"--forward=corp={vpn.endpoint}")
    ask("db.corp")
    vpn.fault(silent=True) if gone == "silent" else vpn.stop()
    succeed(old, f"--forward=corp={vpn.endpoint}")
    assert ask("db.corp").addresses == ["10.0.0.1"]


def test_an_upgrade_during_an_outage_makes_no_name_wait(start, succeed, upstream):
    upstream.add("brief.test. 1 A 192.0.2.3")
    daemons = [start()]
    ask("brief.test")
    ask("brief.test")
    upstream.fault(silent=True)
    wait_for(lambda: ask("brief.test") and "is down" in daemons[0].log, "the outage")
    time.sleep(1)

    def first_answer(_):
        daemons.append(succeed(daemons[-1]))
        return time_to("192.0.2.3", "brief.test")

    within(0.05, first_answer)
    assert daemons[-1].stats()["stale_answers"] == 1


def test_large_answers_all_pass(succeed, start, upstream):
    upstream.fault(rewrite=fill_with_text)
    old = start("--cache-size=64M", "--state-dir=/run/state")
    with Connection(tcp=True) as client:
        for n in range(400):
            assert len(client.exchange(query(f"big{n}.test", "TXT")).wire) > 60000

    new = succeed(old, "--cache-size=64M", "--state-dir=/run/state")
    old.stop()
    assert new.stats()["entries"] == 400
    new.stop()
    assert start("--cache-size=64M", "--state-dir=/run/state").stats()["entries"] == 400


def test_a_newcomer_that_is_killed_leaves_no_trace(start, succeed, old, silent, warm):
    with stream(200):
        new = start(servers=[silent], wait=False)
        old.await_log(OFFERED)
        new.kill()
        old.await_log(UNHARMED)
        succeed(old)


@pytest.mark.parametrize("old_lives", [True, False])
def test_a_frozen_newcomer_is_given_up_and_starts_over_when_it_thaws(start_unproven, old, upstream,
                                                                     silent, old_lives):
    upstream.add("moved.test. 300 A 192.0.2.7")
    ask("moved.test")
    upstream.replace("moved.test. 300 A 192.0.2.8")
    new = start_unproven()
    new.popen.send_signal(signal.SIGSTOP)
    try:
        assert serves_from_cache(upstream)
        assert old.ctl("flush", "moved.test").returncode == 0
        old.await_log(UNHARMED)
        assert serves_from_cache(upstream)
        silent.heal()
        if not old_lives:
            old.kill()
    finally:
        new.popen.send_signal(signal.SIGCONT)

    if old_lives:
        old.await_log(RETIRED)
        assert serves_from_cache(upstream)
    assert ask("moved.test").addresses == ["192.0.2.8"]
    assert new.stats()["queries"] == (3 if old_lives else 1)


def test_a_newcomer_serves_if_the_old_daemon_dies_meanwhile(start_unproven, old, upstream):
    new = start_unproven()
    old.kill()
    assert serves_from_cache(upstream)
    assert new.stats()["queries"] == 2


def test_a_newcomer_serves_if_the_old_daemon_dies_before_it_yields(start_unproven, old, upstream,
                                                                   silent):
    new = start_unproven()
    old.popen.send_signal(signal.SIGSTOP)
    probes = len(silent.asked("db.corp"))
    silent.heal()
    wait_for(lambda: len(silent.asked("db.corp")) > probes, "another probe")
    time.sleep(0.3)
    old.kill()
    assert serves_from_cache(upstream)
    assert new.stats()["queries"] == 2


def test_the_old_daemon_serves_again_after_sigkill(succeed, old, upstream):
    succeed(old).kill()
    assert serves_from_cache(upstream)
    assert old.stats()["queries"] == 3
    succeed(old)


def test_undoing_an_upgrade_loses_no_query(succeed, old, warm):
    with stream(1000):
        for times in 1, 2, 3:
            succeed(old).stop()
            old.await_log(RESUMED, times)
    assert old.stats()["queries"] > 0


@pytest.mark.parametrize("middle_by", ["SIGTERM", "SIGKILL"])
@pytest.mark.parametrize("last_by", ["SIGTERM", "SIGKILL"])
def test_the_first_of_three_serves_once_both_others_have_gone(succeed, old, upstream, middle_by,
                                                              last_by):
    middle = succeed(old)
    last = succeed(middle)
    end(middle, middle_by)
    with Connection(tcp=True) as client:
        client.exchange(query("a.test"))
        assert last.stats()["queries"] == 1 and RESUMED not in old.log
        end(last, last_by)
        if last_by == "SIGTERM":
            assert client.exchange(query("a.test")).addresses == ["192.0.2.1"]
    assert serves_from_cache(upstream)
    assert old.stats()["queries"] >= 3


def test_only_the_newest_daemon_that_is_left_serves_again(succeed, old, upstream):
    middle = succeed(old)
    succeed(middle).kill()
    assert serves_from_cache(upstream)
    assert middle.stats()["queries"] == 2 and RESUMED not in old.log


def test_a_frozen_newcomer_does_not_keep_a_standby_from_serving(start, succeed, old, silent,
                                                                upstream):
    middle = succeed(old)
    last = start(servers=[silent], wait=False)
    middle.await_log(OFFERED)
    last.popen.send_signal(signal.SIGSTOP)
    try:
        middle.kill()
        assert serves_from_cache(upstream)
    finally:
        last.kill()


def test_two_newcomers_at_once_take_over_in_turn(start, old, warm):
    with stream(1000):
        daemons = [old, start(wait=False), start(wait=False)]
        wait_for(lambda: sum(RETIRED in daemon.log for daemon in daemons) == 2, "two to retire")
        for daemon in daemons:
            if RETIRED in daemon.log:
                daemon.stop()
    assert sum(daemon.running for daemon in daemons) == 1


def test_a_flush_reaches_the_daemons_that_stand_by(succeed, old, upstream):
    ask("kept.test")
    middle = succeed(old)
    last = succeed(middle)
    upstream.replace("a.test. 300 A 192.0.2.2")
    assert last.ctl("flush", "a.test").returncode == 0
    last.kill()
    assert middle.stats()["entries"] <= 2
    assert ask("a.test").addresses == ["192.0.2.2"]
    middle.kill()
    assert ask("a.test").addresses == ["192.0.2.2"]
    with upstream.not_asked():
        ask("kept.test")


def test_a_reply_that_is_on_its_way_to_the_old_daemon_does_not_undo_a_flush(succeed, old, upstream):
    upstream.add("slow.test. 300 A 192.0.2.7")
    upstream.fault("slow.test", delay_s=1.5)
    with Connection() as client:
        client.send(query("slow.test"))
        wait_for(lambda: upstream.asked("slow.test"), "the fetch")
        upstream.fault("slow.test", silent=True)
        new = succeed(old)
        old.popen.send_signal(signal.SIGSTOP)
        time.sleep(1.6)  # so that the old daemon finds the reply first, and then the flush
        flushed = new.ctl("flush", "slow.test")
        old.popen.send_signal(signal.SIGCONT)
        assert flushed.returncode == 0
        old.stop()
    upstream.replace("slow.test. 300 A 192.0.2.8")
    upstream.heal()
    assert ask("slow.test").addresses == ["192.0.2.8"]


def test_a_daemon_in_another_network_takes_the_cache_and_opens_its_own_sockets(start, succeed,
                                                                               start_upstream):
    old = start("--listen=0.0.0.0:5300")
    with Connection(port=5300) as left_behind:
        left_behind.exchange(query("a.test"))
        move_to_new_network()
        upstream = start_upstream()
        succeed(old, "--listen=0.0.0.0:5300")
        with upstream.not_asked():
            assert ask("a.test", port=5300).addresses == ["192.0.2.1"]
        assert left_behind.exchange(query("a.test")).addresses == ["192.0.2.1"]


@needs_users
def test_nothing_is_taken_from_a_process_of_another_user(start, machine):
    control = machine.enter_context(socket.socket(socket.AF_UNIX))
    control.bind(str(CONTROL))
    os.seteuid(60000)
    try:
        control.listen()
    finally:
        os.seteuid(0)

    new = start(wait=False)
    assert new.await_exit() == 1 and "it was started by another user" in new.log
    with control.accept()[0] as call:
        assert call.recv(100) == b""


@needs_users
def test_another_user_may_not_take_over(start, old, upstream):
    # The capability lets this user reach the binary and the socket, as a member of the group could.
    new = start(wait=False, via=["setpriv", "--reuid=60000", "--inh-caps=+dac_override",
                                 "--ambient-caps=+dac_override", "--pdeathsig=KILL"])
    assert new.await_exit() == 1
    assert "only root or the daemon's own user may take over" in new.log
    assert serves_from_cache(upstream) and OFFERED not in old.log


def test_a_daemon_with_other_addresses_does_not_take_over(start, old, upstream):
    new = start("--listen=127.0.0.2", wait=False)
    assert new.await_exit() == 1
    assert "no address in common" in new.log
    assert serves_from_cache(upstream)
    assert old.stats()["queries"] == 3


def test_addresses_may_be_added_and_dropped(succeed, old):
    succeed(old, "--listen=127.0.0.1", "--listen=127.0.0.2")
    old.stop()
    assert ask("a.test").addresses == ask("a.test", server="127.0.0.2").addresses == ["192.0.2.1"]
    with pytest.raises(ConnectionRefusedError):
        ask("a.test", server="::1")


def test_the_http_and_control_sockets_pass_there_and_back(start, succeed):
    old = start("--http", web.ENDPOINT)
    ask("a.test")
    inode = CONTROL.stat().st_ino
    new = succeed(old, "--http", web.ENDPOINT)
    assert new.stats()["queries"] == web.metrics()("neardns_queries_total") == 0
    assert web.status("/readyz") == 200 and "cannot serve HTTP" not in new.log

    new.stop()
    assert old.stats()["queries"] == web.metrics()("neardns_queries_total") == 1
    assert web.status("/readyz") == 200 and CONTROL.stat().st_ino == inode


def test_a_probe_that_the_old_daemon_accepted_is_answered(start, succeed):
    old = start("--http", web.ENDPOINT)
    host, port = web.ENDPOINT.split(":")

    def probe_across_a_hand_over():
        with socket.create_connection((host, int(port))) as probe:
            probe.sendall(b"GET /livez HTTP/1.0\r\n")
            new = succeed(old, "--http", web.ENDPOINT)
            probe.sendall(b"\r\n")
            with contextlib.suppress(ConnectionError):
                answered = b" 200 " in probe.recv(4096)
                new.stop()
                return answered
            new.stop()

    # The old daemon waits for under a second, which a busy machine can use up.
    assert any(probe_across_a_hand_over() for _ in range(3))


def test_a_changed_upstream_drops_the_entries_of_its_zone_only(start, succeed, start_upstream,
                                                               upstream):
    vpn = start_upstream("127.0.0.11")
    vpn.add("db.corp. 300 A 192.0.2.8")
    upstream.add("db.corp. 300 A 192.0.2.7")
    old = start(f"--forward=corp={upstream.endpoint}")
    assert ask("a.test").addresses + ask("db.corp").addresses == ["192.0.2.1", "192.0.2.7"]

    succeed(old, f"--forward=corp={vpn.endpoint}")
    assert ask("db.corp").addresses == ["192.0.2.8"]
    assert serves_from_cache(upstream)


def test_sockets_pass_from_a_release_with_another_snapshot_format(start, machine):
    """The test plays the old daemon, so it also pins the packets that all releases share."""
    control = machine.enter_context(socket.socket(socket.AF_UNIX))
    control.bind(str(CONTROL))
    control.listen()
    udp = machine.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    udp.bind(("127.0.0.1", 53))
    tcp = machine.enter_context(socket.create_server(("127.0.0.1", 53)))
    link, theirs = map(machine.enter_context, socket.socketpair(type=socket.SOCK_SEQPACKET))
    for sock in control, link:
        sock.settimeout(20)

    new = start("--listen=127.0.0.1", wait=False)
    with control.accept()[0] as call, call.makefile() as request:
        assert json.load(request) == {"command": "handover", "version": 1,
                                      "listen": ["127.0.0.1:53"]}
        socket.send_fds(call, [b'{"handover":true}\n'], [theirs.fileno()])
    for kind, sock in (b"S", udp), (b"S", tcp), (b"K", control), (b"?", udp):
        socket.send_fds(link, [kind], [sock.fileno()])
    for packet in b"Cneardns\n\0\0\0\2" + os.urandom(64), b"Cmore", b"O":
        link.send(packet)

    assert link.recv(100) == b"V"
    new.await_log("skipping the old daemon's cache: its format is of a newer version")
    assert ask("a.test").addresses == ask("a.test", tcp=True).addresses == ["192.0.2.1"]
    assert new.stats()["queries"] == 2
