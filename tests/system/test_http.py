"""The HTTP probes report the event loop's real health, and no HTTP client can harm DNS."""

import contextlib
import select
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rig import Connection, neardnsd, query, wait_for, web
from rig.freeze import frozen_loop
from rig.process import PATIENCE_S
from rig.timing import outcome

PROBES = ["/livez", "/health", "/readyz"]
ADDRESS = ("127.0.0.1", 9253)


@pytest.fixture
def daemon(start_daemon, upstream):
    return start_daemon("--upstream", upstream.endpoint, "--http", web.ENDPOINT)


def await_probes(expected, endpoint=web.ENDPOINT):
    """Waits, because a busy machine may really stall the loop for a second."""
    wait_for(lambda: all(web.status(path, endpoint) == expected for path in PROBES),
             f"every probe on {endpoint} to give {expected}")


def is_closed(client):
    poller = select.poll()
    poller.register(client, select.POLLRDHUP)
    return bool(poller.poll(0))


def read_to_end(client):
    with contextlib.suppress(ConnectionResetError), client.makefile("rb") as stream:
        return stream.read()
    return b""


def test_probes_pass_and_only_reading_is_offered(daemon):
    await_probes(200)
    wait_for(lambda: web.get("/health?verbose").text == "OK", "the text that CoreDNS gives")
    assert web.get("/metrics", method="HEAD")[:2] == (200, "")
    assert web.get("/").status == 404
    refusal = web.get("/metrics", method="POST")
    assert (refusal.status, refusal.headers["Allow"]) == (405, "GET, HEAD")


def test_a_frozen_loop_fails_the_probes_and_shows_in_the_metrics(daemon):
    assert outcome("a.test") == "192.0.2.1"
    wait_for(lambda: web.metrics()("neardns_queries_total") == 1, "the query to be counted")

    with frozen_loop(daemon):
        await_probes(503)
        metrics = web.metrics()
        assert metrics("neardns_heartbeat_late_seconds") > 1
        assert metrics("neardns_queries_total") == 1

    await_probes(200)
    wait_for(lambda: web.metrics()("neardns_loop_lag_seconds_sum") > 1, "the lag to be counted")
    wait_for(lambda: web.metrics()("neardns_heartbeat_late_seconds") < 0.1, "a timely heartbeat")


def test_probes_pass_with_every_upstream_down(daemon, upstream):
    upstream.stop()
    assert outcome("a.test") == "REFUSED"
    wait_for(lambda: web.metrics()("neardns_zone_up") == 0, "the zone to be down")
    await_probes(200)
    assert web.metrics()("neardns_server_up", upstream=upstream.endpoint) == 0


def test_a_daemon_that_is_shutting_down_is_alive_but_not_ready(start_daemon, upstream):
    def caught_draining():
        daemon = start_daemon("--upstream", upstream.endpoint, "--http", web.ENDPOINT)
        await_probes(200)
        with Connection() as client, ThreadPoolExecutor() as pool:
            client.send(query("slow.test"))
            wait_for(lambda: daemon.stats()["misses"], "the miss that delays the exit")
            stopping = pool.submit(daemon.stop)
            wait_for(lambda: web.status("/readyz") != 200, "readiness to end")
            seen = web.status("/readyz"), web.status("/livez")
            stopping.result()
        return seen == (503, 200)

    upstream.fault("slow.test", delay_s=1)
    # A stall of the machine can outlast the shutdown.
    assert any(caught_draining() for _ in range(5))


def test_with_the_http_port_taken_dns_is_served_and_http_follows(start_daemon, upstream):
    with socket.create_server(ADDRESS):
        daemon = start_daemon("--upstream", upstream.endpoint, "--http", web.ENDPOINT)
        assert outcome("a.test") == "192.0.2.1"
        wait_for(lambda: f"{web.ENDPOINT}: Address already in use" in daemon.log, "a log line")
    await_probes(200)


def test_with_the_dns_port_taken_the_daemon_exits_and_names_it(upstream, tmp_path):
    with socket.socket(type=socket.SOCK_DGRAM) as holder:
        holder.bind(("127.0.0.1", 53))
        done = neardnsd("--upstream", upstream.endpoint, "--http", web.ENDPOINT,
                        "--control", tmp_path / "control")
    assert done.returncode == 1
    assert "127.0.0.1:53" in done.stderr


def test_a_reload_starts_moves_and_ends_http(start_daemon, upstream, tmp_path):
    def reload(endpoint):
        config.write_text(f'http = "{endpoint}"\n')
        assert daemon.ctl("reload").returncode == 0

    config = tmp_path / "neardns.conf"
    config.write_text("")
    daemon = start_daemon("--config", config, "--upstream", upstream.endpoint)
    assert web.status("/livez") is None
    assert outcome("a.test") == "192.0.2.1"

    reload(web.ENDPOINT)
    await_probes(200)
    reload("[::1]:8080")
    await_probes(200, "[::1]:8080")
    await_probes(None)
    assert web.metrics("[::1]:8080")("neardns_queries_total") == 1
    reload("")
    await_probes(None, "[::1]:8080")


@pytest.mark.parametrize("sent", [b"", b"GET /livez HT"], ids=["nothing", "half a request"])
def test_stuck_clients_at_the_probes_own_address_keep_no_one_out(machine, daemon, sent):
    stuck = []
    for _ in range(400):
        stuck.append(machine.enter_context(socket.create_connection(ADDRESS)))
        stuck[-1].sendall(sent)

    assert web.get("/metrics").status == 200
    assert not is_closed(stuck[-1]), "room was made by a timeout"
    assert is_closed(stuck[0])
    assert outcome("a.test") == "192.0.2.1"
    daemon.stop()


def test_a_slow_client_is_served_and_a_silent_one_is_closed(daemon):
    with socket.create_connection(ADDRESS, PATIENCE_S) as silent:
        with socket.create_connection(ADDRESS, PATIENCE_S) as slow:
            for part in b"GET /met", b"rics HTTP/1.1\r\nHo", b"st: a\r\n", b"\r\n":
                assert web.get("/metrics").status == 200
                slow.sendall(part)
            assert b"\nneardns_queries_total 0\n" in read_to_end(slow)
        assert read_to_end(silent) == b""


def test_a_client_that_reads_nothing_or_leaves_early_delays_no_one(machine, start_daemon, upstream):
    # Shrink the send buffers, so that a scrape does not fit. The sysctl affects only this
    # namespace.
    Path("/proc/sys/net/ipv4/tcp_wmem").write_text("4096 4096 4096")
    zones = [f"--forward=z{n}.test={upstream.endpoint}" for n in range(30)]
    start_daemon("--upstream", upstream.endpoint, "--http", web.ENDPOINT, *zones)

    with socket.socket() as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        deaf.settimeout(PATIENCE_S)
        deaf.connect(ADDRESS)
        deaf.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        assert deaf.recv(4) == b"HTTP"
        await_probes(200)
        assert outcome("a.test") == "192.0.2.1"
    assert web.metrics()("neardns_zone_up") == 31
