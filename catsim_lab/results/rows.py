"""The rows that finished tests and pools add to each table."""

import numpy as np

from catsim_lab.arrays import Array, Ints
from catsim_lab.engine.record import Record
from catsim_lab.irt.parameters import DICHOTOMOUS
from catsim_lab.irt.pool import Pool
from catsim_lab.results.columns import Coded, Columns, coded
from catsim_lab.results.outline import Outline


def summed_by(keys: Ints, size: int, weights: Array | None = None) -> tuple[Ints, Array]:
    """The distinct keys, all below `size`, in order, with their counts or summed positive weights."""
    if size > 16 * len(keys):
        distinct, codes = np.unique(keys, return_inverse=True)
        return distinct, np.bincount(codes, weights)
    sums = np.bincount(keys, weights)
    distinct = np.flatnonzero(sums > 0)
    return distinct, sums[distinct]


def _ids(pool: Pool) -> list[str]:
    return pool.cached("ids", pool.ids.tolist)


def record_rows(record: Record, outline: Outline) -> dict[str, Columns]:
    """The record's part of each table."""
    truth, condition = record.truth, Coded(0, [outline.condition])
    band = outline.band(truth.theta if outline.knows_theta else record.estimate.theta)
    who = {"replication": truth.replication.astype(np.int32), "examinee": truth.number.astype(np.int32)}
    examinees: dict[str, Array | Coded] = {
        "condition": condition,
        **who,
        "true_theta": truth.theta,
        **record.estimate._asdict(),
        "n_items": record.n_items,
        "stop_reason": Coded(record.stop_reason, record.stop_reasons),
        "ability_band": Coded(band, [*outline.bands, "no estimate"]),
        "relaxed": record.relaxed,
        **{name: coded(values) if values.dtype == object else values for name, values in record.columns.items()},
    }
    if outline.groups:
        examinees["group"] = Coded(truth.group, outline.groups)
    if truth.source_id is not None:
        examinees["source_id"] = coded(truth.source_id)
    responses: dict[str, Array | Coded] = {
        "condition": condition,
        **{name: np.repeat(values, record.n_items) for name, values in who.items()},
        "position": record.position,
        "item": Coded(record.items, _ids(record.pool)),
        "score": record.scores,
        "theta": record.theta_after,
        "se": record.se_after,
        **record.step_columns,
    }
    groups, bands = outline.cells
    first, shape = (truth.replication[0], (int(np.ptp(truth.replication)) + 1, groups * bands, len(record.pool)))
    cell = ((truth.replication - first) * groups + truth.group) * bands + band
    keys, count = summed_by(np.repeat(cell * shape[2], record.n_items) + record.items, int(np.prod(shape)))
    place, row = np.divmod(keys, shape[2])
    tallies: dict[str, Array | Coded] = {"condition": condition, "row": row, "count": count}
    tallies |= {"replication": place // shape[1] + first, "cell": place % shape[1]}
    further = len(truth.trait_names)
    traits: dict[str, Array | Coded] = {name: np.repeat(values, further) for name, values in who.items()}
    traits |= {"condition": condition, "value": truth.traits[:, 1:].ravel()}
    traits["trait"] = Coded(np.tile(np.arange(further), len(truth)), truth.trait_names)
    return {"examinees": examinees, "responses": responses, "tallies": tallies} | (
        {"traits": traits} if further else {}
    )


def item_rows(condition: str, replications: Ints, times_given: Ints, pool: Pool, true_pool: Pool) -> Columns:
    """Rows of `items/` for replications that share their pools. `times_given` is replication by item."""
    rows = np.tile(np.arange(len(pool)), len(replications))
    models, model = np.unique(pool.model, return_inverse=True)
    columns: dict[str, Array | Coded] = {
        "condition": Coded(0, [condition]),
        "replication": np.repeat(replications, len(pool)),
        "item": Coded(rows, _ids(pool)),
        "times_given": times_given.ravel(),
        "model": Coded(model[rows], models.tolist()),
        "D": pool.D[rows],
    }
    for prefix, source in (("", pool), ("true_", true_pool)):
        steps = np.where(np.isin(source.model, DICHOTOMOUS)[:, None], np.nan, source.steps)
        values = {name: source.column(name) for name in "abcu"}
        values |= {"steps": steps, "slopes": source.slopes, "intercepts": source.intercepts}
        columns |= {prefix + name: part[rows] for name, part in values.items() if not np.isnan(part).all()}
    return columns
