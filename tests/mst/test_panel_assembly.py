import numpy as np
import pytest

import catsim_lab as cl
from tests.samples import WORKLOADS, mixed_pool, xxirt_pool

POOL = xxirt_pool(300)
ADJACENT = {"remove_routes": ["1-2-6", "1-3-4"]}
ROUTES = [(1, 2, 4), (1, 2, 5), (1, 3, 5), (1, 3, 6)]
BY_MODULE = [
    {"kind": "max_info", "theta": theta, "modules": modules}
    for theta, modules in ((0, [1, 5]), (-1, [2, 4]), (1, [3, 6]))
]


def panels(design, pool=POOL, **settings):
    return cl.assemble_panels(pool, design, **{"panels": 2, "effort": 0.1} | settings)


def rows(found, panel, *modules, pool=POOL):
    part = {"route": "-".join(map(str, modules))} if modules[1:] else {"module": modules[0]}
    return pool.rows(found.items(panel=panel, **part))


def lengths(found):
    return found.table.groupby(["panel", "module"]).size().unstack().to_numpy()


def test_xxirts_first_example():
    objective = [
        {"kind": "max_info", "theta": -1, "routes": "1-2-*"},
        {"kind": "max_info", "theta": 1, "routes": "1-3-*"},
    ]
    constraint = {"count": "content == 1", "min": 10, "max": 10}
    found = panels("1-2-2", kind="top_down", length=20, objective=objective, constraints=constraint)
    information = []
    for panel, second, third in np.ndindex(2, 2, 2):
        route = rows(found, panel + 1, 1, 2 + second, 4 + third)
        assert (len(route), (POOL.column("content")[route] == 1).sum()) == (20, 10)
        information.append(POOL.information(2 * second - 1)[route].sum())
    assert 0.97 * found.bound < min(information) == pytest.approx(found.objective)
    assert found.table["item"].is_unique


def test_xxirts_second_example():
    found = panels(
        "1-2-3", **ADJACENT, length=10, objective=BY_MODULE, constraints={"count": "content == 2", "min": 4, "max": 4}
    )
    assert (lengths(found) == 10).all()
    assert {
        (POOL.column("content")[rows(found, panel + 1, module + 1)] == 2).sum() for panel, module in np.ndindex(2, 6)
    } == {4}
    assert found.objective > 0.99 * found.bound


def test_xxirts_third_example():
    found = panels(
        "1-2-3",
        **ADJACENT,
        length=12,
        objective=BY_MODULE,
        constraints={"all_or_none": "all", "per": "stimulus"},
        effort=0.3,
    )
    for panel, module in np.ndindex(2, 6):
        stimuli = POOL.column("stimulus")[rows(found, panel + 1, module + 1)]
        assert np.isin(POOL.column("stimulus"), stimuli).sum() == len(stimuli) == 12
    assert found.objective > 0.9 * found.bound


def test_xxirts_fourth_example():
    aims = ((-1, "1-2-4"), (0, "1-*-5"), (1, "1-3-6"))
    found = panels(
        "1-2-3",
        **ADJACENT,
        kind="top_down",
        length=20,
        stage_length=[{"min": 6}, {"min": 6}, {"min": 1}],
        objective=[{"kind": "max_info", "theta": theta, "routes": routes} for theta, routes in aims],
        constraints={"count": "content == 3", "min": 8, "max": 12},
    )
    first, second = lengths(found)
    assert (first == second).all()
    assert first[:3].min() >= 6
    for route in (rows(found, panel, *route) for panel in (1, 2) for route in ROUTES):
        assert len(route) == 20
        assert 8 <= (POOL.column("content")[route] == 3).sum() <= 12


@pytest.mark.parametrize("router", [{"kind": "theta_cuts", "cuts": [[0], [-0.4, 0.4]]}, "max_info"])
def test_xxirts_last_two_examples(router):
    assembly = {"panels": 2, "length": 10, "objective": BY_MODULE, "effort": 0.05}
    tests = cl.simulate(
        {"kind": "mst", "design": "1-2-3", "assembly": assembly, "router": router, **ADJACENT}, POOL, theta=[0.5] * 500
    )
    assert tests.examinees["route"].value_counts().index[0] in ("1-3-5", "1-3-6")
    assert set(tests.examinees["route"]) <= {"1-2-4", "1-2-5", "1-3-5", "1-3-6"}
    assert tests.examinees["theta"].mean() == pytest.approx(0.5, abs=0.08)
    assert tests.examinees["panel"].mean() == pytest.approx(1.5, abs=0.08)


def test_decision_points_and_bounds_on_information_for_mixed_items():
    pool = mixed_pool(15)
    point, bound = (
        {"theta": 0.3, "modules": [2, 3], "tolerance": 0.02},
        {"sum": "information(0)", "min": 2, "max": 2.5, "modules": 1},
    )
    objective = [{"kind": "max_info", "theta": theta, "modules": module} for theta, module in ((-1, 2), (1, 3))]
    found = panels("1-2", pool, length=[5, 7, 7], objective=objective, decision_points=[point], constraints=bound)
    for panel in (1, 2):
        easy, hard = (pool.information(0.3)[rows(found, panel, module, pool=pool)].sum() for module in (2, 3))
        assert abs(easy - hard) <= 0.02 + 1e-6
        assert 2 <= pool.information(0)[rows(found, panel, 1, pool=pool)].sum() <= 2.5


@pytest.mark.parametrize(("reuse", "within"), [({}, 2), ({"max_use_in_panel": 1}, 1)])
def test_reuse_within_and_across_panels_but_never_on_a_route(reuse, within):
    found = panels(
        "1-2", POOL.take(range(40)), length=4, max_use=4, objective={"kind": "max_info", "theta": 0}, **reuse
    )
    assert found.table.groupby(["panel", "item"]).size().max() == within
    assert found.table.groupby("item")["panel"].nunique().max() == 2
    assert all(len(set(rows(found, panel, 1, module))) == 8 for panel in (1, 2) for module in (2, 3))


def test_the_tests_own_constraints_hold_on_every_route():
    test = {
        "kind": "mst",
        "design": "1-2",
        "router": "random",
        "assembly": {"length": 5},
        "constraints": {"count": "content == 1", "min": 8},
    }
    assert cl.simulate(test, POOL, 40).examinees["violations"].max() == 0


def test_a_large_pool_with_several_tags():
    tags = np.resize(["alg", "geo", "alg;geo", "num"], 900)
    pool = cl.generate_pool(900).replace(attributes={"topic": tags})
    found = panels(
        "1-3-3",
        pool,
        length=6,
        objective={"kind": "max_info", "theta": 0},
        constraints={"count": "all", "per": "topic", "min": 3},
    )
    assert set(tags[pool.rows(found.items())]) == {"alg;geo", "num"}
    assert found.gap < 0.02 * found.bound


def test_the_weakest_module_reaches_its_goal():
    assert cl.Study.from_file(WORKLOADS / "mst_133.toml").assemble()["base"].objective >= 7.0


def test_four_top_down_panels_from_2000_items_with_default_effort():
    pool, aims = xxirt_pool(2000), ((-1, "1-2-*"), (0, "1-3-*"), (1, "1-4-*"))
    objective = [{"kind": "max_info", "theta": theta, "routes": routes} for theta, routes in aims]
    constraints = [{"count": "all", "per": "content", "min": 9, "max": 11}, {"mean": "time", "max": 60}]
    found = panels(
        "1-3-3",
        pool,
        kind="top_down",
        panels=4,
        length=30,
        stage_length={"min": 6},
        objective=objective,
        constraints=constraints,
        effort=1,
    )
    assert {len(set(rows(found, panel + 1, 1, 2 + i, 5 + j, pool=pool))) for panel, i, j in np.ndindex(4, 3, 3)} == {30}
    assert found.gap < 0.03 * found.bound
