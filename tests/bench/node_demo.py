"""Compares remedies for slow lookups on a real Node service, in private namespaces."""

import argparse
import json
import math
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "system"))

import rig  # noqa: E402

import node_report  # noqa: E402
import node_trial  # noqa: E402
from bench import list_of  # noqa: E402
from node_remedies import REMEDIES  # noqa: E402
from plan import Figures  # noqa: E402
from roster import version  # noqa: E402
from servers import ServerError  # noqa: E402
from storm_types import PATIENCE_S, Storm  # noqa: E402
from table import print_heading  # noqa: E402

LOAD = Storm(phase_s=8)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, required=True, metavar="DIR", help="a meson build folder")
    add("--chart", type=Path, metavar="FILE", help="by default DIR/node.svg")
    add("--remedies", type=list_of(*REMEDIES), default=list(REMEDIES), metavar="LIST",
        help=f"some of {','.join(REMEDIES)}")
    return parser.parse_args()


def print_method() -> None:
    print_heading(
        f"A service on Node {version('node', '--version')}, with slow and lossy DNS",
        f"Each second it makes {LOAD.rate} HTTP requests to {LOAD.names} hosts, and reads a file "
        f"{node_trial.READ_RATE} times. It has a pod's resolv.conf. The upstream is "
        f"{LOAD.delay_ms:g} ms away, with a TTL of {LOAD.ttl_s} s. After {LOAD.warm_up_s} s of "
        f"warm-up, it loses {LOAD.loss:.0%} of queries for the {LOAD.phase_s} s that count. Times "
        f"are in ms. Answered means a response within {PATIENCE_S} s; a failure counts as slower.")


def try_remedies(build: Path, names: list[str]) -> Figures:
    figures = {}
    for number, name in enumerate(names, 1):
        remedy = REMEDIES[name]
        print(f"[{number}/{len(names)}] {remedy.label}:", end=" ", flush=True)
        if remedy.obstacle:
            print(f"skipped, as it is not installed; {remedy.obstacle}")
            continue
        figures[name] = node_trial.measure(build, remedy, LOAD,
                                           lambda step: print(step, end="... ", flush=True))
        print(f"request p99 {node_report.format_time(figures[name], 'request_p99_ms')} ms")
    return figures


def write_figures(path: Path, figures: Figures) -> None:
    """Writes the figures as JSON. A percentile that falls on unanswered work is infinite, and is
    written as null because JSON has no infinity."""
    path.write_text(json.dumps(
        {name: {key: None if value == math.inf else value for key, value in row.items()}
         for name, row in figures.items()}, indent=2) + "\n")


def main() -> None:
    arguments = parse_arguments()
    build = arguments.build.resolve()
    chart = arguments.chart or build / "node.svg"
    rig.unshare()

    print_method()
    figures = try_remedies(build, arguments.remedies)
    print()
    node_report.print_figures(figures)
    node_report.print_verdict(figures)
    write_figures(build / "node.json", figures)
    chart.write_text("\n".join(node_report.draw(LOAD, figures)) + "\n")
    print(f"The chart is in {chart}, and the figures are in {build / 'node.json'}.")


if __name__ == "__main__":
    try:
        main()
    except (ServerError, OSError) as error:
        sys.exit(f"\ndemo: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
