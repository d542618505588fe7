"""A cluster's DNS, which is CoreDNS with its kubernetes plugin, and neardns in front of it."""

import contextlib
import enum
import json
import re
from collections.abc import Sequence
from pathlib import Path

import dns.message
import dns.rcode
from dns.message import Message

import rig

from clients import WALKERS, Demand, Kind, Lookup, Name, Program, Result
from faults import Relay
from kube_api import KubeApi
from lab import start_neardns
from real_servers import write
from setups import ADDRESSES, BEHIND, FIRST, OUTSIDE, Setup

DOMAIN = "cluster.local"
COREFILE = """\
. {{
    bind {address}
    {plugins}
    kubernetes cluster.local {{
        endpoint {api}
        ttl 30
    }}
    forward . {outside}
}}"""


class Dns(enum.Enum):
    """The kinds of cluster DNS."""

    PLAIN = "coredns"
    CACHING = "cache-30"  # With the cache plugin, which also keeps denials for 30 s.
    KUBE_DNS = "kube-dns"  # A relay makes CoreDNS deny every name that has no records.


def deny_empty_names(query: Message, wire: bytes) -> list[Message | bytes]:
    """Turns NOERROR into NXDOMAIN for svc.DOMAIN and for the namespaces."""
    reply = dns.message.from_wire(wire)
    if re.fullmatch(rf"([^.]+\.)?svc\.{DOMAIN}\.", query.question[0].name.to_text().lower()):
        reply.set_rcode(dns.rcode.NXDOMAIN)
    return [reply]


class Cluster:
    """CoreDNS and neardns. The control asks CoreDNS at FIRST, and neardns serves at `listener`."""

    def __init__(self, kind: Dns, setup: Setup, cleanup: contextlib.ExitStack) -> None:
        self.kind, self.listener = kind, setup.listener
        self._setup, self._cleanup = setup, cleanup
        for each in ADDRESSES:
            rig.add_address(each)
        self.outside = cleanup.enter_context(rig.Upstream(OUTSIDE))
        self.api = cleanup.enter_context(KubeApi())
        self.api.add_namespace("default")
        self.api.add_service("kubernetes", "default", "10.96.0.1")

    def start(self, *plugins: str, relayed: bool = False) -> None:
        """Starts CoreDNS, with more lines in its Corefile, and then neardns."""
        relayed = relayed or self.kind is Dns.KUBE_DNS
        if self.kind is Dns.CACHING:
            plugins += ("cache 30",)
        self._start_coredns(BEHIND[0] if relayed else FIRST, plugins)
        if relayed:
            self.relay = Relay(BEHIND[0])
            self._cleanup.callback(self.relay.stop)
        if self.kind is Dns.KUBE_DNS:
            self.relay.pass_on(meddle=deny_empty_names)

        folder = Path("/run/lab")
        folder.mkdir()
        self.neardns = self._cleanup.enter_context(
            start_neardns(self._setup, folder, [OUTSIDE], self._setup.flags))

    def witness(self, name: str) -> str:
        """Returns the witness that keeps neardns's denial of this name fresh, if there is one."""
        shown = self.neardns.ctl("--json", "show", name)
        assert shown.returncode == 0, shown.stderr
        for entry in map(json.loads, shown.stdout.splitlines()):
            if entry.get("name", "").rstrip(".") == name and entry.get("witness"):
                return str(entry["witness"]).rstrip(".")
        return ""

    def look_up(self, client: str, server: str, names: Sequence[Name],
                search: tuple[str, ...] = rig.POD_SEARCH) -> list[Result]:
        """Has a real client in a pod look up all the names at once."""
        rig.use_pod_resolv_conf(search, server)
        program = Program(WALKERS[client]())
        for name in names:
            program.look_up(Lookup(name, Kind.ANY, Demand.AS_CONTROL, 0))
        return program.results()

    def _start_coredns(self, address: str, plugins: Sequence[str]) -> None:
        def knows_the_services() -> bool:
            with contextlib.suppress(ConnectionRefusedError):
                return bool(rig.ask(f"kubernetes.default.svc.{DOMAIN}", server=address).addresses)
            return False

        coredns = rig.Process()
        corefile = write(coredns.folder / "Corefile", COREFILE.format(
            address=address, plugins="\n".join(plugins), api=self.api.url, outside=OUTSIDE))
        coredns.start("coredns", "-quiet", "-conf", corefile, ready=knows_the_services,
                      env={"GOMAXPROCS": "2"})
        self._cleanup.enter_context(coredns)
