"""Upgrades from the release in $NEARDNS_RELEASED_BUILD, and back. `./dev upgrade` runs these."""

from __future__ import annotations

import itertools
import os
from pathlib import Path
from typing import Callable

import pytest

from rig import Connection, Daemon, Upstream, ask, query
from rig.daemon import BUILD
from rig.stream import HOT_NAMES, answer_everything, stream

RELEASED = Path(os.environ["NEARDNS_RELEASED_BUILD"])
RETIRED = "the new daemon has taken over"
NAMES = [*HOT_NAMES, *(f"idle{n}.test" for n in range(2000))]

Start = Callable[[Path], Daemon]
both_ways = pytest.mark.parametrize("first, second", [(RELEASED, BUILD), (BUILD, RELEASED)],
                                    ids=["upgrade", "downgrade"])


@pytest.fixture
def start(start_daemon: Callable[..., Daemon], upstream: Upstream) -> Start:
    answer_everything(upstream)
    return lambda build: start_daemon("--upstream", upstream.endpoint, "--state-dir=/run/state",
                                      control=Path("/run/control"), build=build)


def resolve(names: list[str]) -> None:
    with Connection() as client:
        for at in range(0, len(names), 50):
            batch = names[at:at + 50]
            for name in batch:
                client.send(query(name))
            assert all([client.receive().addresses == ["192.0.2.1"] for _ in batch])


@both_ways
def test_a_hand_over_loses_no_query_and_no_entry(start: Start, upstream: Upstream, first: Path,
                                                 second: Path) -> None:
    old = start(first)
    resolve(NAMES)
    with stream(2000) as queries:
        start(second)
        old.await_log(RETIRED)
        old.stop()
    with upstream.not_asked():
        resolve(NAMES + queries.new_names)


@both_ways
def test_undoing_a_hand_over_loses_no_query(start: Start, first: Path, second: Path) -> None:
    old = start(first)
    resolve(HOT_NAMES)
    with stream(2000):
        new = start(second)
        old.await_log(RETIRED)
        new.stop()
        old.await_log("serving again")


@both_ways
def test_a_snapshot_opens_whole(start: Start, upstream: Upstream, first: Path,
                                second: Path) -> None:
    old = start(first)
    resolve(NAMES)
    old.stop()
    assert start(second).stats()["entries"] == len(NAMES)
    with upstream.not_asked():
        resolve(NAMES)


def test_an_entry_from_the_release_has_no_guessed_provenance(start: Start) -> None:
    old = start(RELEASED)
    resolve(["a.test"])
    old.stop()
    shown = start(BUILD).ctl("show", "a.test").stdout
    assert "; fetched from an unknown server at an unknown time\n" in shown


@pytest.mark.parametrize("builds", itertools.product([RELEASED, BUILD], repeat=3))
def test_a_flush_reaches_the_first_of_three(start: Start, upstream: Upstream,
                                            builds: list[Path]) -> None:
    daemons = [start(builds[0])]
    resolve(["a.test"])
    for build in builds[1:]:
        daemons.append(start(build))
        daemons[-2].await_log(RETIRED)

    upstream.heal()
    upstream.replace("a.test. 300 A 192.0.2.2")
    assert daemons[2].ctl("flush", "a.test").returncode == 0
    daemons[1].stop()
    daemons[2].stop()
    daemons[0].await_log("serving again")
    assert ask("a.test").addresses == ["192.0.2.2"]


def test_a_block_returns_after_a_spell_on_a_release_without_blocks(start: Start) -> None:
    daemon = start(BUILD)
    assert daemon.ctl("block", "a.test").returncode == 0
    for build, rcode in (RELEASED, "NOERROR"), (BUILD, "NXDOMAIN"):
        old, daemon = daemon, start(build)
        old.await_log(RETIRED)
        old.stop()
        assert ask("a.test").rcode == rcode
