"""Who is at work in a results folder.

A run shows itself first and looks for others second, so of two that clash at least one gives way. On a disk it holds a
lock, which ends with its process. Object stores have no locks, so there it keeps rewriting a file. If locks fail, as
on some shared disks, work may be done twice, and the next run sets the copies aside.
"""

import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from filelock import FileLock, Timeout

from catsim_lab.errors import InputError
from catsim_lab.tables.storage import is_remote

WHOLE_RUN = ""
SILENT_SECONDS = 60.0
_GATE = "gate"


class BusyError(InputError):
    pass


def _name(file: Path) -> str:
    return file.name.removesuffix(".lock").lstrip(".").partition("@")[0]


def _is_held(file: Path, now: float) -> bool:
    try:
        if is_remote(file):
            return file.stat().st_mtime > now - SILENT_SECONDS
        with FileLock(file, timeout=0.05):
            return False
    except Timeout:
        return True
    except OSError:
        return False


def present(folder: Path, among: Callable[[str], bool] = lambda name: True, own: Path | None = None) -> list[str]:
    """The names of those at work, other than the `own` one, whose file gives the store's time."""
    now = own.stat().st_mtime if own is not None and is_remote(own) else time.time()
    files = [
        file
        for file in folder.glob("*.lock")
        if file.name[0] == "." and among(_name(file)) and (own is None or file.name != own.name)
    ]
    return [_name(file) for file in files if _is_held(file, now)]


@contextmanager
def _shown(folder: Path, name: str) -> Iterator[Path]:
    if not is_remote(folder):
        file = folder / f".{name}{'.' * bool(name)}lock"
        with FileLock(file, timeout=0.3):
            yield file
        return
    file, ended = folder / f".{name}@{os.urandom(8).hex()}.lock", Event()

    def keep_showing() -> None:
        while not ended.wait(SILENT_SECONDS / 6):
            with suppress(OSError):
                file.write_bytes(b"")

    file.write_bytes(b"")
    (thread := Thread(target=keep_showing, daemon=True)).start()
    try:
        yield file
    finally:
        ended.set()
        thread.join()
        file.unlink(missing_ok=True)


@contextmanager
def entered(folder: Path, name: str, clashes: Callable[[str], bool]) -> Iterator[None]:
    """Raises BusyError if one whose name `clashes` is at work."""
    with ExitStack() as stack:
        try:
            busy = bool(present(folder, clashes, stack.enter_context(_shown(folder, name))))
        except Timeout:
            busy = True
        if busy:
            killed = f" If it was killed, wait {SILENT_SECONDS:.0f} seconds." * is_remote(folder)
            raise BusyError(
                f"Another run is writing to {folder}. Wait for it, or choose another folder with --out.{killed}"
            )
        yield


@contextmanager
def alone(folder: Path) -> Iterator[None]:
    """Lets those who share a folder through one at a time."""
    with ExitStack() as stack:
        while True:
            with suppress(BusyError):
                stack.enter_context(entered(folder, _GATE, lambda name: name == _GATE))
                break
            time.sleep(random.random())
        yield


def shard_name(shard: tuple[int, int], study: str) -> str:
    return f"shard-{shard[0]}-of-{shard[1]}-{study}"


def clashing_with(name: str) -> Callable[[str], bool]:
    """Only different shards of one study, cut in the same way, can work side by side."""
    family = name.partition("-of-")[2]
    return lambda other: other != _GATE and (not family or other == name or other.partition("-of-")[2] != family)
