"""Where the work is done: in processes on this machine, unless a cluster stands in."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from typing import Any

import joblib

Calls = Sequence[tuple[Any, ...]]


class Workers:
    """`jobs` is the number of processes, or None to choose."""

    def __init__(self, jobs: int | None = None) -> None:
        self.jobs = jobs

    def count(self, worthwhile: bool = True) -> int:
        """How many calls run at once. Unless told, it starts no processes for work that is not `worthwhile`."""
        return self.jobs or (joblib.cpu_count() if worthwhile else 1)

    def map(self, function: Callable[..., Any], calls: Calls, worthwhile: bool = True) -> Iterator[Any]:
        """The results, in any order."""
        with joblib.parallel_config("loky", inner_max_num_threads=1):
            jobs = self.count(worthwhile) if len(calls) > 1 else 1
            parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)
            try:
                yield from parallel(joblib.delayed(function)(*call) for call in calls)
            except BrokenExecutor as error:
                raise ChildProcessError(
                    "a worker process died, perhaps for lack of memory; try fewer --jobs"
                ) from error
