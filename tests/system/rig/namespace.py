"""A sandbox for each test, with its own loopback, /etc and /run, and no route to the outside."""

import contextlib
import ctypes
import errno
import os
from pathlib import Path
from typing import Iterator

from .process import run

CLONE_NEWNS = 0x00020000
CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
MS_BIND = 0x1000
MS_REC = 0x4000
MS_PRIVATE = 0x40000
MNT_DETACH = 2

HOST_ETC = Path("/run/host-etc")
THIS_NETWORK = "/proc/thread-self/ns/net"

# The host's files in /etc that the sandbox hides, because they affect how names are resolved or how
# neardnsd is configured.
HIDDEN = {"gai.conf", "host.conf", "hosts", "neardns", "nsswitch.conf", "resolv.conf"}


def unshare() -> None:
    """Moves this thread, and whatever it starts, to new network and mount namespaces.

    Without the privilege for that, the process first becomes root in a user namespace, which
    the kernel allows only while it has a single thread.
    """
    try:
        _libc("unshare", CLONE_NEWNET | CLONE_NEWNS)
    except OSError as error:
        if error.errno != errno.EPERM:
            raise
        uid, gid = os.geteuid(), os.getegid()
        _libc("unshare", CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWNS)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"0 {uid} 1")
        Path("/proc/self/gid_map").write_text(f"0 {gid} 1")
    _mount("none", "/", flags=MS_REC | MS_PRIVATE)


@contextlib.contextmanager
def sandbox() -> Iterator[None]:
    """Enters a fresh sandbox, whose resolv.conf names 127.0.0.1.

    The thread does not return to the host's network afterwards."""
    unshare()
    run("ip", "link", "set", "lo", "up")
    for variable in ("LOCALDOMAIN", "RES_OPTIONS", "NOTIFY_SOCKET"):
        os.environ.pop(variable, None)

    # An empty /run also hides the host's nscd and systemd-resolved.
    emptied = ["/run"]
    # A build with meson's default prefix reads its settings from here.
    if os.path.isdir("/usr/local/etc"):
        emptied.append("/usr/local/etc")
    for folder in emptied:
        _mount("tmpfs", folder, "tmpfs")
    _shadow_etc()
    try:
        yield
    finally:
        for folder in "/etc", *emptied:
            _libc("umount2", folder.encode(), MNT_DETACH)


def move_to_new_network() -> None:
    """Moves this thread to a new network namespace, but keeps its mounts.

    Its existing sockets and child processes stay in the old namespace."""
    _libc("unshare", CLONE_NEWNET)
    run("ip", "link", "set", "lo", "up")


@contextlib.contextmanager
def in_network(path: str) -> Iterator[None]:
    """Keeps this thread in the network namespace at `path` for the block, then brings it back."""
    with open(THIS_NETWORK) as here, open(path) as there:
        _libc("setns", there.fileno(), CLONE_NEWNET)
        try:
            yield
        finally:
            _libc("setns", here.fileno(), CLONE_NEWNET)


def is_real_root() -> bool:
    """Whether this is the host's root. In a user namespace, root can neither load a BPF program
    nor become another user."""
    return Path("/proc/self/uid_map").read_text().split() == ["0", "0", str(2**32 - 1)]


def write_resolv_conf(*lines: str) -> None:
    assert HOST_ETC.exists(), "not in a sandbox"
    Path("/etc/resolv.conf").write_text("".join(f"{line}\n" for line in lines))


def add_address(address: str) -> None:
    """Gives loopback one more address. All of 127.0.0.0/8 and ::1 are there already."""
    assert HOST_ETC.exists(), "not in a sandbox"
    run("ip", "address", "add", address, "dev", "lo", *(["nodad"] if ":" in address else []))


def _shadow_etc() -> None:
    """Replaces /etc with a folder of links to the host's files, so that a test can create and
    rename files there."""
    HOST_ETC.mkdir()
    _mount("/etc", str(HOST_ETC), flags=MS_BIND | MS_REC)
    _mount("tmpfs", "/etc", "tmpfs")
    for entry in HOST_ETC.iterdir():
        if entry.name not in HIDDEN:
            Path("/etc", entry.name).symlink_to(entry.readlink() if entry.is_symlink() else entry)
    Path("/etc/hosts").write_text("")
    Path("/etc/nsswitch.conf").write_text("hosts: dns\n")
    write_resolv_conf("nameserver 127.0.0.1")


def _mount(source: str, target: str, filesystem: str = "", flags: int = 0) -> None:
    _libc("mount", source.encode(), target.encode(), filesystem.encode(),
          ctypes.c_ulong(flags), None)


def _libc(function: str, *args: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*args) != 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{function}: {os.strerror(code)}")
