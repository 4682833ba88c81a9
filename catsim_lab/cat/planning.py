"""A full-length test for each examinee that holds what they have had and meets the constraints."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from catsim_lab.arrays import Bools, Floats, Ints
from catsim_lab.assembly.planner import Plan, Planner
from catsim_lab.assembly.problem import Problem
from catsim_lab.assembly.search import conflict
from catsim_lab.engine.cohort import Cohort
from catsim_lab.errors import InputError
from catsim_lab.irt.pool import Pool

if TYPE_CHECKING:
    from catsim_lab.cat.adaptive import CAT


def planner_of(test: "CAT", pool: Pool, costs: Floats | None = None) -> Planner:
    blueprint, lengths = test.blueprint(pool), (test.shortest(pool), test.longest(pool))
    return blueprint.cached(
        (lengths, costs is not None and costs.tobytes()), lambda: Planner(blueprint, *lengths, costs)
    )


def refuse_conflicts(test: "CAT", pool: Pool) -> None:
    """Raises InputError, naming the constraints at fault, if no test can meet them."""
    planner = planner_of(test, pool)
    blueprint, one = planner.blueprint, np.ones(1)
    fixed = np.isin(np.arange(blueprint.size), pool.rows(test.first_items))
    unscored = test.pretest_items(pool)
    free = ~fixed & np.pad(~unscored, (0, blueprint.stimuli), constant_values=True)

    if test.first_items and (blueprint.has_sets or any(each.kind == "order" for each in blueprint.constraints)):
        raise InputError("`first_items` would break into the sets or the order. Use an `include` constraint instead.")

    def impossible() -> bool:
        plan = planner.plan(np.pad(pool.information(0.0), (0, blueprint.stimuli)), fixed, free, None, 1.0)
        return plan.chosen is None and plan.proven

    if blueprint.cached((id(planner), unscored.tobytes(), *test.first_items), impossible):
        problem, low, high = Problem(blueprint, 1), test.shortest(pool), test.longest(pool)
        problem.link_stimuli()
        problem.bound(f"the test's length, {low}" + f" to {high}" * (low < high), one, np.ones(len(pool)), low, high)
        problem.bound("first_items", one, fixed[: len(pool)], fixed.sum(), np.inf)
        if unscored.any():
            problem.bound("test.pretest, whose items are not scored", one, unscored, 0, 0)
        for index, constraint in enumerate(blueprint.constraints):
            problem.constrain(index, constraint.words, one)
        raise conflict(problem)


class Plans:
    """One rule's plans for a cohort. `chosen` is examinee by variable, and all False where there is no plan."""

    def __init__(self, cohort: Cohort, test: "CAT", key: Hashable, seconds: Floats | None = None) -> None:
        """With `seconds`, each examinee's remaining items are expected to take no longer than that."""
        self.costs = None if seconds is None else cohort.item_seconds.round(2)
        self.cohort, self.planner = cohort, planner_of(test, cohort.pool, self.costs)
        blueprint = self.planner.blueprint
        self.chosen = cohort.memory((key, "chosen"), lambda: np.zeros((cohort.size, blueprint.size), bool))
        self._duals = cohort.memory((key, "duals"), lambda: np.zeros((cohort.size, len(self.planner.lower))))
        self.given = np.zeros(self.chosen.shape, bool)
        rows, stimuli = np.arange(cohort.size)[:, None], blueprint.stimulus_of[cohort.items]
        self.given[rows, cohort.items] = True
        self.given[rows, np.where(stimuli < 0, cohort.items, blueprint.items + stimuli)] = True
        self.budgets: Floats | None = None
        if seconds is not None and self.costs is not None:
            self.budgets = (self.costs[cohort.items].sum(axis=1) + seconds / cohort.pace).round(2)
        self._any_length = test.shortest(cohort.pool) < cohort.max_items

    @property
    def unused(self) -> Bools:
        """Examinee by item: planned, and not yet given."""
        return (self.chosen & ~self.given)[:, : len(self.cohort.pool)]

    def stands(self, allowed: Bools) -> Bools:
        """Whose plan holds all that they were given, and otherwise only allowed items."""
        whole = self.chosen.any(axis=1) & (self.chosen | ~self.given).all(axis=1)
        if self.budgets is not None and self.costs is not None:
            whole &= self.chosen[:, : len(self.costs)] @ self.costs <= self.budgets + 1e-6
        return np.asarray(whole & (allowed | ~self.unused).all(axis=1))

    def renew(self, rows: Ints, priority: Floats, allowed: Bools, gap: float, fill: bool = True) -> None:
        """Plans anew for these rows, and the longest test if it may `fill`. Running out of work is a relaxation."""
        if not len(rows):
            return
        planner, stimuli = self.planner, ((0, 0), (0, self.planner.blueprint.stimuli))
        planner = planner if self.budgets is None else planner.within(self.budgets[rows])
        fixed, stands = self.given[rows], self.stands(allowed)[rows]
        free = np.pad(allowed[rows], stimuli, constant_values=True) & ~fixed & planner.room_for(fixed)
        objective = np.pad(self._objective(rows, priority[rows], allowed[rows], fill), stimuli)
        self._duals[rows] = planner.retuned(objective, fixed, free, self._duals[rows])
        bound = planner.bounds(objective, fixed, free, self._duals[rows])[1]
        good = stands & ((objective * self.chosen[rows]).sum(axis=1) >= bound - gap * np.abs(bound) - 1e-9)
        # Examinees with one history share a solve.
        solved: dict[bytes, Plan] = {}
        for place in np.flatnonzero(~good).tolist():
            row = rows[place]
            last = Plan(self.chosen[row].copy(), self._duals[row]) if stands[place] else None
            inputs = objective[place], fixed[place], free[place], self.chosen[row], self._duals[row]
            own = self.planner if self.budgets is None else self.planner.within(np.asarray(self.budgets[row]))
            key = b"".join([part.tobytes() for part in (*inputs, own.upper)])
            if key not in solved:
                solved[key] = own.plan(objective[place], fixed[place], free[place], last, gap)
            chosen, self._duals[row], proven = solved[key]
            self.chosen[row] = False if chosen is None else chosen
            if not proven:
                self.cohort.count_relaxation(rows[place : place + 1])

    def _objective(self, rows: Ints, priority: Floats, allowed: Bools, fill: bool) -> Floats:
        # Rounding hides the last digits, which may differ with the cohort's size.
        objective = np.where(priority > -np.inf, priority, 0).round(9)
        if self._any_length and fill:
            # Every further item must add something, or the plan would stop short of the longest test.
            objective += 1e-3 - objective.min(axis=1, keepdims=True, initial=0)
        leading = np.sort(np.where(allowed, objective, -np.inf), axis=1)[:, -4 * self.cohort.max_items :]
        tied = np.flatnonzero(((leading[:, 1:] == leading[:, :-1]) & (leading[:, 1:] > -np.inf)).any(axis=1))
        # A solver would always break a tie the same way. The nudge is just large enough for it to notice.
        luck = self.cohort.draws[rows[tied]].uniform("tie", np.arange(objective.shape[1])[None], each_step=False)
        objective[tied] += 1e-5 * np.abs(objective[tied]).max(axis=1, keepdims=True, initial=1e-2) * luck
        return objective
