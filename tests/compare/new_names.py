"""Checks that a name which neardns has long denied resolves soon after it is created."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import rig

from cluster import DOMAIN, Cluster, Dns
from kube_api import KubeApi
from setups import FIRST
from verdict import Row

ADDRESS = "10.244.7.7"
# The control asks first, so a caching CoreDNS forgets the name's denial 10 s before it forgets the
# witness's denial.
FIRST_ASKED_S, CREATED_S = 10, 26
POLL_S = 0.25
# The limit is the settings' max-negative-ttl, plus the time between two polls on a busy machine.
LIMIT_S = 5 + 2 * POLL_S
PATIENCE_S = 40


@dataclass(frozen=True)
class Newcomer:
    """A name that is created during the test. In each name, {0} stands for a label that is
    unique to this newcomer. The functions are given the same label."""

    name: str
    witness: str  # Empty if every ancestor of the name exists.
    create: Callable[[KubeApi, str], None]
    prepare: Callable[[KubeApi, str], None] = lambda api, label: None
    outside: str = ""  # With this, the client walks its search list, and has so far ended outside.


def add_namespace(api: KubeApi, label: str) -> None:
    api.add_namespace(label)
    api.add_service("web", label, ADDRESS)


def add_stateful_set(api: KubeApi, label: str, address: str = ADDRESS) -> None:
    api.add_service(label, "default")
    api.add_pod(f"{label}-0", label, "default", address)


NEWCOMERS = {
    "service": Newcomer("{0}.default", "",
                        lambda api, label: api.add_service(label, "default", ADDRESS)),
    "namespace": Newcomer("web.{0}", "{0}", add_namespace),
    "set": Newcomer("{0}-0.{0}.default", "{0}.default", add_stateful_set),
    # CoreDNS denies a headless Service until it has an endpoint.
    "first-pod": Newcomer("{0}-0.{0}.default", "{0}.default",
                          lambda api, label: api.add_pod(f"{label}-0", label, "default", ADDRESS),
                          lambda api, label: api.add_service(label, "default")),
    "next-pod": Newcomer("{0}-1.{0}.default", "",
                         lambda api, label: api.add_pod(f"{label}-1", label, "default", ADDRESS),
                         lambda api, label: add_stateful_set(api, label, "10.244.7.1")),
    "shadow": Newcomer("web.{0}", "{0}", add_namespace, outside="web.{0}"),
}


class Watch:
    """Follows one name. A client either polls for it, or asks twice and comes back much later."""

    def __init__(self, cluster: Cluster, title: str, polled: bool) -> None:
        self._cluster, self._newcomer, self._polled = cluster, NEWCOMERS[title], polled
        self._label = f"{title}-{'polled' if polled else 'left'}"
        self._name = self._in_full(self._newcomer.name)
        self._witnesses: set[str] = set()
        self._newcomer.prepare(cluster.api, self._label)
        self._steps = [self._name]
        if host := self._newcomer.outside.format(self._label):
            cluster.outside.add(f"{host}. 30 A 192.0.2.1")
            self._steps = [*(f"{host}.{suffix}" for suffix in rig.POD_SEARCH), host]

    def run(self) -> Row:
        assert not self._resolves(FIRST), f"{self._name} exists too soon"
        # A name that is asked for only twice gets a witness only after the polling for other names
        # has shown neardns what kind of server this is.
        asked_s = FIRST_ASKED_S + (0 if self._polled else 3)
        time.sleep(asked_s)
        self._be_denied(CREATED_S - asked_s)
        self._newcomer.create(self._cluster.api, self._label)
        created_s = time.monotonic()
        control_s = self._await_control()
        cached_s = self._await_neardns()

        failure = (f"more than {LIMIT_S} s late" if cached_s > control_s + LIMIT_S
                   else self._witness_failure())
        return Row(self._label, f"after {control_s - created_s:.1f} s",
                   f"{'after' if self._polled else 'by'} {cached_s - created_s:.1f} s"
                   f"{', vouched' if self._witnesses else ''}", failure)

    def _be_denied(self, for_s: float) -> None:
        until_s, asked = time.monotonic() + for_s, 0
        while time.monotonic() < until_s:
            if self._polled or asked < 2:
                assert not self._resolves(self._cluster.listener), f"{self._name} exists too soon"
                asked += 1
            time.sleep(1)
            self._witnesses |= {self._cluster.witness(self._name)} - {""}

    def _await_control(self) -> float:
        def resolves() -> bool:
            if self._polled:
                self._resolves(self._cluster.listener)
            return self._resolves(FIRST)
        return self._poll(resolves)

    def _await_neardns(self) -> float:
        if self._polled:
            return self._poll(lambda: self._resolves(self._cluster.listener))
        # Only one query is allowed, since a second might profit from a refresh that the first
        # caused.
        time.sleep(LIMIT_S - POLL_S)
        asked_s = time.monotonic()
        return asked_s if self._resolves(self._cluster.listener) else float("inf")

    def _poll(self, resolves: Callable[[], bool]) -> float:
        until_s = time.monotonic() + PATIENCE_S
        while not resolves():
            assert time.monotonic() < until_s, f"{self._name} never resolved"
            time.sleep(POLL_S)
        return time.monotonic()

    def _witness_failure(self) -> str:
        # A caching CoreDNS may go on denying a witness that has come to exist, so with that
        # upstream these names get no witness.
        kind, witness = self._cluster.kind, self._newcomer.witness
        expected = {self._in_full(witness)} if witness and kind is Dns.PLAIN else set()
        if self._witnesses == expected:
            return ""
        return f"the witnesses were {sorted(self._witnesses)}, not {sorted(expected)}"

    def _resolves(self, server: str) -> bool:
        for step in self._steps:
            if addresses := rig.ask(step, server=server).addresses:
                return addresses == [ADDRESS]
        return False

    def _in_full(self, pattern: str) -> str:
        return f"{pattern.format(self._label)}.svc.{DOMAIN}"


def new_names(cluster: Cluster, _client: str) -> Iterator[Row]:
    watches = [Watch(cluster, title, polled) for title in NEWCOMERS for polled in (True, False)]
    cluster.start()
    with ThreadPoolExecutor(len(watches)) as pool:
        yield from pool.map(Watch.run, watches)
