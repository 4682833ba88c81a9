"""Choosing the plots that suit a study."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from catsim_lab.report import plots
from catsim_lab.results.loading import Results
from catsim_lab.results.outline import Outline
from catsim_lab.results.presentation import factor_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_FACTORS, _MOST_EXAMPLES = 5, 3


class Picture(NamedTuple):
    caption: str
    draw: Callable[[], "Figure"]


def _kind(outline: Outline) -> str:
    return outline.settings["test"]["kind"]


def _distinct(outlines: Sequence[Outline], by: Callable[[Outline], Any]) -> list[Outline]:
    """The first of each sort, for a few sorts."""
    firsts: dict[str, Outline] = {}
    for each in outlines:
        firsts.setdefault(repr(by(each)), each)
    return list(firsts.values())[:_MOST_EXAMPLES]


def _of(outline: Outline) -> str:
    return f", in the condition {outline.condition}" * bool(outline.levels)


def study_pictures(results: Results) -> Iterator[Picture]:
    outlines, factors, summary = results.manifest.conditions, results.manifest.factors, results.summary
    groupings: list[str | None] = [*factors[:_MOST_FACTORS]] if len(factors) > 1 else [None]

    def varies(metric: str) -> bool:
        return summary["estimate"][summary["metric"] == metric].round(9).nunique() > 1

    def lines(by: str | None) -> str:
        return f", by {factor_text(by, factors)}" if by else ""

    if any(each.period_days for each in outlines):
        yield Picture("The programme over time, with 95% Monte Carlo bands.", partial(plots.timeline, results))
    # If only analyses differ, the tests' own figures say nothing about the factors.
    for by in groupings if varies("mean_se") else [None]:
        yield Picture(
            f"Precision along the scale{lines(by)}, with 95% Monte Carlo bands.",
            partial(plots.conditional, results, by=by),
        )
    if any(each.speed_sd and "time_limit" in each.stop_reasons for each in outlines):
        for by in groupings:
            yield Picture(
                f"Time-outs and bias by speed{lines(by)}.",
                partial(plots.conditional, results, ["stopped_by_time_limit", "bias"], by=by, along="speed"),
            )
    if any(len(each.stop_reasons) > 1 for each in outlines):
        for by in groupings if varies("mean_length") else [None]:
            yield Picture(f"Test lengths{lines(by)}.", partial(plots.lengths, results, by=by))
    if any(_kind(each) != "linear" for each in outlines):
        for by in groupings if varies("overlap") else [None]:
            yield Picture(f"Item exposure{lines(by)}.", partial(plots.exposure, results, by=by))
    for each in _distinct([each for each in outlines if each.routes], lambda each: each.routes):
        for name, plot in (
            ("Shares of the examinees", plots.panel),
            ("Module information", plots.module_information),
            ("Route information", plots.route_information),
        ):
            yield Picture(f"{name}{_of(each)}.", partial(plot, results, condition=each.condition))
    assembled = [each for each in outlines if _kind(each) == "linear" and each.settings["test"]["assembly"]]
    for each in _distinct(assembled, lambda each: each.settings["test"]["assembly"]):
        yield Picture(
            f"The forms' information{_of(each)}.", partial(plots.form_information, results, condition=each.condition)
        )
    analysed = [each for each in outlines if each.settings["analyses"]]
    for each in _distinct(
        analysed[::-1], lambda each: [(one["kind"], one.get("method")) for one in each.settings["analyses"]]
    ):
        yield Picture(
            f"Estimates against true values in replication 1{_of(each)}.",
            partial(plots.recovery, results, condition=each.condition),
        )
    for behaviour in (one for one in outlines[0].settings["examinees"]["behaviour"] if one["kind"] == "irtree"):
        # A tree from a file cannot be drawn, since a report reads nothing outside its folder.
        if behaviour["tree"]["file"] is None:
            yield Picture("The tree by which the examinees answer.", partial(plots.tree, behaviour["tree"]))


def example_pictures(results: Results) -> Iterator[Picture]:
    outlines = results.manifest.conditions
    for number, each in enumerate(
        _distinct(
            outlines, lambda each: [each.settings["test"].get(key) for key in ("kind", "design", "stop", "selector")]
        )
    ):
        replication = next(
            (
                number
                for number in range(1, each.replications + 1)
                if number not in results.manifest.failed.get(each.condition, ())
            ),
            1,
        )
        for examinee in (
            [None, 2, 3][: each.size] if len(outlines) == 1 and not number and _kind(each) != "linear" else [None]
        ):
            yield Picture(
                f"One test{_of(each)}.",
                partial(plots.trace, results, examinee, condition=each.condition, replication=replication),
            )
    logged = [each for each in outlines if any(rule.get("log") for rule in each.settings["test"].get("content", ()))]
    for each in logged[:1]:
        yield Picture(
            f"The shadow tests of one examinee{_of(each)}.",
            partial(plots.shadow_chart, results, condition=each.condition),
        )
