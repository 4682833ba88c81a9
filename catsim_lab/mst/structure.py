"""Stages, modules and routes. Modules are numbered from 1, stage by stage, and a route is named by its modules."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise, product
from math import prod
from typing import Annotated, Self

import numpy as np
from pydantic import model_validator

from catsim_lab.arrays import Ints
from catsim_lab.errors import InputError, listing
from catsim_lab.settings import ONE_OR_MORE, Settings

MOST_ROUTES = 5_000

Route = tuple[int, ...]
Patterns = Annotated[list[str], ONE_OR_MORE]


def route_name(route: Sequence[int]) -> str:
    return "-".join(map(str, route))


def fitting(patterns: Sequence[str], routes: Sequence[Route]) -> list[Route]:
    """The routes that any pattern names. A pattern is "all" or modules such as "1-2-5", with * for any."""
    found = set()
    for pattern in patterns:
        parts = [part.strip() for part in re.split("[-–]", pattern)]
        hits = [
            route
            for route in routes
            if pattern == "all"
            or (
                len(parts) == len(route)
                and all(part in ("*", str(module)) for part, module in zip(parts, route, strict=True))
            )
        ]
        if not hits:
            raise InputError(
                f"there is no route '{pattern}'. Name one by its modules: {listing(map(route_name, routes))}."
            )
        found.update(hits)
    return sorted(found)


class Structure(Settings):
    design: str
    """The number of modules in each stage, such as "1-3-3"."""
    routes: Patterns = ["all"]
    """"all", "adjacent" (no jump past a neighbouring level), or routes such as "1-2-5" and "1-3-*"."""
    remove_routes: Patterns = []
    add_routes: Patterns = []
    """These come back after the removals."""

    @model_validator(mode="after")
    def _connected(self) -> Self:
        if not re.fullmatch(r"[1-9]\d?(\s*[-–]\s*[1-9]\d?){0,19}", self.design.strip()):
            raise ValueError('write the design as the modules per stage, such as "1-3-3", with at most 20 stages')
        if prod(map(len, self.stages)) > MOST_ROUTES:
            raise ValueError(f"the design has over {MOST_ROUTES:,} routes; use fewer stages or modules")
        for module in set(range(1, self.modules + 1)) - {module for route in self.open_routes for module in route}:
            raise ValueError(f"no route is left through module {module}; add one, or change the design")
        return self

    @cached_property
    def stages(self) -> list[range]:
        """The modules of each stage."""
        ends = np.cumsum([0, *map(int, re.split("[-–]", self.design))]).tolist()
        return [range(start + 1, stop + 1) for start, stop in pairwise(ends)]

    @property
    def modules(self) -> int:
        return self.stages[-1][-1]

    def stage_of(self, module: int) -> int:
        return next(number for number, stage in enumerate(self.stages, 1) if module in stage)

    @cached_property
    def open_routes(self) -> list[Route]:
        every = list(product(*self.stages))
        routes = set(fitting([pattern for pattern in self.routes if pattern != "adjacent"], every))
        routes |= set(filter(self._is_adjacent, every)) if "adjacent" in self.routes else set()
        return sorted(routes - set(fitting(self.remove_routes, every)) | set(fitting(self.add_routes, every)))

    def _is_adjacent(self, route: Route) -> bool:
        """Each stage's modules share out the range of levels. A step is adjacent if the two parts touch."""
        parts = [(module - stage[0], len(stage)) for module, stage in zip(route, self.stages, strict=True)]
        return all(i * m <= (j + 1) * n and j * n <= (i + 1) * m for (i, n), (j, m) in pairwise(parts))

    @cached_property
    def paths(self) -> list[Route]:
        """Every beginning of a route, the empty one first."""
        return sorted({route[:length] for route in self.open_routes for length in range(len(route) + 1)})

    @cached_property
    def successors(self) -> Ints:
        """Path by module number: the path that this module continues it into, or −1."""
        number = {path: place for place, path in enumerate(self.paths)}
        table = np.full((len(self.paths), self.modules + 1), -1)
        for path in self.paths[1:]:
            table[number[path[:-1]], path[-1]] = number[path]
        return table

    def forks(self) -> list[int]:
        """The paths after which a router is asked: those past the first stage, before one with several modules."""
        paths = enumerate(self.paths)
        return [place for place, path in paths if 0 < len(path) < len(self.stages) and len(self.stages[len(path)]) > 1]
