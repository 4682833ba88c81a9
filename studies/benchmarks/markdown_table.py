"""Aligned Markdown tables."""

from collections.abc import Collection, Sequence

Row = dict[str, str]


def markdown_table(columns: Sequence[str], text: Collection[str], rows: Sequence[Row], notes: Sequence[str]) -> str:
    """The `text` columns are aligned left and the others right. Notes follow, one a line."""
    header = {column: column for column in columns}
    widths = {column: max(len(row.get(column, "")) for row in [header, *rows]) for column in columns}
    rule = {column: "-" * width for column, width in widths.items()}

    def line(row: Row) -> str:
        cells = (
            (str.ljust if column in text else str.rjust)(row.get(column, ""), width) for column, width in widths.items()
        )
        return "| " + " | ".join(cells) + " |"

    return "\n".join([*map(line, [header, rule, *rows]), "", *notes]).rstrip()


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
