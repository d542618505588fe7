"""Measures the memory that a process holds, as the kernel counts it."""

import contextlib
import re
from pathlib import Path

from .process import Process, run


def peak_bytes(process: Process) -> int:
    return _total("VmHWM", _folder(process) / "status") * 1024


def anonymous_bytes(process: Process) -> int:
    """Resident memory without file-backed pages, which the kernel may drop at any time."""
    return _total("RssAnon", _folder(process) / "status") * 1024


def bpf_bytes(process: Process) -> int:
    """The memory of the process's BPF maps and programs, which the resident set leaves out."""
    return _total("memlock", *_folder(process).glob("fdinfo/*"))


def tcp_bytes(port: int) -> int:
    """The bytes queued in the TCP sockets on a local port, including closed sockets."""
    report = run("ss", "--tcp", "--memory", "--numeric", f"sport = :{port}").stdout
    return sum(map(int, re.findall(r"[(,][rw](\d+)", report)))


def descriptors(process: Process) -> int:
    return len(list(_folder(process).glob("fd/*")))


def _folder(process: Process) -> Path:
    return Path(f"/proc/{process.popen.pid}")


def _total(field: str, *files: Path) -> int:
    total = 0
    for file in files:
        with contextlib.suppress(FileNotFoundError):  # a descriptor may be closed meanwhile
            total += sum(map(int, re.findall(rf"^{field}:\s+(\d+)", file.read_text(), re.M)))
    return total
