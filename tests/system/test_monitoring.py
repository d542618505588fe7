"""The alerts, recording rules and dashboard in conf/monitoring work on what the daemon exports."""

import itertools
import json
import re

import pytest

from rig import ask, wait_for, web
from rig.process import PATIENCE_S, run
from rig.prometheus import MONITORING, Prometheus
from rig.service import Service

# What Grafana would fill in.
VARIABLES = {"$instance": web.ENDPOINT, "$__rate_interval": "1m"}


def dashboard_queries():
    for panel in json.loads((MONITORING / "dashboard.json").read_text())["panels"]:
        for target in [] if panel["type"] == "row" else panel["targets"]:
            yield re.sub(r"\$[a-z_]+", lambda match: VARIABLES[match[0]], target["expr"])


@pytest.mark.parametrize("rules", ["alerts", "node-alerts"])
def test_each_alert_has_a_case_and_fires_on_its_own_cause_only(rules):
    cases = MONITORING / f"{rules}.test.yml"
    assert "SUCCESS" in run("promtool", "test", "rules", cases).stdout
    alerts = re.findall(r"- alert: (\w+)", (MONITORING / f"{rules}.yml").read_text())
    assert set(alerts) == set(re.findall(r'alertname="(\w+)"', cases.read_text()))


def test_every_panel_and_rule_gets_data_from_a_real_scrape(machine, start_daemon, upstream):
    def all_have_data():
        # A percentile needs traffic between two scrapes.
        ask(next(names))
        ask("a.test")
        empty[:] = [expression for expression in empty if not prometheus.query(expression)]
        return not empty

    start_daemon("--upstream", upstream.endpoint, "--http", web.ENDPOINT)
    prometheus = machine.enter_context(Prometheus(machine.enter_context(Service()).endpoint))
    names = (f"n{n}.test" for n in itertools.count())
    alerts, records = prometheus.rules("alert"), prometheus.rules("record")
    assert alerts and records
    for alert in alerts:
        assert {"summary", "next_step"} <= set(alert["annotations"]), alert["name"]

    empty = list(dashboard_queries())
    assert empty
    for record in records:
        labels = ",".join(f'{name}="{value}"' for name, value in record.get("labels", {}).items())
        empty.append(f"{record['name']}{{{labels}}}")
    # A healthy daemon raises no alert, so check instead that it exports every metric that the
    # alerts read, except those of neardns-node.
    for alert in alerts:
        empty += re.findall(r"neardns_(?!node_)[\w:]+", alert["query"])

    wait_for(lambda: prometheus.query("up == 1"), "the first scrape", 3 * PATIENCE_S)
    machine.callback(lambda: print("without data:", *empty, sep="\n"))
    wait_for(all_have_data, "data for every query")
    assert [rule["lastError"] for rule in prometheus.rules("alert") if "lastError" in rule] == []
