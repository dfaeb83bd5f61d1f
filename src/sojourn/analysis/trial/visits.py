"""One outcome of a trial with visits, as arrays, and how its arms part over time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy
from scipy import special

from sojourn.analysis.trial.arms import ALPHA, Arms, Contrast
from sojourn.analysis.trial.repeated import Means, repeated_measures
from sojourn.arrays import FloatArray

DIVERGENCE, SHIFT, LAST_VISIT = "divergence", "shift at start", "difference at last visit"
SHARE_GAINED, TIME_GAINED = "share of time gained", "time gained"
LASTING, RETAINED = "lasting difference", "lasting beyond the margin"
MEASURES = {
    DIVERGENCE: "difference per unit of time",
    SHIFT: "difference",
    SHARE_GAINED: "share",
    TIME_GAINED: "time, by the last visit",
    LAST_VISIT: "difference",
    LASTING: "difference",
    RETAINED: "difference",
}
# An arm's pace over the control's, from running backwards to three times as fast.
PACES = np.linspace(-1, 3, 801)
# Enough for a course that starts slowly and levels off.
MOST_KNOTS = 4
# The least share of the gap that must outlast a second period, as is usual for a delayed start.
LEAST_MARGIN = 0.5


def course_basis(visits: FloatArray, at: FloatArray) -> FloatArray:
    """A natural cubic spline's basis over these visits, which goes on straight beyond them."""
    knots = np.linspace(visits[0], visits[-1], min(len(visits), MOST_KNOTS))
    spline = scipy.interpolate.CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    inside = at.clip(knots[0], knots[-1])
    return np.asarray(spline(inside) + spline(inside, 1) * (at - inside)[..., None])


@dataclass(frozen=True, eq=False)
class Visits:
    """Each patient's `baseline`, and (patients, visits) `values` at these `times` since it.

    The first `parallel` visits compare the arms as randomised. Any others follow a washout, or
    the control arm's delayed start.
    """

    arms: Arms
    baseline: FloatArray
    values: FloatArray
    times: FloatArray
    parallel: int

    def _fitted(self, visits: int) -> Means:
        design = self.arms.design(self.baseline)
        return repeated_measures(self.values[:, :visits], design, len(self.arms.names))

    @cached_property
    def fit(self) -> Means:
        """The mixed model of the parallel visits."""
        return self._fitted(self.parallel)

    @cached_property
    def whole(self) -> Means:
        """That of all visits."""
        return self.fit if self.parallel == len(self.times) else self._fitted(len(self.times))

    @property
    def length(self) -> float:
        """The time of the last parallel visit."""
        return float(self.times[self.parallel - 1])

    @property
    def margin(self) -> float:
        """The share of the gap that must outlast the second period.

        Relief that built up over the first period may take as long to fade, or to build up in the
        control arm. A short second period would leave most of it.
        """
        return max(LEAST_MARGIN, 2 - float(self.times[-1]) / self.length)

    def _trend(self, fit: Means, differences: FloatArray, degree: int = 1) -> FloatArray:
        """The weights that give the coefficients of a polynomial through the differences."""
        own = differences[: self.parallel]
        line = np.vander(self.times[: self.parallel] / self.length, degree + 1, increasing=True)
        weighted = np.linalg.solve(own @ fit.modelled @ own.T, line).T
        units = self.length ** np.arange(degree + 1)[:, None]
        return np.asarray(np.linalg.solve(weighted @ line, weighted) @ own / units)

    def control_slope(self) -> Contrast:
        """The slope of the control arm's own means."""
        return self.fit.contrast(self._trend(self.fit, np.eye(self.fit.means.size))[1])

    def share_gained(self, arm: int) -> Contrast:
        """1 - pace, where the arm's mean at t is the control's at pace * t, plus a shift.

        The interval holds each pace that the means do not reject, so, as with Fieller's, it is
        unbounded if the control arm hardly moves. The share is then not determined.
        """
        fit, times = self.fit, self.times[: self.parallel]
        pair = np.arange(fit.means.size).reshape(fit.means.shape)[[0, arm]].ravel()
        variances, axes = np.linalg.eigh(fit.robust[np.ix_(pair, pair)])
        spare = len(pair) - min(len(times), MOST_KNOTS) - 2
        df = fit.df - spare
        if df < 2 or variances[0] <= 1e-12 * variances[-1]:
            return Contrast()
        whiten = (axes / np.sqrt(variances * fit.inflation(spare))).T
        at = np.hstack([np.broadcast_to(times, (len(PACES), len(times))), np.outer(PACES, times)])
        shift = np.broadcast_to(np.repeat([0.0, 1.0], len(times)), at.shape)[..., None]
        design = whiten @ np.concatenate([course_basis(times, at), shift], axis=-1)
        means = fit.means.ravel()[pair]
        target = whiten @ (means - means.mean())
        misfit = -((target @ np.linalg.qr(design)[0]) ** 2).sum(axis=1)
        misfit -= misfit.min()
        held = np.flatnonzero(misfit <= special.stdtrit(df, ALPHA / 2) ** 2)
        p_value = 2 * special.stdtr(df, -np.sqrt(np.interp(1.0, PACES, misfit)))
        if held[0] == 0 or held[-1] == len(PACES) - 1:
            return Contrast(p_value=p_value)
        # The ends are the first paces to be rejected, so that the grid never narrows the interval.
        share, lower, upper = 1 - PACES[[misfit.argmin(), held[-1] + 1, held[0] - 1]]
        return Contrast(share, lower, upper, p_value)

    def contrasts(self, arm: int) -> Iterator[tuple[str, Contrast]]:
        """Each comparison of an arm with the control that the visits allow."""
        differences, spare = self.fit.against_control(arm), self.parallel - 2
        if self.parallel > 1:
            slope = self._trend(self.fit, differences)[1]
            # A line through a gap that opens along a curve would show a shift that is not there.
            degree = 1 if self.parallel < 4 else 2
            shift = self._trend(self.fit, differences, degree)[0]
            yield DIVERGENCE, self.fit.contrast(slope, spare)
            yield SHIFT, self.fit.contrast(shift, spare + 1 - degree)
            yield SHARE_GAINED, (share := self.share_gained(arm))
            yield TIME_GAINED, share.times(self.length)
        yield LAST_VISIT, self.fit.contrast(differences[-1])
        if self.parallel < len(self.times):
            differences = self.whole.against_control(arm)
            yield LASTING, self.whole.contrast(differences[-1])
            if self.parallel > 1:
                gap = self.length * self._trend(self.whole, differences)[1]
                yield RETAINED, self.whole.contrast(differences[-1] - self.margin * gap, spare)
