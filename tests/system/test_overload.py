"""A dead zone or a noisy client gets a bounded share of the daemon, and slows no other client."""

import itertools
import math
import os
import re
from pathlib import Path

import pytest

from rig import ask
from rig.broken import FailingUpstream
from rig.load import Flood
from rig.timing import outcome, time_to, within

MAX_PENDING = 4096
MAX_GROWTH_BYTES = 32 << 20


def new_names(zone):
    return (f"n{n}.{zone}" for n in itertools.count())


def peak_bytes(daemon):
    status = Path(f"/proc/{daemon.popen.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) << 10


@pytest.mark.parametrize("replies_to", ["nothing", "probes"])
def test_a_flood_of_hopeless_misses_takes_bounded_memory_and_hits_go_on(machine, start_daemon,
                                                                        upstream, replies_to):
    dead = machine.enter_context(FailingUpstream("127.0.0.20", replies_to))
    # AddressSanitizer would otherwise hold on to what was freed, and to old stack frames.
    asan = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1"
    asan += ":detect_stack_use_after_return=0"
    daemon = start_daemon("--upstream", dead.endpoint, "--forward", f"a.test={upstream.endpoint}",
                          env={"ASAN_OPTIONS": asan})
    assert outcome("a.test") == "192.0.2.1"
    idle_bytes = peak_bytes(daemon)

    names = new_names("flood.test")
    flood = machine.enter_context(Flood())
    for _ in range(10):
        flood.ask(itertools.islice(names, 10_000))
        stats = daemon.stats()
        assert max(stats["pending_fetches"], stats["waiting_queries"]) <= MAX_PENDING
        assert stats["failed_answers"] >= flood.sent - MAX_PENDING
        assert outcome("a.test") == "192.0.2.1"

    assert set(flood.rcodes) == {"REFUSED"}
    print(f"grew by {peak_bytes(daemon) - idle_bytes} bytes")
    assert peak_bytes(daemon) - idle_bytes < MAX_GROWTH_BYTES


def test_thousands_of_names_stuck_in_one_zone_do_not_slow_another(machine, start_daemon, upstream,
                                                                  tmp_path):
    def attempt(zone):
        flood.ask(itertools.islice(names, 6000 - daemon.stats()["pending_fetches"]))
        taken_s = time_to("NXDOMAIN", f"{zone}.cluster.local")
        return taken_s if daemon.stats()["pending_fetches"] >= 5000 else math.inf

    stuck = machine.enter_context(FailingUpstream("127.0.0.20", "probes"))
    (tmp_path / "neardns.conf").write_text(
        f'zone "corp.test" {{\n upstream = {{"{stuck.endpoint}"}}\n max-pending = 16384\n}}\n')
    daemon = start_daemon("--config", tmp_path / "neardns.conf",
                          "--forward", f"cluster.local={upstream.endpoint}")
    names = new_names("corp.test")
    flood = machine.enter_context(Flood())
    within(0.05, attempt)


def test_a_noisy_client_is_turned_away_at_once_and_others_are_served(machine, start_daemon,
                                                                     upstream, tmp_path):
    def attempt(zone):
        upstream.fault(f"quiet.{zone}")
        noisy.ask(itertools.islice(names, 100))
        return max(time_to("REFUSED", f"noisy.{zone}", source="127.0.0.66"),
                   time_to("192.0.2.1", "a.test", source="127.0.0.66"),
                   time_to("NXDOMAIN", f"quiet.{zone}"))

    (tmp_path / "neardns.conf").write_text("max-pending = 64\n")
    daemon = start_daemon("--config", tmp_path / "neardns.conf", "--upstream", upstream.endpoint)
    ask("a.test")
    upstream.fault(delay_s=1)
    names = new_names("flood.test")
    noisy = machine.enter_context(Flood(source="127.0.0.66"))
    within(0.05, attempt)
    assert daemon.stats()["client_refusals"] > 0


def test_with_every_upstream_down_the_daemon_still_shows_life(daemon, upstream):
    upstream.stop()
    assert outcome("a.test") == "REFUSED"
    assert outcome("localhost") == "127.0.0.1"
    assert daemon.stats()["failed_answers"] == 1
