"""The [pool] section: where a condition's items come from."""

from typing import Annotated, Any, Self

from pydantic import PositiveFloat, ValidatorFunctionWrapHandler, model_validator

from catsim_lab.irt.generation import Recipe, Stream, generate_mixed_pool
from catsim_lab.irt.pool import Pool
from catsim_lab.irt.pool_files import read_pool
from catsim_lab.settings import ONE_OR_MORE, Settings, Source


class PoolSource(Settings):
    """A pool from a `file`, or one to `generate`. From Python, a `Pool` can stand for this section or for `file`."""

    file: Source | None = None
    format: str = "native"
    D: PositiveFloat | None = None
    model: str | None = None
    """The model of items whose row names none."""
    attributes: Source | None = None
    """A second table of item attributes, matched by id."""
    generate: Annotated[list[Recipe], ONE_OR_MORE] = []
    redraw: bool = False
    """Whether each replication generates a new pool."""

    @classmethod
    def _build(cls, value: Any, handler: ValidatorFunctionWrapHandler, context: Any) -> Any:
        return super()._build({"file": value} if isinstance(value, Pool) else value, handler, context)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.file is None) == (not self.generate):
            raise ValueError('give either file = "pool.csv" or generate = { items = 300 }')
        unused = {"format", "model", "attributes"} if self.generate or isinstance(self.file, Pool) else set()
        for name in self.model_fields_set & (unused | {"D"} if isinstance(self.file, Pool) else unused):
            raise ValueError(f"`{name}` is for a pool that is read from a file; remove it")
        if self.redraw and not self.generate:
            raise ValueError("only a generated pool can be redrawn; remove `redraw`")
        return self

    @property
    def varies(self) -> bool:
        """Whether replications differ in their pools."""
        return self.redraw

    def pools(self, seed: int, replication: int) -> tuple[Pool, Pool]:
        """The operational pool and the true one."""
        if self.generate:
            pool = generate_mixed_pool(self.generate, self.D, Stream(seed, replication if self.redraw else 0))
        elif isinstance(self.file, Pool):
            pool = self.file
        else:
            pool = read_pool(self.file, D=self.D, format=self.format, model=self.model, attributes=self.attributes)
        return pool, pool
