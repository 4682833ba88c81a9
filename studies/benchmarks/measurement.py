"""What one timed simulation yields, whoever ran it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace


class RunFailedError(Exception):
    """A simulation crashed, timed out or left no result."""


@dataclass(frozen=True)
class Measurement:
    examinees: int
    cpu_seconds: float
    rmse: float
    mean_length: float
    # Known for catsim-lab only.
    memory_mb: float = 0.0
    files: int = 0

    @property
    def rate(self) -> float:
        """Examinees per CPU-second."""
        return self.examinees / self.cpu_seconds


def typical(repeats: Sequence[Measurement]) -> Measurement:
    """The repeat with the median rate (the slower of two), with the highest peak memory of any."""
    median = sorted(repeats, key=lambda repeat: repeat.rate)[(len(repeats) - 1) // 2]
    return replace(median, memory_mb=max(repeat.memory_mb for repeat in repeats))
