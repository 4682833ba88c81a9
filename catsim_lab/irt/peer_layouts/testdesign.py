"""TestDesign's layout: an id, a model, and parameters whose meaning depends on the model."""

from typing import Any

import numpy as np

from catsim_lab.arrays import Array
from catsim_lab.errors import InputError
from catsim_lab.irt.layouts import Layout, Sheet, spread
from catsim_lab.irt.parameters import DICHOTOMOUS, PARTIAL_CREDIT, model_name, widened
from catsim_lab.irt.peer_layouts.shared import refuse
from catsim_lab.irt.pool import Pool

_TESTDESIGN_CODES = {"1": "1pl", "2": "2pl", "3": "3pl", "4": "pcm", "5": "gpcm", "6": "grm"}


def _read_testdesign(sheet: Sheet, models: Array) -> dict[str, Any]:
    table = sheet.table
    table.require("MODEL")
    table.require("PAR1")
    models = np.array([_TESTDESIGN_CODES.get(name, model_name(name)) for name in models.tolist()])
    if (unknown := ~np.isin(models, list(_TESTDESIGN_CODES.values()))).any():
        raise InputError(f"{table.place(int(unknown.argmax()), 'MODEL')}: use 1PL, 2PL, 3PL, PC, GPC or GR.")
    values = sheet.numbered("PAR")
    values = widened(values, max(3, values.shape[1] + 1))
    sloped, guessing = ~np.isin(models, ("1pl", "pcm")), models == "3pl"
    if (blank := guessing & np.isnan(values[:, 2])).any():
        raise InputError(f"{table.place(int(blank.argmax()), 'PAR3')}: a 3PL item needs its c here.")
    steps = np.where(sloped[:, None], values[:, 1:], values[:, :-1])
    steps[guessing, 1] = np.nan
    slope, c = np.where(sloped, values[:, 0], 1.0), np.where(guessing, values[:, 2], 0.0)
    return {"model": models, "a": slope, "c": c, "steps": steps}


def _write_testdesign(pool: Pool) -> dict[str, Array]:
    refuse(pool, (pool.model == "nominal") | (pool.u < 1), "TestDesign", "nominal or 4PL items")
    values = np.column_stack([pool.D * pool.a, widened(pool.steps, max(2, pool.steps.shape[1]))])
    values[pool.c > 0, 2] = pool.c[pool.c > 0]
    kinds = [pool.c > 0, np.isin(pool.model, DICHOTOMOUS), np.isin(pool.model, PARTIAL_CREDIT)]
    return {"ID": pool.ids, "MODEL": np.select(kinds, ["3PL", "2PL", "GPC"], "GR")} | spread("PAR", values)


TESTDESIGN = Layout(_read_testdesign, _write_testdesign, 1.0, ("ID", "MODEL", "PAR1"), fixed_D=True)
