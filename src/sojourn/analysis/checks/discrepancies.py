"""The features of a record that predictive checks compare. None reaches across two patients."""

import numpy as np

from sojourn.arrays import BoolArray, FloatArray, IntArray
from sojourn.data.cohort import Cohort


def discrepancies(
    data: Cohort, column: int, values: FloatArray, discrete: bool
) -> dict[str, FloatArray]:
    """Each feature of one outcome, for each of the (copies, rows) series in `values`."""
    rows = np.flatnonzero(~np.isnan(data.values[:, column]))
    if not len(rows):
        return {}
    scale = data.exposure[rows] if discrete and data.exposure_name else 1.0
    real, series = data.values[rows, column] / scale, values[:, rows] / scale
    position = data.position[rows]
    follows = (np.diff(rows, prepend=-2) == 1) & (position > 0)
    if levels := data.levels.get(data.outcomes[column]):  # their codes have no size and no order
        changed = np.diff(values[:, rows], prepend=0) != 0
        shares = {f"share of {name}": values[:, rows] == k for k, name in enumerate(levels)}
        return {name: each.mean(axis=1) for name, each in shares.items()} | {
            "changes": (changed & follows).sum(axis=1, dtype=float)
        }
    mean, variance = series.mean(axis=1), series.var(axis=1)
    features = {
        "maximum": series.max(axis=1),
        "periods at the maximum": (series >= real.max()).sum(axis=1),
        "periods at the minimum": (series <= real.min()).sum(axis=1),
        "curvature": series @ _quadratic_weights(position),
        "middle against ends": series
        @ _middle_weights((position + 0.5) / data.lengths[data.patient[rows]]),
        "dispersion": _ratio(variance, mean) if discrete else variance,
        "autocorrelation": _ratio(_lagged(series - mean[:, None], follows), variance),
    }
    if discrete:
        features["longest run of zeros"] = longest_run(series == 0, follows)
    return {name: np.asarray(feature, dtype=float) for name, feature in features.items()}


def longest_run(holds: BoolArray, follows: BoolArray) -> IntArray:
    """The longest stretch of each series that `holds`, broken where a row does not follow on."""
    place = np.arange(holds.shape[1])
    last_break = np.where(holds, np.where(follows, -1, place - 1), place)
    return np.asarray((place - np.maximum.accumulate(last_break, axis=1)).max(axis=1))


def _ratio(top: FloatArray, bottom: FloatArray) -> FloatArray:
    return np.asarray(np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > 0))


def _lagged(centred: FloatArray, follows: BoolArray) -> FloatArray:
    later = np.flatnonzero(follows)
    return np.asarray((centred[:, later] * centred[:, later - 1]).sum(axis=1) / max(len(later), 1))


def _quadratic_weights(position: IntArray) -> FloatArray:
    """What gives the quadratic coefficient of a least-squares fit on standardised time."""
    rows = np.bincount(position)
    if np.count_nonzero(rows) < 3:
        return np.zeros(len(position))
    shares, time = rows / len(position), np.arange(len(rows), dtype=float)
    time -= shares @ time
    time /= np.sqrt(shares @ time**2)
    # The square, less what a straight line explains of it.
    square = time**2 - (shares @ time**3) * time - 1
    return np.asarray((square / (rows @ square**2))[position])


def _middle_weights(share: FloatArray) -> FloatArray:
    """What gives the mean over the middle third of each record, less that over its outer thirds."""
    middle = (share > 1 / 3) & (share < 2 / 3)
    if middle.all() or not middle.any():
        return np.zeros(len(share))
    return np.asarray(np.where(middle, 1 / middle.sum(), -1 / (~middle).sum()))
