"""The results as one Markdown table: our row for each workload, then a row per rival."""

from collections.abc import Iterator, Sequence

from comparison import Comparison
from measurement import Measurement

COLUMNS = (
    "Workload",
    "Side",
    "Examinees",
    "CPU s",
    "Per CPU s",
    "RMSE",
    "Length",
    "Peak MB",
    "Files",
    "Ratio",
    "Goal",
    "Result",
)
TEXT_COLUMNS = {"Workload", "Side", "Result"}


def format_table(comparisons: Sequence[Comparison]) -> str:
    rows = [{column: column for column in COLUMNS}]
    rows += [row for comparison in comparisons for row in _rows(comparison)]
    widths = {column: max(len(row.get(column, "")) for row in rows) for column in COLUMNS}
    rows.insert(1, {column: "-" * width for column, width in widths.items()})
    lines = [_line(row, widths) for row in rows]
    notes = [f"{comparison.workload}: {note}" for comparison in comparisons for note in comparison.notes]
    return "\n".join([*lines, "", *notes]).rstrip()


def _line(row: dict[str, str], widths: dict[str, int]) -> str:
    cells = (
        (str.ljust if column in TEXT_COLUMNS else str.rjust)(row.get(column, ""), width)
        for column, width in widths.items()
    )
    return "| " + " | ".join(cells) + " |"


def _rows(comparison: Comparison) -> Iterator[dict[str, str]]:
    yield {
        "Workload": comparison.workload,
        "Side": "catsim-lab",
        **(_cells(comparison.ours) if comparison.ours else {}),
        "Ratio": "" if comparison.ratio is None else f"{_figure(comparison.ratio)}x",
        "Goal": f"{comparison.goal.ratio:g}x",
        "Result": comparison.verdict,
    }
    for name, rival in comparison.rivals.items():
        yield {"Side": name, **_cells(rival)}


def _cells(measurement: Measurement) -> dict[str, str]:
    return {
        "Examinees": f"{measurement.examinees:,}",
        "CPU s": f"{measurement.cpu_seconds:.2f}",
        "Per CPU s": _figure(measurement.rate),
        "RMSE": f"{measurement.rmse:.3f}",
        "Length": f"{measurement.mean_length:.1f}",
        "Peak MB": f"{measurement.memory_mb:.0f}" if measurement.memory_mb else "",
        "Files": f"{measurement.files:,}" if measurement.files else "",
    }


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
