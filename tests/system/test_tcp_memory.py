"""TCP clients that never read use bounded memory, in the kernel too, and harm no other client."""

import contextlib
import os
import socket

import pytest

from rig import Connection, ask, footprint, query
from rig.client import frame


@pytest.mark.parametrize("queries, window, half_close",
                         [(4000, 65536, False), (4000, 4096, False), (3, 65536, True)])
@pytest.mark.usefixtures("many_descriptors")
def test_clients_that_never_read_take_bounded_memory(start_daemon, upstream, machine, queries,
                                                     window, half_close):
    # AddressSanitizer would otherwise hold on to what was freed.
    asan = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1"
    daemon = start_daemon("--upstream", upstream.endpoint, env={"ASAN_OPTIONS": asan})
    client = machine.enter_context(Connection(tcp=True))
    upstream.add("big.test. 300 TXT " + " ".join(['"' + "x" * 250 + '"'] * 240))
    big = frame(query("big.test", "TXT"))
    size = len(ask("big.test", "TXT", tcp=True).wire)
    idle_bytes, socket_bytes = footprint.peak_bytes(daemon), 0

    # This client reads, but is always far behind.
    client.socket.sendall(big * 300)
    for _ in range(20):
        assert [len(client.receive_wire()) for _ in range(15)] == [size] * 15
        for _ in range(49):
            deaf = machine.enter_context(socket.socket())
            deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, window)
            deaf.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)
            deaf.connect(("127.0.0.1", 53))
            with contextlib.suppress(OSError):  # it may have been closed already
                deaf.send(big * queries, socket.MSG_DONTWAIT)
                if half_close:
                    deaf.shutdown(socket.SHUT_WR)
        assert len(ask("big.test", "TXT", tcp=True).wire) == size
        socket_bytes = max(socket_bytes, footprint.tcp_bytes(53))

    grown_bytes = footprint.peak_bytes(daemon) - idle_bytes
    print(f"the sockets took {socket_bytes >> 20} MiB, and the process {grown_bytes >> 20} MiB")
    assert 1 << 20 < socket_bytes < 32 << 20
    assert socket_bytes + grown_bytes < 64 << 20
