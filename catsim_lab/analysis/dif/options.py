"""The settings of a DIF analysis."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from catsim_lab.errors import InputError, suggestion
from catsim_lab.settings import ONE_OR_MORE, Settings

Correction = Literal["none", "bonferroni", "holm", "fdr"]


class DifOptions(Settings):
    method: Literal["wald", "t", "interaction", "mh", "logistic"] = "wald"
    """Also "t", "interaction", "mh" or "logistic"."""
    model: Literal["rasch", "pcm", "rsm"] | None = None
    """For wald, t and interaction. Default: rasch if no score is above 1, and otherwise pcm."""
    reference: str | None = None
    """Default: the first group. With several groups and no `focal` either, all pairs are compared."""
    focal: Annotated[list[str], ONE_OR_MORE] = []
    """Default: every other group."""
    purify: bool = False
    """Whether flagged items leave the anchors, round after round."""
    correction: Correction = "none"
    """Or "bonferroni", "holm" or "fdr", over all items and pairs."""
    alpha: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """An item is flagged if its corrected p is lower."""
    strata: Annotated[int, Field(ge=2, le=10_000)] = 20
    """For mh, unless it matches on the score: the number of equally large strata of an item's examinees."""

    @property
    def matches(self) -> bool:
        """Whether the method matches examinees, and so calibrates no items by group."""
        return self.method in ("mh", "logistic")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.matches and self.model:
            raise ValueError(f"{self.method} has no item model; remove `model`")
        if self.method != "mh" and "strata" in self.model_fields_set:
            raise ValueError("only mh has `strata`; remove them")
        if self.reference in self.focal or len(set(self.focal)) < len(self.focal):
            raise ValueError("a group is named twice in `reference` and `focal`; name each once")
        return self

    def check_match(self, match: str | None) -> None:
        if match is not None and not self.matches:
            raise InputError(f"{self.method} matches no examinees. Remove `match`, or choose mh or logistic.")
        if match == "score" and "strata" in self.model_fields_set:
            raise InputError("each score is a stratum. Remove `strata`, or match on theta.")

    def pairs(self, groups: list[str]) -> list[tuple[str, str]]:
        """Each reference and focal group to compare."""
        if len(groups) < 2:
            raise InputError("DIF takes two groups or more, and all examinees are in one. Give them groups.")
        for name in [*self.focal, *([] if self.reference is None else [self.reference])]:
            if name not in groups:
                raise InputError(f"there is no group '{name}'. {suggestion(name, groups)}")
        if self.reference is None and not self.focal:
            return [(first, second) for place, first in enumerate(groups) for second in groups[place + 1 :]]
        reference = self.reference or next((name for name in groups if name not in self.focal), None)
        if reference is None:
            raise InputError("every group is focal. Leave one out, as the reference.")
        return [(reference, name) for name in self.focal or groups if name != reference]
