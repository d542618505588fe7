"""Runs NSD, so that tests also meet an upstream that is independent of this project."""

from .client import Connection, query
from .process import Process

CONFIG = """\
server:
    ip-address: {address}
    username: ""
    chroot: ""
    zonesdir: "{folder}"
    xfrdir: "{folder}"
    pidfile: ""
    database: ""
    xfrdfile: ""
    zonelistfile: "{folder}/zone.list"
    rrl-ratelimit: 0
remote-control:
    control-enable: no
zone:
    name: "."
    zonefile: "root.zone"
"""


class Nsd(Process):
    """Serves the records, each "NAME. TTL TYPE DATA", as the root zone: no other name exists."""

    def __init__(self, *records: str, address: str = "127.0.0.11",
                 negative_ttl_s: int = 30) -> None:
        super().__init__()
        self.address = address
        soa = f". {negative_ttl_s} SOA ns.test. admin.test. 1 60 60 60 {negative_ttl_s}"
        (self.folder / "root.zone").write_text("\n".join([soa, ". 60 NS ns.test.", *records, ""]))
        config = self.folder / "nsd.conf"
        config.write_text(CONFIG.format(address=address, folder=self.folder))
        self.start("nsd", "-d", "-c", config, ready=self._answers)

    def _answers(self) -> bool:
        try:
            with Connection(self.address) as connection:
                return connection.exchange(query(".", "SOA")).rcode == "NOERROR"
        except OSError:
            return False
