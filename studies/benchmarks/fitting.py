"""Time calibration beside the peers that are installed. Exits with 1 if a goal is missed."""

import os

from process import one_thread_environment

# Before NumPy and the peer's Rust start their threads.
os.environ.update(one_thread_environment())

import sys
import time
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from markdown_table import markdown_table
from peer import r_peer

import catsim_lab as cl

COLUMNS = ("Work", "CPU s", "With SEs", "Peer", "Peer's s", "Ratio", "Goal", "Our fit", "Peer's fit", "Result")
XXIRT = r_peer(["xxIRT"], "xxirt_jmle.R", list)


class Work(NamedTuple):
    model: str
    examinees: int
    items: int
    answered: int
    goal: float
    method: str = "mmle"


WORK = [
    Work("2pl", 10_000, 60, 60, 3),
    Work("3pl", 10_000, 60, 60, 2),
    Work("grm", 10_000, 30, 30, 3),
    Work("2pl", 20_000, 500, 30, 5),
    Work("3pl", 2_000, 60, 60, 5, "jmle"),
]


def with_mirt(work: Work, scores: np.ndarray) -> tuple[float, float]:
    """The seconds of its quicker mode, with 61 points and without standard errors, and that mode's log-likelihood."""
    import mirt

    runs = []
    for accelerate in ("none", "squarem"):
        data, started = np.nan_to_num(scores, nan=-1).astype(int), time.process_time()
        fit = mirt.fit_mirt(
            data, work.model.upper(), n_quadpts=61, compute_standard_errors=False, accelerate=accelerate
        )
        runs.append((time.process_time() - started, fit.log_likelihood))
    return min(runs)


def compare(work: Work) -> dict[str, str]:
    """The fit is the log-likelihood or, for joint estimation with xxIRT's priors, the RMSE of ability."""
    pool = cl.generate_pool(work.items, work.model, **{"categories": 5} if work.model == "grm" else {})
    (theta, scores), joint = cl.generate_responses(pool, work.examinees), work.method == "jmle"
    scores[np.random.default_rng(0).random(scores.shape).argsort(axis=1) >= work.answered] = np.nan
    started = time.process_time()
    fit = cl.calibrate(scores, work.model, D=1.702, method=work.method, priors="xxirt" if joint else "flat")
    seconds, ours = (
        time.process_time() - started,
        np.sqrt(np.mean((fit.solution.theta - theta) ** 2)) if joint else fit.log_likelihood,
    )
    with_errors = fit.item_columns and time.process_time() - started
    name = f"{work.method} {work.model} {work.examinees:,} x {work.items}, {work.answered} each"
    row = {"Work": name, "CPU s": f"{seconds:.2f}", "With SEs": f"{with_errors:.2f}", "Our fit": f"{ours:,.3f}"}
    if not (XXIRT.version if joint else find_spec("mirt")):
        return row | {"Result": "speed not judged"}
    if joint:
        found = XXIRT.run({"scores": scores.tolist(), "theta": theta.tolist()}, 600, work.examinees)
        peer_seconds, theirs, as_good = found.cpu_seconds, found.rmse, ours <= 1.01 * found.rmse
    else:
        peer_seconds, theirs = with_mirt(work, scores)
        as_good = ours >= theirs - 0.01
    row |= {"Peer": "xxIRT" if joint else "mirt", "Peer's s": f"{peer_seconds:.2f}", "Peer's fit": f"{theirs:,.3f}"}
    misses = ["speed"] * (peer_seconds / seconds < work.goal) + ["fit"] * (not as_good)
    return row | {
        "Ratio": f"{peer_seconds / seconds:.1f}x",
        "Goal": f"{work.goal}x",
        "Result": f"MISSED {', '.join(misses)}" if misses else "met",
    }


def main() -> int:
    # Loading libraries is no part of a call's time.
    cl.calibrate(cl.generate_responses(cl.generate_pool(5), 200).scores, "rasch")
    rows = list(map(compare, WORK))
    print(markdown_table(COLUMNS, {"Work", "Peer", "Result"}, rows, []))
    return int(any(row["Result"].startswith("MISSED") for row in rows))


if __name__ == "__main__":
    sys.exit(main())
