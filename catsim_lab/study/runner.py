"""Running what a results folder lacks, on joblib."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import joblib
from threadpoolctl import threadpool_limits

from catsim_lab.errors import InputError
from catsim_lab.results.folder import opened
from catsim_lab.results.loading import Results
from catsim_lab.results.manifest import Manifest
from catsim_lab.results.summary import write_conditions, write_derived
from catsim_lab.study.assemblies import assemble_once, keep, with_assemblies
from catsim_lab.study.condition import Condition
from catsim_lab.study.tasks import Task, Work, effort, packed

BYTES_PER_RESPONSE, BYTES_PER_EXAMINEE = 17.6, 27.0
# Starting workers takes about this long.
_WORTH_WORKERS_SECONDS = 1.5


class Observer:
    """Is told how a run is going. This one is silent, except that it prints what was superseded."""

    def note(self, text: str) -> None:
        print(text)

    def start(self, examinees: int, reused: int) -> None:
        """`examinees` are still to be tested, and `reused` were in the folder."""

    def advance(self, examinees: int, share: float) -> None:
        """A block has finished, which was this share of the expected effort."""


def run_conditions(
    conditions: list[Condition],
    manifest: Manifest,
    path: Path,
    jobs: int | None,
    modules: tuple[object, ...],
    replay: str,
    observer: Observer,
) -> Results:
    fixed = [condition for condition in conditions if not condition.setup.pool.varies]
    # Before the folder is touched, since a blueprint may prove infeasible.
    with threadpool_limits(1):
        assembled = assemble_once(fixed, partial(in_parallel, jobs=jobs or joblib.cpu_count()), path)
    conditions = with_assemblies(conditions, assembled)
    named = {condition.name: condition for condition in conditions}
    with opened(path, manifest) as folder, threadpool_limits(1):
        if folder.superseded:
            observer.note(
                f"{folder.superseded:,} earlier tests are no part of this study. They are now in {folder.attic}."
            )
        write_conditions(path, manifest)
        keep(path, conditions, assembled)
        work = [(named[name], positions) for name, gaps in folder.missing().items() for positions in gaps]
        _refuse_without_room(path, work)
        left, total = sum(len(positions) for _, positions in work), effort(work)
        observer.start(left, sum(condition.outline.examinees for condition in conditions) - left)
        untuned = list({condition.name: condition for condition, _ in work if condition.needs_tuning}.values())
        if jobs is None:
            jobs = joblib.cpu_count() if total > _WORTH_WORKERS_SECONDS or len(untuned) > 1 or modules else 1
        named |= {each.name: each for each in in_parallel(_prepared, [(modules, each) for each in untuned], jobs)}
        place = {name: number for number, name in enumerate(named)}
        tasks = [
            Task(modules, block, f"{place[block[0][0].name]:05}_{block[0][1].start:012}", path.resolve(), replay)
            for block in packed([(named[condition.name], positions) for condition, positions in work], jobs)
        ]
        for block in in_parallel(Task.run, [(task,) for task in tasks], jobs):
            folder.add(block)
            done = [(named[piece.condition], range(piece.start, piece.stop)) for piece in block.pieces]
            observer.advance(sum(len(positions) for _, positions in done), effort(done) / total)
        failures, failed = folder.prune(), dict[str, list[int]]()
        for failure in failures:
            failed.setdefault(failure.condition, []).append(failure.replication)
        manifest = replace(manifest, finished=True, failed=failed)
        summary = write_derived(path, manifest, folder.blocks, failures, lambda name, some: named[name].pools(some))
        manifest.write(path)
    return Results(path, summary)


def _prepared(modules: tuple[object, ...], condition: Condition) -> Condition:
    return condition.prepared()


def in_parallel(function: Callable[..., Any], calls: Sequence[tuple[Any, ...]], jobs: int) -> Iterator[Any]:
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        parallel = joblib.Parallel(jobs if len(calls) > 1 else 1, return_as="generator_unordered", batch_size=1)
        try:
            yield from parallel(joblib.delayed(function)(*call) for call in calls)
        except BrokenExecutor as error:
            raise ChildProcessError("a worker process died, perhaps for lack of memory; try fewer --jobs") from error


def _refuse_without_room(path: Path, work: Work) -> None:
    responses = sum(
        condition.first.design.shortest(condition.first.pool) * len(positions) for condition, positions in work
    )
    needed, free = BYTES_PER_RESPONSE * responses, shutil.disk_usage(path).free
    if needed > free:
        raise InputError(
            f"The results need at least {needed / 1e9:,.1f} GB, and {path} has {free / 1e9:,.1f} GB free. "
            "Choose another folder with --out, or test fewer examinees."
        )
