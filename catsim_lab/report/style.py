"""The one look of all plots. They are made without pyplot, so they need no screen and change no global state."""

from collections.abc import Callable
from functools import wraps
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec

from catsim_lab.errors import InputError
from catsim_lab.tables import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

P = ParamSpec("P")

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
"""Okabe and Ito's palette, less its yellow. Further series repeat it with other dashes."""
GREY = "#777777"
PICTURE_TYPES = (".png", ".svg", ".pdf")
_DASHES = ("-", "--", ":", "-.")

_STYLE: dict[Any, Any] = {
    # Ids and labels are users' text, in which a dollar sign is no formula.
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9.5,
    "axes.titlesize": 10.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
    "svg.hashsalt": "catsim_lab",
}


def series(number: int) -> dict[str, Any]:
    """The colour and the dashes of a line."""
    return {"color": COLOURS[number % len(COLOURS)], "linestyle": _DASHES[number // len(COLOURS) % len(_DASHES)]}


def styled(plot: Callable[P, "Figure"]) -> Callable[P, "Figure"]:
    @wraps(plot)
    def in_style(*arguments: P.args, **keywords: P.kwargs) -> "Figure":
        from matplotlib import rc_context

        with rc_context(_STYLE | {"axes.prop_cycle": f"cycler(color={list(COLOURS)})"}):
            return plot(*arguments, **keywords)

    return in_style


def canvas(
    panels: int = 1, *, columns: int = 3, size: tuple[float, float] | None = None, **sharing: Any
) -> tuple["Figure", list["Axes"]]:
    """A figure and its panels, row by row. `size` is a panel's, in inches."""
    from matplotlib.figure import Figure

    columns = min(columns, panels)
    rows, (width, height) = ceil(panels / columns), size or ((6.4, 4.0) if panels == 1 else (3.6, 2.9))
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in axes[panels:]:
        spare.remove()
    return figure, axes[:panels]


def save(figure: "Figure", path: str | Path) -> None:
    path = Path(path)
    if path.suffix.lower() not in PICTURE_TYPES:
        raise InputError(f"{path}: a picture's name ends in {', '.join(PICTURE_TYPES)}. Choose one.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary:
        figure.savefig(temporary, format=path.suffix.lower()[1:], dpi=150)
