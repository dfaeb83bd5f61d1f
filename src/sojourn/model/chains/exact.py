"""Moves that are recorded at their own times: which rows those are, and how to simulate them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import UNKNOWN, Cohort
from sojourn.data.deaths import after
from sojourn.errors import DataError
from sojourn.model.chains.intervals import MOVE, STAY, Intervals, elapsed
from sojourn.registry import register
from sojourn.terms.values import Covariates

MOST_JUMPS = 20_000_000  # a few GB of rows


class Jumps(NamedTuple):
    """Moves to a `state`, each at a `share` of the way through the interval into a `row`."""

    row: IntArray
    share: FloatArray
    state: IntArray


@dataclass(frozen=True)
class ExactMoves:
    """At an exact row, the last state recorded held until that moment.

    Attributes:
        marked_by: The column or condition that marks such rows, or None for all of them.
        codes: The outcome's value for each state.
        vague: Its values that stand for one of several states, and so are never exact.
    """

    marked_by: str | None = None
    codes: tuple[float, ...] = ()
    vague: tuple[float, ...] = ()

    def _flags(self, data: Cohort, rows: BoolArray) -> BoolArray:
        if self.marked_by is None:
            return rows
        return Covariates(data, "exact").flags(self.marked_by) & rows

    def endings(self, data: Cohort, ending: IntArray) -> IntArray:
        """How each row's interval ends. A blank row before an exact one lies within its stay."""
        known = np.full(len(data), UNKNOWN) if data.known_state is None else data.known_state
        recorded = data.observed | (known != UNKNOWN)
        if not recorded.any():
            return ending
        certain = (data.observed & ~np.isin(data.values[:, 0], self.vague)) | (known >= 0)
        exact = self._flags(data, certain) & (data.position > 0)
        last = np.maximum.accumulate(
            np.where(recorded | (data.position == 0), np.arange(len(data)), 0)
        )
        if (bad := np.flatnonzero(exact & ~certain[np.roll(last, 1)])).size:
            raise DataError(
                "The time at {place} is exact, but the state before it is not known, nor so "
                "whether it was a move. Fill in that state, or give {--exact} a column that is 0 "
                "in this row.",
                code="exact-after-unknown",
                place=data.locate(bad[0]),
            )
        return np.where(exact, MOVE, np.where(_from_next(data, exact, recorded), STAY, ending))

    def recorded(
        self,
        data: Cohort,
        states: IntArray,
        jumps: Jumps,
        visits: BoolArray,
        living: int,
        gains: dict[str, FloatArray],
    ) -> Cohort:
        """The rows in these `states`, and one more for each death and each move that is watched.

        `gains` is what each covariate that keeps time gains in each row's interval.
        """
        marks = Covariates(data, "exact").columns_of(self.marked_by) if self.marked_by else ()
        exact = self._flags(data, visits)
        watched, followed = _from_next(data, exact, visits), _from_next(data, visits, visits)
        seen = watched[jumps.row] | (followed[jumps.row] & (jumps.state >= living))
        row, share, state = jumps.row[seen], jumps.share[seen], jumps.state[seen]
        source = np.append(np.arange(len(data)), row - 1)
        order = np.lexsort([np.append(np.zeros(len(data)), share), source])
        longer = data.rows(source[order], np.bincount(data.patient[source]), slice(None))
        new, states = np.argsort(order)[len(data) :], np.append(states, state)[order]
        times = longer.times.astype("datetime64[ms]" if data.clock.dated else float)
        times[new] += (times[np.argsort(order)[row]] - times[new]) * share
        columns: dict[str, Any] = {"true_state": states + 1}
        for name in gains.keys() & set(data.covariates):
            columns[name] = Covariates(longer, "by").numbers(name).copy()
            columns[name][new] += gains[name][row] * share
        covariates = longer.covariates.assign(**columns)
        # A move is marked as the visit after it is.
        following = np.flatnonzero(visits)[np.searchsorted(np.flatnonzero(visits), row)]
        for name in marks:
            column = data.covariates[name].to_numpy()
            covariates[name] = np.append(column, column[following])[order]
        shown = np.append(visits, np.ones(len(row), bool))[order]
        whole = replace(
            longer,
            values=np.where(shown, np.take(self.codes, states), np.nan)[:, None],
            times=times,
            covariates=covariates,
            known_state=None,
            clock=replace(data.clock, step=None),
        )
        kept = np.flatnonzero(~after(whole, shown & (states >= living)))
        return whole.rows(kept, np.bincount(whole.patient[kept]), slice(None))


def _from_next(data: Cohort, flags: BoolArray, among: BoolArray) -> BoolArray:
    """The flag of the patient's next row that is `among` these, this one included."""
    stops = among.copy()
    stops[data.ends - 1] = True
    places = np.flatnonzero(stops)
    return np.asarray((flags & among)[places[np.searchsorted(places, np.arange(len(data)))]])


def simulated_jumps(
    intensity: FloatArray, rows: Intervals, data: Cohort, first: IntArray, rng: Generator
) -> tuple[IntArray, Jumps]:
    """Each row's state and every move, by Gillespie's method, for rows from `Intervals.take`."""
    lasts, (before, whole) = np.cumsum(rows.sizes) - 1, elapsed(rows)
    owner, reached = np.repeat(np.arange(len(data)), rows.sizes), np.empty(len(before), np.int64)
    piece, stop = lasts[data.starts], lasts[data.ends - 1]
    state, spent, found, count = first.copy(), np.zeros(len(first)), [], 0
    while len(piece):
        rates = intensity[piece, state].clip(0).cumsum(axis=1)
        with np.errstate(divide="ignore"):
            spent += rng.exponential(size=len(piece)) / rates[:, -1]
        moved = spent < rows.length[piece]
        level = rng.random(moved.sum()) * rates[moved, -1]
        state[moved] = (rates[moved] <= level[:, None]).sum(axis=1)
        at = piece[moved]
        found.append((owner[at], (before[at] + spent[moved]) / whole[at], state[moved]))
        if (count := count + len(at)) > MOST_JUMPS:
            raise DataError(f"That would make over {MOST_JUMPS:,} moves. Simulate less.")
        reached[piece] = state
        piece, spent = piece + ~moved, np.where(moved, spent, 0.0)
        left = piece <= stop
        piece, stop, state, spent = piece[left], stop[left], state[left], spent[left]
    return reached[lasts], Jumps(*map(np.concatenate, zip(*found, strict=True)))


register("exact moves", ExactMoves, "marked_by codes vague")
