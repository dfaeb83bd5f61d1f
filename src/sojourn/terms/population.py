"""A cohort's covariates in a few groups, over which a model's summaries are averaged.

A saved model may hold no one patient's values, so each group is the mean of several patients.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.clock import DAYS
from sojourn.terms.values import Covariates

# The smallest cell that statistical disclosure rules commonly let out.
FEWEST_PATIENTS = 5
# Means of this many groups keep 99% of one number's variance, or five binary columns exactly.
MOST_GROUPS = 32
# A category counts for this many standard deviations, so that groups part by category first.
CATEGORY_WEIGHT = 10.0
# What a clock in one calendar unit gains in each unit of another.
CALENDAR_RATIOS = np.array([top / bottom for top in DAYS.values() for bottom in DAYS.values()])


@dataclass(frozen=True, eq=False)
class Population:
    """Groups of like patients, and how their covariates move with time.

    Attributes:
        values: Each covariate's value in each group. One that keeps time is taken at entry.
        shares: Each group's share of the patients.
        pace: For each covariate that keeps time, such as an age, what it gains in a period.
        spread: The standard deviation of those covariates, in periods.
    """

    values: dict[str, tuple[float | str, ...]]
    shares: FloatArray
    pace: dict[str, float]
    spread: float

    @classmethod
    def learn(cls, source: Covariates, categorical: dict[str, bool], needed: BoolArray) -> Self:
        """From the `needed` rows of these columns. Each patient counts for their weight."""
        data, clock = source.data, source.data.clock
        patient, times = data.patient[needed], clock.numbers(data.times)[needed]
        period = clock.period_length
        columns, pace, spreads = {}, {}, []
        for name, is_category in categorical.items():
            if is_category or source.is_text(name):
                columns[name] = pd.Series(source.categories(name)[needed])
                continue
            column: pd.Series = pd.Series(source.numbers(name)[needed])
            if gain := 1.0 if name == clock.name else _gain(column, times, patient):
                pace[name] = gain * period
                spreads.append(float(column.std(ddof=0)) / pace[name])
                column = column.groupby(patient).transform("first")
            elif column.nunique() == 2:
                column = column.astype("category")
            columns[name] = column
        table, weights = (
            pd.DataFrame(columns),
            data.weights[patient] / np.bincount(patient)[patient],
        )
        groups = _groups(_features(table), weights, patient)
        values = {
            name: tuple(_centre(column.iloc[rows], weights[rows]) for rows in groups)
            for name, column in columns.items()
        }
        shares = np.array([weights[rows].sum() for rows in groups]) / weights.sum()
        return cls(values, shares, pace, min(spreads, default=0.0))

    @classmethod
    def clocks(cls, source: Covariates, names: list[str], needed: BoolArray) -> Self | None:
        """Only the `pace` of those of these numeric columns that keep time, if any do."""
        data, clock = source.data, source.data.clock
        patient, times = data.patient[needed], clock.numbers(data.times)[needed]
        period = clock.period_length
        gains = {x: _gain(pd.Series(source.numbers(x)[needed]), times, patient) for x in names}
        pace = {name: gain * period for name, gain in gains.items() if gain}
        return cls({}, np.ones(1), pace, 0.0) if pace else None


def _gain(column: pd.Series, times: FloatArray, patient: IntArray) -> float:
    """What a column gains in a unit of time if it is another clock, such as an age, and else 0."""
    rows = np.bincount(patient)[patient]
    value, time = (x - np.bincount(patient, x)[patient] / rows for x in (column.to_numpy(), times))
    if (product := value @ time) <= 0:
        return 0.0
    slope = product / (time @ time)
    ratio = CALENDAR_RATIOS[np.abs(np.log(CALENDAR_RATIOS / slope)).argmin()]
    # The margins allow for an age in whole years, over three years of visits or more.
    keeps_time = abs(slope / ratio - 1) < 0.05 and slope * product > 0.9 * (value @ value)
    return float(ratio) if keeps_time else 0.0


def _features(table: pd.DataFrame) -> FloatArray:
    """Standardised numbers, and an indicator for each category."""
    parts = [
        CATEGORY_WEIGHT * np.eye(len(column.cat.categories))[column.cat.codes]
        if column.dtype == "category"
        else column.to_numpy() / (column.std(ddof=0) or 1.0)
        for _, column in table.items()
    ]
    return np.column_stack(parts)


def _groups(features: FloatArray, weights: FloatArray, patient: IntArray) -> list[IntArray]:
    """Microaggregation: the most varied group is cut at a mean, while enough patients remain."""

    def best_cut(rows: IntArray) -> tuple[float, list[IntArray]]:
        centred = features[rows] - np.average(features[rows], axis=0, weights=weights[rows])
        squares = weights[rows] @ centred**2
        for column in np.argsort(-squares, kind="stable"):
            sides = [rows[centred[:, column] <= 0], rows[centred[:, column] > 0]]
            if min(np.count_nonzero(np.diff(patient[side], prepend=-1)) for side in sides) >= least:
                return squares[column], sides
        return 0.0, [rows]

    # A model of so few patients is theirs alone, however they are grouped.
    least = FEWEST_PATIENTS if len(np.unique(patient)) >= 2 * FEWEST_PATIENTS else 1
    cuts = [best_cut(np.arange(len(weights)))]
    while len(cuts) < MOST_GROUPS and max(squares for squares, _ in cuts) > 0:
        _, sides = cuts.pop(int(np.argmax([squares for squares, _ in cuts])))
        cuts += map(best_cut, sides)
    return [np.concatenate(sides) for _, sides in cuts]


def _centre(column: pd.Series, weights: FloatArray) -> float | str:
    """The mean, or the commonest category."""
    if column.dtype != "category":
        return float(np.average(column, weights=weights))
    commonest = column.cat.categories[int(np.bincount(column.cat.codes, weights).argmax())]
    return commonest if isinstance(commonest, str) else float(commonest)
