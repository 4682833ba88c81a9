"""Workers on a Dask cluster, through joblib's backend for it."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from threading import Lock
from typing import Any

import joblib
from distributed import Client, KilledWorker
from joblib._dask import DaskDistributedBackend
from threadpoolctl import threadpool_limits

import catsim_lab
from catsim_lab.errors import InputError
from catsim_lab.study.fingerprints import package_digest
from catsim_lab.study.luggage import Luggage
from catsim_lab.study.workers import Calls, Workers

# Blocks are cut for at least this many, since more workers may come.
_EXPECTED_WORKERS = 8
# A worker's threads would share the pools' tables.
_ONE_AT_A_TIME = Lock()


class _PatientBackend(DaskDistributedBackend):
    """As it comes, the backend gives up on a cluster without workers, leaves the work of a cluster with one to the
    calling process, and waits for ever for a task that has killed its workers.
    """

    def effective_n_jobs(self, n_jobs: int) -> int:
        return 2

    def submit(self, func: Any, callback: Any = None) -> Any:
        future = super().submit(func, callback)
        future.add_done_callback(lambda done: done.exception() and callback(done.exception()))
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        if isinstance(out, BaseException):
            raise out
        return super().retrieve_result_callback(out)


def _on_worker(luggage: Luggage, source: str, packed: bytes) -> bytes:
    if package_digest("catsim_lab") != source:
        raise InputError(
            f"A worker has another catsim-lab ({catsim_lab.__version__}, in {catsim_lab.__path__[0]}) than this "
            "machine. Install the same one on both."
        )
    with _ONE_AT_A_TIME, threadpool_limits(1):
        function, call = luggage.unpack(packed)
        return luggage.pack(function(*call))


class DaskWorkers(Workers):
    def __init__(self, client: Client, luggage: Luggage, jobs: int | None, note: Callable[[str], None]) -> None:
        super().__init__(jobs)
        self._client, self._luggage, self._note = client, luggage, note

    def count(self, worthwhile: bool = True) -> int:
        return self.jobs or max(len(self._client.nthreads()), _EXPECTED_WORKERS)

    def map(self, function: Callable[..., Any], calls: Calls, worthwhile: bool = True) -> Iterator[Any]:
        if not calls:
            return
        if not self._client.nthreads():
            self._note("The cluster has no workers yet. The work waits for them.")
        luggage, source = self._luggage, package_digest("catsim_lab")
        backend = _PatientBackend(client=self._client, wait_for_workers_timeout=0)
        parallel = joblib.Parallel(2, backend, return_as="generator_unordered", batch_size=1, pre_dispatch="all")
        try:
            for packed in parallel(
                [joblib.delayed(_on_worker)(luggage, source, luggage.pack((function, call))) for call in calls]
            ):
                yield luggage.unpack(packed)
        except KilledWorker as error:
            raise ChildProcessError("a block of work killed several workers, perhaps for lack of memory") from error
        except CancelledError as error:
            raise ConnectionError("the Dask scheduler went away, or cancelled the work") from error


@contextmanager
def connected(scheduler: Any) -> Iterator[Client]:
    """A client stays its owner's. One that is made here, for an address or a cluster, is closed at the end."""
    if isinstance(scheduler, Client):
        yield scheduler
        return
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"There is no Dask scheduler at {scheduler} ({error}). Give its address, such as tcp://node7:8786."
        ) from None
    with client:
        yield client
