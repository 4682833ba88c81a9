"""Showing how far a run has come: a bar on a terminal, and plain lines anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from catsim_lab.results.blocks import Failure
from catsim_lab.study.runner import Observer

_SECONDS_BETWEEN_LINES = 5.0


def duration(seconds: float) -> str:
    for limit, unit, size in ((90, "s", 1), (5400, "min", 60), (172_800, "h", 3600)):
        if seconds < limit:
            return f"{max(1, seconds / size):.0f} {unit}"
    return f"{seconds / 86_400:.0f} days"


class Lines(Observer):
    failures: tuple[Failure, ...] = ()

    def fail(self, failures: list[Failure]) -> None:
        self.failures += tuple(failures)

    def note(self, text: str) -> None:
        print(text, flush=True)

    def start(self, examinees: int, reused: int) -> None:
        self.total, self.tested, self.share = examinees, 0, 0.0
        self.started = self.shown = time.monotonic()
        earlier = f" Reusing {reused:,} finished tests." if reused else ""
        self.note(f"Testing {examinees:,} examinees.{earlier}" if examinees else f"Nothing is left to run.{earlier}")

    def advance(self, examinees: int, share: float) -> None:
        self.tested, self.share = self.tested + examinees, self.share + share
        left = (time.monotonic() - self.started) * max(0, 1 - self.share) / self.share
        self.show(f"{self.tested:,} of {self.total:,} tested, about {duration(left)} left")

    def show(self, text: str) -> None:
        if time.monotonic() - self.shown >= _SECONDS_BETWEEN_LINES and self.tested < self.total:
            self.shown = time.monotonic()
            print(f"{self.share:.0%} of the work: {text}", file=sys.stderr, flush=True)


class Bar(Lines):
    def __init__(self, stack: ExitStack) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn

        columns = (SpinnerColumn(), BarColumn(), TaskProgressColumn(), "{task.description}")
        self.bar = stack.enter_context(
            Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty())
        )
        self.task = self.bar.add_task("starting", total=1.0)

    def show(self, text: str) -> None:
        self.bar.update(
            self.task, completed=min(self.share, 0.999), description=text if self.tested < self.total else "summarising"
        )


@contextmanager
def progress() -> Iterator[Lines]:
    try:
        with ExitStack() as stack:
            yield Bar(stack) if sys.stderr.isatty() else Lines()
    except KeyboardInterrupt:
        print("Interrupted. Finished work is kept, and the same command resumes.", file=sys.stderr)
        sys.exit(130)
