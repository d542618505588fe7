"""A real Prometheus that scrapes the daemon and Node services, with the rules that we ship."""

import json
from pathlib import Path
from typing import Any, Sequence
from urllib.parse import urlencode

from . import web
from .process import Process

MONITORING = Path(__file__).resolve().parents[3] / "conf" / "monitoring"
RULES = [MONITORING / name for name in ("alerts.yml", "coredns.yml", "node-alerts.yml")]
ENDPOINT = "127.0.0.1:9090"


class Prometheus(Process):
    def __init__(self, *services: str, rules: Sequence[Path] = RULES) -> None:
        super().__init__()
        jobs = {"neardns": [web.ENDPOINT], "services": list(services)}
        config = self.folder / "prometheus.yml"
        config.write_text(json.dumps({  # JSON is valid YAML
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": list(map(str, rules)),
            "scrape_configs": [{"job_name": job, "static_configs": [{"targets": targets}]}
                               for job, targets in jobs.items()],
        }))
        self.start("prometheus", f"--config.file={config}", f"--web.listen-address={ENDPOINT}",
                   f"--storage.tsdb.path={self.folder / 'data'}",
                   ready=lambda: web.status("/-/ready", ENDPOINT) == 200)

    def query(self, expression: str) -> list[float]:
        """Evaluates the expression, and returns the value of each series that is not NaN."""
        series = _api("query", query=expression)["result"]
        return [float(one["value"][1]) for one in series if one["value"][1] != "NaN"]

    def series(self, expression: str) -> list[dict[str, str]]:
        """The labels of each series."""
        return [one["metric"] for one in _api("query", query=expression)["result"]]

    def rules(self, kind: str) -> list[dict[str, Any]]:
        """The rules of one kind, "alert" or "record"."""
        return [rule for group in _api("rules", type=kind)["groups"] for rule in group["rules"]]


def _api(path: str, **parameters: str) -> Any:
    response = web.get(f"/api/v1/{path}?{urlencode(parameters)}", ENDPOINT)
    assert response.status == 200, f"{parameters}: {response.text}"
    return json.loads(response.text)["data"]
