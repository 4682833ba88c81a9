"""Methods that compare examinees of like ability, and what they match them on."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from catsim_lab.analysis.answers import Answers
from catsim_lab.analysis.calibration import fit_answers
from catsim_lab.analysis.dif.pair import Columns, Method, alike
from catsim_lab.analysis.options import Options
from catsim_lab.analysis.solution import scored
from catsim_lab.arrays import Bools, Floats, Ints
from catsim_lab.irt.estimators import WLE
from catsim_lab.irt.pool import Pool

Match = Callable[[Answers], Floats]
"""Gives each examinee a value from the answers that count, or NaN."""


def summed_score(answers: Answers) -> Floats:
    return np.bincount(answers.examinee, answers.score, len(answers)).astype(float)


def estimated_theta(pool: Pool) -> Match:
    """Warm's estimate, from the answers to the pool's items."""

    def match(answers: Answers) -> Floats:
        answers = answers.of_items(np.isin(answers.item_ids, pool.ids))
        answers = replace(answers, item=pool.rows(answers.item_ids)[answers.item], item_ids=pool.ids)
        tested = answers.lengths > 0
        rows = (tested.cumsum() - 1)[answers.examinee]
        some = replace(answers, examinee=rows, examinee_ids=answers.examinee_ids[tested], group=answers.group[tested])
        theta = np.full(len(answers), np.nan)
        if tested.any():
            theta[tested] = scored(some, pool, WLE(bounds=(-12, 12))).theta
        return theta

    return match


def common_pool(answers: Answers, model: str) -> Pool:
    """One marginal calibration of all groups' answers."""
    return fit_answers(answers, np.full(len(answers.item_ids), model), 1.0, Options()).pool


def equal_strata(values: Floats, count: int) -> Ints:
    """Strata of about equal size. Equal values share one."""
    values = values.round(6)
    return np.searchsorted(np.quantile(values, np.arange(1, count) / count, method="lower"), values)


class Matched(Method):
    """The match counts the anchors and the studied item, without which even a Rasch item seems to have DIF."""

    names: tuple[str, ...]

    def __init__(self, answers: Answers, match: Match) -> None:
        super().__init__(answers)
        self.match, self.reasons, self.usable = match, alike(answers), answers.counts.sum(axis=1) > 0

    def test(self, ability: Floats, focal: Ints, score: Ints) -> tuple[tuple[float, ...], str]:
        """One item's values for `names`, or for the first few, and the reason for any that is missing."""
        raise NotImplementedError

    @cached_property
    def _entries(self) -> list[Ints]:
        answers = self.answers
        return np.split(np.argsort(answers.item, kind="stable"), answers.counts.sum(axis=1).cumsum()[:-1])

    def abilities(self, anchors: Bools, item: int) -> Floats:
        answers, took = self.answers, np.zeros(len(self.answers), bool)
        took[answers.examinee[self._entries[item]]] = True
        return self.match(answers.where((anchors[answers.item] | (answers.item == item)) & took[answers.examinee]))

    def contrast(self, anchors: Bools) -> Columns:
        answers = self.answers
        common = self.match(answers.where(anchors[answers.item]))
        table, reasons = np.full((len(self.names), len(anchors)), np.nan), np.full(len(anchors), "", object)
        for item, entries in enumerate(self._entries):
            who, reason = answers.examinee[entries], "no examinee of one group can be matched"
            ability = (common if anchors[item] else self.abilities(anchors, item))[who]
            known = ~np.isnan(ability)
            if len(np.unique(focal := answers.group[who][known])) == 2:
                values, reason = self.test(ability[known], focal, answers.score[entries][known])
                table[: len(values), item] = values
            reasons[item] = reason and self.reasons.get(str(answers.item_ids[item]), reason)
        return dict(zip(self.names, table, strict=True)) | {"reason": reasons}
