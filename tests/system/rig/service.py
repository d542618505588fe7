"""Runs Node programs with the probe from conf/monitoring loaded."""

from pathlib import Path

from . import programs, web
from .process import Process
from .prometheus import MONITORING

WITH_PROBE = ("node", "--require", str(MONITORING / "node-probe.js"))
PORT = 9254


class Service(Process):
    """programs/service.js, with a resolv.conf of its own."""

    def __init__(self, nameserver: str = "127.0.0.1", *files: Path, port: int = PORT) -> None:
        super().__init__()
        self.endpoint = f"127.0.0.1:{port}"
        resolv_conf = self.folder / "resolv.conf"
        resolv_conf.write_text(f"nameserver {nameserver}\n")
        self.start("unshare", "--mount", "sh", "-c",
                   'mount --bind "$0" /etc/resolv.conf && exec "$@"', resolv_conf,
                   *WITH_PROBE, programs.SOURCES / "service.js", *files,
                   env={"NEARDNS_PROBE": self.endpoint, "UV_THREADPOOL_SIZE": "4"},
                   ready=lambda: web.status("/metrics", self.endpoint) == 200)
