import numpy as np
from scipy import stats

from catsim_lab.engine.draws import Draws, examinee_keys
from catsim_lab.irt.pool import Pool

ITEMS = Pool(D=1, a=1, b=[0] * 8).keys


def draws(seed=0, phase="main", replication=1, step=0):
    return Draws(examinee_keys(seed, phase, np.full(50_000, replication), np.arange(1, 50_001)), ITEMS, step)


def test_every_part_of_the_key_gives_an_independent_uniform_stream():
    variants = [draws(), draws(seed=1), draws(phase="pilot"), draws(replication=2), draws(step=1)]
    streams = [*(each.uniform("x") for each in variants), draws().uniform("y"), np.roll(draws().uniform("x"), 1)]
    streams += list(draws().uniform("x", np.arange(8)[None]).T)
    assert min(stats.kstest(stream, "uniform").pvalue for stream in streams) > 1e-4
    assert np.abs(np.corrcoef(streams) - np.eye(len(streams))).max() < 4.5 / np.sqrt(50_000)


def test_a_draw_does_not_depend_on_its_neighbours():
    rows = np.array([40, 7])
    assert (
        draws()[rows].uniform("x", np.array([3, 5])).tolist()
        == draws().uniform("x", np.arange(8)[None])[rows, [3, 5]].tolist()
    )
    assert (draws(step=3).uniform("x", each_step=False) == draws().uniform("x", each_step=False)).all()
