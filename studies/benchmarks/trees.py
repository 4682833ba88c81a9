"""Time IR-tree fits. Exits with 1 if the goal is missed."""

import os

from process import one_thread_environment

# Before NumPy starts its threads.
os.environ.update(one_thread_environment())

import argparse
import sys
import time
from pathlib import Path
from typing import Any

from markdown_table import markdown_table

import catsim_lab as cl

# A fiftieth of the 175 s after which TAM had not finished.
GOAL_SECONDS = 3.5
SEVEN = [
    "(1-m)(1-t) e x",
    "(1-m)(1-t) e (1-x)",
    "(1-m)(1-t)(1-e)",
    "m",
    "(1-m) t (1-e)",
    "(1-m) t e (1-x)",
    "(1-m) t e x",
]


def timed(name: str, responses: Any, tree: Any) -> dict[str, str]:
    started = time.process_time()
    fit = cl.fit_irtree(responses, tree)
    seconds = time.process_time() - started
    return {"Work": name, "CPU s": f"{seconds:.1f}", "Log-likelihood": f"{fit.log_likelihood:,.2f}"}


def generated(name: str, examinees: int, tree: cl.Tree) -> dict[str, str]:
    pool = cl.generate_pool(27, "grm", categories=tree.categories)
    tests = cl.simulate("linear", pool, {"n": examinees, "behaviour": {"kind": "irtree", "tree": tree}})
    return timed(f"{name}, {examinees:,} x 27", tests.responses["score"].to_numpy().reshape(examinees, -1), tree)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds irtree/responses.txt")
    if not (file := parser.parse_args().data / "irtree" / "responses.txt").is_file():
        parser.error(f"there is no file {file}")
    mcn = cl.Tree(name="mcn")
    # Loading libraries is no part of a call's time.
    generated("", 200, mcn)
    rows = [timed("MCN, the published data, 10,000 x 27", file, mcn)]
    rows += [generated("MCN, generated", size, mcn) for size in (10_000, 100_000)]
    rows.append(generated("Four traits, seven categories", 10_000, cl.Tree(branches=SEVEN)))
    met = float(rows[0]["CPU s"]) <= GOAL_SECONDS
    print(markdown_table(tuple(rows[0]), {"Work"}, rows, [f"Goal {GOAL_SECONDS} s: {'met' if met else 'MISSED'}"]))
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
