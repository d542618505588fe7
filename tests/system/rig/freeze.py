"""Stops a daemon's event loop and leaves its other threads running, which no signal can do."""

import contextlib
import ctypes
import os
from pathlib import Path
from typing import Iterator

from .daemon import Daemon
from .process import wait_for

PTRACE_DETACH = 17
PTRACE_SEIZE = 0x4206
PTRACE_INTERRUPT = 0x4207


@contextlib.contextmanager
def frozen_loop(daemon: Daemon) -> Iterator[None]:
    pid = daemon.popen.pid
    wait_for(lambda: _stop_if_idle(pid), "the loop to be idle")
    try:
        yield
    finally:
        _ptrace(PTRACE_DETACH, pid)


def _stop_if_idle(pid: int) -> bool:
    """Stops the thread only if it is in epoll. Elsewhere it might hold a lock, such as malloc's,
    that the other threads need."""
    _ptrace(PTRACE_SEIZE, pid)
    _ptrace(PTRACE_INTERRUPT, pid)
    os.waitpid(pid, 0)
    first_argument = int(Path(f"/proc/{pid}/syscall").read_text().split()[1], 16)
    with contextlib.suppress(FileNotFoundError):
        if os.readlink(f"/proc/{pid}/fd/{first_argument}") == "anon_inode:[eventpoll]":
            return True
    _ptrace(PTRACE_DETACH, pid)
    return False


def _ptrace(request: int, pid: int) -> None:
    if ctypes.CDLL(None, use_errno=True).ptrace(request, pid, None, None) != 0:
        code = ctypes.get_errno()
        raise OSError(code, f"ptrace: {os.strerror(code)}")
