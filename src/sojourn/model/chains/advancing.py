"""Terms in time, such as an age or a calendar period, which move on between rows."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.clock import Clock
from sojourn.data.cohort import Cohort
from sojourn.model.chains.effects import carried
from sojourn.terms.design import Terms
from sojourn.terms.syntax import basis_of, column_of, tree_of
from sojourn.terms.values import Covariates

# A smooth term is held at the middle of pieces of a sixteenth of its standard deviation. Even at a
# hazard ratio of 4 for that deviation, the cumulative hazard is then right to 3 in 10,000.
PIECES_A_DEVIATION = 16
# For one interval, which reaches this only if it is many times longer than the fitted follow-up.
MOST_PIECES = 128
# A move at the very moment of a step still has the rate from before it.
JUST_BEFORE = 1 - 1e-9


class Pieces(NamedTuple):
    """In order: the `row` that each leads to, its `share` of that interval, and the terms in it."""

    row: IntArray
    share: FloatArray
    values: FloatArray


@dataclass(frozen=True, eq=False)
class Advancing:
    """The covariates as each row's interval begins, and what those that keep time gain in it."""

    start: pd.DataFrame
    gains: dict[str, FloatArray]

    @classmethod
    def of(cls, terms: Terms, data: Cohort, periods: FloatArray) -> "Advancing":
        """For intervals that last so many `periods`."""
        assert terms.population is not None
        source = Covariates(carried(data, terms.variables), terms.role)
        columns, gains = {name: source.column(name) for name in terms.variables}, {}
        for name, pace in terms.population.pace.items():
            values = pd.Series(Covariates(data, terms.role).numbers(name))
            gains[name] = pace * periods
            if name == data.clock.name:
                gains[name] = np.diff(values, prepend=0) * (periods > 0)
            gained = np.cumsum(gains[name])  # a blank age runs on from the last one known
            columns[name] = values.fillna((values - gained).groupby(data.patient).ffill() + gained)
        before = np.arange(len(data)) - (data.position > 0)
        return cls(pd.DataFrame(columns).take(before), gains)

    def at(self, row: IntArray, share: FloatArray | float) -> Cohort:
        """The covariates at this `share` of the way through the intervals into these rows."""
        frame = self.start.take(row).reset_index(drop=True)
        for name, gain in self.gains.items():
            frame[name] += gain[row] * share
        return Cohort.of(np.zeros(len(row)), covariates=frame, clock=Clock(name="`by`"))


def _uses(node: ast.AST, clocks: set[str]) -> Iterator[ast.Compare | None]:
    """Each comparison in which a clock stands, and None for each other use of one."""
    if isinstance(node, ast.Name) and column_of(node) in clocks:
        yield None
    children = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    inside = [use for child in children for use in _uses(child, clocks)]
    if inside and isinstance(node, ast.Compare):
        yield node
    else:
        yield from inside


def cut(terms: Terms, data: Cohort, periods: FloatArray, timed: BoolArray) -> Pieces:
    """Each interval cut where a term steps, and finely where one changes smoothly.

    A move that is `timed` takes its rate from the very end, which is then a piece of no length.
    """
    assert terms.population is not None
    moving, every = Advancing.of(terms, data, periods), np.arange(len(data))
    trees = (basis_of(tree_of(factor.text))[1] for factor in terms.factors)
    uses = [use for tree in trees for use in _uses(tree, set(moving.gains))]
    counts = np.ones(len(data), np.int64)
    if smooth := None in uses:
        wanted = np.ceil(periods * PIECES_A_DEVIATION / terms.population.spread)
        counts = wanted.clip(1, MOST_PIECES).astype(np.int64)
    even = np.repeat(every, counts)
    rank = np.arange(len(even)) - np.repeat(np.cumsum(counts) - counts, counts)
    rows, ends = [even], [(rank + 1) / counts[even]]
    if smooth:
        rows.append(every[timed])
        ends.append(np.ones(timed.sum()))
    for step in filter(None, uses):
        sides = (Covariates(moving.at(every, share), terms.role) for share in (0.0, 1.0))
        first, last = (x.value(step.left) - x.value(step.comparators[0]) for x in sides)
        rows.append(crossed := np.flatnonzero(first * last < 0))
        ends.append(first[crossed] / (first - last)[crossed])
    row, end = np.concatenate(rows), np.concatenate(ends)
    order = np.lexsort([end, row])
    row, end = row[order], end[order]
    share = end - np.where(np.diff(row, prepend=-1) == 0, np.roll(end, 1), 0.0)
    values, later = np.tile(terms.centre, (len(row), 1)), data.position[row] > 0
    if later.any():
        middle = np.minimum(end - share / 2, JUST_BEFORE)[later]
        values[later] = terms.matrix(moving.at(row[later], middle))
    return Pieces(row, share, values)
