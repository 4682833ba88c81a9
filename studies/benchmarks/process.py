"""Run a child process on one thread and read what it used."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from measurement import RunFailedError

THREAD_VARIABLES = (
    "ARROW_IO_THREADS",
    "BLIS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OMP_THREAD_LIMIT",
    "OPENBLAS_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    memory_mb: float


def one_thread_environment() -> dict[str, str]:
    return os.environ | dict.fromkeys(THREAD_VARIABLES, "1")


def failure(status: int, output: str) -> RunFailedError:
    """An error that quotes the end of a child's output."""
    ending = " | ".join(line.strip() for line in output.strip().splitlines()[-3:])
    return RunFailedError(f"exit status {status}: {ending}")


def measure_process(command: Sequence[str], folder: Path) -> Usage:
    """User plus system time and peak resident memory of `command`, run in `folder`.

    On Linux a child's peak starts at its parent's. The runner therefore imports only the standard
    library and leaves every simulation, a peer's too, to a process of its own.
    """
    with tempfile.TemporaryFile() as log:
        with subprocess.Popen(
            command, cwd=folder, env=one_thread_environment(), stdin=subprocess.DEVNULL, stdout=log, stderr=log
        ) as child:
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            log.seek(0)
            raise failure(child.returncode, log.read().decode(errors="replace"))
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * RSS_UNIT_BYTES / 1e6)
