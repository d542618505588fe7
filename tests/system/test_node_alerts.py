"""With a real Prometheus, the alerts distinguish slow DNS from a starved Node thread pool.

neardns cures only the slow DNS."""

import os
import re

import rig
from rig import wait_for
from rig.process import PATIENCE_S
from rig.prometheus import MONITORING, Prometheus
from rig.service import PORT, Service
from rig.timing import time_until

WINDOW_S, FOR_S = 6, 7
UPSTREAM_DELAY_S = 0.3


def shortened_rules(folder):
    text = (MONITORING / "node-alerts.yml").read_text()
    text = re.sub(r"\[\d+m\]", f"[{WINDOW_S}s]", text)
    text = re.sub(r"for: \d+m", f"for: {FOR_S}s", text)
    (folder / "rules.yml").write_text(text)
    return folder / "rules.yml"


def slow_file(machine, folder):
    """A FIFO: opening it holds a pool thread until the writer comes, once a second."""
    path = folder / "slow"
    os.mkfifo(path)
    machine.enter_context(rig.Process()).start(
        "sh", "-c", 'while sleep 1; do : >"$0"; done', path, ready=lambda: True)
    return path


def test_each_cause_fires_its_own_alert_and_neardns_prevents_one(
        machine, start_daemon, start_upstream, upstream, tmp_path):
    def fired():
        return {(alert["instance"], alert["alertname"])
                for alert in prometheus.series('count_over_time(ALERTS{alertstate="firing"}[1h])')}

    def cured_has_had_time_to_fire():
        lookups = f'neardns_nodejs:lookups:rate{{instance="{cured.endpoint}"}}'
        return prometheus.query(f"count_over_time(({lookups} > 0)[1h:1s]) > {FOR_S + 3}")

    # The TTLs are short, so that answers expire during the test.
    slow = start_upstream("127.0.0.20")
    slow.add("a.test. 5 A 192.0.2.1")
    slow.set_soa(ttl_s=5, minimum_s=5)
    slow.fault("a.test", delay_s=UPSTREAM_DELAY_S)
    daemon = start_daemon("--listen", "127.0.0.1", "--upstream", upstream.endpoint)
    start_daemon("--listen", "127.0.0.2", "--upstream", slow.endpoint)

    starved = machine.enter_context(Service("127.0.0.1", slow_file(machine, tmp_path)))
    uncached = machine.enter_context(Service(slow.address, port=PORT + 1))
    cured = machine.enter_context(Service("127.0.0.2", port=PORT + 2))
    prometheus = machine.enter_context(Prometheus(
        starved.endpoint, uncached.endpoint, cured.endpoint, rules=[shortened_rules(tmp_path)]))

    expected = {(starved.endpoint, "NodejsPoolStarved"), (uncached.endpoint, "NodejsLookupsSlow")}
    time_until(lambda: fired() >= expected and cured_has_had_time_to_fire(), 3 * PATIENCE_S, 0.5)
    assert fired() == expected
    assert cured_has_had_time_to_fire()
    assert daemon.stats()["hits"] > 0
    wait_for(lambda: "HEALTHY" in daemon.ctl("status").stdout, "a healthy status")
