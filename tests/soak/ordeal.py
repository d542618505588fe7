"""Runs a daemon with two upstreams, and causes the soak's faults, reloads, flushes and
hand-overs."""

import contextlib
import itertools
import signal
import time
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import rig
from rig import control, footprint, web
from judge import AFTERMATH_MS, Judge, Pulse
from node import DAEMON_FLAGS, HTTP_ENDPOINT, PodNode
from truth import CLUSTER_DOMAIN, HOT_ZONE, Server

FOLDER = Path("/run/soak")
FAULT_S = 5
CALM_S = 4
REFILL_S = 3

# Each fault says how many of the upstreams fail, and in what way.
FAULTS: list[tuple[int, dict[str, Any]]] = [
    (2, {"silent": True}),
    (2, {"loss": 0.2}),
    (2, {"rcode": "SERVFAIL"}),
    (1, {"silent": True}),
    (2, {"delay_s": 0.6}),
    (1, {"rcode": "REFUSED"}),
    (2, {"truncate": True, "reset": 3}),
]


class Sample(NamedTuple):
    memory_kib: int
    descriptors: int


class Ordeal:
    def __init__(self, stack: contextlib.ExitStack, judge: Judge) -> None:
        self.done: Counter[str] = Counter()
        self.lives: list[list[Sample]] = []  # for each daemon, one sample a second
        self._stack, self._judge = stack, judge
        self.saved_queries = 0  # the queries that witnesses saved, summed over all daemons
        self.node = PodNode(stack)
        self._servers = [Server("127.0.0.10"), Server("127.0.0.11")]
        for server in self._servers:
            stack.enter_context(server)
            server.watch(Pulse(judge).beat)
        self._faults = itertools.cycle(FAULTS)
        FOLDER.mkdir()
        self._write_settings()
        self.daemon = self._start(wait=True)

    def rest(self, seconds: float) -> None:
        for _ in range(round(seconds)):
            time.sleep(1)
            self.lives[-1].append(Sample(footprint.anonymous_bytes(self.daemon) // 1024,
                                         footprint.descriptors(self.daemon)))
            assert web.get("/metrics", HTTP_ENDPOINT).status == 200
        for server in self._servers:
            server.forget()

    def fault(self) -> None:
        """Causes the next fault in FAULTS, reloads the daemon during the fault, and waits until the
        upstreams work again."""
        count, how = next(self._faults)
        with self._judge.trouble(how.get("rcode")):
            for server in self._servers[:count]:
                server.fault(**how)
            self.rest(1)
            self.reload()
            self.rest(FAULT_S - 1)
            for server in self._servers:
                server.heal()
        self.rest(AFTERMATH_MS / 1000 + CALM_S)
        self.done["faults"] += 1

    def reload(self) -> None:
        self.done["reloads"] += 1
        self._write_settings()
        if self.done["reloads"] % 3:
            control.lines(self.daemon, "reload")
        else:
            self.daemon.popen.send_signal(signal.SIGHUP)

    def flush(self) -> None:
        with self._judge.flush(), control.request(self.daemon, "flush", zone=HOT_ZONE) as answer:
            assert next(answer)["flushed"] > 0
        self.rest(REFILL_S)
        self.done["flushes"] += 1

    def hand_over(self) -> None:
        self.note_saved_queries()
        old, self.daemon = self.daemon, self._start(wait=False)
        old.await_log("the new daemon has taken over")
        old.stop()
        self.rest(1)
        self.done["hand-overs"] += 1

    def note_saved_queries(self) -> None:
        """Adds the daemon's count of saved queries to the total. Call this once for each daemon, at
        the end of its life."""
        self.saved_queries += self.daemon.stats()["saved_queries"]

    def _write_settings(self) -> None:
        """Writes the settings, in which a zone is added and removed by turns. The cache and the
        history are small, so that they fill up."""
        zone = 'zone "other.test" { upstream = {"127.0.0.11"} }\n' * (self.done["reloads"] % 2)
        (FOLDER / "new").write_text(f"""cache-size = 128K
            history-size = 256K
            zone "{CLUSTER_DOMAIN}" {{ kubernetes = true }}
            {zone}""")
        (FOLDER / "new").rename(FOLDER / "conf")

    def _start(self, wait: bool) -> rig.Daemon:
        self.lives.append([])
        return self._stack.enter_context(rig.Daemon(
            *(f"--upstream={server.endpoint}" for server in self._servers),
            *DAEMON_FLAGS, f"--config={FOLDER}/conf", f"--state-dir={FOLDER}/state",
            control=FOLDER / "control", wait=wait))
