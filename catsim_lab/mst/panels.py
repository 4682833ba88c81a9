"""Finished panels: which items each module holds."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import numpy as np

from catsim_lab.arrays import Floats, Ints, padded
from catsim_lab.errors import InputError, located
from catsim_lab.irt.pool import Pool
from catsim_lab.mst.structure import Structure, route_name
from catsim_lab.tables import as_table


class Panels:
    """`items[panel][module − 1]` holds pool rows. `by_stage[stage]` is panel by module by position, padded with −1."""

    def __init__(self, pool: Pool, structure: Structure, items: list[list[Ints]]) -> None:
        self.pool, self.structure, self.items = pool, structure, items
        self.by_stage = []
        self._cache: dict[Hashable, Any] = {}
        for stage in structure.stages:
            modules = [panel[module - 1] for panel in items for module in stage]
            table = padded(np.concatenate(modules), np.array(list(map(len, modules))))
            self.by_stage.append(table.reshape(len(items), len(stage), -1))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cache": {}}

    def __len__(self) -> int:
        return len(self.items)

    def cached(self, key: Hashable, build: Callable[[], Any]) -> Any:
        if key not in self._cache:
            self._cache[key] = build()
        return self._cache[key]

    def on_path(self, panel: int, path: tuple[int, ...]) -> Ints:
        return np.concatenate([self.items[panel][module - 1] for module in path])

    def information(self, stage: int, theta: Floats) -> Floats:
        """Theta by panel by module of this stage, counted from 0."""
        items = self.by_stage[stage]
        return (self.pool.information(theta[:, None, None, None], items) * (items >= 0)).sum(axis=-1)

    @cached_property
    def lengths(self) -> list[int]:
        return [len(self.on_path(panel, route)) for panel in range(len(self)) for route in self.structure.open_routes]

    @classmethod
    def read(cls, source: Any, pool: Pool, structure: Structure) -> "Panels":
        """From a table with `module`, `item` and, if there are several, `panel`. Any `stage` is checked."""
        table = as_table(source, name="the panels", expect=("panel", "stage", "module", "item"))
        if table.find("condition") and len(set(table.text("condition").tolist())) > 1:
            raise InputError(f"{table.source} holds the panels of several conditions. Keep the rows of one.")
        modules, ids = table.numbers("module"), table.text(table.require("item", "id")).tolist()
        panels, stages = (table.numbers(name) if table.find(name) else None for name in ("panel", "stage"))
        found: dict[tuple[int, int], list[int]] = {}
        for row, (module, item) in enumerate(zip(modules.tolist(), ids, strict=True)):
            with located(table.place(row)):
                if module not in range(1, structure.modules + 1):
                    raise InputError(
                        f"the design {structure.design} has the modules 1 to {structure.modules}. Give one."
                    )
                if stages is not None and stages[row] != structure.stage_of(int(module)):
                    raise InputError(
                        f"module {module:g} is not in this stage. Number the modules on through the stages."
                    )
                if (panel := 1 if panels is None else float(panels[row])) not in range(1, 1_001):
                    raise InputError("number the panels from 1.")
                found.setdefault((int(panel), int(module)), []).extend(pool.rows([item]))
        numbers = range(1, max((panel for panel, _ in found), default=1) + 1), range(1, structure.modules + 1)
        for panel, module in (
            (panel, module) for panel in numbers[0] for module in numbers[1] if (panel, module) not in found
        ):
            raise InputError(f"{table.source}: module {module} of panel {panel} has no items. Add some.")
        result = cls(
            pool, structure, [[np.array(found[panel, module]) for module in numbers[1]] for panel in numbers[0]]
        )
        for panel, route in ((panel, route) for panel in range(len(result)) for route in structure.open_routes):
            if (counts := np.bincount(result.on_path(panel, route))).max() > 1:
                raise InputError(
                    f"{table.source}: the item '{pool.ids[counts.argmax()]}' comes twice on the route "
                    f"{route_name(route)} of panel {panel + 1}. Remove one."
                )
        return result
