"""The records of a scripted upstream, and the replies that it builds from them."""

import dns.flags
import dns.message
import dns.name
import dns.rcode
import dns.rdatatype
import dns.rrset
from dns.rdatatype import CNAME, RRSIG


def parse_record(text: str) -> dns.rrset.RRset:
    """Reads "NAME TTL TYPE DATA"."""
    name, ttl, rdtype, data = text.split(None, 3)
    return dns.rrset.from_text_list(dns.name.from_text(name), int(ttl), "IN", rdtype, [data],
                                    origin=dns.name.root, relativize=False)


class Records:
    def __init__(self) -> None:
        self._by_name: dict[dns.name.Name, list[dns.rrset.RRset]] = {}
        self.set_soa(ttl_s=30, minimum_s=30)

    def add(self, *texts: str) -> None:
        """Adds records, each "NAME TTL TYPE DATA". They are served in this order."""
        for record in map(parse_record, texts):
            self._by_name.setdefault(record.name, []).append(record)

    def replace(self, *texts: str) -> None:
        """Makes these the only records of their names, in one step."""
        changed = Records()
        changed.add(*texts)
        self._by_name.update(changed._by_name)

    def remove(self, name: str) -> None:
        del self._by_name[dns.name.from_text(name)]

    def set_soa(self, ttl_s: int, minimum_s: int) -> None:
        """Sets the SOA that goes with negative answers."""
        self._soa = parse_record(f". {ttl_s} SOA ns.test. admin.test. 1 60 60 60 {minimum_s}")

    def answer(self, query: dns.message.Message) -> dns.message.Message:
        reply = dns.message.make_response(query, recursion_available=True)
        name, rdtype = query.question[0].name, query.question[0].rdtype
        signed = query.ednsflags & dns.flags.DO
        if signed:
            reply.want_dnssec()

        while rdtype != CNAME and (alias := self._select(name, CNAME)):
            reply.answer += alias
            name = alias[0][0].target
        found = self._select(name, rdtype)
        reply.answer += found
        if signed:
            reply.answer += [record for record in self._select(name, RRSIG)
                             if record[0].type_covered == rdtype]
        if not found:
            reply.authority.append(self._soa)
        if name not in self._by_name:
            reply.set_rcode(dns.rcode.NXDOMAIN)
        return reply

    def _select(self, name: dns.name.Name, rdtype: int) -> list[dns.rrset.RRset]:
        return [record for record in self._by_name.get(name, []) if record.rdtype == rdtype]
