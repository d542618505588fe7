"""Tests block and pin as an operator uses them. The replay scenarios cover the answers in
detail."""

import stat
from pathlib import Path

import pytest

from rig import Clock, ask, control, dig, getaddrinfo, use_pod_resolv_conf, wait_for
from rig.process import run

STATE = Path("/run/state")
FILE = STATE / "overrides"
CONTROL = Path("/run/shared.control")
REAL, PINNED = ["192.0.2.1"], ["192.0.2.99"]


@pytest.fixture
def start(start_daemon, upstream):
    upstream.add("b.test. 300 A 192.0.2.1")
    return lambda *args, **options: start_daemon(
        "--upstream", upstream.endpoint, *args, control=CONTROL, **options)


def succeed(daemon, *args):
    done = daemon.ctl(*args)
    assert done.returncode == 0, done.stderr
    return done


def take_over(start, old, *args):
    new = start(*args)
    old.await_log("standing by")
    return new


def listed(daemon):
    return control.lines(daemon, "overrides")[0]["overrides"]


def test_each_command_says_what_it_did(start):
    daemon = start("--state-dir", STATE)
    assert succeed(daemon, "overrides").stdout == "no name is blocked or pinned\n"

    done = succeed(daemon, "block", "B.test")
    assert (done.stdout, done.stderr) == (
        'blocked b.test. and all below it, until you run "neardnsctl unblock"\n', "")
    assert "EDE: 15 (Blocked)" in dig("@127.0.0.1", "x.b.test")
    assert succeed(daemon, "pin", "a.test", *PINNED, "2001:db8::1", "--for", "1h").stdout \
        .startswith("pinned a.test. to 192.0.2.99, 2001:db8::1, for 1h")

    for report in "overrides", "status":
        text = succeed(daemon, report).stdout
        assert "blocked b.test. and all below it (set " in text
        assert "pinned a.test. to 192.0.2.99, 2001:db8::1 (set " in text
    assert daemon.stats()["overrides"] == 2
    daemon.await_log("pinned a.test. to 192.0.2.99, 2001:db8::1 for 3600 s")

    assert succeed(daemon, "unblock", "b.test").stdout == "unblocked b.test.\n"
    assert succeed(daemon, "unpin", "a.test").stdout == "unpinned a.test.\n"
    assert ask("a.test").addresses == ask("b.test").addresses == REAL
    assert not FILE.exists()


def test_mistakes_are_refused_with_the_reason(start):
    Path("/run/cluster.conf").write_text('zone "cluster.local" { kubernetes = true }\n')
    daemon = start("--config", "/run/cluster.conf")
    succeed(daemon, "block", "b.test")
    for command, status, reason in [
        ("block .", 1, "it is the root"),
        ("block local", 1, "every Service of the cluster"),
        ("pin localhost 192.0.2.1", 1, "their own host"),
        ("block *.a.test", 1, "has a wildcard"),
        ("block https://a.test/", 1, "without a scheme"),
        ("block a[.]test", 1, "is not a domain name"),
        ("block bücher.test", 1, "in its xn-- form"),
        ("pin 192.0.2.1 a.test", 1, "is an address, not a name"),
        ("pin a.test 192.0.2.1:80", 1, "is not an IPv4 or IPv6 address"),
        ("pin a.test " + " ".join(f"192.0.2.{n}" for n in range(13)), 1, "from 1 to 12"),
        ("unblock x.b.test", 1, "is below b.test."),
        ("unpin b.test", 1, "is not pinned"),
        ("block", 2, "usage: neardnsctl block NAME"),
        ("pin a.test", 2, "usage: neardnsctl pin NAME ADDRESS..."),
    ]:
        done = daemon.ctl(*command.split())
        assert done.returncode == status and reason in done.stderr, done
    assert [row["name"] for row in listed(daemon)] == ["b.test."]


def test_a_change_that_may_not_do_what_was_meant_gets_a_note(start, upstream):
    Path("/run/cluster.conf").write_text('zone "cluster.local" { kubernetes = true }\n')
    upstream.add("db.prod.svc.cluster.local. 300 A 192.0.2.1")
    daemon = start("--config", "/run/cluster.conf")
    use_pod_resolv_conf()
    assert getaddrinfo("db.prod") == set(REAL)

    assert "reach db.prod.svc.cluster.local. first" in succeed(daemon, "block", "db.prod").stderr
    assert "has no state-dir" in succeed(daemon, "pin", "a.test", *PINNED).stderr
    assert "a.test. stays pinned" in succeed(daemon, "block", "test").stderr
    assert "the block of test. still applies" in succeed(daemon, "unpin", "a.test").stderr


def test_overrides_outlast_a_reload_a_hand_over_and_the_way_back(start):
    old = start()
    succeed(old, "block", "a.test")
    succeed(old, "reload")
    new = take_over(start, old)
    assert ask("a.test").rcode == "NXDOMAIN"

    succeed(new, "unblock", "a.test")
    succeed(new, "pin", "b.test", *PINNED)
    new.kill()
    old.await_log("serving again")
    assert (ask("a.test").addresses, ask("b.test").addresses) == (REAL, PINNED)


def test_overrides_outlast_a_crash_and_their_time_runs_on(start, tmp_path):
    clock = Clock(tmp_path)
    daemon = start("--state-dir", STATE, env=clock.env)
    succeed(daemon, "block", "a.test")
    succeed(daemon, "pin", "b.test", *PINNED, "--for", "1h")
    daemon.kill()
    assert stat.S_IMODE(FILE.stat().st_mode) == 0o600

    clock.suspend(3000)
    daemon = start("--state-dir", STATE, env=clock.env)
    assert (ask("a.test").rcode, ask("b.test").addresses) == ("NXDOMAIN", PINNED)
    assert 500 < listed(daemon)[1]["seconds_left"] <= 600

    clock.suspend(600)
    daemon.await_log("unpinned b.test., because its time is up")
    assert ask("b.test").addresses == REAL


def test_a_damaged_file_is_reported_and_skipped(start):
    daemon = start("--state-dir", STATE)
    succeed(daemon, "block", "a.test")
    daemon.stop()
    FILE.write_bytes(FILE.read_bytes()[:-1])
    start("--state-dir", STATE).await_log(f"skipping the blocks and pins in {FILE}: it is corrupt")
    assert ask("a.test").addresses == REAL


def test_a_block_that_cannot_be_saved_holds_and_is_saved_later(start):
    STATE.mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", STATE)
    daemon = start("--state-dir", STATE)
    with pytest.raises(OSError, match="No space"):
        (STATE / "filler").write_bytes(bytes(1 << 20))

    done = daemon.ctl("block", "a.test")
    assert done.returncode == 1 and "in force, but a restart would undo it" in done.stderr
    assert ask("a.test").rcode == "NXDOMAIN"

    (STATE / "filler").unlink()
    daemon.stop()
    start("--state-dir", STATE)
    assert ask("a.test").rcode == "NXDOMAIN"


def test_a_state_dir_that_a_reload_adds_gets_the_overrides(start):
    config = Path("/run/neardns.conf")
    config.write_text("")
    STATE.mkdir()
    STATE.chmod(0o777)
    daemon = start("--config", config)
    succeed(daemon, "block", "a.test")
    config.write_text(f'state-dir = "{STATE}"\n')
    succeed(daemon, "reload")
    wait_for(FILE.exists, "the overrides to be saved")
