"""Whatever is typed into a study file, the answer is a study or a message."""

import copy
import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import catsim_lab as cl

BASE = """
seed = 1
replications = 2
trajectories = 0.5
ability_cuts = [-1, 1]
analyses = [{ kind = "calibration", model = "rasch" }]
exclude = [{ "test.max_items" = 4 }]
pool = { generate = { items = 12, model = "3pl" }, D = 1.7, error = { b = 0.1 } }
program = { arrivals = { per_hour = 2 }, seats = 1, drift = { day = 1, b = 1, count = 2 } }

[examinees]
n = 10
groups = { one = { share = 0.5 }, two = { share = 0.5, theta = { kind = "normal", mean = 1, sd = 2 } } }
timing = { seconds = 30 }

[test]
min_items = 2
estimator = { kind = "eap", prior = { kind = "normal", sd = 1 } }
exposure = { kind = "randomesque", k = 2 }
stop = [{ kind = "se", below = 0.3 }]
constraints = [{ count = "b > 0", max = 3 }]

[factors]
"test.max_items" = [4, 5]
design = { a = { "test.selector" = "kl" }, b = { test = { stop = "none" } } }
"""
KEYS = ["kind", "file", "n", "theta", "test", "test.stop.2", "test.stop.²", "length", "name", "factors", "", "."]
SCALARS = [0, -1, 1, 2, 0.5, 1e-320, 1e308, 2**63, float("nan"), float("inf"), True]
SCALARS += [
    "",
    "none",
    "x",
    ".",
    "a\0",
    "x" * 300,
    "~x/y",
    "x.py:y",
    ":",
    "linear",
    "mst",
    "grid",
    "file",
    "study.toml",
]
VALUES = st.recursive(
    st.sampled_from(SCALARS) | st.dates(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=2),
    max_leaves=3,
)


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {as_toml(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    return json.dumps(value) if isinstance(value, str | bool) else str(value)


def places(value):
    """Every table or list, with each of its keys."""
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


# Values such as 1e308 overflow on the way, and NumPy says so.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def study_or_message(file, content):
    file.write_bytes(content)
    try:
        assert cl.Study.from_file(file).manifest.digest
    except cl.InputError as error:
        assert file.name in str(error)


def test_the_base_is_a_study():
    Path("study.toml").write_text(BASE)
    assert len(cl.Study.from_file("study.toml").conditions) == 2


@settings(max_examples=200)
@given(data=st.data())
def test_changed_settings(tmp_path_factory, data):
    study = tomllib.loads(BASE)
    for _ in range(data.draw(st.integers(1, 2))):
        known = list(places(study))
        holder, key = known[data.draw(st.integers(0, len(known) - 1))]
        change = data.draw(st.sampled_from(["set", "set", "add", "remove", "copy"]))
        if change == "remove":
            del holder[key]
        elif change == "copy":
            other, name = known[data.draw(st.integers(0, len(known) - 1))]
            holder[key] = copy.deepcopy(other[name])
        else:
            key = data.draw(st.sampled_from(KEYS)) if change == "add" and isinstance(holder, dict) else key
            holder[key] = copy.deepcopy(data.draw(VALUES))
    text = "\n".join(f"{json.dumps(key)} = {as_toml(value)}" for key, value in study.items())
    study_or_message(tmp_path_factory.getbasetemp() / "study.toml", text.encode())


@given(place=st.integers(0, len(BASE)), cut=st.integers(0, 3), typed=st.binary(max_size=2) | st.just(b"9" * 5000))
def test_changed_bytes(tmp_path_factory, place, cut, typed):
    content = BASE.encode()
    study_or_message(tmp_path_factory.getbasetemp() / "study.toml", content[:place] + typed + content[place + cut :])
