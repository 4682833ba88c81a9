"""Running what a results folder lacks, or one shard's part of that."""

import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from catsim_lab.errors import InputError
from catsim_lab.results.blocks import Failure
from catsim_lab.results.folder import Folder, opened
from catsim_lab.results.loading import Results
from catsim_lab.results.manifest import Manifest
from catsim_lab.results.summary import write_conditions, write_derived
from catsim_lab.study.assemblies import assemble_once, keep, with_assemblies, write_tables
from catsim_lab.study.condition import Condition
from catsim_lab.study.forecast import size_text
from catsim_lab.study.shards import share_of, within
from catsim_lab.study.tasks import Task, Work, effort, packed
from catsim_lab.study.workers import Workers
from catsim_lab.tables.storage import is_remote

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

    def fail(self, failures: list[Failure]) -> None:
        """These replications of a finished block have raised."""


@dataclass(frozen=True)
class Run:
    """`modules` are the plug-ins, and `replay` is the template of the command that reruns a replication."""

    manifest: Manifest
    path: Path
    workers: Workers
    modules: tuple[object, ...]
    replay: str
    observer: Observer
    shard: tuple[int, int] | None = None

    def __call__(self, conditions: Sequence[Condition]) -> Results:
        share = {each.name: [range(each.outline.examinees)] for each in conditions}
        share = share if self.shard is None else share_of(conditions, self.shard)
        conditions = [each for each in conditions if each.name in share]
        # Before the folder is touched, since a blueprint may prove infeasible.
        with threadpool_limits(1):
            assembled = assemble_once(
                [each for each in conditions if not each.setup.pool.varies], self.workers.map, self.path
            )
        named = {each.name: each for each in with_assemblies(conditions, assembled)}
        with opened(self.path, self.manifest, self.shard) as folder, threadpool_limits(1):
            if folder.superseded:
                self.observer.note(
                    f"{folder.superseded:,} earlier tests are no part of this study. They are now in {folder.attic}."
                )
            write_conditions(self.path, self.manifest)
            keep(self.path, conditions, assembled)
            if self.shard is not None:
                folder.forget_failures(share)
            missing = folder.missing()
            work = [(named[name], positions) for name in named for positions in within(missing[name], share[name])]
            _refuse_without_room(self.path, work)
            left = sum(len(positions) for _, positions in work)
            self.observer.start(left, sum(len(part) for parts in share.values() for part in parts) - left)
            if work:
                folder.reopen()
                self._do(work, folder)
            if self.shard is not None:
                return Results(self.path)
            write_tables(self.path, assembled, by_condition=True)
            failures, failed = folder.prune(), dict[str, list[int]]()
            for failure in failures:
                failed.setdefault(failure.condition, []).append(failure.replication)
            manifest = replace(self.manifest, finished=True, failed=failed)
            summary = write_derived(
                self.path, manifest, folder.blocks, failures, lambda name, some: named[name].pools(some)
            )
            manifest.write(self.path)
        return Results(self.path, summary)

    def _do(self, work: Work, folder: Folder) -> None:
        named, total = {condition.name: condition for condition, _ in work}, effort(work)
        untuned = [(self.modules, each) for each in named.values() if each.needs_tuning]
        worthwhile = total > _WORTH_WORKERS_SECONDS or len(untuned) > 1 or bool(self.modules)
        named |= {each.name: each for each in self.workers.map(_prepared, untuned, worthwhile)}
        place = {each.condition: number for number, each in enumerate(self.manifest.conditions)}
        ready = [(named[condition.name], positions) for condition, positions in work]
        with folder.beacon() as beacon:
            tasks = [
                (
                    Task(
                        self.modules,
                        block,
                        f"{place[block[0][0].name]:05}_{block[0][1].start:012}",
                        beacon,
                        self.replay,
                    ),
                )
                for block in packed(ready, self.workers.count(worthwhile), self.shard[1] if self.shard else 1)
            ]
            # After an error here, the workers must stop before their drafts are cleared away.
            with closing(self.workers.map(Task.run, tasks, worthwhile)) as finished:
                for block, files in finished:
                    folder.add(block, files)
                    self.observer.fail(block.failures)
                    done = [(named[piece.condition], range(piece.start, piece.stop)) for piece in block.pieces]
                    self.observer.advance(sum(len(positions) for _, positions in done), effort(done) / total)


def _prepared(modules: tuple[object, ...], condition: Condition) -> Condition:
    return condition.prepared()


def _refuse_without_room(path: Path, work: Work) -> None:
    needed = sum(
        len(positions) * each.bytes_each(each.first.design.shortest(each.first.pool)) for each, positions in work
    )
    if not is_remote(path) and needed > (free := shutil.disk_usage(path).free):
        raise InputError(
            f"The results need at least {size_text(needed)}, and {path} has {size_text(free)} free. "
            "Choose another folder with --out, or keep a share of the responses, as in trajectories = 0.01."
        )
