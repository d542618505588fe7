"""Runs the real clients. Each starts a lookup at once, however many it already has under way."""

import atexit
import enum
import functools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import rig
from rig import programs
from rig.process import find, run
from rig.stubs import COMPILERS

HERE = Path(__file__).resolve().parent

# glibc, the most patient client, gives a silent server 10 s for each name that it tries.
LONGEST_LOOKUP_S = 90


class Kind(enum.Enum):
    ANY = "any"  # A and AAAA, as most programs ask.
    IPV4 = "ipv4"
    REVERSE = "reverse"


class Demand(enum.Enum):
    """What a lookup must achieve through neardns. No lookup may end at another host."""

    NOTHING = enum.auto()  # It races with a fault, so it may fail in either run.
    AS_CONTROL = enum.auto()  # It must succeed if it does without neardns.
    SUCCESS = enum.auto()  # It must succeed whatever the control does.
    NO_WAIT = enum.auto()  # It must succeed, and about as soon as the control does.
    FAST_FAILURE = enum.auto()  # It cannot succeed, and must not hold its thread for long.


@dataclass(frozen=True)
class Name:
    full: str
    right: frozenset[str]  # The right result, which is empty if there is none.
    short: str = ""  # What a client with a search list is given in place of the full name.


@dataclass(frozen=True)
class Lookup:
    name: Name
    kind: Kind
    demand: Demand
    at_s: float


@dataclass(frozen=True)
class Result:
    lookup: Lookup
    took_s: float
    found: frozenset[str] = frozenset()
    error: str = ""

    @property
    def is_right(self) -> bool:
        return bool(self.found) and self.found == self.lookup.name.right


class Client:
    def look_up(self, lookup: Lookup) -> None:
        raise NotImplementedError

    def results(self) -> list[Result]:
        """Waits for every lookup to end. The results are in the order of the calls to look_up."""
        raise NotImplementedError

    def stop(self) -> None:
        raise NotImplementedError


class Program(Client):
    """Runs look_up.c, or another program that speaks its protocol."""

    def __init__(self, *command: str | Path, searches: bool = True) -> None:
        self._searches = searches
        self._lookups: list[Lookup] = []
        # Node's default pool runs two lookups at a time, and would start the others late.
        self._process = subprocess.Popen(
            [find("setpriv"), "--pdeathsig=KILL", *command], stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, text=True, env={**os.environ, "UV_THREADPOOL_SIZE": "128"})
        assert self._process.stdout and self._process.stdout.readline() == "ready\n", command

    def look_up(self, lookup: Lookup) -> None:
        name = self._searches and lookup.name.short or lookup.name.full
        print(len(self._lookups), lookup.kind.value, name, file=self._process.stdin, flush=True)
        self._lookups.append(lookup)

    def results(self) -> list[Result]:
        results = {}
        for line in self._process.communicate(timeout=LONGEST_LOOKUP_S)[0].splitlines():
            number, took_s, text = line.split(maxsplit=2)
            lookup = self._lookups[int(number)]
            results[int(number)] = (Result(lookup, float(took_s), error=text[1:]) if text[0] == "!"
                                    else Result(lookup, float(took_s), frozenset(text.split())))
        return [results[number] for number in range(len(self._lookups))]

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()


class HAProxy(Client):
    """Starts an HAProxy for each lookup, which fills a backend from A or SRV records over UDP."""

    PATIENCE_S = 6
    CONFIG = """\
global
    nbthread 1
    maxconn 10
    stats socket {folder}/socket
resolvers dns
    parse-resolv-conf
    accepted_payload_size 8192
backend pool
    timeout connect 1s
    timeout server 1s
    server-template member 100 {name} resolvers dns resolve-prefer ipv4 init-addr none
frontend unused
    timeout client 1s
    bind {folder}/frontend
"""

    def __init__(self) -> None:
        self._started: list[tuple[Lookup, rig.Process, float]] = []

    def look_up(self, lookup: Lookup) -> None:
        process = rig.Process()
        name = lookup.name.full if lookup.name.full.startswith("_") else f"{lookup.name.full}:80"
        config = process.folder / "haproxy.cfg"
        config.write_text(self.CONFIG.format(folder=process.folder, name=name))
        process.start("haproxy", "-db", "-f", config, ready=(process.folder / "socket").exists)
        self._started.append((lookup, process, time.monotonic()))

    def results(self) -> list[Result]:
        return [self._await_members(*started) for started in self._started]

    def stop(self) -> None:
        for _, process, _ in self._started:
            process.stop()

    def _await_members(self, lookup: Lookup, process: rig.Process, began_s: float) -> Result:
        while True:
            time.sleep(0.1)
            found, took_s = self._members(process), time.monotonic() - began_s
            if found == lookup.name.right or took_s > self.PATIENCE_S:
                return Result(lookup, took_s, found, "" if found else "no backend has an address")

    @staticmethod
    def _members(process: rig.Process) -> frozenset[str]:
        with socket.socket(socket.AF_UNIX) as control:
            control.connect(str(process.folder / "socket"))
            control.sendall(b"show servers state pool\n")
            rows = [line.split() for line in control.makefile()]
        return frozenset(row[4] for row in rows if row[1:2] == ["pool"]) - {"-", "0.0.0.0"}


def compiled(libc: str) -> Path:
    return programs.build(COMPILERS[libc], str(HERE / "look_up.c"), "-pthread")


def compiled_with_ares() -> Path:
    # Some linkers would drop a library that is named before the source.
    return programs.build("gcc", str(HERE / "look_up_ares.c"), "-Wl,--no-as-needed", "-lcares")


@functools.cache
def compiled_with_go() -> Path:
    folder = tempfile.mkdtemp(prefix="neardns-")
    atexit.register(shutil.rmtree, folder)
    run("env", "CGO_ENABLED=0", "go", "build", "-o", folder, HERE / "look_up.go")
    return Path(folder, "look_up")


CLIENTS: dict[str, Callable[[], Client]] = {
    "glibc": lambda: Program(compiled("glibc")),
    "musl": lambda: Program(compiled("musl")),
    "node-lookup": lambda: Program("node", HERE / "look_up.js", "lookup"),
    "node-resolve": lambda: Program("node", HERE / "look_up.js", "resolve", searches=False),
    "haproxy": HAProxy,
}

# The resolvers whose search walks are checked, and what builds the program for each.
WALKERS: dict[str, Callable[[], Path]] = {
    "glibc": lambda: compiled("glibc"),
    "musl": lambda: compiled("musl"),
    "go": compiled_with_go,
    "c-ares": compiled_with_ares,
}
