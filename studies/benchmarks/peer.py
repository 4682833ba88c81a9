"""The peers' side: a driver in peers/ reads a JSON job on stdin and prints a JSON result."""

import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from jobs import Job, catr_jobs, mirt_jobs, mstr_jobs, testdesign_jobs
from measurement import Measurement, RunFailedError, fill
from process import failure, one_thread_environment
from workload import Study

DRIVERS = Path(__file__).resolve().parent / "peers"
# Wall time that a driver may take beyond ten times the work asked of it.
GRACE_SECONDS = 120
FEWEST_EXAMINEES = 2


@dataclass
class Peer:
    """`probe` prints the installed version, `driver` runs a job, and `jobs` translates a study."""

    probe: list[str]
    driver: list[str]
    jobs: Callable[[Study], list[Job]]

    @cached_property
    def version(self) -> str | None:
        """None if the peer is not installed."""
        try:
            return _last_line(self.probe, "", GRACE_SECONDS)
        except RunFailedError:
            return None

    def measure(self, study: Study, seconds: float) -> Measurement:
        """The simulation call alone in its fastest mode, on about `seconds` of work."""
        modes = [self.measure_job(job | {"seed": study.get("seed", 0)}, seconds) for job in self.jobs(study)]
        return max(modes, key=lambda mode: mode.rate)

    def measure_job(self, job: Job, seconds: float, grace: float = GRACE_SECONDS) -> Measurement:
        """One job, on about `seconds` of work."""
        return fill(partial(self.run, job, grace + 10 * seconds), FEWEST_EXAMINEES, seconds)

    def answer(self, job: Job, timeout: float) -> dict[str, float]:
        """What the driver prints for a job that is no simulation."""
        return json.loads(_last_line(self.driver, json.dumps(job), timeout))

    def run(self, job: Job, timeout: float, n: int) -> Measurement:
        line = _last_line(self.driver, json.dumps(job | {"n": n}), timeout)
        try:
            return Measurement(examinees=n, **json.loads(line))
        except (TypeError, ValueError) as error:
            raise RunFailedError(f"the driver printed no result: {line[:200]}") from error


def _last_line(command: list[str], stdin: str, timeout: float) -> str:
    try:
        done = subprocess.run(
            command, input=stdin, capture_output=True, text=True, timeout=timeout, env=one_thread_environment()
        )
    except subprocess.TimeoutExpired as error:
        raise RunFailedError(f"timed out after {timeout:.0f} s") from error
    except OSError as error:
        raise RunFailedError(str(error)) from error
    if done.returncode:
        raise failure(done.returncode, done.stderr)
    return done.stdout.strip().rpartition("\n")[2]


def r_peer(packages: list[str], driver: str, jobs: Callable[[Study], list[Job]]) -> Peer:
    """It needs all of `packages`, and has the version of the first."""
    needs = "".join(f"stopifnot(nzchar(system.file(package = '{name}'))); " for name in [*packages, "jsonlite"])
    probe = f"{needs}cat(format(packageVersion('{packages[0]}')))"
    scripts = [str(DRIVERS / name) for name in ("protocol.R", driver)]
    return Peer(["Rscript", "-e", probe], ["Rscript", "-e", "for (f in commandArgs(TRUE)) source(f)", *scripts], jobs)


def _testdesign(solver: str) -> Peer:
    """`solver` is the solver's R package."""
    return r_peer(["TestDesign", solver], "testdesign_shadow.R", partial(testdesign_jobs, solver=solver.upper()))


PEERS = {
    "mirt": Peer(
        probe=[sys.executable, "-c", "import mirt; print(mirt.__version__)"],
        driver=[sys.executable, str(DRIVERS / "mirt_cat.py")],
        jobs=mirt_jobs,
    ),
    "catR": r_peer(["catR"], "catr_cat.R", catr_jobs),
    "mstR": r_peer(["mstR"], "mstr_mst.R", mstr_jobs),
    "TestDesign/Rglpk": _testdesign("Rglpk"),
    "TestDesign/HiGHS": _testdesign("highs"),
}
