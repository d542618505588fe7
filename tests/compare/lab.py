"""One run of a case in a private namespace, either through neardns or with no cache."""

import contextlib
import itertools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import rig
from rig import tls

from clients import CLIENTS, Client, Demand, Kind, Lookup, Name, Result
from faults import Firewall, Relay
from real_servers import RealServer, Role, write
from setups import ADDRESSES, BEHIND, FIRST, OUTSIDE, Setup

OWN_NAMES = 500


@dataclass(frozen=True)
class Run:
    results: dict[str, list[Result]]  # For each client.
    queries: int  # How many queries the servers were sent.
    took_s: float


def address(network: int, number: int) -> str:
    return f"10.{network}.{number // 250}.{number % 250 + 1}"


def start_neardns(setup: Setup, folder: Path, followed: Sequence[str],
                  flags: Sequence[str | Path]) -> rig.Daemon:
    """Starts neardnsd with a resolv.conf that lists the servers in `followed`."""
    return rig.Daemon(
        "--resolv-conf",
        write(folder / "resolv.conf", *(f"nameserver {each}" for each in followed)),
        "--state-dir", folder,
        "--user", "root",  # A change of user would let it outlive a run that is killed.
        *flags, *(["--config", str(setup.config)] if setup.config else []), env=setup.env)


class Lab:
    """The setting of one run. A case starts its servers and plans its events, and run() then
    plays the events."""

    def __init__(self, software: str, setup: Setup, clients: Sequence[str],
                 cleanup: contextlib.ExitStack) -> None:
        self.setup, self.clients = setup, clients
        self.zone = setup.search[-1]
        self.stub_domain = f"stub.{setup.search[1]}"
        self.nameservers = [FIRST]  # The clients' servers when there is no cache.
        self.flags: list[str | Path] = [*setup.flags]  # For neardnsd.
        self.records: list[tuple[str, str, str]] = []  # For servers that are yet to start.

        self._software, self._cleanup = software, cleanup
        self._servers: list[RealServer] = []
        self._running: dict[str, Client] = {}
        self._events: list[tuple[float, Callable[[], object]]] = []
        self._numbers, self._outside_numbers = itertools.count(), itertools.count()
        self._turns = itertools.cycle(clients)
        self._folder = Path("/run/lab")
        self._folder.mkdir()

        for each in ADDRESSES:
            rig.add_address(each)
        self.firewall = Firewall()
        self.outside = cleanup.enter_context(rig.Upstream(OUTSIDE))
        self._certificate = None
        if setup.tls:
            authority = tls.Authority(self._folder)
            self._certificate = authority.issue()
            self.flags += ["--upstream", f"tls://{FIRST}#{tls.NAME}",
                           "--tls-ca-file", authority.certificate]

        # Each name also exists under the next suffix, so that a lookup that goes astray gets a
        # wrong address.
        for number in range(OWN_NAMES):
            for network, suffix in enumerate(setup.search[:2], start=1):
                self.records.append((f"host-{number}.{suffix}", "A", address(network, number)))

    def start_server(self, at: str = FIRST, *, ttl_s: int = 30, forwarder: str = OUTSIDE,
                     empty: bool = False) -> RealServer:
        role = Role(at, self.zone, [] if empty else self.records, ttl_s, forwarder,
                    self.stub_domain, self._certificate)
        self._servers.append(self._cleanup.enter_context(RealServer(self._software, role)))
        return self._servers[-1]

    def start_relayed_server(self, ttl_s: int = 30) -> Relay:
        self.start_server(BEHIND[0], ttl_s=ttl_s)
        relay = Relay(BEHIND[0])
        self._cleanup.callback(relay.stop)
        return relay

    def own_name(self) -> Name:
        """A name in the real server's zone that has not been used yet."""
        number = next(self._numbers)
        assert number < OWN_NAMES
        return Name(f"host-{number}.{self.setup.search[0]}", frozenset([address(1, number)]),
                    short=f"host-{number}")

    def outside_name(self, domain: str = "vendor.example", ttl_s: int = 30) -> Name:
        """A new name that the real server must forward."""
        number = next(self._outside_numbers)
        name = f"site-{number}.{domain}"
        self.outside.add(f"{name}. {ttl_s} A {address(3, number)}")
        return Name(name, frozenset([address(3, number)]))

    def at(self, at_s: float, event: Callable[[], object]) -> None:
        """Plans an event. Events happen in order, so a slow event delays those after it."""
        self._events.append((at_s, event))

    def look_up(self, at_s: float, name: Name, client: str = "", *, kind: Kind = Kind.ANY,
                demand: Demand = Demand.AS_CONTROL) -> None:
        """Plans a lookup. If no client is named, the clients take turns."""
        self.at(at_s, partial(self._begin, client or next(self._turns),
                              Lookup(name, kind, demand, at_s)))

    def new_names(self, from_s: float, for_s: float, per_second: int, *, kind: Kind = Kind.ANY,
                  demand: Demand = Demand.AS_CONTROL) -> None:
        for number in range(round(for_s * per_second)):
            self.look_up(from_s + number / per_second, self.own_name(), kind=kind, demand=demand)

    def run(self, cached: bool) -> Run:
        if cached:
            self._start_neardns()
        nameservers = [self.setup.listener] if cached else self.nameservers
        rig.write_resolv_conf(*(f"nameserver {each}" for each in nameservers),
                              f"search {' '.join(self.setup.search)}",
                              f"options ndots:{self.setup.ndots}")
        for name in self.clients:
            self._running[name] = CLIENTS[name]()
            self._cleanup.callback(self._running[name].stop)

        before, began_s = self._count_queries(), time.monotonic()
        for at_s, event in sorted(self._events, key=lambda each: each[0]):
            time.sleep(max(0, began_s + at_s - time.monotonic()))
            event()
        results = {name: client.results() for name, client in self._running.items()}
        queries = max(now - then for now, then in zip(self._count_queries(), before))
        return Run(results, queries, time.monotonic() - began_s)

    def _begin(self, client: str, lookup: Lookup) -> None:
        self._running[client].look_up(lookup)

    def _count_queries(self) -> tuple[int, int]:
        """Returns the packets sent and the queries logged. Either count may be too low: a packet
        can hold several queries, and a log omits lost queries."""
        return self.firewall.packets(), sum(server.queries_logged for server in self._servers)

    def _start_neardns(self) -> None:
        # A pod's settings already name the cluster's DNS, so its resolv.conf lists outside servers.
        followed = [OUTSIDE] if self.setup.config else self.nameservers
        self._cleanup.enter_context(start_neardns(self.setup, self._folder, followed, self.flags))
