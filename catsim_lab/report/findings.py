"""What each factor does."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from catsim_lab.results.comparisons import Sliced
from catsim_lab.results.loading import Results
from catsim_lab.results.presentation import Wide, factor_text, figure_text, level_text, metric_text, wide_frame

if TYPE_CHECKING:
    import pandas as pd

# A difference is put into words if it is this many Monte Carlo errors, which allows for looking at many.
_CLEAR = 3.0
_MOST_SENTENCES = 6


class Finding(NamedTuple):
    """`levels` has each level's metrics, and `differences` how they differ from the first level's."""

    factor: str
    sentences: list[str]
    levels: Wide
    differences: Wide


def from_summary(results: Results, rows: "pd.DataFrame", factor: str) -> tuple["pd.DataFrame", "pd.DataFrame"]:
    """As `measure` and `compare`, for metrics that conditions have but examinees do not.

    Levels are means over their conditions. The errors are upper bounds, as if all conditions erred alike.
    """
    rows = rows[["condition", "metric", "estimate", "mcse"]].merge(results.conditions)
    others, base = (
        ["metric", *(name for name in results.manifest.factors if name != factor)],
        results.manifest.levels(factor)[0],
    )
    pairs = rows[rows[factor] != base].merge(rows[rows[factor] == base], on=others, suffixes=("", "_base"))
    pairs = pairs.assign(
        baseline=base, difference=pairs["estimate"] - pairs["estimate_base"], mcse=pairs["mcse"] + pairs["mcse_base"]
    )
    levels = rows.groupby([factor, "metric"], sort=False)[["estimate", "mcse"]].mean().reset_index()
    means = pairs.groupby([factor, "baseline", "metric"], sort=False)[
        ["estimate", "estimate_base", "difference", "mcse"]
    ].mean()
    return levels, means.reset_index().rename(columns={"estimate_base": "baseline_estimate"})


def _sentences(differences: "pd.DataFrame", factor: str, name: str) -> Iterator[str]:
    def named(level: Any) -> str:
        return level if isinstance(level, str) else f"{name} = {level_text(level)}"

    clear = differences[differences["difference"].abs() > np.maximum(_CLEAR * differences["mcse"], 1e-9)]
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
        yield "No difference stands out from its Monte Carlo error."


def findings(results: Results, sliced: Sliced, others: "pd.DataFrame") -> Iterator[tuple[Finding, "pd.DataFrame"]]:
    """For each factor with several levels, with the table of its levels. `others` are rows like the summary's."""
    import pandas as pd

    factors = results.manifest.factors
    for factor in (factor for factor in factors if len(results.manifest.levels(factor)) > 1):
        name = factor_text(factor, factors)
        own = sliced.measure([factor]), sliced.compare(factor)
        levels, differences = (
            pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
            for parts in zip(own, from_summary(results, others, factor), strict=True)
        )
        changing = (
            levels.groupby("metric")["estimate"].transform(lambda values: values.round(10).nunique() > 1).astype(bool)
        )
        differences = differences[differences["metric"].isin(levels["metric"][changing])]
        tables = wide_frame(levels[changing], factors), wide_frame(differences, factors, "difference")
        sentences = (
            list(_sentences(differences, factor, name))
            if len(differences)
            else ["No two levels differ in conditions that are otherwise alike."]
        )
        yield Finding(name, sentences, *tables), levels
