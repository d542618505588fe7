"""The cases for search walks. Each asks a cluster's DNS both directly and through neardns."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import rig
from rig.upstream import Asked

from clients import WALKERS, Name, Result
from cluster import DOMAIN, Cluster, Dns
from lab import address
from new_names import new_names
from setups import FIRST
from verdict import Row, outcome

CLOUD_SEARCH = (*rig.POD_SEARCH, "zone-b.c.project.internal", "c.project.internal",
                "cloud.internal")
ROUND_TRIP_S = 0.2
# A little more than twice the lifetime of a denial that has no witness.
LONG_S = 11


def outside_hosts(cluster: Cluster, domain: str, count: int) -> list[Name]:
    names = [Name(f"site-{number}.{domain}", frozenset([address(3, number)]))
             for number in range(count)]
    cluster.outside.add(*(f"{name.full}. 30 A {min(name.right)}" for name in names))
    return names


def repeat(look_up: Callable[[], list[Result]], for_s: float) -> list[Result]:
    results, until_s = [], time.monotonic() + for_s
    while time.monotonic() < until_s:
        results += look_up()
        time.sleep(1)
    return results


def same_results(title: str, control: list[Result], cached: list[Result]) -> Row:
    """Compares the results. `cached` may hold several rounds of the control's lookups."""
    assert all(result.found == result.lookup.name.right for result in control), control
    expected = {result.lookup.name: (result.found, result.error) for result in control}
    different = [result for result in cached
                 if (result.found, result.error) != expected[result.lookup.name]]
    return Row(title, f"{len(control)} right", f"{len(cached) - len(different)}/{len(cached)} same",
               f"{len(different)} other results" if different else "",
               tuple(f"{result.lookup.name.full}: {outcome(result)}" for result in different))


def rewritten_name(cluster: Cluster, client: str) -> Iterator[Row]:
    """A rewrite rule makes a name exist below a witness."""
    witness = f"example.default.svc.{DOMAIN}"
    cluster.api.add_service("gateway", "default", "10.96.7.7")
    cluster.start(f"rewrite name exact login.vendor.{witness} gateway.default.svc.{DOMAIN}")
    hosts = outside_hosts(cluster, "vendor.example", 3)
    cluster.outside.add("login.vendor.example. 30 A 192.0.2.1")  # Where a wrong denial leads.
    names = [Name("login.vendor.example", frozenset(["10.96.7.7"])), *hosts]
    look_up = partial(cluster.look_up, client, cluster.listener)

    repeat(partial(look_up, hosts), 7)
    found = cluster.witness(f"{hosts[0].full}.default.svc.{DOMAIN}")
    yield Row("witness", "", "vouches" if found else "none",
              "" if found == witness else f"{witness} should vouch")
    first, later = look_up(names[:1]), repeat(partial(look_up, names), LONG_S)
    control = cluster.look_up(client, FIRST, names)
    yield same_results("first-try", control[:1], first)
    yield same_results("later", control, later)


def nothing_leaks(cluster: Cluster, client: str) -> Iterator[Row]:
    """No query from neardns may make CoreDNS look up an ExternalName's target outside the
    cluster, unless the client's own queries would."""
    api = cluster.api
    # This Service has the name of the witness for the hosts in eu.vendor.test. CoreDNS also gives
    # its alias for shorter names.
    api.add_external_name("test", "default", "behind-witness.example")
    # The walk for db-0.db ends at its first step, so its second step must not be guessed.
    api.add_service("db", "default")
    api.add_pod("db-0", "db", "default", "10.244.7.7")
    api.add_namespace("db")
    api.add_external_name("db-0", "db", "behind-step.example")
    # A client asks for db-1.db.default.svc in full, so there is no second step to guess.
    api.add_external_name("db-1", "db", "behind-full-name.example")
    # The walk for managed.db does reach its second step, so this target may go outside.
    api.add_external_name("managed", "db", "wanted.example")
    cluster.outside.add(*(f"{label}.example. 30 A 192.0.2.1" for label in
                          ("behind-witness", "behind-step", "behind-full-name", "wanted")))
    cluster.start()
    hosts = [*outside_hosts(cluster, "vendor.example", 3),
             *outside_hosts(cluster, "eu.vendor.test", 3)]
    others = [Name("db-0.db", frozenset(["10.244.7.7"])),
              Name(f"db-1.db.default.svc.{DOMAIN}.", frozenset()),
              Name("managed.db", frozenset(["192.0.2.1"]))]
    look_up = partial(cluster.look_up, client, search=CLOUD_SEARCH)

    # neardns goes first, so that CoreDNS's cache hides no query. The lookups of the hosts teach
    # neardns the search list.
    cached = repeat(partial(look_up, cluster.listener, hosts), 3)
    cached += repeat(partial(look_up, cluster.listener, hosts + others), LONG_S)
    sent = {query.name for query in cluster.outside.asked()}
    cluster.outside.forget()
    control = look_up(FIRST, hosts + others)
    wanted = {query.name for query in cluster.outside.asked()}

    yield same_results(client, control, cached)
    yield Row("outside", f"{len(wanted)} names", f"{len(sent)} names",
              f"leaked {', '.join(sorted(sent - wanted))}" if sent - wanted else "")


def steps(cluster: Cluster, hosts: Sequence[Name]) -> list[Asked]:
    """The queries that the cluster's DNS has had for these hosts below the cluster's domain."""
    names = {f"{host.full}.{suffix}" for host in hosts for suffix in rig.POD_SEARCH}
    return [query for query in cluster.relay.asked() if query.name in names]


def round_trips(queries: Sequence[Asked]) -> int:
    """Counts round trips. A query begins a new round trip if it came late enough to have waited
    for the previous reply."""
    first_s = {(query.name, query.rdtype): query.at_s for query in reversed(queries)}
    count, began_s = 0, float("-inf")
    for at_s in sorted(first_s.values()):
        if at_s >= began_s + ROUND_TRIP_S:
            count, began_s = count + 1, at_s
    return count


def walk(search: tuple[str, ...], cluster: Cluster, client: str) -> Iterator[Row]:
    """A client gets the same results, and its walks cost the cluster's DNS little."""
    cluster.api.add_service("web", "default", "10.96.7.1")
    cluster.api.add_namespace("shop")
    cluster.api.add_service("cart", "shop", "10.96.7.2")
    cluster.outside.add("vm.c.project.internal. 30 A 10.128.0.2")
    cluster.start(relayed=True)
    cluster.relay.pass_on(delay_s=ROUND_TRIP_S)
    *hosts, new_for_control, new = outside_hosts(cluster, "vendor.example", 7)
    names = [*hosts, Name("web", frozenset(["10.96.7.1"])),
             *(Name(f"cart.shop{rest}", frozenset(["10.96.7.2"]))
               for rest in ("", ".svc", f".svc.{DOMAIN}")),
             Name("vm", frozenset(["10.128.0.2"] if search == CLOUD_SEARCH else [])),
             Name("missing.vendor.example", frozenset())]
    direct = partial(cluster.look_up, client, FIRST, search=search)
    through = partial(cluster.look_up, client, cluster.listener, search=search)

    control = direct(names)
    each_time = len(steps(cluster, hosts))
    cached = repeat(partial(through, names), 8)
    cluster.relay.forget()
    saved_before = cluster.neardns.stats()["saved_queries"]
    cached += repeat(partial(through, names), LONG_S)
    repeated = len(steps(cluster, hosts))
    saved = cluster.neardns.stats()["saved_queries"] - saved_before
    yield Row(f"{client} again", f"{each_time} steps a round", f"{repeated}, {saved} saved",
              "only witnesses should be asked" if repeated else "" if saved else "none saved")

    control += direct([new_for_control])
    cached += through([new])
    before, after = (round_trips(steps(cluster, [host])) for host in (new_for_control, new))
    yield Row(f"{client} new host", f"{before} round trips", f"{after} round trips",
              "" if after == 1 else "one should do")
    yield same_results(client, control + direct([new]), cached)


@dataclass(frozen=True)
class Walk:
    play: Callable[[Cluster, str], Iterator[Row]]
    servers: tuple[Dns, ...]
    clients: tuple[str, ...] = ("glibc",)


WALKS = {
    "new-names": Walk(new_names, tuple(Dns), clients=("",)),
    "rewritten-name": Walk(rewritten_name, (Dns.PLAIN, Dns.CACHING)),
    "nothing-leaks": Walk(nothing_leaks, (Dns.PLAIN,)),
    "usual-search": Walk(partial(walk, rig.POD_SEARCH), (Dns.PLAIN,), tuple(WALKERS)),
    "cloud-search": Walk(partial(walk, CLOUD_SEARCH), (Dns.CACHING,), tuple(WALKERS)),
}
