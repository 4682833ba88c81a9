"""The state that examinees share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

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
    pretest: Bools = field(default_factory=lambda: np.zeros(1, bool))
    """The items that are being seeded."""
    true_pool: Pool | None = None
    """The true parameters, once they have drifted. The test's components see neither these nor the `leaked` items."""
    leaked: Bools | None = None
