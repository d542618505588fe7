"""Fixtures that give each test its own sandbox, where neardnsd serves on port 53 of loopback."""

import contextlib
import os
import resource
from pathlib import Path
from typing import Any, Callable, Iterator

import pytest

pytest.register_assert_rewrite("rig")

import rig  # noqa: E402
from rig import kernel  # noqa: E402


def pytest_configure() -> None:
    # Enter the namespaces now, while this process has only one thread. Parallel workers inherit its
    # user namespace.
    rig.unshare()


@pytest.fixture(autouse=True)
def machine() -> Iterator[contextlib.ExitStack]:
    """The test's sandbox. Servers are entered on the stack, and stopped when the test ends."""
    with rig.sandbox(), contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def start_upstream(machine: contextlib.ExitStack) -> Callable[..., rig.Upstream]:
    return lambda *args: machine.enter_context(rig.Upstream(*args))


@pytest.fixture
def start_daemon(machine: contextlib.ExitStack) -> Callable[..., rig.Daemon]:
    def start(*args: str | Path, **options: Any) -> rig.Daemon:
        daemon = rig.Daemon(*args, **options)
        machine.callback(lambda: print(daemon.log))  # pytest shows this if the test fails
        return machine.enter_context(daemon)
    return start


@pytest.fixture
def upstream(start_upstream: Callable[..., rig.Upstream]) -> rig.Upstream:
    """A scripted upstream that knows a.test."""
    server = start_upstream()
    server.add("a.test. 300 A 192.0.2.1")
    return server


@pytest.fixture
def daemon(start_daemon: Callable[..., rig.Daemon], upstream: rig.Upstream) -> rig.Daemon:
    """neardnsd with its defaults, in front of the scripted upstream."""
    return start_daemon("--upstream", upstream.endpoint)


@pytest.fixture
def kernel_cache(monkeypatch: pytest.MonkeyPatch) -> None:
    """Marks a test of the kernel cache itself, and skips it where BPF is not permitted."""
    if os.environ.get("NEARDNS_EMULATED"):
        pytest.skip("qemu-user does not pass on bpf()")
    if not kernel.is_permitted():
        pytest.skip("loading a BPF program needs root outside any user namespace")
    monkeypatch.delenv("NEARDNS_KERNEL_CACHE", raising=False)


@pytest.fixture
def many_descriptors() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@pytest.fixture(params=[False, True], ids=["udp", "tcp"])
def tcp(request: pytest.FixtureRequest) -> bool:
    """Runs the test once over each transport."""
    return bool(request.param)
