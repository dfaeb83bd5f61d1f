"""Rows of small matrices that are padded with zeros to a whole number of `Lanes`."""

from sojourn.arrays import FloatArray
from sojourn.kernels.compile import inlined
from sojourn.kernels.lanes import WIDTH, add_up, load, repeat, store


@inlined
def clear_row(table: FloatArray, row: int) -> None:
    """Set it to 0."""
    for lane in range(table.shape[1] // WIDTH):
        store(table, row, lane * WIDTH, repeat(0.0))


@inlined
def scale_row(table: FloatArray, row: int, weight: float) -> None:
    """Multiply it."""
    for lane in range(table.shape[1] // WIDTH):
        store(table, row, lane * WIDTH, weight * load(table, row, lane * WIDTH))


@inlined
def copy_row(table: FloatArray, row: int, source: FloatArray, other: int) -> None:
    """Set it to the `other` row of `source`."""
    for lane in range(table.shape[1] // WIDTH):
        store(table, row, lane * WIDTH, load(source, other, lane * WIDTH))


@inlined
def add_row(table: FloatArray, row: int, weight: float, source: FloatArray, other: int) -> None:
    """Add a multiple of the `other` row of `source`."""
    for lane in range(table.shape[1] // WIDTH):
        at = lane * WIDTH
        store(table, row, at, load(table, row, at) + weight * load(source, other, at))


@inlined
def dot_rows(table: FloatArray, row: int, source: FloatArray, other: int) -> float:
    """The sum of its products with the `other` row of `source`."""
    total = repeat(0.0)
    for lane in range(table.shape[1] // WIDTH):
        total += load(table, row, lane * WIDTH) * load(source, other, lane * WIDTH)
    return add_up(total)  # type: ignore[no-any-return]
