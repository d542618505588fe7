"""The log reports trouble in few lines, and never delays a reply."""

import pytest

from rig import Clock, wait_for
from rig.broken import CloggedDaemon, FailingUpstream
from rig.load import Flood
from rig.timing import outcome


def lines_with(daemon, *words):
    return [line for line in daemon.log.splitlines() if all(word in line for word in words)]


def test_the_log_says_when_an_upstream_fails_and_recovers(start_daemon, upstream):
    daemon = start_daemon("--forward", f"corp.test={upstream.endpoint}")
    upstream.fault(silent=True)
    with Flood() as flood:
        flood.ask(f"n{n}.corp.test" for n in range(10))
        flood.await_replies()
    assert flood.rcodes == {"REFUSED": 10}
    down = wait_for(lambda: lines_with(daemon, upstream.address, "is down"), "the failure")
    assert len(down) == 1 and "corp.test" in down[0] and "no reply" in down[0]
    assert not lines_with(daemon, "recovered")

    upstream.heal()
    wait_for(lambda: lines_with(daemon, upstream.address, "corp.test", "recovered"), "recovery")


def test_the_log_tells_a_refusal_from_silence(daemon, upstream):
    upstream.stop()
    assert outcome("a.test") == "REFUSED"
    wait_for(lambda: lines_with(daemon, upstream.address, "is down", "refused"), "the failure")


@pytest.mark.parametrize("replies_to", ["all", "probes", "nothing"])
def test_ten_thousand_failures_in_ten_seconds_take_twenty_lines(machine, start_daemon, tmp_path,
                                                                replies_to):
    failing = machine.enter_context(FailingUpstream("127.0.0.20", replies_to))
    clock = Clock(tmp_path)
    daemon = start_daemon("--upstream", failing.endpoint, env=clock.env)
    at_start = len(wait_for(lambda: lines_with(daemon), "the first lines"))

    flood = machine.enter_context(Flood())
    for second in range(10):
        flood.ask(f"n{n}.second{second}.test" for n in range(1000))
        clock.suspend(1)
    wait_for(lambda: daemon.stats()["failed_answers"] == 10_000, "every query to fail")
    daemon.stop()
    assert 0 < len(lines_with(daemon)) - at_start <= 20


def test_a_full_log_pipe_does_not_stop_replies(machine, tmp_path):
    failing = machine.enter_context(FailingUpstream("127.0.0.20", "all"))
    clock = Clock(tmp_path)
    daemon = machine.enter_context(CloggedDaemon("--upstream", failing.endpoint, env=clock.env))

    # Long names and a fast clock get enough lines past the rate limit to fill the daemon's queue
    # too.
    long_zone = ".".join(["x" * 60] * 3)
    flood = machine.enter_context(Flood())
    for turn in range(200):
        flood.ask(f"n{n}.turn{turn}.{long_zone}.test" for n in range(5))
        flood.await_replies()
        clock.suspend(60)
    assert flood.rcodes == {"SERVFAIL": 1000}
    wait_for(lambda: "log lines were lost" in daemon.log, "the loss to be reported")
