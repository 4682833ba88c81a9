"""The command line in real processes. They are forks of this one, which saves loading the libraries again."""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path

from joblib.externals.loky import reusable_executor

import catsim_lab.api
import catsim_lab.cli.display  # noqa: F401
from catsim_lab.cli.main import main

COMMAND = [sys.executable, "-m", "catsim_lab"]


class Forked:
    """`before` is called in the new process, which leads a group of its own."""

    def __init__(self, *arguments, before=None):
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = multiprocessing.get_context("fork").Process(target=self._run, args=(arguments, before))
        self.process.start()

    def _run(self, arguments, before):
        os.setsid()
        for number in (1, 2):
            os.dup2(self.log.fileno(), number)
        sys.stdout = sys.stderr = open(1, "w", 1, encoding="utf-8", closefd=False)  # noqa: SIM115
        sys.argv = ["catsim-lab", *map(str, arguments)]
        # A background job ignores SIGINT. And the test process's workers are not this one's.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        reusable_executor._executor = None
        try:
            if before:
                before()
            main()
        except SystemExit as ending:
            os._exit(ending.code or 0)
        except BaseException:
            traceback.print_exc()
        os._exit(99)

    def send(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def ended(self):
        """The exit status, which is None after a hang, and the output."""
        for _ in range(1200):
            # Workers inherit what `join` waits for.
            self.process.join(0.1)
            if (status := self.process.exitcode) is not None:
                break
        self.send(signal.SIGKILL)
        with self.log:
            self.log.seek(0)
            return status, self.log.read().decode()


def command(*arguments, status=0, before=None, fresh=False):
    """The output. A `fresh` process starts as a user's does."""
    if fresh or not hasattr(os, "fork"):
        done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, encoding="utf-8")
        found, output = done.returncode, done.stdout + done.stderr
    else:
        found, output = Forked(*arguments, before=before).ended()
    assert found == status, output
    assert status != 2 or "Traceback" not in output
    return output


def stand_in(monkeypatch, **scripts):
    """Puts these shell scripts first on the PATH."""
    Path("bin").mkdir()
    for name, text in scripts.items():
        Path("bin", name).write_text(f"#!/bin/bash\n{text}\n")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').resolve()}:{os.environ['PATH']}")
