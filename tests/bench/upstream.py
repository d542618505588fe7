"""Starts and controls bench-upstream, the mock upstream. upstream.c lists its settings."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

ADDRESS = "127.0.1.1"
CLUSTER_ADDRESS = "127.0.1.2"  # The address of the separate upstream for the cluster's names.


class Upstream:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def set(self, **settings: float) -> None:
        for name, value in settings.items():
            self._command(f"{name} {value:f}")

    def queries(self) -> int:
        """Returns how many queries the upstream has been sent so far, including those that it
        lost."""
        return self._command("count")

    def _command(self, line: str) -> int:
        assert self._process.stdin and self._process.stdout
        print(line, file=self._process.stdin, flush=True)
        return int(self._process.stdout.readline())


@contextlib.contextmanager
def run(build: Path, address: str = ADDRESS) -> Iterator[Upstream]:
    with subprocess.Popen([str(build / "tests/bench/bench-upstream"), address],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        upstream = Upstream(process)
        upstream.queries()  # Its first reply shows that it listens.
        yield upstream
