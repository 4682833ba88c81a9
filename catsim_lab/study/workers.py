"""Where the work is done: in processes on this machine, unless a cluster stands in."""

import os
import time
import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor
from threading import Thread
from typing import Any

import joblib

Calls = Sequence[tuple[Any, ...]]


def _end_with(parent: int) -> None:
    """Left alone, the workers of a killed run would finish their blocks for nobody, and then wait for minutes."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    # Windows does not tell a process that its parent has gone.
    if os.name == "posix":
        Thread(target=watch, daemon=True).start()


def stopping_quietly(results: Generator[Any]) -> Generator[Any]:
    """joblib warns of work that is cancelled, which says nothing beside the error that cancelled it."""
    try:
        for result in results:  # noqa: UP028
            yield result
    finally:
        with warnings.catch_warnings(action="ignore"):
            results.close()


class Workers:
    """`jobs` is the number of processes, or None to choose."""

    def __init__(self, jobs: int | None = None) -> None:
        self.jobs = jobs

    def count(self, worthwhile: bool = True) -> int:
        """How many calls run at once. Unless told, it starts no processes for work that is not `worthwhile`."""
        return self.jobs or (joblib.cpu_count() if worthwhile else 1)

    def map(self, function: Callable[..., Any], calls: Calls, worthwhile: bool = True) -> Generator[Any]:
        """The results, in any order."""
        with joblib.parallel_config("loky", inner_max_num_threads=1, initializer=_end_with, initargs=(os.getpid(),)):
            jobs = self.count(worthwhile) if len(calls) > 1 else 1
            parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)
            try:
                yield from stopping_quietly(parallel(joblib.delayed(function)(*call) for call in calls))
            except BrokenExecutor as error:
                raise ChildProcessError(
                    "a worker process died, perhaps for lack of memory; try fewer --jobs"
                ) from error
