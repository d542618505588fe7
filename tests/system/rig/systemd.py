"""A stand-in for what a service sees of systemd: the notify socket and the descriptor store."""

from __future__ import annotations

import contextlib
import os
import socket
import sys
import threading
from pathlib import Path
from typing import Iterator

# Runs in the service's process: fetches the stored descriptors, puts them at 3 and up, and execs.
LAUNCH = """
import fcntl, os, socket, sys
with socket.socket(socket.AF_UNIX) as manager:
    manager.connect(sys.argv[1])
    received = socket.recv_fds(manager, 1, 250)[1]
fds = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 500) for fd in received]
os.closerange(3, 500)
for n, fd in enumerate(fds):
    os.set_blocking(os.dup2(fd, 3 + n), True)
if fds:
    os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS=str(len(fds)))
os.execv(sys.argv[2], sys.argv[2:])
"""


class Systemd:
    """To use it, start a service with `env` and `via`, and then call pass_descriptors()."""

    def __init__(self, folder: Path = Path("/run")) -> None:
        self.env = {"NOTIFY_SOCKET": str(folder / "notify")}
        self.via = [sys.executable, "-Ic", LAUNCH, str(folder / "launch")]
        self.said: list[str] = []
        self._store: list[tuple[str, int]] = []
        self._caught_up = threading.Semaphore(0)
        self._reading = threading.Lock()

        self._notify = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._notify.bind(self.env["NOTIFY_SOCKET"])
        os.chmod(self.env["NOTIFY_SOCKET"], 0o777)  # as systemd does: a service need not be root
        self._launch = socket.socket(socket.AF_UNIX)
        self._launch.bind(self.via[-1])
        self._launch.listen()
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    def stored(self, name: str) -> int:
        """Counts the stored descriptors with this name, once all messages so far have been read."""
        self._catch_up()
        return sum(stored == name for stored, _ in self._store)

    def pass_descriptors(self) -> None:
        self._catch_up()
        with self._launch.accept()[0] as service:
            socket.send_fds(service, [b"."], [fd for _, fd in self._store])

    @contextlib.contextmanager
    def hung(self) -> Iterator[None]:
        """Acts as a hung systemd during the block: its queue is full, and it reads nothing."""
        with self._reading, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as other:
            other.settimeout(0.2)
            other.connect(self.env["NOTIFY_SOCKET"])
            with contextlib.suppress(TimeoutError):
                while True:
                    other.send(b"STATUS=busy")
            yield

    def _catch_up(self) -> None:
        self._notify.sendto(b"MARK", self.env["NOTIFY_SOCKET"])
        self._caught_up.acquire()

    def _listen(self) -> None:
        while True:
            message, fds, _, _ = socket.recv_fds(self._notify, 4096, 250)
            with self._reading:
                lines = message.decode().split("\n")
            if lines == [""]:
                return
            if lines == ["MARK"]:
                self._caught_up.release()
                continue

            name = dict(line.split("=", 1) for line in lines if line).get("FDNAME", "stored")
            if "FDSTOREREMOVE=1" in lines:
                fds += [fd for stored, fd in self._store if stored == name]
                self._store = [kept for kept in self._store if kept[0] != name]
            if "FDSTORE=1" in lines:
                self._store += [(name, fd) for fd in fds]
            else:
                for fd in fds:
                    os.close(fd)
            self.said += lines

    def __enter__(self) -> Systemd:
        return self

    def __exit__(self, *error: object) -> None:
        self._notify.sendto(b"", self.env["NOTIFY_SOCKET"])
        self._thread.join()
        self._notify.close()
        self._launch.close()
        for _, fd in self._store:
            os.close(fd)
