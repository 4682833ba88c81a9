"""Time and memory of large studies, from the command line. Exits with 1 if a goal is missed."""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from markdown_table import Row, figure, markdown_table
from process import measure_process

COLUMNS = ("Work", "Workers", "Wall s", "CPU s", "Peak MB", "Figure", "Goal", "Result")
COMMAND = (sys.executable, "-m", "catsim_lab")
MOST_MB, MOST_GROWTH, LEAST_SPEED_UP, MOST_PLANNING_SECONDS = 1000, 11, 1.8, 10
STUDY = """
replications = {replications}
pool = {{ generate = {{ items = {items}, model = "3pl" }} }}
examinees = {{ n = {examinees} }}
test = {{ length = 30 }}
[factors]
{factors}
"""


class Timing(NamedTuple):
    """`memory_mb` is that of the largest process."""

    work: str
    workers: int
    wall_seconds: float
    cpu_seconds: float
    memory_mb: float

    def row(self, shown: str = "", goal: str = "", met: bool = True) -> Row:
        misses = ["time"] * (not met) + ["memory"] * (self.memory_mb >= MOST_MB)
        cells = [self.work, str(self.workers), *map(figure, self[2:]), shown, goal]
        return dict(zip(COLUMNS, [*cells, f"MISSED {', '.join(misses)}" if misses else "met"], strict=True))


@contextmanager
def _folder_with(study: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="catsim-lab-scale-") as folder:
        Path(folder, "study.toml").write_text(study, encoding="utf-8")
        yield Path(folder)


def _timed(work: str, workers: int, folder: Path, *arguments: str) -> Timing:
    started = time.perf_counter()
    usage = measure_process([*COMMAND, *arguments], folder)
    return Timing(work, workers, time.perf_counter() - started, usage.cpu_seconds, usage.memory_mb)


def timed(work: str, study: str, workers: int, *arguments: str) -> Timing:
    with _folder_with(study) as folder:
        return _timed(work, workers, folder, *arguments, "study.toml")


def run(examinees: int, workers: int = 1, items: int = 500, replications: int = 1) -> Timing:
    study = STUDY.format(items=items, examinees=examinees, replications=replications, factors="")
    work = f"{replications:,} x " * (replications > 1) + f"{examinees:,} examinees, pool of {items:,}"
    return timed(work, study, workers, "run", "--jobs", str(workers))


def questions(examinees: int) -> list[Timing]:
    """Of a study with two conditions and this many tests in all."""
    study = STUDY.format(items=500, examinees=examinees // 2, replications=1, factors="'test.length' = [3, 6]")
    asked = {"compare": ["length", "--by", "ability"], "report": []}
    with _folder_with(study) as folder:
        measure_process([*COMMAND, "run", "study.toml"], folder)
        return [
            _timed(f"`{name}` of {examinees:,} short tests", 1, folder, name, "results/study", *more)
            for name, more in asked.items()
        ]


def plan(conditions: int) -> Timing:
    starts = [step / 1000 for step in range(max(1, conditions // 20))]
    factors = f"'test.length' = {list(range(11, 31))}\n'test.start_theta' = {starts}"
    study = STUDY.format(items=500, examinees=1000, replications=1, factors=factors)
    return timed(f"`check` of {20 * len(starts):,} conditions", study, 1, "check")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--scale", type=float, default=1, help="multiplies examinees and conditions; 1 needs 6 GB of disk"
    )
    scale = parser.parse_args().scale
    if scale < 0.001:
        parser.error("--scale must be 0.001 or more")
    tenth = round(1_000_000 * scale)
    small, large, shared = run(tenth), run(10 * tenth), run(10 * tenth, workers=2)
    planned, wide = plan(round(10_000 * scale)), run(tenth // 10, items=50_000)
    growth, speed_up = large.wall_seconds / small.wall_seconds, large.wall_seconds / shared.wall_seconds
    rows = [
        small.row(),
        large.row(f"{growth:.1f}x the time", f"at most {MOST_GROWTH}x", growth <= MOST_GROWTH),
        shared.row(f"{speed_up:.2f}x as fast", f"at least {LEAST_SPEED_UP}x", speed_up >= LEAST_SPEED_UP),
        planned.row(goal=f"at most {MOST_PLANNING_SECONDS} s", met=planned.wall_seconds <= MOST_PLANNING_SECONDS),
        wide.row(),
        run(100, replications=tenth // 100).row(),
        *(each.row() for size in (tenth, 10 * tenth) for each in questions(size)),
    ]
    notes = [
        "A run gives each examinee 30 items, and includes start-up, writing every response and the summary.",
        f"Peak MB is that of the largest process, and must stay under {MOST_MB:,}.",
    ]
    print(markdown_table(COLUMNS, {"Work", "Figure", "Goal", "Result"}, rows, notes))
    return int(any(row["Result"].startswith("MISSED") for row in rows))


if __name__ == "__main__":
    sys.exit(main())
