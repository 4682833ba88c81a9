"""Operational parameters from a pilot sample."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from catsim_lab.analysis.analyses import Calibration, Sample
from catsim_lab.cat import CAT, Linear
from catsim_lab.engine.behaviour import Behaviour
from catsim_lab.engine.population import Count, Examinees
from catsim_lab.engine.scenario import Scenario
from catsim_lab.engine.simulation import recorded
from catsim_lab.errors import InputError
from catsim_lab.irt.distributions import Distribution, Normal
from catsim_lab.irt.pool import Pool
from catsim_lab.settings import Settings


class Pilot(Settings):
    """Each replication calibrates the pool on `n` examinees of its own. If an item cannot be estimated, or the
    fit does not converge, the replication fails and is counted.
    """

    n: Count
    length: Annotated[int, Field(ge=2)] | None = None
    """How many items each gets, at random. Default: all."""
    theta: Distribution = Normal()
    misfit: bool = False
    """Whether they have the behaviours of the study's examinees, such as response styles."""
    calibration: Calibration = Calibration()

    def calibrated(self, true: Pool, seed: int, replication: int, behaviour: Sequence[Behaviour]) -> Pool:
        design = Linear() if self.length is None else CAT.model_validate({"length": self.length, "selector": "random"})
        examinees = Examinees(n=self.n, theta=self.theta, behaviour=list(behaviour) * self.misfit)
        scenario = Scenario(design, examinees.roster(true), true, true, seed, phase="pilot")
        scenario.check()
        record = recorded(scenario, range((replication - 1) * self.n, replication * self.n))
        fit = self.calibration.fit(Sample.of(record, []))
        if fit.left_out or not fit.converged or not np.array_equal(fit.pool.n_categories, true.n_categories):
            raise InputError(f"pilot: {' '.join(fit.notes) or 'Nobody has some top score.'} Raise `n`.")
        return fit.pool.replace(attributes=true.attributes)
