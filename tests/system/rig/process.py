"""Finds, runs and waits for other programs."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Callable, Mapping, TypeVar

# How long to wait for something that should be immediate. Only a failing test waits this long.
PATIENCE_S = 20.0

T = TypeVar("T")
P = TypeVar("P", bound="Process")


def wait_for(condition: Callable[[], T], what: str, timeout_s: float = PATIENCE_S) -> T:
    """Polls until the condition returns something true, and returns that."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s} s for {what}")
        time.sleep(0.02)
    return result


def find(program: str) -> str:
    """Searches PATH, then the sbin folders that an ordinary user's PATH lacks."""
    path = shutil.which(program) or shutil.which(program, path="/usr/sbin:/sbin")
    if not path:
        raise FileNotFoundError(f"{program} is not installed; ./dev deps installs it")
    return path


def run(program: str | Path, *args: str | Path,
        check: bool = True) -> subprocess.CompletedProcess[str]:
    """Runs a program to its end and captures what it prints."""
    done = subprocess.run([find(str(program)), *args], stdin=subprocess.DEVNULL,
                          capture_output=True, text=True, timeout=3 * PATIENCE_S)
    if check and done.returncode != 0:
        raise AssertionError(f"{done.args} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


class Process:
    """A server in the background, with a log and a folder that last until it is stopped."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="neardns-"))
        self.stopped = False
        self._log = ""

    def start(self, program: str | Path, *args: str | Path, ready: Callable[[], object],
              env: Mapping[str, str] | None = None) -> None:
        """Returns once ready() is true. If that never happens, fails with the log."""
        self.name = Path(program).name
        # If the rig itself is killed, the kernel ends the server too.
        command = [find("setpriv"), "--pdeathsig=KILL", find(str(program)), *args]
        with open(self.folder / "log", "w") as log:
            self.popen = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log,
                                          stderr=log, env={**os.environ, **(env or {})})
        try:
            wait_for(lambda: not self.running or ready(), f"{self.name} to start")
            assert self.running, f"{self.name} exited {self.popen.returncode}"
        except (AssertionError, TimeoutError) as error:
            Process.stop(self)
            raise AssertionError(f"{error}:\n{self.log}") from None

    @property
    def running(self) -> bool:
        return self.popen.poll() is None

    @property
    def log(self) -> str:
        if not self.stopped:
            self._log = (self.folder / "log").read_text(errors="replace")
        return self._log

    def stop(self) -> None:
        """Sends SIGTERM, then SIGKILL if it must. May be called again."""
        self.popen.terminate()
        try:
            self.popen.wait(PATIENCE_S)
        except subprocess.TimeoutExpired:
            self.popen.kill()
            self.popen.wait()
        self._log = self.log
        self.stopped = True
        shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self: P) -> P:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
