import numpy as np

import catsim_lab as cl

POOL = cl.generate_pool(80, "2pl", attributes={"time": {"kind": "lognormal", "meanlog": 4, "sdlog": 0.4}})
TIMED = {"speed_sd": 0.3, "correlation": 0.4}
DAY = 86_400


def study(n=400, test=None, examinees=None, per_hour=4, pool=POOL, top=None, **program):
    return cl.Study(
        pool=pool,
        examinees={"n": n, "timing": TIMED} | (examinees or {}),
        test={"length": 8} | (test or {}),
        program={"arrivals": {"per_hour": per_hour}} | program,
        **top or {},
    )


def with_starts(tests):
    keys = [name for name in ("examinee", "attempt") if tests.examinees[name].notna().all()]
    return tests.responses.merge(tests.examinees[[*keys, "started", "finished", "true_theta", "misfit"]], on=keys)


def most_at_once(examinees):
    times = np.concatenate([examinees["finished"], examinees["started"]])
    return np.repeat([-1, 1], len(examinees))[np.argsort(times, kind="stable")].cumsum().max()
