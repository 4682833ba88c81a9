"""The largest table that is read. The limits stop a wrong file before it exhausts memory."""

from catsim_lab.errors import InputError

MOST_BYTES = 2_000_000_000
MOST_COLUMNS = 100_000
MOST_CELLS = 1_000_000_000


def check_bytes(source: str, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{source} holds more than the limit of {MOST_BYTES:,} bytes. Split it up.")


def check_shape(source: str, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{source} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Check that each row is on a line of its own."
        )
    if rows * columns > MOST_CELLS:
        raise InputError(f"{source} has more than the limit of {MOST_CELLS:,} cells. Split it up.")
