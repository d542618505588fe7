"""The stub resolvers that applications use. They find their server in /etc/resolv.conf."""

from . import programs
from .namespace import write_resolv_conf
from .process import run

POD_SEARCH = ("default.svc.cluster.local", "svc.cluster.local", "cluster.local")

COMPILERS = {"glibc": "gcc", "musl": "musl-gcc"}


def use_pod_resolv_conf(search: tuple[str, ...] = POD_SEARCH,
                        nameserver: str = "127.0.0.1") -> None:
    """Writes the resolv.conf that a kubelet gives to a pod."""
    write_resolv_conf(f"nameserver {nameserver}", f"search {' '.join(search)}", "options ndots:5")


def getaddrinfo(name: str, libc: str = "glibc", times: int = 1) -> set[str]:
    """Looks the name up `times` times, which must all give the same result.

    Returns the addresses, or an error such as {"EAI_NONAME"}."""
    program = programs.build(COMPILERS[libc], "getaddrinfo.c")
    results = [set(line.split()) for line in run(program, name, str(times)).stdout.splitlines()]
    assert results == results[:1] * times, f"lookups of {name} disagree: {results}"
    return results[0]


def node(method: str, name: str) -> set[str]:
    """Calls dns.lookup or dns.resolve4. Returns the addresses, or an error such as
    {"ENOTFOUND"}."""
    return set(run("node", programs.SOURCES / "lookup.js", method, name).stdout.split())


def dig(*args: str) -> str:
    """Returns what dig prints, whatever the user has in ~/.digrc."""
    return run("dig", "-r", *args).stdout
