"""The peers' side: a driver in peers/ reads a JSON job on stdin and prints a JSON result."""

import json
import math
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from jobs import Job, catr_jobs, mirt_jobs
from measurement import Measurement, RunFailedError
from process import failure, one_thread_environment
from workload import Study

DRIVERS = Path(__file__).resolve().parent / "peers"
# Wall time that a driver may take beyond ten times the work asked of it.
GRACE_SECONDS = 120
# A tiny sample says little about the rate, so the next is at most this many times larger.
MAX_GROWTH = 100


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
        modes = [self._fill(job | {"seed": study.get("seed", 0)}, seconds) for job in self.jobs(study)]
        return max(modes, key=lambda mode: mode.rate)

    def _fill(self, job: Job, seconds: float) -> Measurement:
        """Enlarge the sample until one call takes most of `seconds`."""
        n = 2
        while True:
            line = _last_line(self.driver, json.dumps(job | {"n": n}), GRACE_SECONDS + 10 * seconds)
            try:
                result = Measurement(examinees=n, **json.loads(line))
            except (TypeError, ValueError) as error:
                raise RunFailedError(f"the driver printed no result: {line[:200]}") from error
            if result.cpu_seconds >= 0.75 * seconds:
                return result
            n = math.ceil(n * seconds / max(result.cpu_seconds, seconds / MAX_GROWTH))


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


PEERS = {
    "mirt": Peer(
        probe=[sys.executable, "-c", "import mirt; print(mirt.__version__)"],
        driver=[sys.executable, str(DRIVERS / "mirt_cat.py")],
        jobs=mirt_jobs,
    ),
    "catR": Peer(
        probe=["Rscript", "-e", "library(jsonlite); cat(format(packageVersion('catR')))"],
        driver=["Rscript", str(DRIVERS / "catr_cat.R")],
        jobs=catr_jobs,
    ),
}
