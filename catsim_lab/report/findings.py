"""What each factor does."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from catsim_lab.results.cells import margin
from catsim_lab.results.comparisons import Sliced
from catsim_lab.results.loading import Results
from catsim_lab.results.presentation import Wide, factor_text, figure_text, level_text, metric_text, wide_frame

if TYPE_CHECKING:
    import pandas as pd

# A difference is put into words if its interval at this level leaves out 0.
_CLEAR = 0.99
_MOST_SENTENCES = 6


class Finding(NamedTuple):
    """`levels` has each level's metrics, and `differences` how they differ from the first level's."""

    factor: str
    sentences: list[str]
    levels: Wide
    differences: Wide


def _sentences(differences: "pd.DataFrame", factor: str, name: str) -> Iterator[str]:
    def named(level: Any) -> str:
        return level if isinstance(level, str) else f"{name} = {level_text(level)}"

    clear = differences[
        differences["difference"].abs() > np.maximum(margin(differences["mcse"], differences["df"], _CLEAR), 1e-9)
    ]
    for _, rows in list(clear.groupby("metric", sort=False))[:_MOST_SENTENCES]:
        row = rows.iloc[int(np.argmax(rows["difference"].abs()))]
        way = "higher" if row["difference"] > 0 else "lower"
        yield (
            f"{metric_text(row['metric'])} is {figure_text(abs(row['difference']), row['mcse'])} {way} with "
            f"{named(row[factor])} than with {named(row['baseline'])}, "
            f"where it is {figure_text(row['baseline_estimate'])}."
        )
    if differences["mcse"].isna().all():
        yield "There are no Monte Carlo errors to judge the differences by. Run at least two replications."
    elif clear.empty:
        few = " The errors rest on few replications, so run more." * bool(differences["df"].min() < 4)
        yield f"No difference stands out from its Monte Carlo error.{few}"


def findings(results: Results, sliced: Sliced) -> Iterator[tuple[str, Finding, "pd.DataFrame"]]:
    """Each factor with several levels, its finding, and the table of its levels."""
    factors = results.manifest.factors
    for factor in (factor for factor in factors if len(results.manifest.levels(factor)) > 1):
        name = factor_text(factor, factors)
        levels, differences = sliced.measure([factor]), sliced.compare(factor)
        changing = (
            levels.groupby("metric")["estimate"].transform(lambda values: values.round(10).nunique() > 1).astype(bool)
        )
        differences = differences[differences["metric"].isin(levels["metric"][changing])]
        tables = wide_frame(levels[changing], factors), wide_frame(differences, factors, "difference")
        ranks = {metric: place for place, metric in enumerate(sliced.metrics)}
        sentences = (
            list(
                _sentences(differences.iloc[np.argsort(differences["metric"].map(ranks), kind="stable")], factor, name)
            )
            if len(differences)
            else ["No two levels differ in conditions that are otherwise alike."]
        )
        yield factor, Finding(name, sentences, *tables), levels
