"""Batch queues: Dask workers through dask-jobqueue, and Slurm array jobs."""

import re
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from catsim_lab.errors import InputError, located
from catsim_lab.settings import ONE_OR_MORE, Settings, explained
from catsim_lab.study.shards import MOST_SHARDS
from catsim_lab.study.toml_files import read_toml
from catsim_lab.tables.storage import as_path, is_remote

# These go into a job's header, which has no quoting.
Word = Annotated[str, Field(pattern=r"^[\w.@,:+-]+$")]
Line = Annotated[str, Field(pattern=r"^[^\r\n]+$")]


class Resources(Settings):
    """What each job of a batch queue asks for."""

    cores: PositiveInt = 1
    memory_gb: PositiveInt | None = None
    """Default: 2 per core."""
    walltime: Annotated[str, Field(pattern=r"^(\d+-)?\d+:\d\d:\d\d$")] = "04:00:00"
    queue: Word | None = None
    account: Word | None = None

    @property
    def memory(self) -> int:
        return self.memory_gb or 2 * self.cores


class Cluster(Resources):
    """So many `jobs` in a batch queue, each with a Dask worker per core. The scheduler runs in this process."""

    kind: Literal["slurm", "pbs", "sge"]
    jobs: Annotated[int, Field(ge=1, le=MOST_SHARDS)]
    interface: Word | None = None
    """The network on which the scheduler and the workers listen, such as "ib0"."""
    host: Word | None = None
    """Instead, this machine's address as the nodes see it. Workers listen on their own address in that network."""
    directives: Annotated[list[Line], ONE_OR_MORE] = []
    """Further lines of the job's header, such as "--constraint=avx2"."""
    prologue: Annotated[list[Line], ONE_OR_MORE] = []
    """Shell commands that each job runs first, such as "module load python"."""
    encrypt: bool = True
    """Whether only holders of this run's keys can connect. The keys lie beside the logs, which nodes must see."""
    logs: str = "dask-logs"

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if (self.interface is None) == (self.host is None):
            raise ValueError('the nodes must reach this machine, so give either interface = "ib0" or host = "10.0.0.1"')
        return self

    @classmethod
    def read(cls, source: Any) -> Self:
        is_file = isinstance(source, str | Path)
        settings = read_toml(Path(source), "cluster") if is_file else source
        with located(str(source) if is_file else "cluster"), explained(""):
            return cls.model_validate(settings)

    def started(self) -> Any:
        """The cluster, with its jobs submitted."""
        import dask_jobqueue

        logs = Path(self.logs).expanduser().resolve()
        logs.mkdir(parents=True, exist_ok=True)
        kind = getattr(dask_jobqueue, f"{self.kind.upper()}Cluster")
        # Dask's status pages would listen on every network, and need no key.
        scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"} | (
            {"host": self.host} if self.host else {}
        )
        options = {"project" if self.kind == "sge" else "account": self.account, "queue": self.queue}
        try:
            cluster = kind(
                cores=self.cores,
                processes=self.cores,
                memory=f"{self.memory}GiB",
                walltime=self.walltime,
                job_name="catsim-lab",
                python=shlex.quote(sys.executable),
                interface=self.interface,
                security=self.encrypt or None,
                log_directory=str(logs),
                shared_temp_directory=str(logs),
                scheduler_options=scheduler,
                job_extra_directives=self.directives,
                job_script_prologue=self.prologue,
                worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
                **options,
            )
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"The cluster's scheduler cannot start ({error}). Check `interface` or `host`.") from None
        try:
            cluster.scale(jobs=self.jobs)
            cluster.sync(cluster._correct_state)
        except (OSError, RuntimeError) as error:
            cluster.close()
            raise InputError(
                f"The queue took no job. Run this where {self.kind} takes jobs, or mend this:\n{error}"
            ) from None
        return cluster


def slurm_script(study: Path, name: str, out: str | None, shards: int, resources: Resources) -> str:
    """An array job for the shards. Its task 0 is the plain run that does what is missing and writes the summary."""
    folder = as_path(out or f"results/{name}")
    place = str(folder if is_remote(folder) else folder.resolve())
    run = [
        sys.executable,
        "-m",
        "catsim_lab",
        "run",
        str(study.resolve()),
        "--out",
        place,
        "--jobs",
        str(resources.cores),
    ]
    header = {
        "job-name": re.sub(r"[^\w.-]", "_", name, flags=re.ASCII),
        "array": f"1-{shards}",
        "cpus-per-task": resources.cores,
        "mem": f"{resources.memory}G",
        "time": resources.walltime,
        "partition": resources.queue,
        "account": resources.account,
    }
    lines = [
        "#!/bin/bash",
        *(f"#SBATCH --{key}={value}" for key, value in header.items() if value is not None),
        "",
        "# Save this as job.sh. Submit the shards, and after them the run that writes the summary:",
        "#   id=$(sbatch --parsable job.sh) && sbatch --dependency=afterany:${id%%;*} --array=0 job.sh",
        "",
        f"run=({shlex.join(run)})",
        'if [ "$SLURM_ARRAY_TASK_ID" = 0 ]; then exec "${run[@]}"; fi',
        f'exec "${{run[@]}}" --shard "$SLURM_ARRAY_TASK_ID/{shards}"',
    ]
    return "\n".join(lines)
