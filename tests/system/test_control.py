"""neardnsctl and the control socket."""

import re
import socket
import stat
from pathlib import Path

import pytest

from rig import ask, neardnsctl


def counts(daemon):
    stats = daemon.stats()
    return {name: stats[name] for name in ("queries", "hits", "misses", "entries")}


def test_stats_count_exactly_what_was_asked(daemon):
    assert counts(daemon) == {"queries": 0, "hits": 0, "misses": 0, "entries": 0}
    for tcp in False, False, True:
        ask("a.test", tcp=tcp)
        ask("missing.test", tcp=tcp)
    ask("a.test", "AAAA")
    assert counts(daemon) == {"queries": 7, "hits": 4, "misses": 3, "entries": 3}


def test_stats_for_people_show_the_counts_without_colour_in_a_pipe(daemon):
    for _ in range(17):
        ask("a.test")
    done = daemon.ctl("stats")
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(r"received +17\b", done.stdout)
    assert re.search(r"hits +16\b", done.stdout)
    assert "\x1b" not in done.stdout


def test_the_client_finds_the_default_socket(start_daemon, upstream):
    Path("/run/neardns").mkdir()
    start_daemon("--upstream", upstream.endpoint, control=Path("/run/neardns/control"))
    assert neardnsctl("stats").returncode == 0


def test_the_socket_is_for_its_owner_and_group(daemon):
    assert stat.S_IMODE(daemon.control.stat().st_mode) == 0o660


def test_a_socket_left_by_a_dead_daemon_is_replaced(start_daemon, upstream):
    with socket.socket(socket.AF_UNIX) as leftover:
        leftover.bind("/run/control")
    daemon = start_daemon("--upstream", upstream.endpoint, control=Path("/run/control"))
    assert daemon.stats()["queries"] == 0


@pytest.mark.parametrize("request_bytes", [b"", b'{"comm', b"not json\n", b"[]\n", b"\xff\0\n"])
def test_a_confused_control_client_disturbs_nothing(daemon, request_bytes):
    with socket.socket(socket.AF_UNIX) as confused:
        confused.connect(str(daemon.control))
        confused.sendall(request_bytes)
        assert ask("a.test").addresses == ["192.0.2.1"]
        assert daemon.stats()["queries"] == 1


def test_without_a_daemon_the_client_names_the_socket():
    done = neardnsctl("--control", "/run/nowhere", "stats")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("neardnsctl: ") and "/run/nowhere" in done.stderr


@pytest.mark.parametrize("args", [[], ["frobnicate"], ["stats", "--frobnicate"]])
def test_bad_usage_exits_2(args):
    done = neardnsctl(*args)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr
