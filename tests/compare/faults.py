"""Puts faults in front of a real server: a firewall that also counts packets, and a relay."""

import json
from collections.abc import Callable

from dns.message import Message

import rig
from rig.process import run

from setups import FIRST, SECOND

# Given a query and the real server's reply, returns the messages to send.
Meddling = Callable[[Message, bytes], list[Message | bytes]]


class Firewall:
    """Counts what is sent to the clients' servers, and can drop, refuse or balance it."""

    def __init__(self) -> None:
        servers = f"ip daddr {{ {FIRST}, {SECOND} }}"
        run("nft", f"""
            table ip lab {{
                counter sent {{ }}
                chain tally {{
                    type filter hook output priority raw
                    {servers} udp dport 53 counter name sent
                    {servers} tcp dport {{ 53, 853 }} tcp flags & psh != 0 counter name sent
                }}
                chain fault {{
                    type filter hook input priority filter
                }}
            }}""")

    def packets(self) -> int:
        """Counts the datagrams sent so far, and the TCP segments that end a write."""
        listing = json.loads(run("nft", "--json", "list counter ip lab sent").stdout)
        return int(listing["nftables"][-1]["counter"]["packets"])

    def block(self, action: str) -> None:
        """Applies the rest of an nftables rule, such as "drop", to queries for the first server."""
        run("nft", f"add rule ip lab fault ip daddr {FIRST} meta l4proto {{ tcp, udp }} "
                   f"th dport {{ 53, 853 }} {action}")

    def unblock(self) -> None:
        run("nft", "flush chain ip lab fault")

    def balance(self, *members: str) -> None:
        """Translates each new flow to the next member, as a Kubernetes Service may."""
        turns = ", ".join(f"{turn}: {member}" for turn, member in enumerate(members))
        run("nft", f"""
            table ip lab {{
                chain balance {{
                    type nat hook output priority -100
                    ip daddr {FIRST} dnat to numgen inc mod {len(members)} map {{ {turns} }}
                }}
            }}""")


class Relay(rig.Upstream):
    """Has the first server's address, and passes each query on to a real server."""

    def __init__(self, server: str) -> None:
        super().__init__(FIRST)
        self._server = server
        self.pass_on()

    def pass_on(self, name: str | None = None, delay_s: float = 0,
                meddle: Meddling = lambda _, reply: [reply]) -> None:
        """Sets how the replies for one name are altered. Without a name, sets it for all others."""
        def rewrite(query: Message, _: Message) -> list[Message | bytes]:
            with rig.Connection(self._server) as connection:
                connection.send(query.to_wire())
                return meddle(query, connection.receive_wire())
        self.fault(name, delay_s=delay_s, rewrite=rewrite)
