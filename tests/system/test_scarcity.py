"""When memory or descriptors run out, hits are still answered, and the rest recovers afterwards."""

import contextlib
import itertools
import os
import resource
import signal
import socket
from pathlib import Path

import pytest

from rig import Connection, ask, query, wait_for, web
from rig.client import frame
from rig.memory import Memory
from rig.timing import outcome

SETTINGS = """
record = {"mail.test. MX 10 local.test."}
zone "corp.test" { upstream = "127.0.0.10" }
"""
COMMANDS = ["stats", "status", "show", "top", "trace", "reload", "flush"]
HTTP = ("127.0.0.1", 9253)
TURNS = int(os.environ.get("NEARDNS_SCARCE_TURNS", 28))  # more turns reach rarer paths


@pytest.fixture
def start(start_daemon, upstream, tmp_path):
    """Starts a daemon that uses every optional feature, and has a.test in its cache."""
    def start(**options):
        (tmp_path / "conf").write_text(SETTINGS)
        (tmp_path / "hosts").write_text("192.0.2.9 local.test\n")
        daemon = start_daemon(
            f"--upstream={upstream.endpoint}", f"--http={web.ENDPOINT}", "--user=root",
            f"--config={tmp_path}/conf", f"--hosts={tmp_path}/hosts", "--kernel-cache=off",
            f"--state-dir={tmp_path}/state", **options)
        assert outcome("a.test") == "192.0.2.1"
        return daemon
    return start


def poke(address, request):
    """Sends a request, and briefly waits for the start of any answer."""
    family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET
    with socket.socket(family) as client, contextlib.suppress(OSError):
        client.settimeout(0.02)
        client.connect(address)
        client.sendall(request)
        client.recv(65536)


def keep_busy(daemon, turn):
    """Gives every part of the daemon some work. Any of it may fail, except the hits."""
    with Connection() as client:
        client.send(query(f"udp{turn}.corp.test"))
    poke(("127.0.0.1", 53), frame(query(f"tcp{turn}.test")) + frame(query("a.test")))
    poke(HTTP, b"GET /metrics HTTP/1.0\r\n\r\n")
    command = COMMANDS[turn % len(COMMANDS)]
    only = ', "name": "udp0.corp.test"' if command == "flush" else ""
    poke(str(daemon.control), f'{{"command": "{command}"{only}}}\n'.encode())
    daemon.popen.send_signal(signal.SIGHUP)
    assert outcome("a.test") == "192.0.2.1"
    assert outcome("local.test") == "192.0.2.9"


def assert_recovers(daemon, upstream):
    for name, tcp in ("after.test", False), ("after.corp.test", True):
        upstream.add(f"{name}. 60 A 192.0.2.2")
        wait_for(lambda: outcome(name, tcp=tcp) == "192.0.2.2", f"an answer for {name}")
    wait_for(lambda: web.status("/readyz") == 200, "readiness")
    assert web.metrics()("neardns_queries_total") > 0
    wait_for(lambda: daemon.ctl("reload").returncode == 0, "a reload")
    wait_for(lambda: daemon.ctl("flush", "after.test").returncode == 0, "a flush and its save")
    assert ask("a.test").addresses == ["192.0.2.1"]


@pytest.mark.parametrize("one_in", [1, 5, 30, 200])
def test_allocations_may_fail(start, upstream, tmp_path, one_in):
    memory = Memory(tmp_path)
    daemon = start(env=memory.env)
    with memory.failing(one_in):
        for turn in range(TURNS):
            keep_busy(daemon, turn)
    assert memory.failures > 0
    assert_recovers(daemon, upstream)


def test_descriptors_may_run_out(start, upstream):
    daemon = start()
    descriptors = Path(f"/proc/{daemon.popen.pid}/fd")
    taken = {int(path.name) for path in descriptors.iterdir()}
    first_free = next(fd for fd in itertools.count() if fd not in taken)

    _, most = resource.prlimit(daemon.popen.pid, resource.RLIMIT_NOFILE)
    for turn in range(28):
        # Allow from no spare descriptors up to a few, so that each step of a job fails in some
        # turn.
        limit = first_free + turn // len(COMMANDS) if turn >= len(COMMANDS) else 3
        resource.prlimit(daemon.popen.pid, resource.RLIMIT_NOFILE, (limit, most))
        keep_busy(daemon, turn)
    daemon.await_log("Too many open files")
    resource.prlimit(daemon.popen.pid, resource.RLIMIT_NOFILE, (most, most))
    assert_recovers(daemon, upstream)
