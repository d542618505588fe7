"""The cache is saved in the state directory, and survives a restart."""

import stat
import time
from pathlib import Path

import pytest

from rig import Clock, Connection, ask, query, wait_for
from rig.namespace import is_real_root
from rig.process import run
from rig.timing import time_until, within

STATE = Path("/run/state")
SNAPSHOT = STATE / "cache"
VERSION_1 = Path(__file__).parents[1] / "unit/data/snapshot-v1"
VERSION_1_WALL_S = 1_800_000_000
OLD, NEW = ["192.0.2.1"], ["192.0.2.2"]


@pytest.fixture
def start(start_daemon, upstream):
    return lambda *args, **options: start_daemon(
        "--upstream", upstream.endpoint, "--state-dir", STATE, *args, **options)


@pytest.fixture
def clock(tmp_path):
    return Clock(tmp_path)


@pytest.fixture
def small_disk():
    STATE.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", STATE)


@pytest.fixture
def saved(start, upstream):
    """Saves a snapshot with a.test and TTL 300. The upstream then changes the address."""
    daemon = start()
    assert ask("a.test").addresses == OLD
    daemon.stop()
    upstream.replace("a.test. 300 A 192.0.2.2")


def reboot(clock, down_s):
    """Fakes a reboot, with a new boot ID and a boot clock that has only just started."""
    Path("/run/boot_id").write_text("00000000-0000-4000-8000-000000000000\n")
    run("mount", "--bind", "/run/boot_id", "/proc/sys/kernel/random/boot_id")
    uptime_s = int(time.clock_gettime(time.CLOCK_BOOTTIME))
    clock.suspend(-uptime_s)
    clock.step(uptime_s + down_s)


def fill_disk():
    with pytest.raises(OSError, match="No space"):
        (STATE / "filler").write_bytes(bytes(1 << 20))


def test_sigterm_answers_what_is_pending_and_saves_it(start, upstream, tcp):
    daemon = start()
    upstream.fault("a.test", delay_s=1.2)
    with Connection(tcp=tcp) as client:
        client.send(query("a.test"))
        wait_for(lambda: upstream.asked("a.test"), "the fetch")
        daemon.stop()
        assert client.receive().addresses == OLD

    assert [file.name for file in STATE.iterdir()] == ["cache"]
    assert stat.S_IMODE(SNAPSHOT.stat().st_mode) == 0o600
    start().await_log("loaded 1 entries")
    with upstream.not_asked():
        assert ask("a.test").addresses == OLD


def test_a_stuck_tcp_client_does_not_prevent_the_exit_or_the_save(start):
    daemon = start()
    with Connection(tcp=True) as client:
        client.exchange(query("a.test"))
        client.socket.sendall(b"\0")
        daemon.stats()
        daemon.stop()
    assert start().stats()["entries"] == 1


def test_a_daemon_saves_even_if_a_standby_relieves_it(start):
    old = start()
    new = start(control=old.control, wait=False)
    old.await_log("has taken over")
    ask("a.test")
    new.stop()
    assert SNAPSHOT.exists()
    old.kill()
    assert start().stats()["entries"] == 1


def test_a_crash_leaves_the_last_periodic_snapshot(start, upstream, clock):
    daemon = start(env=clock.env)
    ask("a.test")
    wait_for(lambda: clock.suspend(1) or SNAPSHOT.exists(), "a snapshot")
    daemon.kill()
    assert start(env=clock.env).stats()["entries"] == 1


def test_after_sigkill_a_new_process_answers_within_a_second(start):
    control = Path("/run/control")
    daemons = [start(control=control)]

    def accepts():
        try:
            return ask("a.test", tcp=True).addresses == OLD
        except ConnectionRefusedError:
            return False

    def restart(_):
        with Connection(tcp=True) as client:
            client.exchange(query("a.test"))
            daemons[-1].kill()
        assert control.exists()
        STATE.mkdir(exist_ok=True)
        (STATE / "cache.new").write_text("half written")
        daemons.append(start(control=control, wait=False))
        took_s = time_until(accepts, limit_s=20, every_s=0.01)

        # Subtract the time spent waiting for a CPU, which on a busy machine would spoil every try.
        waited_ns = Path(f"/proc/{daemons[-1].popen.pid}/schedstat").read_text().split()[1]
        return took_s - int(waited_ns) / 1e9

    within(1, restart)
    assert daemons[-1].stats()["queries"] == 1
    daemons[-1].stop()
    assert [file.name for file in STATE.iterdir()] == ["cache"]


@pytest.mark.parametrize("step_s", [0, 3600, -3600])
def test_ttls_age_while_down_whatever_the_wall_clock_does(saved, start, clock, step_s):
    clock.suspend(100)
    clock.step(step_s)
    start(env=clock.env)
    reply = ask("a.test")
    assert reply.addresses == OLD and 170 < reply.ttl <= 200


def test_ttls_age_across_a_reboot(saved, start, clock):
    reboot(clock, down_s=100)
    start(env=clock.env)
    reply = ask("a.test")
    assert reply.addresses == OLD and 170 < reply.ttl <= 200


@pytest.mark.parametrize("down_s", [400, -3600], ids=["long", "clock-went-back"])
def test_what_may_have_expired_in_a_reboot_is_only_good_as_stale_data(saved, start, clock,
                                                                      upstream, down_s):
    reboot(clock, down_s)
    start(env=clock.env)
    upstream.fault(rcode="SERVFAIL")
    reply = ask("a.test")
    assert reply.addresses == OLD and reply.ttl <= 30 and upstream.asked("a.test")[1:]


def test_what_is_past_max_stale_is_not_loaded(saved, start, clock):
    clock.suspend(2 * 24 * 3600)
    assert start(env=clock.env).stats()["entries"] == 0


def test_a_zone_with_another_first_server_starts_empty(start, start_upstream, upstream):
    daemon = start()
    assert ask("a.test").addresses == OLD and ask("db.corp").rcode == "NXDOMAIN"
    daemon.stop()

    vpn = start_upstream("127.0.0.11")
    vpn.add("db.corp. 300 A 192.0.2.2")
    assert start(f"--forward=corp={vpn.endpoint}").stats()["entries"] == 1
    with upstream.not_asked():
        assert ask("a.test").addresses == OLD and ask("db.corp").addresses == NEW


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_flush_outlasts_a_restart_or_a_crash(saved, start, end):
    daemon = start()
    ask("kept.test")
    assert daemon.ctl("flush", "a.test").returncode == 0
    getattr(daemon, end)()
    assert start().stats()["entries"] == 1
    assert ask("a.test").addresses == NEW


def test_a_flush_outlasts_a_crash_on_a_full_disk(small_disk, saved, start):
    daemon = start()
    fill_disk()
    assert daemon.ctl("flush", "a.test").returncode == 0
    daemon.kill()
    start()
    assert ask("a.test").addresses == NEW


@pytest.mark.skipif(not is_real_root(), reason="this user namespace has only one user")
def test_a_flush_outlasts_a_crash_in_a_directory_that_cannot_be_listed(saved, start):
    assert STATE.stat().st_uid != 0
    STATE.chmod(0o300)
    daemon = start()
    assert daemon.ctl("flush", "a.test").returncode == 0
    daemon.kill()
    STATE.chmod(0o700)
    start()
    assert ask("a.test").addresses == NEW


def test_a_flush_that_cannot_reach_the_snapshot_fails(small_disk, saved, start):
    run("mount", "-o", "remount,bind,ro", STATE)
    daemon = start()
    daemon.await_log(f"cannot save the cache in {STATE}: Read-only file system")
    done = daemon.ctl("flush", "a.test")
    assert done.returncode == 1 and "a restart would bring" in done.stderr
    assert ask("a.test").addresses == NEW


def test_a_directory_that_cannot_be_made_is_reported_at_once(start_daemon, upstream, tmp_path):
    config = tmp_path / "neardns.conf"
    config.write_text("state-dir = /run/no/first")
    daemon = start_daemon("--upstream", upstream.endpoint, "--config", config)
    daemon.await_log("cannot save the cache in /run/no/first: No such file")
    config.write_text("state-dir = /run/no/second")
    daemon.await_log("cannot save the cache in /run/no/second: No such file")


def test_a_saved_denial_obeys_the_new_limit(start, upstream):
    upstream.set_soa(3600, 3600)
    daemon = start("--max-negative-ttl=1h")
    assert ask("new.test").ttl > 3000 and ask("a.test").ttl == 300
    daemon.stop()
    start()
    assert ask("new.test").ttl <= 30 and ask("a.test").ttl > 200


@pytest.mark.parametrize("damage, why", [
    (lambda data: b"", "it is truncated"),
    (lambda data: data[:-12], "it is truncated"),
    (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "it is corrupt"),
    (lambda data: b"something else entirely", "it is corrupt"),
    (lambda data: data[:11] + b"\2" + data[12:], "its format is of a newer version"),
], ids=["empty", "no-last-block", "last-bit", "foreign", "newer"])
def test_a_bad_snapshot_is_reported_skipped_whole_and_replaced(saved, start, damage, why):
    SNAPSHOT.write_bytes(damage(SNAPSHOT.read_bytes()))
    daemon = start()
    daemon.await_log(f"skipping the snapshot {SNAPSHOT}: {why}")
    assert ask("a.test").addresses == NEW
    daemon.stop()
    assert start().stats()["entries"] == 1


@pytest.mark.parametrize("spoil, why", [
    (fill_disk, "No space left on device"),
    (lambda: run("mount", "-o", "remount,bind,ro", STATE), "Read-only file system"),
], ids=["full", "read-only"])
def test_a_save_that_fails_is_reported_and_leaves_the_last(small_disk, saved, start, spoil, why):
    before = SNAPSHOT.read_bytes()
    spoil()
    daemon = start()
    assert ask("a.test").addresses == OLD and ask("b.test").rcode == "NXDOMAIN"
    daemon.stop()
    assert f"cannot save the cache in {STATE}: {why}" in daemon.log
    assert SNAPSHOT.read_bytes() == before and not (STATE / "cache.new").exists()


def test_a_version_1_snapshot_is_served(start, upstream, clock):
    STATE.mkdir()
    SNAPSHOT.write_bytes(VERSION_1.read_bytes())
    reboot(clock, down_s=VERSION_1_WALL_S + 100 - int(time.time()))
    assert start(env=clock.env).stats()["entries"] == 7

    reply = ask("www.test")
    assert reply.types == ["CNAME", "A", "A"] and 3470 < reply.ttl <= 3500
    assert sorted(reply.addresses) == ["192.0.2.2", "192.0.2.3"]
    assert not upstream.asked("www.test")
