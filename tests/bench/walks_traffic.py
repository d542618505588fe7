"""Generates the lookups that a Kubernetes node's pods make. zone.h describes the names that
exist."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass

DOMAIN = "cluster.local"
TLD_WEIGHTS = {"com": 12, "net": 3, "org": 2, "io": 2, "dev": 1}
FIRST_NEW_HOST = 1_000_000
SERVICES_PER_NAMESPACE_MAX = 10_000


@dataclass(frozen=True)
class Mix:
    title: str
    namespaces: int = 8
    hosts: int = 300
    services: int = 96
    # The next three values are chosen so that NodeLocal DNSCache sends about 200 queries a second
    # to the cluster's DNS.
    # Every namespace calls this many hosts. The other hosts are divided among the namespaces.
    common_hosts: int = 10
    foreign_services: int = 4  # How many Services in other namespaces each namespace calls.
    zipf_exponent: float = 1.2
    new_share: float = 0.02
    rate: int = 150
    ttl_s: int = 30
    delay_ms: float = 20
    countdown: bool = False
    warm_up_s: int = 60
    phase_s: int = 90
    seed: int = 1


@dataclass(frozen=True)
class Callee:
    name: str  # As the application spells it.
    full_name: str
    number: int  # Its address is 10.0.0.0 plus this.


@dataclass(frozen=True)
class Lookup:
    at_s: float
    namespace: int
    callee: Callee
    repeated: bool  # This namespace has looked this name up before.

    @property
    def is_new_host(self) -> bool:
        return self.callee.number >= FIRST_NEW_HOST

    def steps(self) -> list[str]:
        """Returns the names that glibc asks for with ndots:5, up to the name that exists."""
        suffixes = [f".ns{self.namespace:02}.svc.{DOMAIN}", f".svc.{DOMAIN}", f".{DOMAIN}", ""]
        names = [self.callee.name + suffix for suffix in suffixes]
        return names[:names.index(self.callee.full_name) + 1]


def make_host(number: int, chance: random.Random) -> Callee:
    [tld] = chance.choices(list(TLD_WEIGHTS), list(TLD_WEIGHTS.values()))
    vendor = f"vendor{chance.randrange(100)}"
    region = f"region{chance.randrange(4)}"
    parent = chance.choice([tld, f"{vendor}.{tld}", f"{vendor}.{tld}", f"{region}.{vendor}.{tld}"])
    name = f"h{number:08}.{parent}"
    return Callee(name, name, number)


def make_service(mix: Mix, index: int, caller: int, chance: random.Random) -> Callee:
    """Returns a Service as the caller names it. A caller uses the bare name for a Service in its
    own namespace, and one of the two longer forms for any other Service."""
    rank, namespace = divmod(index, mix.namespaces)
    number = namespace * SERVICES_PER_NAMESPACE_MAX + rank
    bare = f"s{number:08}"
    short = f"{bare}.ns{namespace:02}"
    full = f"{short}.svc.{DOMAIN}"
    return Callee(bare if namespace == caller else chance.choice([short, full]), full, number)


def choose_callees(mix: Mix, hosts: list[Callee], namespace: int,
                   chance: random.Random) -> list[Callee]:
    """Returns the hosts and Services that one namespace calls, with the most popular first."""
    own = range(namespace, mix.services, mix.namespaces)
    others = [index for index in range(mix.services) if index not in own]
    foreign = chance.sample(others, min(mix.foreign_services, len(others)))
    callees = [*hosts[:mix.common_hosts], *hosts[mix.common_hosts + namespace::mix.namespaces],
               *(make_service(mix, index, namespace, chance) for index in (*own, *foreign))]
    chance.shuffle(callees)
    return callees


def generate(mix: Mix) -> Iterator[Lookup]:
    """Yields lookups whose times form a Poisson process. The same seed gives the same lookups."""
    chance = random.Random(mix.seed)
    hosts = [make_host(number, chance) for number in range(mix.hosts)]
    callees = [choose_callees(mix, hosts, each, chance) for each in range(mix.namespaces)]
    weights = [list(itertools.accumulate(rank ** -mix.zipf_exponent
                                         for rank in range(1, len(each) + 1))) for each in callees]
    new_numbers = itertools.count(FIRST_NEW_HOST)
    seen = set()
    at_s = 0.0
    while (at_s := at_s + chance.expovariate(mix.rate)) < mix.warm_up_s + mix.phase_s:
        namespace = chance.randrange(mix.namespaces)
        if chance.random() < mix.new_share:
            callee = make_host(next(new_numbers), chance)
        else:
            [callee] = chance.choices(callees[namespace], cum_weights=weights[namespace])
        yield Lookup(at_s, namespace, callee, (namespace, callee) in seen)
        seen.add((namespace, callee))
