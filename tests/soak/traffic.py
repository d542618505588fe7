"""Sends steady queries from the host and from pods. Each query is sent only once, and the judge
gets its reply, or is told that there was no reply."""

import random
import select
import threading

import rig
from judge import Judge, Pulse, Question
from truth import HOT_NAMES, WALK_NAMES, name_of, now_ms

NAMES = HOT_NAMES + WALK_NAMES
INTERVAL_MS = 6
NEW_NAME_EVERY = 11
LOST_MS = 5000  # when a stub resolver gives up
UDP_ADDRESSES_MAX = 16


class Traffic:
    def __init__(self, judge: Judge, pods: list[rig.Connection]) -> None:
        self._judge = judge
        self._chance = random.Random(0)
        self._sent = 0
        self._unanswered: dict[tuple[rig.Connection, int], Question] = {}
        self._udp = [rig.Connection(), rig.Connection("::1"), *pods]
        self._tcp = [rig.Connection(tcp=True), rig.Connection("::1", tcp=True)]
        self._brief: set[rig.Connection] = set()

    def run(self, stop: threading.Event) -> None:
        """Sends queries until `stop` is set. Raises an exception if the daemon closes a connection,
        or sends a reply that was not asked for."""
        sent_ms, pulse = now_ms(), Pulse(self._judge)
        while not stop.is_set() or self._unanswered:
            if now_ms() - sent_ms >= INTERVAL_MS and not stop.is_set():
                sent_ms = now_ms()
                self._send()
            clients = {client.socket: client for client in (*self._udp, *self._tcp, *self._brief)}
            pause_ms = max(sent_ms + INTERVAL_MS - now_ms(), 1)
            ready = select.select(list(clients), [], [], pause_ms / 1000)[0]
            pulse.beat()
            for sock in ready:
                self._receive(clients[sock])
            if not ready:
                self._give_up_on_oldest()

    def _send(self) -> None:
        self._sent += 1
        is_new = self._sent % NEW_NAME_EVERY == 0
        name = name_of(f"n{self._sent}.new.test" if is_new else NAMES[self._sent % len(NAMES)])

        draw = self._chance.random()
        if draw < 0.02:
            self._brief.add(client := rig.Connection(tcp=True))
        else:
            over_tcp = draw < 0.15 or name.address_count > UDP_ADDRESSES_MAX
            client = self._chance.choice(self._tcp if over_tcp else self._udp)

        query_id, edns = self._sent % 65536, self._chance.random() < 0.7
        self._unanswered[client, query_id] = Question(name, edns, now_ms())
        client.send(rig.query(name.text, "AAAA", id=query_id, use_edns=edns))

    def _receive(self, client: rig.Connection) -> None:
        reply = client.receive()
        if question := self._unanswered.pop((client, reply.message.id), None):
            self._judge.hear(question, reply)
        else:
            self._judge.breach("wrong", f"a reply that nobody waits for:\n{reply}")
        if client in self._brief:
            self._brief.remove(client)
            client.socket.close()

    def _give_up_on_oldest(self) -> None:
        key = next(iter(self._unanswered), None)
        if key and now_ms() - self._unanswered[key].sent_ms > LOST_MS:
            self._judge.breach("lost", f"no reply to {self._unanswered.pop(key)}")
