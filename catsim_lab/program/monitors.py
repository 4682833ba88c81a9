"""Watching items for a change."""

from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from catsim_lab.arrays import Floats, Ints
from catsim_lab.engine.scenario import Scenario
from catsim_lab.engine.simulation import Events
from catsim_lab.errors import InputError
from catsim_lab.program.opening import DAY, Day, Every
from catsim_lab.program.parts import Part
from catsim_lab.program.residuals import Residuals
from catsim_lab.settings import Component

if TYPE_CHECKING:
    from catsim_lab.program.centre import Centre

PER_RESPONSES = 100_000
# How far a normal random walk overshoots its two barriers, on average (Siegmund, 1985).
_OVERSHOOT = 1.166


class Monitor(Component, Part):
    role = "monitor"
    default_kind = "cusum"


class CUSUM(Monitor):
    """Page's (1954) chart for each item, S = max(0, S + z − shift / 2), on standard normal residuals z.

    The item is flagged when S passes the limit that gives the stated false alarms. The chart then starts afresh.
    """

    kind = "cusum"

    on: Literal["scores", "times", "both"] = "scores"
    """With "both", z is the sum of the two residuals over √2."""
    false_alarms: Annotated[float, Field(ge=1e-6, le=2_000)] = 1.0
    """Per 100,000 answers to unchanged items."""
    shift: Annotated[float, Field(ge=0.01, le=3)] = 0.2
    """The change in the mean of z that it is quickest to find."""
    sides: Literal[1, 2] = 1
    """1 looks for items that become easier or quicker, and 2 for either change."""
    every_days: Every = 1.0
    """How often it reads the finished tests."""
    delay_days: Day = 0.0
    """From a flag to the item's retirement."""
    retire: bool = True
    """Otherwise it only flags."""
    label: str | None = None
    """Its name in the results. Default: `on`."""

    @property
    def name(self) -> str:
        return self.label or self.on

    @cached_property
    def limit(self) -> float:
        """From the mean run length (exp(x) − x − 1) / (shift² / 2), with x = shift × (limit + overshoot)."""
        from scipy.optimize import brentq

        wanted = self.sides * PER_RESPONSES / self.false_alarms * self.shift**2 / 2
        return float(brentq(lambda x: np.expm1(x) - x - wanted, 0, 100)) / self.shift - _OVERSHOOT

    def check(self, scenario: Scenario) -> None:
        if self.on != "scores" and scenario.roster.examinees.timing is None:
            raise InputError('it needs response times. Add examinees.timing, or set on = "scores".')
        if not self.retire and self.delay_days:
            raise InputError("it retires nothing. Remove `delay_days` or `retire`.")

    def advance(self, charts: Floats, items: Ints, z: Floats) -> Floats:
        """Moves the charts, side by item, through these residuals in turn, and returns each item's highest point."""
        peaks, order = np.zeros(charts.shape[1]), np.argsort(items, kind="stable")
        seen, starts = np.unique(items[order], return_index=True)
        steps = np.outer([1, -1][: self.sides], z[order]) - self.shift / 2
        for item, own in zip(seen, np.split(steps, starts[1:], axis=1), strict=False):
            walk = own.cumsum(axis=1)
            walk -= np.minimum(np.minimum.accumulate(walk, axis=1), -charts[:, item, None])
            charts[:, item], peaks[item] = walk[:, -1], walk.max()
        return peaks

    def run(self, centre: "Centre", name: str) -> Events:
        inbox, size, residuals = centre.inbox(), len(centre.scenario.pool), Residuals(centre.scenario)
        charts, watched = np.zeros((self.sides, size)), np.ones(size, bool)
        while True:
            yield centre.env.timeout(self.every_days * DAY)
            if not (records := inbox.take()):
                continue
            found = residuals.of(records)
            z = (found["scores"] + found["times"]) / np.sqrt(2) if self.on == "both" else found[self.on]
            kept = watched[found["items"]]
            centre.ledger.watch(name, found["items"][kept])
            peaks = self.advance(charts, found["items"][kept], z[kept])
            flagged = np.flatnonzero(peaks > self.limit)
            centre.log_items("flag", flagged, name, peaks[flagged])
            charts[:, flagged], watched[flagged] = 0, not self.retire
            if self.retire:
                centre.later(self.delay_days * DAY, centre.withdraw, flagged, name)
