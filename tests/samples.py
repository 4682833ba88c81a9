"""Reference values, public data and generated pools for the tests."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

import catsim_lab as cl
from catsim_lab.engine.snapshot import Snapshot
from catsim_lab.study.contracts import POOLS, sample_pool

ROOT = Path(__file__).parents[1]
WORKLOADS = ROOT / "studies" / "benchmarks" / "workloads"
MODELS = ("rasch", "2pl", "3pl", "4pl", "pcm", "rsm", "gpcm", "grm", "nominal")
AREAS = {"x": 0.5, "y": 0.3, "z": 0.2}


def reference(name):
    return json.loads((ROOT / "tests" / "reference" / f"{name}.json").read_text(encoding="utf-8"))


def public_data(name):
    """Other people's data, which is read in place and never committed."""
    path = Path(os.environ.get("CATSIM_LAB_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"{name} is not in CATSIM_LAB_DATA")
    return path


def reference_pool(items, D):
    def one(item):
        given = {"model": item["model"], "a": item.get("a", np.nan), "c": item.get("c", 0)}
        given |= {
            "b": item.get("b", np.nan),
            "steps": item.get("steps", item.get("thresholds")),
            "tau": item.get("tau"),
        }
        if item["model"] == "4PL":
            given["u"] = item["d"]
        elif "d" in item:
            given["offsets"] = item["d"][1:]
        elif item["model"] == "NRM":
            given |= {"slopes": item["slopes"][1:], "intercepts": item["intercepts"][1:]}
        return cl.Pool(D=D, **given)

    return cl.Pool.join([one(item) for item in items], ids=np.arange(1, len(items) + 1))


def mixed_pool(each=10, seed=0, models=MODELS):
    return sample_pool(each, seed, models)


def pool_of(kind, seed=0):
    return sample_pool(90 // len(POOLS[kind]), seed, POOLS[kind])


@st.composite
def pools(draw, most=12):
    """Any mix of models, with slopes and locations from tame to extreme."""
    models = draw(st.lists(st.sampled_from(MODELS), min_size=1, max_size=3))
    pool = mixed_pool(draw(st.integers(1, most)), draw(st.integers(0, 999)), models)
    steeper = draw(st.sampled_from([0.4, 1, 1, 3]))
    spread, shift = draw(st.sampled_from([0.01, 1, 1, 2])), draw(st.sampled_from([0, 0, -2, 2.5]))
    return pool.replace(D=pool.D * steeper, steps=pool.steps * spread + shift)


def cohort_after(pool, items, scores, theta, se=0.5, **test):
    """One examinee part of the way through a test."""
    design = cl.CAT(length=len(pool), **test)
    cohort = cl.Cohort(Snapshot(pool, np.ones(len(pool), bool)), np.array([7], np.uint64), design, {})
    for item, score in zip(items, scores, strict=True):
        cohort._append(np.array([[item]]), np.array([[score]]))
    cohort._revise(cl.Estimate(theta, se, False))
    return cohort


def with_columns(tests, pool, *columns):
    """The responses, with these columns of the pool beside them."""
    rows = pool.rows(tests.responses["item"])
    return tests.responses.assign(row=rows, **{name: pool.column(name)[rows] for name in columns})
