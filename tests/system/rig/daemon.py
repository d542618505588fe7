"""Runs neardnsd and neardnsctl from the build folder that $NEARDNS_BUILD names."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any, Mapping, Sequence

from .process import PATIENCE_S, Process, run, wait_for

BUILD = Path(os.environ.get("NEARDNS_BUILD", "build")).resolve()

SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|WARNING: ThreadSanitizer|runtime error:")


def neardnsd(*args: str | Path) -> CompletedProcess[str]:
    """Runs a neardnsd that is expected to exit by itself."""
    return _run_built("neardnsd", *args)


def neardnsctl(*args: str | Path) -> CompletedProcess[str]:
    return _run_built("neardnsctl", *args)


def _run_built(program: str, *args: str | Path) -> CompletedProcess[str]:
    done = run(BUILD / program, *args, check=False)
    assert not SANITIZER_REPORT.search(done.stderr), done.stderr
    return done


class Daemon(Process):
    """A running neardnsd. It has its own control socket unless `control` is given.

    The constructor waits until the daemon serves, unless wait=False. `via` is a command that
    execs the daemon, such as setpriv. If `env` or the test's environment has
    NEARDNS_KERNEL_CACHE=off, the daemon is started with the kernel cache turned off."""

    def __init__(self, *args: str | Path, control: Path | None = None,
                 env: Mapping[str, str] | None = None, wait: bool = True,
                 via: Sequence[str | Path] = (), build: Path = BUILD) -> None:
        super().__init__()
        self.control = control or self.folder / "control"
        if {**os.environ, **(env or {})}.get("NEARDNS_KERNEL_CACHE") == "off":
            args = ("--kernel-cache=off", *args)
        self.start(*via, build / "neardnsd", "--control", self.control, *args, env=env,
                   ready=lambda: not wait or self._answers())

    def _answers(self) -> bool:
        return self.control.exists() and self.ctl("stats").returncode == 0

    def await_log(self, text: str, times: int = 1) -> None:
        wait_for(lambda: self.log.count(text) >= times, f"neardnsd to log '{text}'")

    def await_exit(self) -> int:
        """Waits for a daemon that is meant to exit by itself, and returns its exit status."""
        status = self.popen.wait(PATIENCE_S)
        Process.stop(self)
        assert not SANITIZER_REPORT.search(self.log), self.log
        return status

    def kill(self) -> None:
        """Sends SIGKILL, and waits until the process has gone."""
        assert self.running, f"neardnsd exited before SIGKILL:\n{self.log}"
        self.popen.kill()
        self.await_exit()

    def ctl(self, *args: str) -> CompletedProcess[str]:
        return neardnsctl("--control", self.control, *args)

    def stats(self) -> dict[str, Any]:
        done = self.ctl("stats", "--json")
        assert done.returncode == 0, done.stderr
        return dict(json.loads(done.stdout))

    def stop(self) -> None:
        """Sends SIGTERM. Fails if the daemon had already exited, or does not exit cleanly."""
        if self.stopped:
            return
        lasted = self.running
        super().stop()
        assert not SANITIZER_REPORT.search(self.log), self.log
        assert self.popen.returncode == 0, f"neardnsd exited {self.popen.returncode}:\n{self.log}"
        assert lasted, f"neardnsd exited before SIGTERM:\n{self.log}"
