"""Makes the allocations of a running daemon fail."""

import contextlib
import mmap
import struct
from pathlib import Path
from typing import Iterator

from . import programs


class Memory:
    """Fails allocations in the processes that were started with `env`."""

    def __init__(self, folder: Path) -> None:
        path = folder / "scarce-memory"
        path.write_bytes(bytes(8))
        with open(path, "r+b") as file:
            self._shared = mmap.mmap(file.fileno(), 0)
        self.env = {**programs.preload("scarce_memory.c"), "SCARCE_MEMORY_FILE": str(path)}

    @property
    def failures(self) -> int:
        return int(struct.unpack_from("I", self._shared, 4)[0])

    @contextlib.contextmanager
    def failing(self, one_in: int) -> Iterator[None]:
        struct.pack_into("I", self._shared, 0, one_in)
        try:
            yield
        finally:
            struct.pack_into("I", self._shared, 0, 0)
