"""/metrics counts what happened, in a bounded number of series that Prometheus accepts."""

import itertools
import math
import subprocess

import pytest

from rig import Connection, ask, query, wait_for, web
from rig.broken import FailingUpstream
from rig.load import Flood
from rig.process import find
from rig.timing import time_to, within


@pytest.fixture
def daemon(start_daemon, upstream):
    return start_daemon("--upstream", upstream.endpoint, "--http", web.ENDPOINT)


def metrics_after(queries):
    """A scrape that finds the loop busy is given older figures, so this may take several."""
    def scrape():
        metrics = web.metrics()
        return metrics("neardns_queries_total") >= queries and metrics
    return wait_for(scrape, f"{queries} queries to be counted")


def test_metrics_count_queries_by_outcome_type_and_server(daemon, upstream):
    upstream.fault("a.test", delay_s=0.05)
    replies = [ask("a.test"), ask("a.test"), ask("a.test", tcp=True),
               ask("b.test", "AAAA"), ask("b.test", "AAAA")]

    metrics = metrics_after(5)
    for name, count in {"queries": 5, "hits": 3, "negative_hits": 1, "misses": 2}.items():
        assert metrics(f"neardns_{name}_total") == daemon.stats()[name] == count
    assert metrics("neardns_replies_by_type_total", type="A") == 3
    assert metrics("neardns_replies_by_rcode_total", rcode="NXDOMAIN") == 2
    assert metrics("neardns_reply_size_bytes_sum") == sum(len(reply.wire) for reply in replies)
    assert metrics("neardns_zone_misses_total", zone=".") == 2
    assert metrics("neardns_server_replies_total", zone=".", upstream=upstream.endpoint) >= 2
    assert metrics("neardns_query_seconds_bucket", le="+Inf") == 5
    assert metrics("neardns_query_seconds_bucket", le="0.032768") < 5
    assert 0.05 <= metrics("neardns_upstream_seconds_sum") < 20


def test_promtool_accepts_the_metrics_even_of_a_zone_with_an_odd_name(start_daemon, upstream):
    start_daemon("--upstream", upstream.endpoint, "--http", web.ENDPOINT,
                 "--forward", rf'a"b\010c.test={upstream.endpoint}')
    scrape = web.get("/metrics")
    assert scrape.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    done = subprocess.run([find("promtool"), "check", "metrics"], input=scrape.text,
                          capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    zones = {sample.labels.get("zone", "") for sample in web.Metrics(scrape.text).samples}
    assert any('"' in zone and r"\010" in zone for zone in zones), zones


def test_no_name_or_type_that_clients_ask_adds_a_series(machine, start_daemon):
    def series(metrics):
        return [(sample.name, sample.labels) for sample in metrics.samples]

    failing = machine.enter_context(FailingUpstream("127.0.0.20", "all"))
    start_daemon("--upstream", failing.endpoint, "--http", web.ENDPOINT)
    ask("first.test")  # A zone gets its histogram with its first reply.
    before = series(metrics_after(1))

    machine.enter_context(Flood()).ask(f"n{n}.test" for n in range(10_000))
    with Connection() as client:
        for rdtype in range(1000, 2000):
            client.send(query("a.test", f"TYPE{rdtype}"))
            client.receive_wire()

    metrics = metrics_after(11_001)
    assert metrics("neardns_replies_by_type_total", type="other") >= 1000
    assert series(metrics) == before
    assert len(before) < 300


def test_a_stuck_zone_shows_by_name_and_fails_no_probe(machine, start_daemon, upstream, tmp_path):
    def attempt(zone):
        flood.ask(itertools.islice(names, 6000 - daemon.stats()["pending_fetches"]))
        taken_s = time_to("NXDOMAIN", f"{zone}.cluster.local")
        assert web.status("/livez") == 200
        metrics = web.metrics()
        assert metrics("neardns_zone_queued_fetches", zone="cluster.local.") == 0
        stuck = metrics("neardns_zone_waiting_queries", zone="corp.test.") >= 5000
        return taken_s if stuck else math.inf

    dead = machine.enter_context(FailingUpstream("127.0.0.20", "probes"))
    (tmp_path / "neardns.conf").write_text(
        f'zone "corp.test" {{\n upstream = {{"{dead.endpoint}"}}\n max-pending = 16384\n}}\n')
    daemon = start_daemon("--config", tmp_path / "neardns.conf", "--http", web.ENDPOINT,
                          "--forward", f"cluster.local={upstream.endpoint}")
    names = (f"n{n}.corp.test" for n in itertools.count())
    flood = machine.enter_context(Flood())
    within(0.05, attempt)
