"""Lets a test step the wall clock, or fake a suspend, for chosen processes only."""

import struct
from pathlib import Path

from . import programs


class Clock:
    """Moves the clocks of the processes that were started with `env`."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "clock"
        self._file.touch()
        self._wall_s = self._boot_s = 0
        self._publish()
        self.env = {
            **programs.preload("clock_shim.c"),
            "CLOCK_SHIM_FILE": str(self._file),
            # The kernel cache would read the real clock, and so disagree with the daemon.
            "NEARDNS_KERNEL_CACHE": "off",
        }

    def step(self, seconds: int) -> None:
        """Sets the wall clock forward or back, as NTP or an operator would."""
        self._wall_s += seconds
        self._publish()

    def suspend(self, seconds: int) -> None:
        """Lets time pass on every clock but CLOCK_MONOTONIC."""
        self._boot_s += seconds
        self.step(seconds)

    def _publish(self) -> None:
        # The shim has the file mapped, so it must not be truncated.
        with open(self._file, "r+b") as file:
            file.write(struct.pack("qq", self._wall_s, self._boot_s))
