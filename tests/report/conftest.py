import pytest

import catsim_lab as cl

POOL = cl.generate_pool(40, attributes={"time": 30})
HOSTILE = '<img src=x onerror="document.title=1"> $\\bad{ _x'
DESIGNS = {
    HOSTILE: {
        "test": {
            "max_items": 6,
            "stop": {"kind": "se", "below": 0.5},
            "constraints": {"count": "b > 0", "max": 4},
            "content": {"kind": "shadow", "log": True, "gap": 0.5, "refresh": {"every": 3}},
        }
    },
    "panels": {
        "test": {"kind": "mst", "design": "1-2", "panels": {"module": [1, 1, 2, 2, 3, 3], "item": POOL.ids[:6]}}
    },
    "forms": {
        "test": {"kind": "linear", "assembly": {"forms": 2, "length": 5, "effort": 0.01}},
        "analyses": {"model": "rasch"},
    },
    "clock": {
        "test": {"length": 4, "time_limit_minutes": 2, "cut_scores": 0},
        "examinees.timing": "lognormal",
        "program": {"arrivals": {"per_hour": 1}, "drift": {"day": 1, "b": 1, "count": 3}},
    },
}


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    study = cl.Study(name="<b>mine", pool=POOL, examinees={"n": 50}, replications=2, factors={"design": DESIGNS})
    return study.run(tmp_path_factory.mktemp("designs"), jobs=1)
