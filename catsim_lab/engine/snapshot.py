"""The state that examinees share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from catsim_lab.arrays import Bools
from catsim_lab.irt.pool import Pool


@dataclass(frozen=True, eq=False)
class Snapshot:
    """What is in force when a test starts, and throughout it. Processes replace it and never change it.

    `pool` holds the operational parameters, `live` marks the items that may be given, and `controls`
    holds each adaptive control's state under the `id` of its owner.
    """

    pool: Pool
    live: Bools
    controls: Mapping[int, Any] = field(default_factory=dict)
