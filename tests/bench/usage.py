"""Reads the CPU time and the memory that the kernel has counted."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from plan import CORES
from servers import KERNEL, Server

TICKS_PER_S = os.sysconf("SC_CLK_TCK")


def server_cpu_s(server: Server) -> float:
    """Returns the user and system time of all the server's threads, and of its children that have
    ended."""
    stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2] for pid in server.pids)
    return sum(int(ticks) for stat in stats for ticks in stat.split()[11:15]) / TICKS_PER_S


def node_cpu_s() -> float:
    """Returns the time that any process has spent on the benchmark's cores: user, nice, system, irq
    and softirq."""
    rows = {row[0]: row[1:] for row in map(str.split, Path("/proc/stat").read_text().splitlines())}
    return sum(int(rows[f"cpu{core}"][i]) for core in CORES for i in (0, 1, 2, 5, 6)) / TICKS_PER_S


def memory_bytes(server: Server) -> int:
    """Returns the server's resident memory, plus the memory of its BPF maps and programs. Resident
    memory includes the pages of a cache file that are in use."""
    process = Path(f"/proc/{server.popen.pid}")
    descriptors = process.glob("fdinfo/*") if server.kind == KERNEL else ()
    return _total("Rss", [process / "smaps_rollup"]) * 1024 + _total("memlock", descriptors)


def _total(field: str, files: Iterable[Path]) -> int:
    return sum(int(number) for file in files
               for number in re.findall(rf"^{field}:\s+(\d+)", file.read_text(), re.MULTILINE))
