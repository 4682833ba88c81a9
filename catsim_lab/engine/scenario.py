"""Everything that one simulation needs."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from catsim_lab.assembly.assembled import Assembled
from catsim_lab.engine.design import Design
from catsim_lab.engine.population import Roster
from catsim_lab.errors import InputError, located, suggestion
from catsim_lab.irt.pool import Pool
from catsim_lab.settings import Component

if TYPE_CHECKING:
    from catsim_lab.engine.simulation import Simulation


class Process(Component):
    """A SimPy process of the user's that runs beside the tests, and may change what they share."""

    role = "process"

    def run(self, simulation: "Simulation") -> Generator[Any, Any, None]:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Scenario:
    """A test, its examinees and its items. Answers come from `true_pool`; the test uses `pool`."""

    design: Design
    roster: Roster
    pool: Pool
    true_pool: Pool
    seed: int = 0
    processes: tuple[Process, ...] = ()
    wave: int | None = None
    """How many examinees start together when there is shared state. Default: few beside those tested."""
    phase: str = "main"

    @property
    def shares_state(self) -> bool:
        """Whether a test depends on the earlier tests of its replication."""
        return bool(self.processes or self.design.controls)

    def with_assembled(self, assembled: Assembled) -> "Scenario":
        """The scenario with its forms or panels, and checked against them."""
        design = self.design.with_assembled(assembled)
        design.check(self.pool)
        return replace(self, design=design)

    def check(self) -> None:
        """Raises InputError, naming the setting, if the parts do not fit together."""
        self.design.check(self.pool)
        known = self.roster.attribute_names
        for name in self.design.attributes_read():
            if name.lower() not in map(str.lower, known):
                raise InputError(f"test: the examinees have no attribute '{name}'. {suggestion(name, known)}")
        for behaviour in self.roster.examinees.behaviour:
            with located(f"examinees.behaviour ({behaviour.name})"):
                behaviour.check(self.true_pool, self.roster.groups, self.design.longest(self.pool))
        if self.wave is not None and not self.shares_state:
            raise InputError("wave: it only matters with an adaptive exposure control or a process. Remove it.")
