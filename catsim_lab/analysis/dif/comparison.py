"""Running a method on each pair of groups."""

from contextlib import suppress

import numpy as np

from catsim_lab.analysis.answers import Answers
from catsim_lab.analysis.dif.facets import Facets
from catsim_lab.analysis.dif.logistic import Logistic
from catsim_lab.analysis.dif.mantel import Mantel
from catsim_lab.analysis.dif.matching import Match, summed_score
from catsim_lab.analysis.dif.options import DifOptions
from catsim_lab.analysis.dif.pair import Columns, Method, NotComparableError, of_groups
from catsim_lab.analysis.dif.purification import REMARKS, purified
from catsim_lab.analysis.dif.result import Comparison, DifResult
from catsim_lab.analysis.dif.separate import Separate
from catsim_lab.analysis.dif.verdicts import corrected
from catsim_lab.arrays import Bools
from catsim_lab.errors import listing


def model_of(answers: Answers, options: DifOptions) -> str:
    return options.model or ("rasch" if answers.counts.shape[1] == 2 else "pcm")


def _method(pair: Answers, options: DifOptions, model: str, match: Match) -> Method:
    if options.method == "mh":
        return Mantel(pair, match, None if match is summed_score else options.strata)
    if options.method == "logistic":
        return Logistic(pair, match)
    return Facets(pair, model) if options.method == "interaction" else Separate(pair, model, options.method == "t")


def _compared(method: Method, options: DifOptions, anchors: Bools) -> Comparison:
    anchors, notes, found = anchors & method.usable, [], dict[bytes, Columns]()
    if not anchors.any():
        raise NotComparableError("none of the anchors can be compared", {})

    def contrast(anchors: Bools) -> Columns:
        if (key := anchors.tobytes()) not in found:
            found[key] = method.contrast(anchors)
        return found[key]

    if options.purify:
        anchors, rounds, outcome = purified(
            lambda anchors: corrected(contrast(anchors)["p"], options.correction) < options.alpha, anchors
        )
        method.figures["purification"] = {"rounds": rounds, "outcome": outcome}
        notes += [REMARKS[outcome]] if outcome in REMARKS else []
    if not method.converged:
        notes.append("The fit did not converge, so its figures are not to be trusted. Add data, or use mh.")
    return Comparison(method.answers, method, anchors, contrast(anchors), notes)


def compare_groups(
    answers: Answers, options: DifOptions, anchors: Bools, shown: Bools, match: Match, notes: list[str]
) -> DifResult:
    """Tests all items, so that no row depends on which are `shown`. `anchors` are those to start from."""
    model, comparisons = model_of(answers, options), []
    pairs = options.pairs(answers.groups)
    for names in pairs:
        pair = of_groups(answers, names)
        try:
            comparisons.append(_compared(_method(pair, options, model, match), options, anchors))
        except NotComparableError as error:
            reasons = np.array([error.reasons.get(item, str(error)) for item in pair.item_ids.tolist()], object)
            failure = f"{error}" + f" ({listing(map(': '.join, error.reasons.items()), 3)})" * bool(error.reasons)
            blank = {name: np.full(len(reasons), np.nan) for name in ("difference", "se", "z", "p")}
            comparisons.append(
                Comparison(
                    pair, None, anchors & False, blank | {"reason": reasons}, [f"Not compared: {error}."], failure
                )
            )
    andersen = None
    if options.method in ("wald", "t"):
        with suppress(NotComparableError):
            fit = comparisons[0].method
            if len(pairs) > 1:
                fit = Separate(of_groups(answers, list(dict.fromkeys(name for pair in pairs for name in pair))), model)
            andersen = fit.figures["andersen"] if fit and fit.converged else None
    return DifResult(options, None if options.matches else model, comparisons, shown, andersen, notes)
