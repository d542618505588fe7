"""Certificates, Unbound as a TLS server, and a relay that sees what crosses the wire."""

from __future__ import annotations

import asyncio
import contextlib
import socket
import threading
import time
from pathlib import Path

from .process import PATIENCE_S, Process, run

NAME = "dns.test"

CONFIG = """\
server:
    interface: {address}@853
    tls-service-pem: "{certificate}"
    tls-service-key: "{certificate}"
    tcp-idle-timeout: {idle_ms}
    do-udp: no
    username: ""
    chroot: ""
    directory: "{folder}"
    pidfile: ""
    use-syslog: no
    module-config: iterator
    local-zone: "." static
    local-zone: "test." redirect
    local-data: "test. 300 A {answer}"
    local-zone: "big.test." static
"""

NEW_KEY = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc")


class Authority:
    def __init__(self, folder: Path) -> None:
        self.certificate, self._key = folder / "ca.pem", folder / "ca.key"
        self._folder = folder
        run("openssl", "req", "-x509", *NEW_KEY, "-subj", f"/CN={folder.name}",
            "-keyout", self._key, "-out", self.certificate)

    def issue(self, subject: str = f"DNS:{NAME}", days: int = 1) -> Path:
        """Returns a file with a certificate and its key. With 0 days it has expired.

        The subject goes in subjectAltName. One of the form CN=NAME goes in the CN alone.
        """
        key, request, issued = (self._folder / f"{subject}{days}.{kind}"
                                for kind in ("key", "csr", "pem"))
        naming = (("-subj", f"/{subject}") if subject.startswith("CN=")
                  else ("-subj", "/O=test", "-addext", f"subjectAltName={subject}"))
        run("openssl", "req", "-new", *NEW_KEY, *naming, "-keyout", key, "-out", request)
        signed = run("openssl", "x509", "-req", "-in", request, "-copy_extensions", "copy",
                     "-CA", self.certificate, "-CAkey", self._key, "-days", str(days)).stdout
        issued.write_text(signed + key.read_text())
        if days == 0:
            time.sleep(1)  # newer OpenSSL refuses a date in the past
        return issued


class Unbound(Process):
    """Unbound, serving only TLS. Each name under test. has the address `answer`, except the
    names in `big`."""

    def __init__(self, certificate: Path, address: str = "127.0.0.12", answer: str = "192.0.2.1",
                 idle_ms: int = 30000, big: tuple[str, ...] = ()) -> None:
        super().__init__()
        self.address = address
        config = self.folder / "unbound.conf"
        config.write_text(
            CONFIG.format(address=address, certificate=certificate, folder=self.folder,
                          answer=answer, idle_ms=idle_ms)
            + "".join(f"    local-data: 'big.test. 300 {record}'\n" for record in big))
        self.start("unbound", "-d", "-c", config, ready=lambda: "start of service" in self.log)


class Relay:
    """Relays connections on port 853 to a server, with a delay of delay_s in each direction."""

    def __init__(self, server: str, address: str = "127.0.0.13", delay_s: float = 0) -> None:
        self.address, self._server, self._delay_s = address, server, delay_s
        self.sent: list[bytearray] = []  # towards the server, on each connection
        self.open = 0
        self._listener = socket.create_server((address, 853))
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._loop.run_until_complete,
                                        args=[self._serve()], daemon=True)
        self._thread.start()

    def __enter__(self) -> Relay:
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join(PATIENCE_S)
        self._loop.close()

    async def _serve(self) -> None:
        server = await asyncio.start_server(self._relay, sock=self._listener)
        await self._stopping.wait()
        server.close()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        sent = bytearray()
        self.sent.append(sent)
        self.open += 1
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(writer):
            far_reader, far_writer = await asyncio.open_connection(self._server, 853)
            with contextlib.closing(far_writer):
                await asyncio.gather(self._copy(reader, far_writer, sent),
                                     self._copy(far_reader, writer, bytearray()))
        self.open -= 1

    async def _copy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter,
                    seen: bytearray) -> None:
        with contextlib.suppress(OSError):
            while data := await reader.read(65536):
                seen += data
                self._loop.call_later(self._delay_s, writer.write, data)
        await asyncio.sleep(self._delay_s)
        writer.close()
