"""/metrics counts what happened, in a bounded number of series that Prometheus accepts."""

import itertools
import json
import math
import re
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
    """Scrapes until the queries are counted, since a scrape that finds the loop busy gets older
    figures."""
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


def test_upstream_latency_is_measured_for_each_zone(start_daemon, start_upstream, upstream,
                                                    tmp_path):
    def configure(*servers):
        listed = ", ".join(f'"{server}"' for server in servers)
        config.write_text(f'zone "far.test" {{ upstream = {{{listed}}} }}\n')

    far, config = start_upstream("127.0.0.20"), tmp_path / "neardns.conf"
    far.fault(delay_s=0.14)
    configure(far.endpoint)
    daemon = start_daemon("--config", config, "--upstream", upstream.endpoint,
                          "--forward", f"idle.test={far.endpoint}", "--http", web.ENDPOINT)
    for name in ["a.far.test", "b.far.test", *(f"n{n}.test" for n in range(9))]:
        ask(name)
    configure(far.endpoint, upstream.endpoint)
    assert daemon.ctl("reload").returncode == 0

    status = json.loads(daemon.ctl("--json", "status").stdout)
    zones = {zone["name"]: zone["upstream_ms"] for zone in status["zones"]}
    assert zones["."]["count"] >= 9 and zones["far.test."]["count"] >= 2
    assert zones["."]["p50"] < 131 < zones["far.test."]["p99"]
    assert zones["idle.test."] == {"count": 0, "p50": None, "p99": None}
    assert len(re.findall(r"recent replies: \d+; ~median \S+ ms", daemon.ctl("status").stdout)) == 2

    metrics = metrics_after(11)
    counts = {sample.labels["zone"]: sample.value for sample in metrics.samples
              if sample.name == "neardns_zone_upstream_seconds_count"}
    assert counts.keys() == {".", "far.test."}
    assert sum(counts.values()) == metrics("neardns_upstream_seconds_count")
    assert metrics("neardns_zone_upstream_seconds_sum", zone="far.test.") >= 0.28
    assert metrics("neardns_zone_upstream_seconds_bucket", zone=".", le="+Inf") == counts["."]
