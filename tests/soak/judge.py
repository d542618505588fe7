"""Checks each answer against the rules in docs/faults.md, given what the soak has done to the
daemon and its upstreams."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import dns.edns

import rig
from truth import Name, now_ms

AFTERMATH_MS = 6000  # after a fault: a pause of up to 4 s, and then the next fetch
COUNTDOWN_MS = 1200  # how long an entry may be served past its expiry, with TTL 1
TRANSIT_MS = 300     # how long an answer takes to reach the cache, when all is well
LATEST_MS = 5000     # how long it can take during a fault
WAIT_MS = 4500       # a query can wait this long, so a fault that begins later can affect it
STALL_MS = 200
STALE_CODES = (3, 19)


@dataclass(frozen=True)
class Question:
    name: Name
    edns: bool
    sent_ms: int


@dataclass
class Trouble:
    """A period in which the upstreams could not be relied on."""

    began_ms: int
    ended_ms: float = math.inf
    rcode: str | None = None  # the error that the upstreams gave, if any


class Judge:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.breaches: list[str] = []
        self.longest_wait_ms = 0  # for a name in use
        self._troubles: list[Trouble] = []
        self._flushes: list[tuple[int, float]] = [(0, 0)]  # when each flush began and ended
        self._answered: Counter[Name] = Counter()  # answers for each hot name since the last flush
        self._seen_fresh_ms: dict[Name, int] = {}

    @contextlib.contextmanager
    def trouble(self, rcode: str | None) -> Iterator[None]:
        self._troubles.append(trouble := Trouble(now_ms(), rcode=rcode))
        yield
        trouble.ended_ms = now_ms()

    def note_stall(self, began_ms: int) -> None:
        self.counts["stalls"] += 1
        self._troubles.append(Trouble(began_ms, now_ms()))

    @contextlib.contextmanager
    def flush(self) -> Iterator[None]:
        began_ms = now_ms()
        self._flushes.append((began_ms, math.inf))
        self._answered.clear()
        yield
        self._flushes[-1] = began_ms, now_ms()

    def breach(self, kind: str, what: str) -> None:
        self.counts[kind] += 1
        self.breaches.append(f"at {now_ms() / 1000:.1f} s: {what}")

    def hear(self, question: Question, reply: rig.Reply) -> None:
        self.counts["answers"] += 1
        if question.name.is_hot:
            self.longest_wait_ms = max(self.longest_wait_ms, now_ms() - question.sent_ms)
        if flaw := self._find_flaw(question, reply):
            self.breach("wrong", f"{flaw}: {question}\n{reply}")

    def _find_flaw(self, question: Question, reply: rig.Reply) -> str | None:
        name = question.name
        if reply.message.question[0].name.to_text(omit_final_dot=True) != name.text:
            return "the answer to another question"
        if reply.rcode in ("SERVFAIL", "REFUSED"):
            self.counts["failures"] += 1
            given = {trouble.rcode for trouble in self._troubles_at(question.sent_ms)}
            if reply.rcode == "SERVFAIL" and "SERVFAIL" not in given:
                return "a SERVFAIL that no upstream gave"
            return None if self._may_fail(question) else "a needless failure"
        if not reply.addresses and not reply.message.authority:
            return "no records"

        version = name.version_in(reply)
        if (version > now_ms() or version % name.version_ms
                or sorted(reply.addresses) != sorted(name.addresses(version))
                or reply.rcode != ("NOERROR" if name.exists(version) else "NXDOMAIN")):
            return "wrong data"
        if reply.ttl > name.ttl_s:
            return "a raised TTL"
        if name.is_hot and question.sent_ms > self._flushes[-1][1]:
            self._answered[name] += 1
        return self._find_staleness(question, reply, version + name.version_ms)

    def _find_staleness(self, question: Question, reply: rig.Reply, replaced_ms: int) -> str | None:
        """Returns what is wrong with the age of the reply's data, or None if the rules allow that
        age. The upstream stopped giving out this data at `replaced_ms`."""
        name = question.name
        stored_ms = replaced_ms + (LATEST_MS if self._is_troubled(replaced_ms) else TRANSIT_MS)
        if name.is_hot and any(stored_ms < began_ms and ended_ms < question.sent_ms
                               for began_ms, ended_ms in self._flushes[-2:]):
            return "flushed data"

        expiry_ms = stored_ms + name.ttl_s * 1000
        marked = any(isinstance(option, dns.edns.EDEOption) and option.code in STALE_CODES
                     for option in reply.message.options)
        left_ms = reply.ttl * 1000 if reply.ttl > 1 else -COUNTDOWN_MS
        if not marked and question.sent_ms + left_ms <= expiry_ms:
            if name.is_hot:
                self._seen_fresh_ms[name] = question.sent_ms
            return None

        self.counts["stale"] += 1
        if question.edns and not marked:
            return "stale data that is not marked"
        if not self._is_troubled(question.sent_ms):
            return "stale data while all is well"
        if expiry_ms + COUNTDOWN_MS < self._seen_fresh_ms.get(name, 0):
            return "stale data from before the last fresh answer"
        return None

    def _may_fail(self, question: Question) -> bool:
        """Whether the query may get an error. It may during a fault, unless the name has been
        answered twice, which keeps its answer from being evicted."""
        return self._is_troubled(question.sent_ms) and self._answered[question.name] < 2

    def _is_troubled(self, at_ms: int) -> bool:
        return any(self._troubles_at(at_ms))

    def _troubles_at(self, at_ms: int) -> Iterator[Trouble]:
        return (trouble for trouble in reversed(self._troubles)
                if trouble.began_ms - WAIT_MS <= at_ms <= trouble.ended_ms + AFTERMATH_MS)


class Pulse:
    """Tells the judge when a thread of the soak was held up, because to the daemon that looks like
    a silent upstream."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._last_ms = now_ms()

    def beat(self) -> None:
        if now_ms() - self._last_ms > STALL_MS:
            self._judge.note_stall(self._last_ms)
        self._last_ms = now_ms()
