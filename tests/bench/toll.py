"""Measures what the kernel cache's program costs a loopback packet that is not a query.

Run it as root, with bpftool: NEARDNS_BUILD=build /usr/bin/python3 tests/bench/toll.py
"""

import json
import statistics
import struct
import sys
from pathlib import Path
from socket import IPPROTO_TCP, IPPROTO_UDP

sys.path.append(str(Path(__file__).resolve().parent.parent / "system"))

import rig  # noqa: E402
from rig import kernel  # noqa: E402
from rig.process import run  # noqa: E402

from table import print_table  # noqa: E402

ROUNDS = 9
REPEATS = 200_000
PAYLOAD = struct.pack("!4H", 40000, 8125, 100, 0).ljust(100, b"\0")


def ipv4(protocol: int) -> bytes:
    header = struct.pack("!BxH4xBB2x", 0x45, 20 + len(PAYLOAD), 64, protocol)
    return bytes(12) + b"\x08\x00" + header + bytes([127, 0, 0, 1]) * 2 + PAYLOAD


def ipv6(protocol: int) -> bytes:
    header = struct.pack("!B3xHBB", 0x60, len(PAYLOAD), protocol, 64)
    return bytes(12) + b"\x86\xdd" + header + (1).to_bytes(16, "big") * 2 + PAYLOAD


FRAMES = {
    "TCP, IPv4": ipv4(IPPROTO_TCP),
    "TCP, IPv6": ipv6(IPPROTO_TCP),
    "UDP to another port, IPv4": ipv4(IPPROTO_UDP),
    "UDP to another port, IPv6": ipv6(IPPROTO_UDP),
}


def cost_ns(program_id: str, frame: Path) -> int:
    done = run("bpftool", "--json", "prog", "run", "id", program_id, "data_in", frame,
               "repeat", str(REPEATS))
    return int(json.loads(done.stdout)["duration"])


def main() -> None:
    if not kernel.is_permitted():
        sys.exit("toll: loading a BPF program needs root")

    rows = []
    with rig.sandbox(), rig.Upstream() as upstream, \
            rig.Daemon("--upstream", upstream.endpoint) as daemon:
        kernel.heat(daemon)
        program_id = next(info["prog_id"] for info in kernel.descriptors(daemon)
                          if "prog_type" in info)
        for label, frame in FRAMES.items():
            (path := daemon.folder / "frame").write_bytes(frame)
            costs = [cost_ns(program_id, path) for _ in range(ROUNDS)]
            rows.append([label, str(min(costs)), str(statistics.median(costs))])
    print_table(["packet", "least ns", "median ns"], rows)


if __name__ == "__main__":
    main()
