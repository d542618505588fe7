"""Entries age with real time, whatever the wall clock does."""

import pytest

from rig import Clock, ask


@pytest.fixture
def clock(start_daemon, upstream, tmp_path):
    """The clock of a daemon that holds a.test for 60 s. The upstream has since changed it."""
    clock = Clock(tmp_path)
    start_daemon("--upstream", upstream.endpoint, env=clock.env)
    upstream.replace("a.test. 60 A 192.0.2.1")
    assert ask("a.test").addresses == ["192.0.2.1"]
    upstream.replace("a.test. 60 A 192.0.2.2")
    return clock


@pytest.mark.parametrize("seconds", [3600, -3600])
def test_a_wall_clock_step_changes_nothing(clock, upstream, seconds):
    clock.step(seconds)
    with upstream.not_asked():
        reply = ask("a.test")
    assert reply.addresses == ["192.0.2.1"]
    assert 45 < reply.ttl <= 60


def test_a_short_suspend_ages_an_entry(clock):
    clock.suspend(20)
    reply = ask("a.test")
    assert reply.addresses == ["192.0.2.1"]
    assert 25 < reply.ttl <= 40


def test_a_long_suspend_expires_an_entry(clock):
    clock.suspend(120)
    assert ask("a.test").addresses == ["192.0.2.2"]
