"""The one loop that takes examinees through a test: select, respond, estimate, stop."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np
import simpy

from catsim_lab.arrays import Ints
from catsim_lab.engine.behaviour import Encounter, answers, names_of
from catsim_lab.engine.cohort import Cohort
from catsim_lab.engine.design import OUT_OF_ITEMS
from catsim_lab.engine.draws import Draws
from catsim_lab.engine.population import Truth
from catsim_lab.engine.record import Record, Recorder, flag_labels
from catsim_lab.engine.scenario import Scenario
from catsim_lab.engine.snapshot import Snapshot
from catsim_lab.irt.estimators import Estimate


def sitting(
    env: simpy.Environment, scenario: Scenario, truth: Truth, snapshot: Snapshot
) -> Generator[simpy.Event, None, Record]:
    """A SimPy process for one cohort. It ends, with the record, when the last of them has finished.

    Each examinee's clock advances by one tick per item. Between steps the process waits for the
    earliest clock among those still testing.
    """
    design, started = scenario.design, env.now
    length = design.longest(snapshot.pool)
    answered = None if truth.recorded is None else truth.recorded >= 0
    cohort = Cohort(snapshot, truth.keys, design, truth.attributes, answered, truth.number)
    cohort._revise(Estimate(design.start(cohort), cohort.se, cohort.at_bound))
    recorder, reasons = Recorder(cohort.theta), [*design.stop_reasons, OUT_OF_ITEMS]

    def finish(reason: Ints) -> Ints | slice:
        if reason.max() < 0:
            return slice(None)
        recorder.finish(cohort, reason)
        return cohort._dismiss(reason >= 0)

    while cohort.size:
        items = design.next_items(cohort)
        if items.min() < 0:
            items = items[finish(np.where(items.max(axis=1) < 0, len(reasons) - 1, -1))]
            if not cohort.size:
                break
        scores = _respond(scenario, truth, cohort, items)
        cohort._append(items, scores)
        cohort._revise(design.estimator.estimate(cohort))
        recorder.step(cohort, items, scores)
        finish(design.finished(cohort))
        if cohort.size:
            yield env.timeout(max(0, started + int(cohort.n_items.min()) - env.now))

    record = recorder.record(truth, snapshot.pool, reasons)
    if design.final_estimator not in (None, design.estimator):
        record = replace(record, estimate=_final_estimate(scenario, record, length))
    yield env.timeout(max(0, started + int(record.n_items.max()) - env.now))
    names = names_of(scenario.roster.examinees.behaviour)
    return replace(
        record, columns=design.review(record) | ({"misfit": flag_labels(truth.affected, names)} if names else {})
    )


def _respond(scenario: Scenario, truth: Truth, cohort: Cohort, items: Ints) -> Ints:
    seats = cohort._rows["seat"]
    if truth.recorded is not None:
        return truth.recorded[seats[:, None], items]
    position = cohort.n_items + 1
    if items.shape[1] > 1:
        seats = np.repeat(seats, items.shape[1])
        position = (cohort.n_items[:, None] + (items >= 0).cumsum(axis=1)).ravel()
    pool = scenario.true_pool
    draws = Draws(truth.keys[seats], pool.keys)
    encounter = Encounter(
        pool,
        truth.theta[seats],
        items.ravel(),
        position,
        cohort.max_items,
        draws,
        truth.attributes,
        truth.further_traits,
        seats,
    )
    return answers(encounter, scenario.roster.examinees.behaviour, truth.affected).reshape(items.shape)


def _final_estimate(scenario: Scenario, record: Record, length: int) -> Estimate:
    estimator = scenario.design.final_estimator or scenario.design.estimator
    theta, se, at_bound = estimator.estimate(record.evidence(length))
    tested = record.n_items > 0
    return Estimate(np.where(tested, theta, np.nan), np.where(tested, se, np.nan), at_bound & tested)
