"""Measures neardns beside other DNS caches, in private namespaces. All of it takes 7 minutes."""

import argparse
import dataclasses
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parent.parent / "system"))

import rig  # noqa: E402

import dump  # noqa: E402
import hits  # noqa: E402
import servers  # noqa: E402
import storm  # noqa: E402
from storm_types import Storm  # noqa: E402

STORMS = {
    "base": Storm(),
    "countdown": Storm(countdown=True),
    "wide": Storm(names=300, ttl_s=10, phase_s=15),
    "cold": Storm(cold=True, phase_s=15),
}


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


def share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError("give a number from 0 to 1")
    return float(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("only", nargs="?", choices=["hits", "storm", "dump"], help="run one benchmark, not all")
    add("--build", type=Path, required=True, metavar="DIR", help="a meson build folder")
    add("--servers", type=list_of(*servers.COMMANDS), default=list(servers.COMMANDS),
        metavar="LIST", help=f"some of {','.join(servers.COMMANDS)}")
    add("--names", type=positive, metavar="N", help="how many names are asked for")

    add = parser.add_argument_group("hits").add_argument
    add("--rounds", type=positive, metavar="N", help="rounds for each server, and for dump")
    add("--round", type=positive, dest="round_s", metavar="S", help="seconds in a round")
    add("--gso", action="store_true", help="send with UDP GSO, if the load cannot keep up")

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
    return parser.parse_args()


def overrides(settings: type, arguments: argparse.Namespace) -> dict[str, Any]:
    """The fields of a dataclass that were given on the command line."""
    return {field.name: value for field in dataclasses.fields(settings)
            if (value := getattr(arguments, field.name, None)) is not None}


def main() -> int:
    arguments = parse_arguments()
    build = arguments.build.resolve()

    # An ordinary user gets namespaces only while the process has a single thread.
    rig.unshare()

    right = True
    if arguments.only in (None, "hits"):
        workload = hits.Workload(**overrides(hits.Workload, arguments))
        right = hits.run(build, arguments.servers, workload)
    if arguments.only in (None, "storm"):
        storms = [dataclasses.replace(STORMS[variant], **overrides(Storm, arguments))
                  for variant in arguments.variants]
        caches = [kind for kind in arguments.servers if kind != "echo"]
        storm.run(build, caches, storms, arguments.jobs)
    if arguments.only in (None, "dump"):
        dump.run(build, dump.Workload(**overrides(dump.Workload, arguments)))
    return 0 if right else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (servers.ServerError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
