"""The daemon's HTTP side: probes, and /metrics as numbers.

    daemon = Daemon("--http", web.ENDPOINT)
    assert web.get("/livez").status == 200
    assert web.metrics()("neardns_zone_up", zone=".") == 1
"""

import contextlib
import http.client
import re
from typing import NamedTuple

from .process import PATIENCE_S

ENDPOINT = "127.0.0.1:9253"

SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


class Response(NamedTuple):
    status: int
    text: str
    headers: http.client.HTTPMessage


class Sample(NamedTuple):
    name: str
    labels: dict[str, str]
    value: float


class Metrics:
    """The samples of one scrape of /metrics."""

    def __init__(self, text: str) -> None:
        self.samples = [_parse(line) for line in text.splitlines() if not line.startswith("#")]

    def __call__(self, name: str, **labels: str) -> float:
        """The sum of the series that have this name and these labels. Fails if there is none."""
        values = [sample.value for sample in self.samples
                  if sample.name == name and labels.items() <= sample.labels.items()]
        assert values, f"no series {name} with {labels}"
        return sum(values)


def get(path: str, endpoint: str = ENDPOINT, *, method: str = "GET",
        source: str | None = None) -> Response:
    """Makes one request on a new connection."""
    connection = http.client.HTTPConnection(endpoint, timeout=PATIENCE_S,
                                            source_address=(source, 0) if source else None)
    with contextlib.closing(connection):
        connection.request(method, path)
        response = connection.getresponse()
        return Response(response.status, response.read().decode(), response.headers)


def status(path: str, endpoint: str = ENDPOINT) -> int | None:
    """The status code, or None if the connection is refused or broken."""
    try:
        return get(path, endpoint).status
    except ConnectionError:
        return None


def metrics(endpoint: str = ENDPOINT) -> Metrics:
    response = get("/metrics", endpoint)
    assert response.status == 200, response
    return Metrics(response.text)


def _parse(line: str) -> Sample:
    match = SAMPLE.fullmatch(line)
    assert match, f"not a sample: {line}"
    name, labels, value = match.groups("")
    return Sample(name, {label: re.sub(r"\\(.)", r"\1", text)
                         for label, text in LABEL.findall(labels)}, float(value))
