"""Each plot shows the numbers that it claims to."""

from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import catsim_lab as cl
from catsim_lab.cli.main import app
from tests.report.conftest import HOSTILE, POOL
from tests.samples import mixed_pool

plots, MIXED = cl.plots, mixed_pool(1)


def line(figure, label=None, panel=0):
    lines = figure.axes[panel].lines
    return next(each for each in lines if label in (None, each.get_label())).get_data()


def test_curves_and_information():
    theta, total = line(plots.curves(MIXED, by="test"))
    np.testing.assert_allclose(total, MIXED.expected_score(theta).sum(axis=1))
    np.testing.assert_allclose(line(plots.information(MIXED, ["3", "8"]), "8")[1], MIXED.information(theta, 7))
    np.testing.assert_allclose(
        line(plots.curves(MIXED, "8", by="category"), "Score 2")[1], MIXED.probability(theta, 7)[:, 2]
    )
    parts = [each.get_ydata() for each in plots.information(MIXED, "7", by="category").axes[0].lines]
    np.testing.assert_allclose(np.sum(parts, axis=0), MIXED.information(theta, 6))


def test_log_likelihoods_and_item_fit():
    true, scores = cl.generate_responses(MIXED, 400, missing=0.1)
    theta, logs = line(plots.log_likelihoods(MIXED, scores), "Examinee 2")
    np.testing.assert_allclose(logs, MIXED.log_likelihood(np.tile(scores[1], (len(theta), 1)), theta).sum(axis=1))
    (observed,) = plots.item_fit(MIXED, scores, "8", theta=true, intervals=1).axes[0].containers
    assert observed[0].get_ydata().tolist() == pytest.approx([np.nanmean(scores[:, 7])])
    assert len(plots.item_fit(cl.calibrate(scores[:, :4], "rasch")).axes) == 4


def test_forms_modules_and_routes(results):
    forms = results.table("responses", design="forms").merge(
        results.table("examinees", ["replication", "examinee", "form"], design="forms")
    )
    theta, second = line(plots.form_information(results, condition="design=forms"), "Form 2")
    np.testing.assert_allclose(
        second, POOL.information(theta)[:, POOL.rows(forms.query("form == 2")["item"].unique())].sum(axis=1)
    )
    for plot, label, items in (
        (plots.module_information, "Module 2", [2, 3]),
        (plots.route_information, "Route 1-3", [0, 1, 4, 5]),
    ):
        np.testing.assert_allclose(
            line(plot(results, condition="design=panels"), label)[1], POOL.information(theta)[:, items].sum(axis=1)
        )
    share = (results.table("examinees", design="panels")["route"] == "1-3").mean()
    assert f"Module 3\n{share:.0%}" in [
        text.get_text() for text in plots.panel(results, condition="design=panels").axes[0].texts
    ]
    panels = cl.assemble_panels(POOL, "1-2", length=2, effort=0.01)
    assert len(plots.route_information(panels, POOL).axes[0].lines) == 2


def test_traces_and_the_shadow_chart(results):
    rows = results.table("responses", design=HOSTILE, replication=2, examinee=3)
    assert (
        plots.trace(results, 3, replication=2).axes[0].containers[0][0].get_ydata().tolist() == rows["theta"].tolist()
    )
    cells = sum(len(each.get_xdata()) for each in plots.shadow_chart(results, 3, replication=2).axes[0].lines)
    assert cells == rows["shadow_test"].map(len).sum()
    assert plots.trace(results, condition="design=panels").axes[0].containers[0][0].get_xdata().tolist() == [2, 4]
    one = cl.simulate({"length": 5}, POOL, theta=1)
    assert line(plots.trace(one), "True ability")[1] == [1, 1]


def test_plots_of_conditions(results):
    own = "condition == 'design=panels' and "
    expected = results.breakdowns.query(own + "by == 'ability' and metric == 'rmse'")["estimate"]
    np.testing.assert_allclose(line(plots.conditional(results), "panels", 1)[1], expected)
    assert line(plots.exposure(results), "panels")[1].sum() == pytest.approx(4)
    length, ended = line(plots.lengths(results), HOSTILE)
    assert (length[1:] @ np.diff(ended)) == pytest.approx(results.table("examinees", design=HOSTILE)["n_items"].mean())
    assert plots.factor_effects(results, "mean_length").axes[0].lines[0].get_xdata()[1:3].tolist() == [4, 5]
    rows = results.table("estimates", replication=1, parameter="b")
    assert line(plots.recovery(results, "b", condition="design=forms"))[1].tolist() == rows["estimate"].tolist()
    assert plots.timeline(results).axes[-1].lines[0].get_xydata()[-1].tolist() == [1, 3]


def test_a_tree():
    texts = [text.get_text() for text in plots.tree("ecn").axes[0].texts]
    # "m" is also the equation of the middle category.
    assert [texts.count(node) for node in "mte"] == [2, 1, 2]
    assert set(cl.Tree(name="ecn").equations) <= set(texts)


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_the_commands(results):
    folder = results.folder
    cl.write_pool(POOL, "pool.csv")
    assert command("plot", "information", "pool.csv", "--by", "test", "--out", "a.svg").exit_code == 0
    assert command("plot", "lengths", folder, "--out", "b.png").exit_code == 0
    assert Path("b.png").read_bytes().startswith(b"\x89PNG")
    assert "makes no use of --item" in str(command("plot", "lengths", folder, "--item", 1, "--out", "c.png").exception)
    assert "has no panels" in str(command("plot", "module_information", folder, "--out", "c.png").exception)
    shown = command("trace", folder, "--condition", "design=panels", "--examinee", 2).output
    assert f"{results.table('examinees', design='panels')['theta'][1]:.3f}" in shown
    assert (
        "-1"
        in command(
            "compare", folder, "design", "--baseline", "forms", "--metric", "mean_length", "--out", "t.md"
        ).output
    )
    assert "| panels | forms | mean_length | 4.000 | 5 | -1.000 |" in Path("t.md").read_text()
    assert "[-0.5, 0.5)" in command("summary", folder, "--by", "ability", "--where", "design=forms").output
    assert "design" in command("effects", folder).output
    assert "own files" in str(command("summary", folder, "--out", folder / "summary.csv").exception)


def test_a_notebook_can_show_a_plot():
    assert plots.tree()._repr_png_().startswith(b"\x89PNG")
