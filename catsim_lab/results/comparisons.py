"""Questions to a study's results: metrics by any slice, paired differences, and effect sizes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from catsim_lab.engine.periods import period_labels, period_of
from catsim_lab.errors import InputError, suggestion
from catsim_lab.results.cells import Cells, Key, OwnMetric, degrees, jackknifed, summed
from catsim_lab.results.effects import variance_shares
from catsim_lab.results.manifest import Manifest
from catsim_lab.results.metrics import COLUMNS_USED
from catsim_lab.results.outline import ability_bands
from catsim_lab.results.presentation import natural_order
from catsim_lab.results.scan import Scan
from catsim_lab.settings import listed
from catsim_lab.tables import to_frame

if TYPE_CHECKING:
    import pandas as pd

_USUAL = ("bias", "rmse", "correlation", "coverage", "mean_se", "mean_length", "accuracy", "pass_rate")
_SHORT_NAMES = {"ability": "ability_band", "speed": "speed_band"}


class Comparisons:
    """A metric is a name, a function, or a mapping of names to functions. A function
    takes rows of `examinees/` with their factors, and gives a number for each, whose mean is the metric.

    `by` names factors and columns of `examinees/`, and `where` filters by them. `ability_cuts` and `period_days` cut
    `ability` and `period` anew.
    """

    manifest: Manifest

    @property
    def metric_names(self) -> list[str]:
        return list(_USUAL)

    @property
    def replicated(self) -> dict[str, Cells]:
        """The metrics that only whole replications have."""
        return {}

    def scan_tests(self) -> Scan:
        raise NotImplementedError

    def _frames(self, scan: Scan) -> Iterator["pd.DataFrame"]:
        return scan.batches(categorical=True)

    def cells(
        self,
        metrics: Any,
        by: Any = (),
        where: Mapping[str, Any] | None = None,
        ability_cuts: Sequence[float] | None = None,
        period_days: float | None = None,
        partly: bool = False,
    ) -> "Sliced":
        """The sums behind all the other methods. With `partly`, names that are not there are passed over."""
        own: dict[str, OwnMetric] = {}
        names: list[str] = []
        for metric in listed(metrics):
            more = (
                metric if isinstance(metric, Mapping) else {} if isinstance(metric, str) else {metric.__name__: metric}
            )
            own, names = own | dict(more), [*names, *(more or [metric])]
        if not isinstance(where or {}, Mapping):
            raise InputError('`where` is a dictionary, such as {"selector": "kl"}.')
        scan = self.scan_tests().where(**{_SHORT_NAMES.get(name, name): value for name, value in (where or {}).items()})
        columns = [scan.column(_SHORT_NAMES.get(name, name)) for name in listed(by)]
        slices = [name for name in columns if name not in self.manifest.design_columns]
        outlines = {name: self.manifest.outlines[name] for name in scan.conditions}
        frames = self._frames(scan if own else scan.select(*COLUMNS_USED, "examinee", *slices))
        found = (
            summed((_cut_anew(each, ability_cuts, period_days) for each in frames), outlines, names, own, slices)
            if outlines
            else {}
        )
        whole = not slices and scan.keeps_whole_conditions
        for name in (name for name in names if name not in found):
            if whole and name in self.replicated:
                statistic, sums = self.replicated[name]
                found[name] = Cells(statistic, {key: each for key, each in sums.items() if key[0] in outlines})
            elif not partly:
                raise InputError(
                    f"The metric '{name}' belongs to whole replications. Slice it by factors, or see the breakdowns."
                    if name in self.replicated
                    else f"These tests have no metric '{name}'. {suggestion(name, self.metric_names)}"
                )
        return Sliced(
            self.manifest, {name: found[name] for name in names if name in found and found[name].sums}, columns, slices
        )

    def measure(self, metrics: Any = ("bias", "rmse"), by: Any = "condition", **options: Any) -> "pd.DataFrame":
        """A row per slice and metric, over all the tests in it: `estimate`, `mcse`, the error's `df`, and `n`."""
        sliced = self.cells(metrics, by, **options)
        return sliced.measure(sliced.by)

    def compare(
        self, factor: str, metrics: Any = "rmse", *, baseline: Any = None, by: Any = (), **options: Any
    ) -> "pd.DataFrame":
        """Each level's `difference` from the `baseline`, by default the first. `factor` may be "condition".

        Only conditions that are alike in the other factors are compared.
        """
        name = "condition" if factor == "condition" else self.manifest.factor(factor)
        if name is None:
            raise InputError(
                f"There is no factor '{factor}'. {suggestion(factor, [*self.manifest.factors, 'condition'])}"
            )
        sliced = self.cells(metrics, by, **options)
        if (table := sliced.compare(name, baseline, sliced.by)).empty:
            raise InputError(
                f"No other level of {factor} shares the rest of a condition with the baseline. Compare by `condition`."
            )
        return table

    def effects(self, metrics: Any = "rmse", *, order: int = 2, **options: Any) -> "pd.DataFrame":
        """For each factor, and interaction up to this `order`: `eta_squared`, its share of the variance between the
        conditions, and `sd`, the size of its effects in the metric's units.
        """
        return self.cells(metrics, **options).effects(order)

    def replications_needed(
        self, metric: Any, mcse: float, *, factor: str | None = None, **options: Any
    ) -> "pd.DataFrame":
        """The `replications` at which each condition's metric, or each difference on a `factor`, has this error."""
        if not mcse > 0:
            raise InputError(f"mcse must be above 0, not {mcse}.")
        table = self.measure(metric, **options) if factor is None else self.compare(factor, metric, **options)
        have = {
            name: each.replications - len(self.manifest.failed.get(name, ()))
            for name, each in self.manifest.outlines.items()
        }
        now = table["condition"].map(have) if "condition" in table else max(have.values())
        return table.assign(replications=np.ceil(now * (table["mcse"] / mcse) ** 2).clip(1))


def _cut_anew(frame: "pd.DataFrame", cuts: Sequence[float] | None, days: float | None) -> "pd.DataFrame":
    if cuts is not None:
        theta, edges = frame["true_theta"].fillna(frame["theta"]), sorted(listed(cuts))
        bands = np.array(ability_bands(edges)[0], object)[np.searchsorted(edges, theta, side="right")]
        frame = frame.assign(ability_band=np.where(theta.isna(), "no estimate", bands))
    if days is not None:
        if not days > 0 or frame["started"].isna().any():
            raise InputError("period_days must be above 0, and is for conditions with a clock.")
        frame = frame.assign(period=np.array(period_labels(days))[period_of(frame["started"].to_numpy(), days)])
    return frame


class Sliced:
    """`by` holds the columns that were asked for, of which `slices` are the examinees' own."""

    def __init__(self, manifest: Manifest, metrics: dict[str, Cells], by: list[str], slices: list[str]) -> None:
        self.manifest, self.metrics, self.by, self.slices = manifest, metrics, by, slices

    def _level(self, key: Key, name: str) -> Any:
        return key[1 + self.slices.index(name)] if name in self.slices else self.manifest.outlines[key[0]].level(name)

    def _grouped(self, keys: Any, by: Sequence[str]) -> dict[Key, list[Key]]:
        groups: dict[Key, list[Key]] = {}
        for key in keys:
            groups.setdefault(tuple(self._level(key, name) for name in by), []).append(key)
        return groups

    def _table(self, rows: list[tuple[Any, ...]], by: Sequence[str], columns: Sequence[str]) -> "pd.DataFrame":
        ranks = {
            name: {level: place for place, level in enumerate(self.manifest.levels(name))}
            for name in by
            if name not in self.slices
        }
        rows.sort(
            key=lambda row: [
                ranks[name][level] if name in ranks else natural_order(level)
                for name, level in zip(by, row, strict=False)
            ]
        )
        return to_frame({name: [row[place] for row in rows] for place, name in enumerate([*by, *columns])})

    def measure(self, by: Sequence[str]) -> "pd.DataFrame":
        rows = []
        for name, cells in self.metrics.items():
            for level, keys in self._grouped(cells.sums, by).items():
                if (sums := cells.pooled(keys))[:, 0].any():
                    rows.append(
                        (*level, name, *jackknifed(cells.values(sums), sums), degrees(sums), int(sums[:, 0].sum()))
                    )
        return self._table(rows, by, ("metric", "estimate", "mcse", "df", "n"))

    def compare(self, factor: str, baseline: Any = None, by: Sequence[str] = ()) -> "pd.DataFrame":
        levels = self.manifest.levels(factor)
        named = {str(level): level for level in levels} | {level: level for level in levels}
        if factor in by:
            raise InputError(f"The levels of {factor} are compared, so leave it out of `by`.")
        if baseline is not None and baseline not in named:
            raise InputError(
                f"Choose a level of {factor} as baseline, not {baseline!r}. {suggestion(baseline, levels)}"
            )
        base = levels[0] if baseline is None else named[baseline]
        others = [] if factor == "condition" else [name for name in self.manifest.factors if name != factor]
        rows = []
        for name, cells in self.metrics.items():
            for slice_, keys in self._grouped(cells.sums, by).items():
                sides = {level: self._grouped(own, others) for (level,), own in self._grouped(keys, [factor]).items()}
                for level in (level for level in sides if level != base):
                    if common := [each for each in sides[level] if each in sides.get(base, ())]:
                        one, other = (
                            cells.pooled(key for each in common for key in sides[side][each]) for side in (level, base)
                        )
                        ours, theirs = cells.values(one), cells.values(other)
                        difference = *jackknifed(ours - theirs, one + other), degrees(one + other)
                        rows.append((*slice_, level, base, name, ours[0], theirs[0], *difference))
        return self._table(
            rows, [*by, factor], ("baseline", "metric", "estimate", "baseline_estimate", "difference", "mcse", "df")
        )

    def effects(self, order: int = 2) -> "pd.DataFrame":
        rows = []
        for name, cells in self.metrics.items():
            sums = {level: cells.pooled(keys) for (level,), keys in self._grouped(cells.sums, ["condition"]).items()}
            values = {condition: each for condition, own in sums.items() if np.isfinite((each := cells.values(own))[0])}
            levels, every = [self.manifest.outlines[condition].levels for condition in values], cells.pooled(cells.sums)
            for term, shares, sizes in (
                variance_shares(levels, np.array(list(values.values())), order) if values else ()
            ):
                rows.append((name, term, *jackknifed(shares, every), sizes[0]))
        return self._table(rows, [], ("metric", "term", "eta_squared", "mcse", "sd"))
