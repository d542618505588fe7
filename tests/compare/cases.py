"""The cases with faults. Each plans what goes wrong and what the clients look up meanwhile.

Times are in seconds from the start of the run."""

import signal
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import dns.flags
import dns.message
import dns.rcode
import dns.rdatatype
import dns.reversename
from dns.message import Message

from clients import Demand, Kind, Name
from faults import Meddling
from lab import Lab, address
from setups import BEHIND, FIRST, OUTSIDE, SECOND

Plan = Callable[[Lab], None]

STUBS = ("glibc", "musl", "node-lookup", "node-resolve")
PODS = ("daemonset", "sidecar")

# CoreDNS waits 2 s for its forwarder, so a name that took all of that would fail in any run.
SLOW_S = 1.8


@dataclass(frozen=True)
class Case:
    plan: Plan
    setups: tuple[str, ...] = ("host",)
    clients: tuple[str, ...] = STUBS


def warm_up(lab: Lab) -> None:
    """Plans lookups for the first half second, so that each client has found the server healthy."""
    lab.new_names(0, 0.5, 8)


def no_loss_in_pods(lab: Lab) -> Demand:
    return Demand.SUCCESS if lab.setup.config else Demand.AS_CONTROL


def empty_reply(query: Message, rcode: dns.rcode.Rcode, flags: str = "QR RD RA") -> Message:
    """Returns a reply without records, and without OPT."""
    reply = dns.message.make_response(query)
    reply.use_edns(False)
    reply.flags = dns.flags.from_text(flags)
    reply.set_rcode(rcode)
    return reply


def healthy(lab: Lab) -> None:
    lab.start_server()
    for client in lab.clients:
        for name in lab.own_name(), lab.outside_name():
            lab.look_up(0, name, client, demand=Demand.SUCCESS)
            lab.look_up(1, name, client, demand=Demand.SUCCESS)


def slow_reverse_lookups(lab: Lab) -> None:
    lab.start_server()
    lab.outside.fault(delay_s=SLOW_S)
    for second in range(8):
        peer, host = f"198.18.0.{second + 1}", f"peer-{second}.vendor.example"
        lab.outside.add(f"{dns.reversename.from_address(peer)} 30 PTR {host}.")
        lab.look_up(second, Name(peer, frozenset([host])), lab.clients[0], kind=Kind.REVERSE)
    lab.new_names(0, 8, 50, demand=Demand.NO_WAIT)


def slow_names_in_one_zone(lab: Lab) -> None:
    lab.start_server()
    for second in range(8):
        name = lab.outside_name(lab.stub_domain)
        lab.outside.fault(name.full, delay_s=SLOW_S)
        lab.look_up(second, name, lab.clients[0])
    lab.new_names(0, 8, 50, demand=Demand.NO_WAIT)


def one_replica_refuses(lab: Lab) -> None:
    """The dead replica gets the first flow, so that a long-lived TCP connection meets it too."""
    for replica in BEHIND[1:]:
        lab.start_server(replica)
    lab.firewall.balance(*BEHIND)
    lab.new_names(0, 6, 20, demand=no_loss_in_pods(lab))


def outside_is_silent(lab: Lab) -> None:
    """Some lookups hang, and then nothing is asked for so long that the server could seem dead."""
    lab.start_server()
    lab.outside.fault(silent=True)
    warm_up(lab)
    # With the final dot there is no search walk, whose denials would show the server to be alive.
    lab.look_up(1, Name("api.vendor.example.", frozenset()), lab.clients[0])
    if lab.setup.config:
        # A node sends this reverse lookup to the cluster's DNS, wherever it sends other outside
        # names.
        lab.look_up(1, Name("198.18.0.1", frozenset()), lab.clients[0], kind=Kind.REVERSE)
    lab.new_names(6.5, 5, 20, demand=no_loss_in_pods(lab))


def router_sends_a_name_back(lab: Lab) -> None:
    lab.start_server(forwarder=lab.setup.listener)
    lab.flags += ["--upstream", OUTSIDE, "--forward", f"example={FIRST}"]
    warm_up(lab)
    lab.look_up(1, Name("printer.mistyped.example", frozenset()), lab.clients[0])
    lab.new_names(3, 8, 5)


def port_closes_briefly(lab: Lab) -> None:
    lab.start_server()
    warm_up(lab)
    lab.at(1, partial(lab.firewall.block, "reject"))
    lab.new_names(1, 0.04, 100, demand=Demand.NOTHING)
    lab.at(1.05, lab.firewall.unblock)
    lab.new_names(1.06, 2, 20)


def server_restarts(lab: Lab) -> None:
    server = lab.start_server()
    warm_up(lab)
    lab.at(1, server.stop)
    lab.new_names(1, 0.2, 20, demand=Demand.NOTHING)
    lab.at(1.3, lab.start_server)
    lab.new_names(1.3, 2, 20)


def silent_for_a_second(lab: Lab) -> None:
    lab.start_server()
    lab.at(1, partial(lab.firewall.block, "drop"))
    lab.at(2, lab.firewall.unblock)
    lab.new_names(0, 4, 20)


def server_pauses(lab: Lab) -> None:
    server = lab.start_server()
    for at_s in 1, 4, 7:
        lab.at(at_s, partial(server.popen.send_signal, signal.SIGSTOP))
        lab.at(at_s + 0.6, partial(server.popen.send_signal, signal.SIGCONT))
    lab.new_names(0, 9, 20)


def one_name_is_slow(lab: Lab) -> None:
    relay = lab.start_relayed_server()
    warm_up(lab)
    for client in lab.clients:
        name = lab.own_name()
        relay.pass_on(name.full, delay_s=2.5)
        lab.look_up(1, name, client)


def one_name_is_unanswered(lab: Lab) -> None:
    """The lookup cannot succeed, and must not end at the same name under the next suffix."""
    relay = lab.start_relayed_server()
    warm_up(lab)
    for client in lab.clients:
        name = lab.own_name()
        relay.fault(name.full, silent=True)
        lab.look_up(1, name, client)


def only_aaaa_is_answered(lab: Lab) -> None:
    """A name's A queries are lost until just before glibc's second try. It has no AAAA record."""
    relay = lab.start_relayed_server()
    warm_up(lab)
    for client in lab.clients:
        name = lab.own_name()
        relay.pass_on(name.full, meddle=lambda query, reply: (
            [] if query.question[0].rdtype == dns.rdatatype.A else [reply]))
        lab.look_up(1, name, client)
        lab.at(5.7, partial(relay.pass_on, name.full))


def first_server_is_slow(lab: Lab) -> None:
    """Only the first server knows the names, as with a VPN."""
    relay = lab.start_relayed_server()
    lab.start_server(SECOND, empty=True)
    lab.nameservers.append(SECOND)
    warm_up(lab)
    for client in lab.clients:
        for at_s, delay_s in (1, 0.6), (2, 1.5), (4, 2.5):
            name = lab.own_name()
            relay.pass_on(name.full, delay_s=delay_s)
            lab.look_up(at_s, name, client)


def first_server_fails_once(lab: Lab) -> None:
    """Only the first server knows the names. It fails one query for each while they are in use."""
    relay = lab.start_relayed_server(ttl_s=3)
    lab.start_server(SECOND, empty=True)
    lab.nameservers.append(SECOND)

    def fail_once(name: str, query: Message, _: bytes) -> list[Message | bytes]:
        relay.pass_on(name)
        return [empty_reply(query, dns.rcode.SERVFAIL)]

    for client in lab.clients:
        name = lab.own_name()
        lab.at(1.1, partial(relay.pass_on, name.full, meddle=partial(fail_once, name.full)))
        for step in range(24):
            lab.look_up(step / 4, name, client, kind=Kind.IPV4)


def first_server_is_lame(lab: Lab) -> None:
    """The first server gives an empty NOERROR with neither AA nor RA."""
    relay = lab.start_relayed_server()
    relay.pass_on(meddle=lambda query, _: [empty_reply(query, dns.rcode.NOERROR, "QR RD")])
    lab.start_server(SECOND)
    lab.nameservers.append(SECOND)
    lab.new_names(0, 2, 8)


def rate_limit(lab: Lab) -> None:
    lab.start_server()
    lab.firewall.block("limit rate over 20/second burst 5 packets drop")
    lab.new_names(0, 1, 36)


def without_edns(to_edns: Meddling, lab: Lab) -> None:
    lab.start_relayed_server().pass_on(
        meddle=lambda query, reply: to_edns(query, reply) if query.edns >= 0 else [reply])
    lab.new_names(0, 3, 4)


def cut_opt(_: Message, wire: bytes) -> list[Message | bytes]:
    """Removes the reply's OPT record, but leaves it counted in the header."""
    reply = dns.message.from_wire(wire)
    reply.use_edns(False)
    cut = reply.to_wire()
    return [cut[:11] + bytes([cut[11] + 1]) + cut[12:]]


def many_addresses(lab: Lab) -> None:
    pool = Name(f"pool.{lab.zone}", frozenset(address(4, number) for number in range(80)))
    lab.records += [(pool.full, "A", member) for member in pool.right]
    lab.start_server()
    for client in lab.clients:
        lab.look_up(0, pool, client)


def many_srv_records(lab: Lab) -> None:
    members = [lab.own_name() for _ in range(40)]
    pool = Name(f"_http._tcp.pool.{lab.zone}", frozenset().union(*(m.right for m in members)))
    lab.records += [(pool.full, "SRV", f"0 1 80 {member.full}.") for member in members]
    lab.start_server()
    lab.look_up(0, pool)


def far_server_changes_a_record(lab: Lab) -> None:
    lab.start_relayed_server().pass_on(delay_s=0.6)
    warm_up(lab)
    for number, client in enumerate(lab.clients):
        name, moved = lab.outside_name(ttl_s=3), address(4, number)
        lab.look_up(1, name, client)
        lab.at(7, partial(lab.outside.replace, f"{name.full}. 3 A {moved}"))
        lab.look_up(10.5, replace(name, right=frozenset([moved])), client)


def alias_into_a_forwarded_zone(lab: Lab) -> None:
    """The public servers give the target a public address, and its own server a private one."""
    lab.start_server()
    lab.flags += ["--upstream", OUTSIDE, "--forward", f"{lab.zone}={FIRST}"]
    warm_up(lab)
    for client in lab.clients:
        target, alias = lab.own_name(), f"{client}.vendor.example"
        lab.outside.add(f"{alias}. 30 CNAME {target.full}.", f"{target.full}. 30 A 203.0.113.1")
        lab.look_up(1, Name(alias, target.right), client, demand=Demand.SUCCESS)


def alias_out_of_a_forwarded_zone(lab: Lab) -> None:
    """dnsmasq and Unbound give the CNAME record alone."""
    lab.flags += ["--upstream", OUTSIDE, "--forward", f"{lab.zone}={FIRST}"]
    warm_up(lab)
    for client in lab.clients:
        target, alias = lab.outside_name(), f"{client}.{lab.zone}"
        lab.records.append((alias, "CNAME", f"{target.full}."))
        lab.look_up(1, Name(alias, target.right), client, demand=Demand.SUCCESS)
    lab.start_server()


def short_ttls_seldom_asked(lab: Lab) -> None:
    lab.start_server(ttl_s=2)
    for number in range(60):
        name = lab.own_name()
        for at_s in 0, 0.5, 8, 8.5, 16, 16.5, 24, 24.5:
            lab.look_up(at_s + number / 30, name, lab.clients[number % len(lab.clients)],
                        kind=Kind.IPV4)


def long_outage(lab: Lab) -> None:
    lab.start_server()
    warm_up(lab)
    lab.at(1, partial(lab.firewall.block, "drop"))
    lab.new_names(1, 10, 20)
    lab.new_names(11, 5, 20, demand=Demand.FAST_FAILURE)


# The longest cases come first, so that the parallel jobs finish at about the same time.
CASES = {
    # musl is left out: it does not accept an error as an answer, and waits its full 5 s anyway.
    "long-outage": Case(long_outage, ("host", *PODS), ("glibc",)),
    "short-ttls-seldom-asked": Case(short_ttls_seldom_asked),
    "outside-is-silent": Case(outside_is_silent, ("host", *PODS)),
    "router-sends-a-name-back": Case(router_sends_a_name_back),
    "one-name-is-unanswered": Case(one_name_is_unanswered, ("host", *PODS)),
    "far-server-changes-a-record": Case(far_server_changes_a_record),
    "slow-reverse-lookups": Case(slow_reverse_lookups, PODS),
    "server-pauses": Case(server_pauses),
    "slow-names-in-one-zone": Case(slow_names_in_one_zone,
                                   ("host-tcp", *PODS, "sidecar-tcp", "sidecar-tls")),
    "edns-is-dropped": Case(partial(without_edns, lambda *_: [])),
    "one-replica-refuses": Case(one_replica_refuses, ("host", *PODS)),
    "only-aaaa-is-answered": Case(only_aaaa_is_answered),
    "silent-for-a-second": Case(silent_for_a_second),
    "first-server-is-slow": Case(first_server_is_slow),
    "first-server-fails-once": Case(first_server_fails_once),
    "rate-limit": Case(rate_limit),
    "one-name-is-slow": Case(one_name_is_slow, ("host", *PODS)),
    "port-closes-briefly": Case(port_closes_briefly),
    "server-restarts": Case(server_restarts, ("host", *PODS)),
    "edns-gets-notimp": Case(partial(
        without_edns, lambda query, _: [empty_reply(query, dns.rcode.NOTIMP)])),
    "edns-gets-nxdomain": Case(partial(
        without_edns, lambda query, _: [empty_reply(query, dns.rcode.NXDOMAIN)])),
    "edns-reply-lacks-its-opt": Case(partial(without_edns, cut_opt)),
    "first-server-is-lame": Case(first_server_is_lame),
    "many-addresses": Case(many_addresses, ("host", *PODS), (*STUBS, "haproxy")),
    "many-srv-records": Case(many_srv_records, ("host", *PODS), ("haproxy",)),
    "alias-into-a-forwarded-zone": Case(alias_into_a_forwarded_zone),
    "alias-out-of-a-forwarded-zone": Case(alias_out_of_a_forwarded_zone),
    "healthy": Case(healthy, ("host", *PODS), (*STUBS, "haproxy")),
}
