"""Figures that set a model against the data."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sojourn.arrays import FloatArray
from sojourn.data.clock import Clock
from sojourn.data.cohort import Cohort
from sojourn.report.chart import Axis, Band, Chart, Dots, Line, Mark, diagonal, level, strokes
from sojourn.report.figures.timeline import (
    RANGES,
    middles,
    outcome_axis,
    positions,
    series,
    time_axis,
)
from sojourn.report.palette import EXPECTED, FAINT, INK, NEUTRAL, POSSIBLE
from sojourn.report.readings import Readings, Shares
from sojourn.report.words import plain

MOST_FORECASTS = 150


def _dot_size(count: int) -> float:
    return 5.0 if count <= 150 else 3.5 if count <= 1500 else 2.0


def replicates_chart(record: Cohort, copies: FloatArray, outcome: int = 0) -> Chart:
    """The record above (copies, rows) simulated from the model, all on one scale."""
    values = np.vstack([record.values[:, outcome], copies])
    low, high = np.nanmin(values, initial=0), np.nanmax(values, initial=1)
    heights = (values - low) / (high - low) * 0.9
    x = middles(record.clock, record.times)
    marks: list[Mark] = [
        Line(x, row + 0.42 - height, NEUTRAL if row else INK, width=0.9 if row else 1.6)
        for row, height in enumerate(heights)
    ]
    rows = ["Recorded", *(f"Copy {copy}" for copy in range(1, len(values)))]
    label = f"{record.outcomes[outcome]}, each row from {plain(low)} to {plain(high)}"
    return Chart(
        "The record beside simulated ones",
        f"The record and {len(copies)} simulated from the model. The highest values are "
        f"{', '.join(plain(top) for top in np.nanmax(values, axis=1, initial=low))}.",
        time_axis(record.clock, record.times),
        Axis(label, names=rows),
        marks,
        height=2.6 * len(values),
        readings=series(record.clock, record.times, dict(zip(rows, values, strict=True))),
    )


def residuals_chart(clock: Clock, table: pd.DataFrame) -> Chart:
    """Pseudo-residuals against time. Under the model they are standard normal."""
    residual = table["residual"].to_numpy()
    beyond = f"{np.sum(np.abs(residual) > 1.96)} of {np.sum(~np.isnan(residual))}"
    dots = Dots(positions(clock, table[clock.name]), residual, size=_dot_size(len(table)))
    return Chart(
        "Residuals",
        f"Pseudo-residuals over time. {beyond} lie outside the lines that should hold 95%.",
        Axis("" if clock.dated else clock.name, dated=clock.dated),
        Axis("Pseudo-residual"),
        [level(-1.96, "Should hold 95%"), level(1.96), dots],
        readings=replace(
            series(clock, table[clock.name], {"Residual": residual.round(2)}), x=dots.x
        ),
    )


def quantiles_chart(pairs: pd.DataFrame) -> Chart:
    """Sorted residuals against what a standard normal would give."""
    x, y = pairs["theoretical"], pairs["residual"]
    return Chart(
        "Residuals against the normal",
        f"Residuals run from {y.min():.1f} to {y.max():.1f}, where the model expects "
        f"{x.min():.1f} to {x.max():.1f}.",
        Axis("Normal quantile"),
        Axis("Pseudo-residual"),
        [diagonal(x.min(), x.max(), "Expected"), Dots(x, y, size=_dot_size(len(pairs)))],
        readings=Readings({"Expected": x.round(2), "Residual": y.round(2)}, x),
    )


def autocorrelation_chart(table: pd.DataFrame) -> Chart:
    """The residuals' correlation at each lag, and the range that chance allows."""
    lag, correlation, bound = table["lag"], table["correlation"], table["bound"]
    return Chart(
        "Autocorrelation of residuals",
        f"{(correlation.abs() > bound).sum()} of {len(table)} lags lie beyond chance.",
        Axis("Lag", whole=True),
        Axis("Correlation"),
        [
            Band(lag, -bound, FAINT, "Within chance", 0.45, top=bound),
            Line(strokes(lag, lag), strokes(0, correlation), INK, width=1.5),
            Dots(lag, correlation, INK, size=5),
        ],
        readings=Readings({"Lag": lag, "Correlation": correlation, "Within chance": bound}, lag),
    )


def backtest_chart(record: Cohort, table: pd.DataFrame) -> Chart:
    """The latest periods' forecasts from the ones before them, and what then happened."""
    title = "Past forecasts" if len(table) <= MOST_FORECASTS else "The latest past forecasts"
    table = table.tail(MOST_FORECASTS)
    x, observed = middles(record.clock, table[record.clock.name]), table["observed"]
    inside = observed.between(table["q05"], table["q95"]).sum()
    return Chart(
        title,
        f"Forecasts one period ahead. {inside} of {observed.count()} values fell in their range.",
        time_axis(record.clock, table[record.clock.name]),
        replace(outcome_axis(record), names=None),
        [
            Band(x, table["q05"], POSSIBLE, "9 times in 10", top=table["q95"]),
            Line(x, table["mean"], EXPECTED, "Expected", width=1.5),
            Dots(x, observed, INK, "Recorded", size=_dot_size(len(table))),
        ],
        readings=series(
            record.clock,
            table[record.clock.name],
            {"Recorded": observed} | {RANGES[name]: table[name] for name in ("mean", "q05", "q95")},
        ),
    )


def calibration_chart(table: pd.DataFrame) -> Chart:
    """How often values fell below each forecast quantile, against how often they should."""
    nominal, observed = table["nominal"], table["observed"]
    return Chart(
        "Calibration",
        "Stated chances against how often they came true. The largest gap is "
        f"{(observed - nominal).abs().max() * 100:.0f} percentage points.",
        Axis("Stated chance", 0, 1, percent=True),
        Axis("How often it happened", 0, 1.02, percent=True),
        [diagonal(0, 1, "Perfect"), Line(nominal, observed, INK, "This forecast")],
        readings=Readings({"Stated": Shares(nominal), "Happened": Shares(observed)}, nominal),
    )
