"""Time catsim-lab beside the peers that are installed. Exits with 1 if a goal is missed or our run fails."""

import argparse
import math
import sys
from collections.abc import Sequence
from pathlib import Path

from comparison import Comparison, compare
from peer import PEERS
from product import after_assembly
from table import format_table
from workload import MissingDataError, read_goals, read_study


def parse_arguments(workloads: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help=f"{', '.join(workloads)} (default: all)")
    add("--data", type=Path, metavar="DIR", help="folder with TestDesign's example CSV files")
    add("--scale", type=float, default=1, metavar="X", help="multiply our examinees by X")
    add("--repeat", type=int, default=1, metavar="N", help="report the median of N runs of each side")
    add("--no-peers", action="store_true", help="run catsim-lab only")
    add("--peer-seconds", type=float, default=4, metavar="S", help="CPU time of a peer's sample (default: 4)")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.workloads if name not in workloads]:
        parser.error(f"unknown workload {', '.join(unknown)}; choose from {', '.join(workloads)}")
    if not all(0 < value < math.inf for value in (arguments.scale, arguments.repeat, arguments.peer_seconds)):
        parser.error("--scale, --repeat and --peer-seconds must be positive")
    if arguments.data and not arguments.data.is_dir():
        parser.error(f"--data: {arguments.data} is not a folder")
    return arguments


def main() -> int:
    goals = read_goals()
    arguments = parse_arguments(list(goals))
    peer_seconds = None if arguments.no_peers else arguments.peer_seconds
    if peer_seconds:
        versions = (f"{name} {peer.version or 'not found'}" for name, peer in PEERS.items())
        print(f"Peers: {', '.join(versions)}\n", flush=True)

    comparisons = []
    for name in arguments.workloads or goals:
        try:
            study = read_study(name, goals[name], arguments.data, arguments.scale)
        except MissingDataError as error:
            comparisons.append(Comparison(name, goals[name], notes=[str(error)]))
            continue
        print(f"Running {name}", file=sys.stderr)
        with after_assembly(study) as ready:
            comparisons.append(compare(name, ready, goals[name], arguments.repeat, peer_seconds))

    print(format_table(comparisons))
    return int(any(comparison.failed or comparison.misses for comparison in comparisons))


if __name__ == "__main__":
    sys.exit(main())
