"""Measures neardns beside other DNS caches, in private namespaces. All of it takes 15 minutes."""

import argparse
import dataclasses
import json
import os
import platform
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parent.parent / "system"))

import rig  # noqa: E402

import dump  # noqa: E402
import history  # noqa: E402
import hits  # noqa: E402
import lookups  # noqa: E402
import million  # noqa: E402
import misses  # noqa: E402
import pod  # noqa: E402
import rates  # noqa: E402
import roster  # noqa: E402
import scan  # noqa: E402
import servers  # noqa: E402
import startup  # noqa: E402
import storm  # noqa: E402
import targets  # noqa: E402
import walks  # noqa: E402
from plan import Plan, Results  # noqa: E402
from servers import DAEMON, ECHO, KERNEL  # noqa: E402
from storm_types import Storm  # noqa: E402
from table import print_heading  # noqa: E402
from walks_traffic import Mix  # noqa: E402

PARTS: dict[str, Callable[[Plan], Results]] = {
    part.__name__: part.run
    for part in (hits, misses, lookups, startup, million, scan, dump, history, pod)}
ALL_PARTS = [*PARTS, "storm", "node"]
TARGET_PARTS = ["hits", "misses", "lookups", "startup", "million"]

STORMS = {
    "base": Storm(),
    "countdown": Storm(countdown=True),
    "wide": Storm(names=300, ttl_s=10, phase_s=15),
    "cold": Storm(cold=True, phase_s=15),
}

# To save time, the slow parts leave out servers that are not among the best in those parts, unless
# --servers is given.
LEFT_OUT_OF_TARGETS = {"coredns", ECHO}
LEFT_OUT_OF_MILLION = {"coredns"}
MEMORY_TARGET_SERVERS = {KERNEL, DAEMON, "dnsmasq", "knot"}
STORM_VARIANT_SERVERS = {KERNEL, DAEMON, "unbound", "dnsmasq"}


def list_of(*choices: str) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if not set(text.split(",")) <= set(choices):
            raise argparse.ArgumentTypeError(f"choose from {','.join(choices)}")
        return list(dict.fromkeys(text.split(",")))
    return parse


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError("give a whole number above 0")
    return int(text)


def seconds(text: str) -> float:
    if not 0 < float(text) <= 60:
        raise argparse.ArgumentTypeError("give a number above 0, up to 60")
    return float(text)


def share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError("give a number from 0 to 1")
    return float(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("only", nargs="?", type=list_of(*ALL_PARTS, "targets"), metavar="PARTS",
        help=f"some of {','.join(ALL_PARTS)}; or targets, which takes 3 minutes")
    add("--build", type=Path, required=True, metavar="DIR", help="a meson build folder")
    add("--json", type=Path, metavar="FILE", help="for the figures; by default DIR/bench.json")
    add("--servers", type=list_of(*servers.COMMANDS), metavar="LIST",
        help=f"some of {','.join(servers.COMMANDS)}")
    add("--names", type=positive, metavar="N", help="how many are asked for in hits and storm")
    add("--many-names", type=positive, metavar="N", help="how many a large cache holds")
    add("--rounds", type=positive, metavar="N", help="rounds for each server")
    add("--round", type=seconds, dest="round_s", metavar="S", help="seconds in a round")
    add("--baseline", type=Path, metavar="DIR", help="a build to compare the history's cost with")
    add("--gso", action="store_true", help="use UDP GSO for hits on one core")

    add = parser.add_argument_group("storm", "A setting applies to each variant.").add_argument
    add("--variants", type=list_of(*STORMS), default=list(STORMS), metavar="LIST",
        help=f"some of {','.join(STORMS)}")
    add("--ttl", type=positive, dest="ttl_s", metavar="S", help="of answers and denials")
    add("--phase", type=positive, dest="phase_s", metavar="S", help="seconds at each loss")
    add("--rate", type=positive, metavar="N", help="lookups a second")
    add("--delay", type=positive, dest="delay_ms", metavar="MS", help="the upstream's round trip")
    add("--loss", type=share, metavar="SHARE", help="in the first phase, such as 0.02")
    add("--seed", type=positive, metavar="N", help="decides which queries are lost")
    add("--jobs", type=positive, default=len(os.sched_getaffinity(0)), metavar="N",
        help="servers measured at once; by default one on each core")

    add = parser.add_argument_group(
        "node", "--ttl, --phase, --rate, --delay and --seed apply here too.").add_argument
    add("--mixes", type=list_of(*walks.MIXES), default=list(walks.MIXES), metavar="LIST",
        help=f"some of {','.join(walks.MIXES)}")
    add("--warm-up", type=positive, dest="warm_up_s", metavar="S", help="seconds not measured")
    return parser.parse_args()


def overrides(settings: type, arguments: argparse.Namespace) -> dict[str, Any]:
    """Returns those fields of a dataclass that were given on the command line."""
    return {field.name: value for field in dataclasses.fields(settings)
            if (value := getattr(arguments, field.name, None)) is not None}


def with_one_neardns(kinds: list[str]) -> list[str]:
    return [kind for kind in kinds if kind != DAEMON or KERNEL not in kinds]


def choose_storms(plan: Plan,
                  arguments: argparse.Namespace) -> dict[str, tuple[Storm, Sequence[str]]]:
    kinds = variant_kinds = plan.caches
    if not arguments.servers:
        kinds = with_one_neardns(kinds)
        variant_kinds = [kind for kind in kinds if kind in STORM_VARIANT_SERVERS]
    return {name: (dataclasses.replace(STORMS[name], **overrides(Storm, arguments)),
                   kinds if name == "base" else variant_kinds) for name in arguments.variants}


def run_node(plan: Plan, arguments: argparse.Namespace) -> Results:
    mixes = {name: dataclasses.replace(walks.MIXES[name], **overrides(Mix, arguments))
             for name in arguments.mixes}
    wanted = walks.SERVERS if arguments.servers else walks.DEFAULT_SERVERS
    return walks.run(plan.build, mixes, [kind for kind in wanted if kind in plan.servers])


def run_part(part: str, plan: Plan, arguments: argparse.Namespace) -> Results:
    if part == "node":
        return run_node(plan, arguments)
    if part == "storm":
        return storm.run(plan.build, choose_storms(plan, arguments), arguments.jobs)
    if part == "million" and not arguments.servers:
        kinds = [kind for kind in plan.servers if kind not in LEFT_OUT_OF_MILLION]
        if plan.targets_only:
            kinds = with_one_neardns([kind for kind in kinds if kind in MEMORY_TARGET_SERVERS])
        plan = dataclasses.replace(plan, servers=kinds)
    if part == "dump" and not arguments.only and not arguments.rounds:
        plan = dataclasses.replace(plan, rounds=1)
    return PARTS[part](plan)


def main() -> None:
    arguments = parse_arguments()
    parts = arguments.only or ALL_PARTS
    targets_only = parts == ["targets"]
    if "targets" in parts:
        parts = list(dict.fromkeys(TARGET_PARTS + [part for part in parts if part != "targets"]))
    kinds = arguments.servers or [kind for kind in servers.COMMANDS
                                  if not targets_only or kind not in LEFT_OUT_OF_TARGETS]
    plan = Plan(**overrides(Plan, arguments) | {
        "build": arguments.build.resolve(), "servers": kinds, "targets_only": targets_only})
    output = arguments.json or plan.build / "bench.json"

    # An ordinary user gets namespaces only while the process has a single thread.
    rig.unshare()

    versions = roster.prepare(plan)
    plan = dataclasses.replace(plan, servers=list(versions))
    versions = {kind: versions[kind] for kind in plan.caches} | {"linux": platform.release()}
    print_heading("Versions", ", ".join(map(" ".join, versions.items())) + f". {rates.LEGEND}")

    results: Results = {}
    for part in parts:
        results |= run_part(part, plan, arguments)
        output.write_text(json.dumps({"versions": versions, "results": results}, indent=2) + "\n")

    print(f"\nThe figures are in {output}; tests/bench/chart.py draws them.")
    targets.print_summary(results, with_speed=set(TARGET_PARTS) <= set(parts))
    if any(row.get("wrong") for figures in results.values() for row in figures.values()):
        raise servers.ServerError("some answers were wrong")


if __name__ == "__main__":
    try:
        main()
    except (servers.ServerError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
