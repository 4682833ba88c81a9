"""The rows that finished tests and pools add to each table."""

from collections.abc import Iterator, Sequence

import numpy as np

from catsim_lab.arrays import Array, Ints
from catsim_lab.engine.draws import Draws
from catsim_lab.engine.log import Event, Log, Measure
from catsim_lab.engine.periods import period_labels, period_of
from catsim_lab.engine.record import Record
from catsim_lab.engine.timing import FIFTHS, SPEED, SPEED_BANDS
from catsim_lab.irt.parameters import DICHOTOMOUS
from catsim_lab.irt.pool import Pool
from catsim_lab.results.columns import Coded, Columns, coded, sliced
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
    who |= {"attempt": truth.attempt.astype(np.int32)} if outline.attempts > 1 else {}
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
    if outline.period_days:
        examinees["period"] = Coded(
            period_of(record.columns["started"], outline.period_days), period_labels(outline.period_days)
        )
    if outline.speed_sd:
        examinees["speed_band"] = Coded(
            np.searchsorted(outline.speed_sd * FIFTHS, truth.further_traits[SPEED]), SPEED_BANDS
        )

    answers = record.answers()
    lengths = np.bincount(answers["examinee"], minlength=len(record)) if record.pretests else record.n_items
    responses: dict[str, Array | Coded] = {
        **answers,
        "condition": condition,
        **{name: np.repeat(values, lengths) for name, values in who.items()},
        "item": Coded(answers["items"], _ids(record.pool)),
        "score": answers["scores"],
    }
    if outline.trajectories < 1:
        kept = np.repeat(Draws(truth.first_keys).uniform("trajectory") < outline.trajectories, lengths)
        responses = {name: sliced(values, kept) for name, values in responses.items()}
    groups, bands = outline.cells
    first, shape = (truth.replication[0], (int(np.ptp(truth.replication)) + 1, groups * bands, len(record.pool)))
    cell = ((truth.replication - first) * groups + truth.group) * bands + band
    shown = np.repeat(cell * shape[2], lengths) + answers["items"]
    keys, count = summed_by(shown[~answers["unreached"]] if "unreached" in answers else shown, int(np.prod(shape)))
    place, row = np.divmod(keys, shape[2])
    tallies: dict[str, Array | Coded] = {"condition": condition, "row": row, "count": count}
    tallies |= {"replication": place // shape[1] + first, "cell": place % shape[1]}
    further, firsts = len(truth.trait_names), np.flatnonzero(truth.attempt == 1)
    traits: dict[str, Array | Coded] = {name: np.repeat(values[firsts], further) for name, values in who.items()}
    traits |= {"condition": condition, "value": truth.traits[firsts, 1:].ravel()}
    traits["trait"] = Coded(np.tile(np.arange(further), len(firsts)), truth.trait_names)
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


def log_rows(condition: str, replication: int, log: Log) -> Iterator[tuple[str, Columns]]:
    for table, names, rows in (("events", Event._fields, log.events), ("measures", Measure._fields, log.measures)):
        if rows:
            columns: dict[str, Array | Coded] = {
                "condition": Coded(0, [condition]),
                "replication": np.full(len(rows), replication),
            }
            for name, values in zip(names, map(np.array, zip(*rows, strict=True)), strict=True):
                columns[name] = coded(values) if values.dtype.kind == "U" else values.astype(float)
            yield table, columns


def given_items(condition: str, records: Sequence[Record], pool: Pool, true_pool: Pool) -> Columns:
    """The rows of `items/` for one replication's tests."""
    given = np.sum([np.bincount(record.shown()["items"], minlength=len(pool)) for record in records], axis=0)
    return item_rows(condition, records[0].truth.replication[:1], given, pool, true_pool)
