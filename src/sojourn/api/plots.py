"""Every figure on its own Matplotlib axes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sojourn.analysis.checks import check, residuals
from sojourn.analysis.convergence import diagnose, diagnostics
from sojourn.analysis.prediction import backtest
from sojourn.analysis.states import drifting
from sojourn.analysis.states.prevalence import prevalence
from sojourn.arrays import FloatArray
from sojourn.data.clock import Clock
from sojourn.data.cohort import Cohort
from sojourn.errors import DataError
from sojourn.inference.beliefs import Kind
from sojourn.model.estimate import Estimate
from sojourn.report.axes import draw
from sojourn.report.diary import diary_charts
from sojourn.report.figures import chains, checks, patients, states, stays, subtypes, timeline
from sojourn.report.figures.prevalence import prevalence_chart
from sojourn.report.words import state_names
from sojourn.wording import listed, shown
from sojourn.workflows.cohort import states as state_tables
from sojourn.workflows.cohort.describe import describe
from sojourn.workflows.diary.findings import Findings


class Fitted(Protocol):
    """What the figures ask of a `Fit`, which offers them and so cannot be imported here."""

    @property
    def estimate(self) -> Estimate: ...
    @property
    def data(self) -> Cohort | None: ...
    def _data(self, data: Cohort | None) -> Cohort: ...
    def decode(self, data: Cohort, kind: Kind = ...) -> pd.DataFrame: ...
    def forecast(self, data: Cohort, steps: int, future: Any) -> pd.DataFrame: ...
    def paths(self) -> pd.DataFrame: ...
    def score(self, data: Cohort | None) -> pd.Series[float]: ...
    def sojourn(self, steps: int, *, density: bool = ...) -> pd.DataFrame: ...


@dataclass(frozen=True)
class Plots:
    """A fit's figures. Each draws on `ax`, or else on a new figure, and returns the axes.

    `data` defaults to what was fitted. Where a figure shows one `patient`, `outcome`, `term` or
    `parameter`, that is the first unless another is named.
    """

    fit: Fitted

    def states(
        self,
        data: Cohort | None = None,
        *,
        patient: object = None,
        outcome: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """One patient's record, coloured by its likeliest path."""
        record = self._record(data, patient)
        column = _position("outcome", outcome, record.outcomes)
        return draw(timeline.states_chart(record, self.fit.decode(record), self._names, column), ax)

    def probabilities(
        self,
        data: Cohort | None = None,
        *,
        patient: object = None,
        kind: Kind = "smoothed",
        ax: Axes | None = None,
    ) -> Axes:
        """Each state's probability through one patient's record."""
        record = self._record(data, patient)
        decoded = self.fit.decode(record, kind)
        return draw(timeline.probabilities_chart(record.clock, decoded, self._names), ax)

    def forecast(
        self,
        data: Cohort | None = None,
        steps: int = 4,
        future: Any = None,
        *,
        patient: object = None,
        outcome: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """One patient's latest values and their forecast."""
        record = self._record(data, patient)
        column = _position("outcome", outcome, record.outcomes)
        if (table := self.fit.forecast(record, steps, future)).empty:
            raise DataError("This patient has died, so there is no forecast. Name another.")
        table = _chosen(table, "outcome", outcome)
        if table["mean"].isna().all():
            raise DataError("A text outcome has no mean to draw. Its chances are in forecast().")
        return draw(timeline.forecast_chart(record, table, column), ax)

    def drift(self, data: Cohort | None = None, *, ax: Axes | None = None) -> Axes:
        """The slow factor on every rate."""
        record = self._record(data, None)
        if (found := drifting.drifting(self.fit.estimate, record)) is None:
            raise DataError('This model has no drift. Fit one with drift="car" or the like.')
        return draw(timeline.drift_chart(record.clock, found.level), ax)

    def survivor(self, steps: int = 12, *, ax: Axes | None = None) -> Axes:
        """The chance that a stay lasts more than so many periods."""
        return draw(stays.survivor_chart(self.fit.sojourn(steps), self._names, self._unit), ax)

    def sojourn(self, steps: int = 12, *, ax: Axes | None = None) -> Axes:
        """The chance of each length of stay."""
        table = self.fit.sojourn(steps, density=True)
        return draw(stays.density_chart(table, self._names, self._unit), ax)

    def transitions(self, *, ax: Axes | None = None) -> Axes:
        """The states and the moves between them."""
        estimate = self.fit.estimate
        moves, rates = state_tables.moves(estimate), estimate.model.transition.continuous
        return draw(states.transitions_chart(moves, estimate.model.states, rates), ax)

    def subtypes(self, *, ax: Axes | None = None) -> Axes:
        """Each subtype's path through the states."""
        return draw(subtypes.paths_chart(self.fit.paths(), self._unit), ax)

    def prevalence(
        self, data: Cohort | None = None, times: Any = None, *, ax: Axes | None = None
    ) -> Axes:
        """The observed and the expected share of patients in each state, by time since entry."""
        table = prevalence(self.fit.estimate, self.fit._data(data), times)
        return draw(prevalence_chart(table, self._names, self._unit), ax)

    def profiles(self, data: Cohort | None = None, *, ax: Axes | None = None) -> Axes:
        """A heat map of each outcome's mean in each state."""
        table = state_tables.profiles(self.fit.estimate, self.fit._data(data))
        return draw(states.profiles_chart(table), ax)

    def occupancy(self, data: Cohort | None = None, *, ax: Axes | None = None) -> Axes:
        """The share of patients in each state, by time since entry."""
        model, cohort = self.fit.estimate.model, self.fit._data(data)
        probability = self.fit.decode(cohort).iloc[:, -model.states :].to_numpy()
        table = state_tables.occupancy(model, cohort, probability)
        unit, _ = state_tables.reading_unit(model, cohort.clock)
        return draw(states.occupancy_chart(table, model.states, unit), ax)

    def paths(self, data: Cohort | None = None, *, ax: Axes | None = None) -> Axes:
        """Each patient's likeliest path, a stripe each."""
        cohort = self.fit._data(data)
        return draw(patients.paths_chart(cohort, self.fit.decode(cohort), len(self._names)), ax)

    def associations(
        self, data: Cohort | None = None, *, term: str | None = None, ax: Axes | None = None
    ) -> Axes:
        """How each outcome goes with a dose or another term, strongest first."""
        table = describe(self.fit.estimate, self.fit._data(data), steps=1).associations
        if table is None:
            raise DataError("This model has no terms. Give it some with by_state= or shared=.")
        return draw(patients.associations_chart(_chosen(table, "term", term)), ax)

    def held_out(
        self,
        other: Fitted,
        data: Cohort,
        *,
        names: tuple[str, str] = ("this", "other"),
        ax: Axes | None = None,
    ) -> Axes:
        """Each patient's score under this fit against `other`. Neither should have seen `data`."""
        scores = pd.concat([self.fit.score(data), other.score(data)], axis=1, keys=list(names))
        return draw(patients.held_out_chart(scores, *names), ax)

    @staticmethod
    def selection(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
        """The table that `select` returns."""
        return draw(patients.selection_chart(table), ax)

    def calibration(self, table: pd.DataFrame | None = None, *, ax: Axes | None = None) -> Axes:
        """Stated chances against outcomes in a `backtest`, by default one of this model."""
        if table is None:
            table = backtest.backtest(self.fit.estimate.model.description, self.fit._data(None))
        return draw(checks.calibration_chart(backtest.calibration(table)), ax)

    def replicates(
        self,
        data: Cohort | None = None,
        *,
        copies: int = 5,
        seed: int = 0,
        patient: object = None,
        outcome: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """One patient's record above some simulated from the fit."""
        record = self._record(data, patient)
        column = _position("outcome", outcome, record.outcomes)
        simulated = check.replicates(self.fit.estimate, record, copies, seed)[..., column]
        return draw(checks.replicates_chart(record, simulated, column), ax)

    def residuals(
        self, data: Cohort | None = None, *, outcome: str | None = None, ax: Axes | None = None
    ) -> Axes:
        """Pseudo-residuals against time."""
        cohort, table = self._residuals(data, outcome)
        return draw(checks.residuals_chart(cohort.clock, table), ax)

    def qq(
        self, data: Cohort | None = None, *, outcome: str | None = None, ax: Axes | None = None
    ) -> Axes:
        """Pseudo-residuals against normal quantiles."""
        _, table = self._residuals(data, outcome)
        return draw(checks.quantiles_chart(residuals.quantile_pairs(table)), ax)

    def autocorrelation(
        self, data: Cohort | None = None, *, outcome: str | None = None, ax: Axes | None = None
    ) -> Axes:
        """The correlation of pseudo-residuals at each lag, within patients."""
        cohort, table = self._residuals(data, outcome)
        return draw(checks.autocorrelation_chart(residuals.autocorrelation(table, cohort)), ax)

    def trace(self, parameter: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Each chain's draws of a parameter, named as in `summary`."""
        return draw(chains.trace_chart(*self._chains(parameter)), ax)

    def shrink(self, parameter: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Gelman and Rubin's factor as the chains lengthen."""
        name, draws = self._chains(parameter)
        return draw(chains.shrink_chart(name, diagnostics.shrink_path(draws)), ax)

    def geweke(self, parameter: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Geweke's z as more of each chain's start is left out."""
        name, draws = self._chains(parameter)
        return draw(chains.geweke_chart(name, diagnostics.geweke_path(draws)), ax)

    @property
    def _names(self) -> list[str]:
        return state_names(self.fit.estimate.model.states)

    @property
    def _clock(self) -> Clock:
        own, data = self.fit.estimate.model.clock, self.fit.data
        return own or (Clock() if data is None else data.clock)

    @property
    def _unit(self) -> str:
        return state_tables.stay_unit(self.fit.estimate.model, self._clock)

    def _record(self, data: Cohort | None, patient: object) -> Cohort:
        cohort = self.fit._data(data)
        return cohort.take(_position("patient", patient, cohort.ids))

    def _residuals(self, data: Cohort | None, outcome: str | None) -> tuple[Cohort, pd.DataFrame]:
        cohort = self.fit._data(data)
        return cohort, _chosen(residuals.residuals(self.fit.estimate, cohort), "outcome", outcome)

    def _chains(self, parameter: str | None) -> tuple[str, FloatArray]:
        if self.fit.estimate.uncertainty != "posterior":
            raise DataError("This figure needs chains. Use sample() in place of fit().")
        traces = list(diagnose.traces(self.fit.estimate))
        return traces[_position("parameter", parameter, [name for name, _ in traces])]


def _position(kind: str, wanted: object, among: Any) -> int:
    names = [str(name) for name in among]
    if wanted is not None and str(wanted) not in names:
        raise DataError(f"There is no {kind} {shown(wanted)}. Choose from {listed(names, 'or')}.")
    return 0 if wanted is None else names.index(str(wanted))


def _chosen(table: pd.DataFrame, column: str, wanted: str | None) -> pd.DataFrame:
    codes, names = pd.factorize(table[column])
    return table.iloc[np.flatnonzero(codes == _position(column, wanted, names))]


def plot_findings(findings: Findings, figure: str, ax: Axes | None) -> Axes:
    """One of the diary report's figures, by name."""
    charts = [(name, chart) for name, chart in diary_charts(findings).items() if chart]
    return draw(charts[_position("figure", figure, [name for name, _ in charts])][1], ax)
