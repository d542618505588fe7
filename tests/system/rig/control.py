"""Ways to talk to the daemon's control socket, through neardnsctl or directly."""

from __future__ import annotations

import contextlib
import json
import os
import pty
import select
import signal
import socket
import subprocess
import termios
from typing import Any, Iterator

from .daemon import BUILD, Daemon
from .process import PATIENCE_S, wait_for


def lines(daemon: Daemon, *args: str, exits: int = 0) -> list[Any]:
    """Runs neardnsctl --json, checks its exit status, and returns the parsed lines."""
    done = daemon.ctl("--json", f"--timeout={PATIENCE_S:.0f}", *args)
    assert done.returncode == exits, done
    return [json.loads(line) for line in done.stdout.splitlines()]


@contextlib.contextmanager
def request(daemon: Daemon, command: str, **arguments: Any) -> Iterator[Iterator[Any]]:
    """Sends a request, and yields an iterator that reads the answer's lines on demand."""
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(PATIENCE_S)
        client.connect(str(daemon.control))
        client.sendall(json.dumps({"command": command, **arguments}).encode() + b"\n")
        with client.makefile() as answer:
            yield map(json.loads, answer)


@contextlib.contextmanager
def frozen(daemon: Daemon) -> Iterator[None]:
    daemon.popen.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, daemon.popen.pid, os.WSTOPPED)
    try:
        yield
    finally:
        daemon.popen.send_signal(signal.SIGCONT)


class OnTerminal:
    """A neardnsctl in the background, with a terminal of 24 lines."""

    def __init__(self, daemon: Daemon, *args: str, **env: str) -> None:
        self.output = ""
        self._ours, self._its = pty.openpty()
        self.popen = subprocess.Popen(
            [str(BUILD / "neardnsctl"), "--control", str(daemon.control), *args],
            stdin=self._its, stdout=self._its, stderr=self._its,
            env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **env})

    @property
    def echoes(self) -> bool:
        return bool(termios.tcgetattr(self._its)[3] & termios.ECHO)

    def press(self, keys: str) -> None:
        os.write(self._ours, keys.encode())

    def expect(self, text: str) -> None:
        wait_for(lambda: text in self._read(), f"{text!r} on the terminal")

    def wait(self) -> int:
        wait_for(lambda: self._read() and self.popen.poll() is not None, "neardnsctl to exit")
        self._read()
        return self.popen.returncode

    def _read(self) -> str:
        while select.select([self._ours], [], [], 0)[0]:
            self.output += os.read(self._ours, 65536).decode()
        return self.output

    def __enter__(self) -> OnTerminal:
        return self

    def __exit__(self, *_: object) -> None:
        self.popen.kill()
        self.popen.wait()
        os.close(self._ours)
        os.close(self._its)
