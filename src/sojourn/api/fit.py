"""A model with parameters, and every question that can be put to it."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from sojourn.analysis.checks.check import check
from sojourn.analysis.checks.residuals import residuals
from sojourn.analysis.checks.screening import screened
from sojourn.analysis.comparison import score
from sojourn.analysis.comparison.likelihood_ratio import likelihood_ratio
from sojourn.analysis.convergence import diagnose
from sojourn.analysis.convergence.converge import UNCONVERGED
from sojourn.analysis.prediction import forecast, simulate
from sojourn.analysis.prediction.at_times import forecast_at
from sojourn.analysis.prediction.ensemble import Ensemble
from sojourn.analysis.prediction.outlook import Outlook, outlook
from sojourn.analysis.prediction.risk import risk
from sojourn.analysis.states import decode, other_outcomes, subtypes, summary
from sojourn.analysis.states import occupancy as course
from sojourn.analysis.states import stays as sojourn
from sojourn.analysis.states.doubt import Decoded
from sojourn.analysis.states.drifting import Drifting, drifting
from sojourn.analysis.states.late_entry import admitting
from sojourn.analysis.states.personal import personal
from sojourn.analysis.states.prevalence import prevalence
from sojourn.analysis.states.relevance import relevance
from sojourn.data.cohort import Cohort
from sojourn.data.options import Names
from sojourn.errors import DataError, FitWarning
from sojourn.inference.beliefs import Kind
from sojourn.inference.partitions import Partitions
from sojourn.model.estimate import Estimate
from sojourn.model.labelled import labelled
from sojourn.storage import netcdf

if TYPE_CHECKING:
    import xarray as xr

    from sojourn.api.plots import Plots


def as_cohort(data: object) -> Cohort:
    """Refuse anything that has not been through a reader."""
    if isinstance(data, Partitions):
        raise DataError("Only HMM.fit takes partitions. For this, give it one file from sj.read.")
    if not isinstance(data, Cohort):
        raise DataError(
            f"The data must come from sj.read(...) or sj.read_diary(...), not be a "
            f"{type(data).__name__}. Those say which columns hold what."
        )
    return data


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """What `fit`, `sample`, `given` and `load` return.

    A method's `data` defaults to what was fitted. New data are matched to the model by column
    name, and nothing is refitted.
    """

    estimate: Estimate
    data: Cohort | None = None

    def _data(self, data: Cohort | None) -> Cohort:
        if data is None and self.data is None:
            raise DataError(
                "A model that was loaded, given or fitted to partitions holds no data. "
                "Pass the data to this method."
            )
        return self.estimate.model.conform(as_cohort(self.data if data is None else data))

    def _for(
        self, data: Cohort | None, estimate: Estimate | None = None
    ) -> tuple[Estimate, Cohort]:
        """The estimate by which to judge these patients, and their records."""
        estimate, rows = estimate or self.estimate, self._data(data)
        return estimate if data is None or data is self.data else admitting(estimate, rows), rows

    @cached_property
    def params(self) -> dict[str, xr.DataArray]:
        """Each parameter by name: the optimum, the posterior median, or what was given."""
        holders = self.estimate.holders.items()
        layout = {name: own.model.layout[name] for name, own in holders}
        return labelled({name: own.point[name] for name, own in holders}, layout)

    @cached_property
    def draws(self) -> dict[str, xr.DataArray]:
        """Each parameter's posterior, bootstrap or information draws, led by axes (chain, draw)."""
        if self.estimate.draws is None:
            raise DataError("This fit has no draws. Use fit(bootstrap=1000) or sample().")
        return labelled(self.estimate.draws, self.estimate.model.layout, ("chain", "draw"))

    @cached_property
    def log_likelihood(self) -> float:
        """Of the fitted data at `params`. For a variational fit, the bound on it."""
        if self.estimate.method == "given":
            return float(self.score().sum())
        return self.estimate.log_likelihood

    @property
    def iterations(self) -> int:
        """EM iterations to the optimum, or sweeps of each chain."""
        return self.estimate.iterations

    @cached_property
    def converged(self) -> bool:
        """Whether the optimiser met its tolerance, or the chains pass `diagnose`."""
        return diagnose.has_converged(self.estimate)

    @property
    def aic(self) -> float:
        """Akaike's information criterion. Lower is better."""
        return self.estimate.aic

    @property
    def bic(self) -> float:
        """The Bayesian information criterion. Lower is better."""
        return self.estimate.bic

    @property
    def notes(self) -> tuple[str, ...]:
        """What to know before relying on this fit, as sentences."""
        stuck = self.estimate.method == "MCMC" and not self.converged
        model = self.estimate.model
        own = model.notes
        return (UNCONVERGED,) * stuck + self.estimate.cautions + own

    def summary(self) -> pd.DataFrame:
        """Every parameter's estimate, with a 95% interval where there are draws.

        Here and in every other table, NaN stands for an estimate that is not determined: a prior
        or a starting value would decide it, and not the data.
        """
        return summary.summary(self.estimate)

    def decode(self, data: Cohort | None = None, kind: Kind = "smoothed") -> pd.DataFrame:
        """Each row's `state` on the Viterbi path, and its probabilities `p_1`...`p_K`.

        With `kind="filtered"`, both use that row and the ones before it alone.
        """
        return decode.decode(*self._for(data), kind)

    def sojourn(
        self, steps: int = 12, *, density: bool = False, at: Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """Pr(a stay lasts more than `step` periods), or with `density` exactly that many."""
        return sojourn.sojourn(self.estimate, steps, density, at)

    def durations(self, *, at: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Each state's mean stay in periods, with its interval.

        Here and in `sojourn`, `occupancy`, `reached` and `time_to`, the result is an average over
        the fitted patients, with any covariates of `by` that `at` states, such as `{"dose": 300}`.
        The time, and a covariate that keeps time such as an age, advance from there.
        """
        return sojourn.durations(self.estimate, at)

    def occupancy(self, times: Any, *, at: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """The chance of being in each `state` at these `times` after entering the state `from`."""
        return course.occupancy(self.estimate, times, at=at)

    def reached(
        self, state: int, times: Any, *, at: Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """The chance of having reached `state` by these `times` after entering the state `from`."""
        return course.occupancy(self.estimate, times, state, at)

    def time_to(self, state: int, *, at: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """The mean periods until `state` is first reached, if it is, and that `probability`."""
        return course.time_to(self.estimate, state, at)

    def time_in(
        self, within: float | None = None, *, at: Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """The mean periods spent in each `state` after entering `from`, in all or `within` some."""
        return course.time_in(self.estimate, within, at)

    def life_expectancy(
        self, within: float | None = None, *, at: Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """The mean periods lived after entering the state `from`, in all or `within` some."""
        return course.life_expectancy(self.estimate, within, at)

    def prevalence(self, data: Cohort | None = None, times: Any = None) -> pd.DataFrame:
        """The `observed` and `expected` share of patients in each state, by `time` since entry."""
        return prevalence(self.estimate, self._data(data), times)

    def by_state(self, outcomes: Names | None = None, data: Cohort | None = None) -> pd.DataFrame:
        """Columns outside the model, or events, by state: a mean, a share, or a rate a period.

        By default, each of the data's events.
        """
        decoded = Decoded(self.estimate, self._data(data), self.data)
        return other_outcomes.by_state(decoded, other_outcomes.named(decoded.data, outcomes))

    def time_until(
        self, outcome: str, within: Any = None, data: Cohort | None = None
    ) -> pd.DataFrame:
        """From a visit in each state: the chance of an event `within` some periods, and its median.

        The `outcome` is one of the data's events, or a column that is 0 until it first happens.
        """
        decoded = Decoded(self.estimate, self._data(data), self.data)
        return other_outcomes.time_until(decoded, outcome, within)

    def likelihood_ratio(self, other: Fit) -> pd.DataFrame:
        """The test of the smaller of two nested models: `statistic`, `df` and `p_value`.

        A fit that had priors is first made again without them.
        """
        if not isinstance(other, Fit):
            raise DataError("Give the other model's fit, as in small.likelihood_ratio(large).")
        return likelihood_ratio([(self.estimate, self.data), (other.estimate, other.data)])

    def ratios(self) -> pd.DataFrame:
        """Each term of `by` on each move: its hazard ratio, or in discrete time its odds ratio."""
        return course.ratios(self.estimate)

    def remaining(self, data: Cohort | None = None, steps: int = 12) -> pd.DataFrame:
        """The probability that each patient's present spell lasts at least `step` more periods."""
        return sojourn.remaining(*self._for(data), steps)

    def forecast(
        self, data: Cohort | None = None, steps: int = 4, future: Any = None, *, times: Any = None
    ) -> pd.DataFrame:
        """The mean and quantiles of each outcome in the coming periods, or at stated `times`.

        Those count from each patient's last visit, in the time column's units, or for dates in the
        unit of the step (days if there is none). A term that keeps time, such as an age, advances.

        `future` gives coming covariates, as in `{"dose": 300}`, or as a frame with a row for each
        patient and step. Others hold their last values, as the result's `attrs["notes"]` says.
        In new `data`, a measurement that no state could give is left out, with a warning, and a
        column of them is refused.
        """
        from sojourn.report.cohort_notes import wild_notes

        estimate, rows, notes = self.estimate, self._data(data), tuple[str, ...]()
        if ensemble := Ensemble.saved_in(self.estimate, rows):
            if times is not None:
                raise DataError("A diary is forecast by whole periods. Give steps=, not times=.")
            return ensemble.forecast(rows, steps, future)
        if data is not None and data is not self.data:
            rows, wild = screened(estimate, rows)
            estimate = admitting(estimate, rows)
            notes = wild_notes(wild)
        for note in notes:
            warnings.warn(note, FitWarning, stacklevel=2)
        if times is None:
            table = forecast.forecast(estimate, rows, steps, future)
        else:
            table = forecast_at(estimate, rows, times, future)
        table.attrs["notes"] += notes
        return table

    def risk(
        self, data: Cohort | None = None, within: Any = None, *, at: Any = None
    ) -> pd.DataFrame:
        """Each patient's chance of each `event` coming first, with a 95% interval.

        Args:
            data: The records. Of a patient who has had an event, only the visits before it count.
            within: How long after the last visit, or several such lengths: numbers as for
                `forecast(times=)`, or text such as "5 years".
            at: Count instead from this long after the first visit, with the visits until then, for
                the patients who were still at risk.
        """
        return risk(*self._for(data, self.estimate.risks), within, at)

    def score(self, data: Cohort | None = None) -> pd.Series[float]:
        """Each patient's marginal log-likelihood. `attrs["error"]` is their sum's sd by chance."""
        table = score.score(self.estimate, self._data(data))
        scores = table["log_likelihood"]
        scores.attrs["error"] = float((table["error"] ** 2).sum() ** 0.5)
        return scores

    def check(self, data: Cohort | None = None, *, seed: int = 0) -> pd.DataFrame:
        """Predictive checks: each `test`'s `observed` value, `p_value`, and whether it `fails`.

        The p-values are Bayesian for a posterior, and otherwise from a parametric bootstrap.
        """
        return check(self.estimate, self._data(data), seed)

    def residuals(self, data: Cohort | None = None, *, seed: int = 0) -> pd.DataFrame:
        """Each value's `pit` given the rows before it, and its normal score, the `residual`."""
        return residuals(self.estimate, self._data(data), seed)

    def outlook(
        self,
        data: Cohort | None = None,
        periods: int | None = None,
        future: Any = None,
        *,
        seed: int = 0,
        outcome: str | None = None,
    ) -> Outlook:
        """A patient's total over the next month, or `periods`, and chances of seizure-free runs.

        Where the model has several counts, it is for the first unless `outcome` names another.
        """
        data = self._data(data)
        if ensemble := Ensemble.saved_in(self.estimate, data):
            return ensemble.outlook(data, periods, future)
        return outlook([(1.0, self.estimate)], data, periods, future, seed, outcome)

    def drift(self, data: Cohort | None = None) -> Drifting | None:
        """The drifting level, and its share of the log rate's variance. None without drift."""
        return drifting(self.estimate, self._data(data))

    def personal(self, data: Cohort | None = None) -> pd.DataFrame:
        """Each patient's effects by `outcome` and `term`: `estimate`, `lower` and `upper` (95%)."""
        return personal(self.estimate, self._data(data))

    def subtypes(self, data: Cohort | None = None) -> pd.DataFrame:
        """Each patient's likeliest `subtype`, its `probability`, and `p_A`, `p_B` and so on."""
        return subtypes.subtypes(self.estimate, self._data(data))

    def paths(self) -> pd.DataFrame:
        """Each `subtype`'s `state` at each `step`, its mean `stay` there, and its `share`."""
        return subtypes.paths(self.estimate)

    def relevance(self) -> pd.DataFrame:
        """Which outcomes each term touches, for a model with `effect_sd="relevance"`."""
        return relevance(self.estimate)

    def simulate(
        self,
        patients: int | None = None,
        steps: int | None = None,
        *,
        seed: int = 0,
        like: Cohort | None = None,
    ) -> Cohort:
        """New records: `patients` of `steps` periods, or the rows, gaps and terms of `like`."""
        if patients is None and steps is None:
            return simulate.simulate(self.estimate, self._data(like), seed, gaps=True)
        if like is not None or steps is None:
            raise DataError("Give either steps= (and patients=), or like=.")
        blank = simulate.blank_cohort(
            self.estimate.model, 1 if patients is None else patients, steps
        )
        return simulate.simulate(self.estimate, blank, seed, gaps=False)

    def diagnose(self) -> pd.DataFrame:
        """Convergence: R-hat, effective sample sizes and the classical tests, or how EM ended."""
        return diagnose.diagnose(self.estimate)

    def to_arviz(self) -> Any:
        """The posterior draws in the form that ArviZ takes."""
        return diagnose.to_arviz(self.estimate)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a netCDF file, without rows, identifiers or personal effects."""
        netcdf.save(self.estimate, path)

    @property
    def plot(self) -> Plots:
        """The figures, such as `plot.states()` and `plot.survivor(ax=ax)`."""
        from sojourn.api.plots import Plots

        return Plots(self)

    def report(
        self, path: str | PathLike[str], data: Cohort | None = None, *, label: str = ""
    ) -> None:
        """Write a report on the fit and these patients, as one offline HTML file."""
        from sojourn.files import write_whole
        from sojourn.report.cohort import cohort_page
        from sojourn.report.pages import Origin
        from sojourn.workflows.cohort.describe import describe

        new = data is not None and data is not self.data
        found = describe(self.estimate, self._data(data), new=new)
        write_whole(path, cohort_page(found, Origin(label=label)))

    def _repr_html_(self) -> str:
        from sojourn.report.notebook import fit_html

        return fit_html(self.estimate.title, self.summary(), self.notes)

    def __repr__(self) -> str:
        rows = self.summary()
        if (unknown := rows["estimate"].isna()).any():
            rows["estimate"] = rows["estimate"].map("{:.6f}".format).mask(unknown, "not determined")
        table = rows.to_string(index=False, max_rows=40, na_rep="")
        return "\n".join([self.estimate.title, table, *self.notes])


def load(path: str | PathLike[str]) -> Fit:
    """Read a model that `Fit.save` or the command wrote."""
    return Fit(netcdf.load(path))
