"""Our own rate without small cells, or without a clock: the rivals of a study that no peer can run.

Each baseline tests as many examinees as the study did, so start-up weighs the same on both sides.
"""

from collections.abc import Callable
from dataclasses import replace

from measurement import Measurement
from product import measure_product
from workload import Study, with_examinees


def one_replication(study: Study, ours: Measurement) -> Measurement:
    """The same conditions, each as one large replication."""
    return measure_product(_unreplicated(study, study["examinees"]["n"] * study.get("replications", 1)))


def one_condition(study: Study, ours: Measurement) -> Measurement:
    """The study without its factors, with the time weighted to the factorial's mean test length."""
    plain = {key: value for key, value in study.items() if key != "factors"}
    large = measure_product(_unreplicated(plain, ours.examinees))
    return replace(large, cpu_seconds=large.cpu_seconds * ours.mean_length / large.mean_length)


def without_clock(study: Study, ours: Measurement) -> Measurement:
    """The same tests without response times, a limit or a programme, weighted to the mean test length."""
    examinees = {key: value for key, value in study["examinees"].items() if key != "timing"}
    test = {key: value for key, value in study["test"].items() if key != "time_limit_minutes"}
    plain = measure_product(
        {key: value for key, value in study.items() if key != "program"} | {"examinees": examinees, "test": test}
    )
    return replace(plain, cpu_seconds=plain.cpu_seconds * ours.mean_length / plain.mean_length)


def _unreplicated(study: Study, n: int) -> Study:
    return with_examinees(study, n) | {"replications": 1}


BASELINES: dict[str, Callable[[Study, Measurement], Measurement]] = {
    "one_replication": one_replication,
    "one_condition": one_condition,
    "without_clock": without_clock,
}
