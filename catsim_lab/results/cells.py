"""Sums of examinees' metrics by condition, slice and cluster, from which any comparison and its error follow.

Conditions share their examinees, so a cluster holds the same ones in every condition. Leaving out one cluster at
a time (the grouped jackknife) then gives errors that allow for the pairing. Where examinees are not independent, a
cluster is a replication.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from catsim_lab.arrays import Array, Floats
from catsim_lab.engine.draws import examinee_keys
from catsim_lab.errors import ComponentError
from catsim_lab.results.columns import Coded
from catsim_lab.results.metrics import examinee_measures
from catsim_lab.results.outline import Outline
from catsim_lab.results.statistics import MEAN, Statistic

if TYPE_CHECKING:
    import pandas as pd

CLUSTERS = 200

OwnMetric = Callable[["pd.DataFrame"], Any]
Key = tuple[Any, ...]


class Cells(NamedTuple):
    """One metric. `sums` is cluster by term, under the condition's name and then the slice's values."""

    statistic: Statistic
    sums: dict[Key, Floats]

    def pooled(self, keys: Iterable[Key]) -> Floats:
        return np.sum([self.sums[key] for key in keys], axis=0)

    def values(self, sums: Floats) -> Floats:
        """The metric from all clusters, and then without each one."""
        total = sums.sum(axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.statistic.value(np.vstack([total, total - sums]))


def jackknifed(values: Floats, sums: Floats) -> tuple[float, float]:
    """The estimate and its error, from any function of `Cells.values`. `sums` shows which clusters took part."""
    without = values[1:][sums[:, 0] > 0]
    return float(values[0]), float(without.std().round(14) * np.sqrt(len(without) - 1)) if len(without) > 1 else np.nan


def degrees(sums: Floats) -> int:
    """The degrees of freedom of such an error."""
    return int(np.count_nonzero(sums[:, 0])) - 1


def margin(mcse: Any, df: Any, level: float = 0.95) -> Floats:
    """Half the width of an interval, by Student's t: an error from few replications is itself uncertain."""
    from scipy.special import stdtrit

    return np.asarray(stdtrit(np.maximum(df, 1), (1 + level) / 2) * mcse)


def _values(
    rows: "pd.DataFrame", outline: Outline, own: Mapping[str, OwnMetric]
) -> Iterator[tuple[str, Statistic, Sequence[Array]]]:
    codes, reasons = rows["stop_reason"].factorize()
    numeric: dict[str, Any] = {str(name): rows[name].to_numpy() for name in rows.select_dtypes(["number", "bool"])}
    yield from examinee_measures(numeric | {"stop_reason": Coded(codes, list(reasons))}, outline)
    for name, metric in own.items():
        try:
            yield name, MEAN, [np.broadcast_to(np.asarray(metric(rows), float), len(rows))]
        except (TypeError, ValueError) as error:
            raise ComponentError(f"The metric {name} must give a number, or NaN, for each row: {error}") from error


def summed(
    frames: Iterable["pd.DataFrame"],
    outlines: Mapping[str, Outline],
    metrics: Sequence[str],
    own: Mapping[str, OwnMetric],
    slices: Sequence[str],
) -> dict[str, Cells]:
    """By metric, for those of `metrics` that examinees have. `slices` are columns of the frames."""
    independent, replayed = (
        all(getattr(each, name) for each in outlines.values()) for name in ("independent", "replayed")
    )
    size = CLUSTERS if independent else min(CLUSTERS, max(each.replications for each in outlines.values()))
    found: dict[str, Cells] = {}
    for frame in frames:
        for condition, rows in frame.groupby("condition", observed=True, sort=False):
            cluster = rows["replication"].to_numpy()
            if independent:
                # A replay tests the same examinees in every replication.
                cluster = examinee_keys(0, "cluster", cluster * (not replayed), rows["examinee"].to_numpy())
            groups = rows.groupby(list(slices) or np.zeros(len(rows)), observed=True, sort=False, dropna=False)
            number = groups.ngroup().to_numpy()
            levels = rows[list(slices)].iloc[np.unique(number, return_index=True)[1]].astype(object)
            keys = [(condition, *level) for level in levels.where(levels.notna(), None).to_numpy()]
            cell = number * size + (cluster % size).astype(np.intp)
            for name, statistic, values in _values(rows, outlines[str(condition)], own):
                if name in metrics:
                    known = ~np.isnan(np.sum(values, axis=0, dtype=float))
                    terms = statistic.terms(*(np.asarray(part, float)[known] for part in values))
                    sums = np.transpose([np.bincount(cell[known], term, len(keys) * size) for term in terms])
                    cells = found.setdefault(name, Cells(statistic, {})).sums
                    for key, part in zip(keys, sums.reshape(len(keys), size, -1), strict=True):
                        cells[key] = cells.get(key, 0) + part
    return found
