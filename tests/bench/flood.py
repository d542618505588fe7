"""Floods neardnsd with distinct and damaged queries, and checks its memory and its hits.

The answers change size from wave to wave, because holes that small entries leave in the heap are
of no use to large ones. Exits 1 if a bound is broken.
"""

import argparse
import json
import random
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "system"))

import rig  # noqa: E402
from rig import footprint  # noqa: E402
from rig.daemon import BUILD  # noqa: E402
from rig.load import Flood  # noqa: E402

import upstream  # noqa: E402
from load import FILL_TIMEOUT_S, FIRST_LARGE_HOST  # noqa: E402

MIB = 2**20
HISTORY_MIB = 8  # the default history-size
CONSTANT_MIB = 24  # the program, its libraries and its buffers
KERNEL_ALLOWANCE_MIB = 12
HIT_P99_MS = 5
HOT_NAME = "h00000000.bench.example"
POPULAR = 25_000  # more names than the kernel cache holds


def ask_hosts(first: int, names: int) -> None:
    """Asks once for each of `names` hosts, starting at host `first`, and checks the answers."""
    totals = subprocess.check_output([
        str(BUILD / "tests/bench/bench-load"), f"--first={first}", f"--names={names}", "--fill",
        "--sleep", f"--seconds={FILL_TIMEOUT_S}", "127.0.0.1"])
    assert json.loads(totals)["right"] == names, totals


def ask_damaged(count: int) -> None:
    """Sends damaged queries. Some are still valid, and add denials of many sizes to the cache."""
    chance = random.Random(0)
    intact = [rig.query(".".join(["x" * length] * labels) + ".test", payload=1232)
              for length in range(4, 60, 5) for labels in range(1, 5)]

    def damaged() -> bytes:
        wire = bytearray(chance.choice(intact))
        for _ in range(chance.randint(1, 4)):
            wire[chance.randrange(len(wire))] = chance.randrange(256)
        return bytes(wire[:chance.randrange(len(wire))] if chance.random() < 0.2 else wire)

    sender = Flood()
    with sender:
        sender.send_all(damaged() for _ in range(count))


def send_waves() -> None:
    for _ in range(3):
        ask_hosts(1, POPULAR)
    ask_hosts(100_000, 500_000)
    ask_hosts(FIRST_LARGE_HOST, 200_000)
    with ThreadPoolExecutor() as pool:
        waves = [pool.submit(ask_hosts, 1_000_000, 200_000),
                 pool.submit(ask_hosts, FIRST_LARGE_HOST + 200_000, 100_000)]
        ask_damaged(250_000)
    for wave in waves:
        wave.result()


def flood(cache_mib: int, kernel_cache: str) -> bool:
    with (rig.sandbox(), upstream.run(BUILD) as mock,
          rig.Daemon(f"--upstream={upstream.ADDRESS}", f"--cache-size={cache_mib}M",
                     f"--kernel-cache={kernel_cache}") as daemon,
          rig.Connection() as client, ProcessPoolExecutor(1) as pool):
        mock.set(ttl=3600)
        hot = rig.query(HOT_NAME)
        client.exchange(hot)
        client.exchange(hot)

        waits_ms, bpf_bytes = [], 0
        waves = pool.submit(send_waves)
        while not waves.done():
            began_s = time.monotonic()
            client.send(hot)
            reply = client.receive_wire()
            waits_ms.append((time.monotonic() - began_s) * 1000)
            assert reply.endswith(bytes([10, 0, 0, 0])), reply
            if len(waits_ms) % 100 == 1:
                bpf_bytes = max(bpf_bytes, footprint.bpf_bytes(daemon))
            time.sleep(0.002)
        waves.result()
        over_mib = footprint.peak_bytes(daemon) / MIB - cache_mib - HISTORY_MIB
        stats = daemon.stats()

    waits_ms.sort()
    median_ms, p99_ms = (waits_ms[len(waits_ms) * percent // 100] for percent in (50, 99))
    holds = (over_mib <= CONSTANT_MIB and bpf_bytes <= KERNEL_ALLOWANCE_MIB * MIB
             and p99_ms <= HIT_P99_MS)
    print(f"--kernel-cache {kernel_cache}: {'ok' if holds else 'FAILED'}\n"
          f"  queries      {stats['queries']:,}, with {stats['misses']:,} misses\n"
          f"  peak memory  {cache_mib} + {HISTORY_MIB} + {over_mib:.1f} MiB "
          f"(at most + {CONSTANT_MIB})\n"
          f"  BPF maps     {bpf_bytes / MIB:.1f} MiB (at most {KERNEL_ALLOWANCE_MIB})\n"
          f"  hits         median {median_ms:.2f} ms, p99 {p99_ms:.2f} ms (at most {HIT_P99_MS}), "
          f"longest {waits_ms[-1]:.1f} ms, of {len(waits_ms):,}", flush=True)
    return holds


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev flood", description=__doc__)
    parser.add_argument("--cache-size", type=int, default=32, metavar="MIB")
    parser.add_argument("--kernel-cache", choices=["off", "auto"], help="default: both in turn")
    args = parser.parse_args()
    modes = [args.kernel_cache] if args.kernel_cache else ["off", "auto"]
    sys.exit(0 if all([flood(args.cache_size, mode) for mode in modes]) else 1)


if __name__ == "__main__":
    main()
