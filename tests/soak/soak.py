"""Runs neardnsd through faults, reloads, flushes and hand-overs, and checks every answer.

The clients are on the host and in pods, and the kernel cache, witnesses and the history are on.
Exits 1 on a wrong answer, a lost query, a reply that the history does not account for, or memory
or descriptors that grow. It needs root.
"""

import argparse
import contextlib
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "system"))

import rig  # noqa: E402
from rig import control  # noqa: E402

from judge import Judge  # noqa: E402
from ordeal import Ordeal, Sample  # noqa: E402
from traffic import Traffic  # noqa: E402
from truth import now_ms  # noqa: E402

# A hand-over would hide a leak, so a single daemon serves between these two fractions of the run's
# time.
LONG_LIFE = (0.15, 0.85)
GROWTH_MAX = Sample(memory_kib=1024, descriptors=8)
BREACHES_SHOWN = 5


def judge_features(ordeal: Ordeal, judge: Judge) -> None:
    """The history must account for the replies of every daemon. It also shows whether the kernel
    has answered pods."""
    *rows, end = control.lines(ordeal.daemon, "history")
    recorded = sum(row["count"] for row in rows) + sum(gap["replies"] for gap in end["gaps"])
    pod_ips = {ip for pod in ordeal.node.pods for ip in pod.ips}
    pod_hits = sum(row["from"].get("kernel", 0) for row in rows if row["client"] in pod_ips)
    print(f"history       accounts for {recorded:,} replies; its rows have {pod_hits:,} that the "
          f"kernel gave to pods\nwitnesses     saved {ordeal.saved_queries:,} queries")

    if recorded != judge.counts["answers"]:
        judge.breach("history", f"the history accounts for {recorded:,} replies")
    if not pod_hits or not ordeal.saved_queries:
        judge.breach("unused", "the kernel has not answered pods, or no witness was used")


def soak(minutes: float, judge: Judge) -> Ordeal:
    with rig.sandbox(), contextlib.ExitStack() as stack:
        ordeal = Ordeal(stack, judge)
        stop = threading.Event()
        clients = Traffic(judge, ordeal.node.intercept())
        traffic = stack.enter_context(ThreadPoolExecutor(1)).submit(clients.run, stop)
        stack.callback(stop.set)

        ordeal.rest(3)
        while (progress := now_ms() / 60_000 / minutes) < 1 and not traffic.done():
            if not LONG_LIFE[0] < progress < LONG_LIFE[1]:
                for _ in range(3):
                    ordeal.hand_over()
            ordeal.fault()
            ordeal.reload()
            ordeal.flush()
        stop.set()
        traffic.result()
        ordeal.note_saved_queries()
        judge_features(ordeal, judge)
    return ordeal


def judge_growth(life: list[Sample], judge: Judge) -> None:
    """Checks that one daemon's memory and descriptors do not grow.

    It compares the lowest samples in the second and the last quarter of the daemon's life. The
    first quarter is left out because the cache is still filling. The lowest samples are used
    because faults cause peaks, such as the sockets to the second upstream.
    """
    quarter = len(life) // 4
    for field, allowed in GROWTH_MAX._asdict().items():
        early, late = (min(getattr(sample, field) for sample in part)
                       for part in (life[quarter:2 * quarter], life[-quarter:]))
        print(f"{field:14}{early:,}, then {late:,} (may grow by {allowed}), "
              f"in one daemon over {len(life) / 60:.1f} minutes")
        if late - early > allowed:
            judge.breach("growth", f"{field} grew by {late - early}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("minutes", type=float, nargs="?", default=20)
    judge = Judge()
    ordeal = soak(parser.parse_args().minutes, judge)

    counts = judge.counts
    print(f"events        {', '.join(f'{n} {kind}' for kind, n in ordeal.done.items())}; "
          f"the machine stalled {counts['stalls']} times\n"
          f"answers       {counts['answers']:,}: {counts['wrong']} wrong, {counts['lost']} lost; "
          f"{counts['stale']:,} stale and {counts['failures']:,} failed\n"
          f"longest wait  {judge.longest_wait_ms} ms for a name in use")
    judge_growth(max(ordeal.lives, key=len), judge)
    print(*judge.breaches[:BREACHES_SHOWN], "FAILED" if judge.breaches else "ok", sep="\n")
    sys.exit(1 if judge.breaches else 0)


if __name__ == "__main__":
    main()
