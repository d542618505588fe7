"""Tests upgrading from the release in $NEARDNS_RELEASED_BUILD, and rolling back to it.

`./dev upgrade` runs these tests."""

from __future__ import annotations

import itertools
import json
import os
import re
from pathlib import Path
from typing import Any, Callable, Iterator

import pytest

from rig import Connection, Daemon, Upstream, ask, control, query, web
from rig.daemon import BUILD, neardnsd
from rig.process import run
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


def flags_in_help(program: Path, *command: str) -> set[str]:
    return set(re.findall(r"--[a-z][a-z-]+", run(program, *command, "--help").stdout))


@pytest.mark.parametrize("program", ["neardnsd", "neardnsctl", "neardns-node"])
def test_every_flag_and_command_of_the_release_remains(program: str) -> None:
    released = run(RELEASED / program, "--help").stdout
    commands = re.findall(r"(?m)^  ([a-z]+)  ", released)
    assert flags_in_help(RELEASED / program) and (commands or program == "neardnsd")
    assert set(commands) <= set(re.findall(r"(?m)^  ([a-z]+)  ",
                                           run(BUILD / program, "--help").stdout))
    for command in [[], *([each] for each in commands)]:
        assert flags_in_help(RELEASED / program, *command) <= flags_in_help(BUILD / program,
                                                                            *command)


def test_every_setting_of_the_release_is_accepted(tmp_path: Path) -> None:
    """The released neardns.conf shows each setting as a comment."""
    text, settings = re.subn(r"(?m)^#(?=[a-z])", "",
                             (RELEASED.parent / "conf/neardns.conf").read_text())
    (tmp_path / "neardns.conf").write_text(text)
    checked = neardnsd("--check", "--config", tmp_path / "neardns.conf", "--upstream=192.0.2.1")
    assert settings > 20 and checked.returncode == 0, checked.stderr


def json_keys(value: Any, path: str) -> Iterator[str]:
    """Each key's path, with the kind of its value."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from json_keys(each, f"{path}.{key}")
    elif isinstance(value, list):
        for each in value:
            yield from json_keys(each, f"{path}[]")
    elif value is not None:
        yield f"{path}: {'float' if type(value) is int else type(value).__name__}"


def interface_of(daemon: Daemon, build: Path) -> set[str]:
    """The JSON keys that a build's neardnsctl prints, and the metrics with their labels' names."""
    found: set[str] = set()
    for command in "trace", "top":
        with control.request(daemon, command) as lines:
            for _ in range(2):
                ask("a.test")
                found.update(json_keys(next(lines), command))
    for args in ["status"], ["stats"], ["show"], ["flush", "--all"], ["reload"], ["ready"]:
        printed = run(build / "neardnsctl", "--control", daemon.control, "--json", *args).stdout
        found.update(json_keys([json.loads(line) for line in printed.splitlines()], args[0]))
    samples = web.Metrics(web.get("/metrics").text).samples
    return found | {f"{sample.name} {sorted(sample.labels)}" for sample in samples}


def test_every_json_key_and_metric_of_the_release_remains(start_daemon: Callable[..., Daemon],
                                                          upstream: Upstream) -> None:
    interfaces = []
    for build in RELEASED, BUILD:
        with start_daemon("--upstream", upstream.endpoint, "--http", web.ENDPOINT,
                          build=build) as daemon:
            interfaces.append(interface_of(daemon, build))
    assert len(interfaces[0]) > 150 and interfaces[0] - interfaces[1] == set()
