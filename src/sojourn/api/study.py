"""The cohort workflow, as `sojourn fit` runs it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import pandas as pd

from sojourn.api.fit import Fit, as_cohort
from sojourn.api.model import HMM
from sojourn.api.plan import plan_for
from sojourn.data.cohort import Cohort
from sojourn.data.options import Names
from sojourn.errors import ModelError
from sojourn.files import write_whole
from sojourn.parallel import Client, workers
from sojourn.report.cohort_words import Worded, worded
from sojourn.report.tables import plain
from sojourn.version import __version__
from sojourn.workflows.cohort import results, workflow


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """What `study` returns. `findings` holds each of the report's tables and sentences."""

    findings: Worded

    @property
    def fit(self) -> Fit:
        """The chosen model, fitted to everyone."""
        return Fit(self.findings.estimate, self.findings.data)

    def results(self) -> dict[str, Any]:
        """What results.json holds."""
        return dict(plain({"version": __version__} | results.results(self.findings)))

    def tables(self) -> dict[str, pd.DataFrame]:
        """What the CSV files hold."""
        return results.tables(self.findings)

    def report(self, path: str | PathLike[str], *, label: str = "") -> None:
        """Write the report as one HTML file, with any `label` in its heading."""
        from sojourn.report.cohort import cohort_page
        from sojourn.report.pages import Origin

        write_whole(path, cohort_page(self.findings, Origin(label=label)))

    def __repr__(self) -> str:
        return "\n".join([*self.findings.cautions, *self.findings.answers])


def study(
    model: HMM | None = None,
    data: Cohort | None = None,
    states: Iterable[int] | int | None = None,
    *,
    subtypes: Iterable[int] | None = None,
    dose: str | None = None,
    paired: Cohort | None = None,
    other_outcomes: Names | None = None,
    bootstrap: int | None = None,
    steps: int = 4,
    future: Any = None,
    within: float | str | None = None,
    priors: bool = True,
    plain: bool = False,
    seed: int = 0,
    jobs: int | None = None,
    client: Client = None,
) -> Study:
    """Choose the number of states, fit, resample, compare with simpler models, check and forecast.

    The work is fitted to the size of the data, and `findings.methods` says what was done.

    Args:
        model: The model to report. By default that of `sojourn fit`: the states that held-out
            patients favour, and a personal course if the outcomes are up to six measurements.
        data: From `read`.
        states: The numbers of states to choose among. By default the model's own, or else 1 to 8.
        subtypes: The numbers of subtypes to choose among. By default none are sought.
        dose: The covariate that is a dose. By default, a term with "dose" in its name.
        paired: The same visits examined off medication, to set beside the dose associations.
        other_outcomes: Columns outside the model, to be given by state as any events are.
        bootstrap: How many refits of the whole cohort to make for intervals, or 0 for none.
        steps: How many periods to forecast.
        future: Coming covariates, as `Fit.forecast` takes them.
        within: The horizon of the risks of any events, as `Fit.risk` takes it.
        priors: False leaves out the weak default priors, as in `HMM.fit`.
        plain: Without a `model`, True keeps to states alone.
        seed: Decides the folds, the starts and the bootstrap.
        jobs: How many cores to use. By default all. The result is the same.
        client: A Dask client, or a scheduler's address, to run the tasks on.
    """
    if not isinstance(model, HMM | None):
        raise ModelError("`model` must be an HMM. For the default, write study(data=visits).")
    data, plan = as_cohort(data), None
    states = [states] if isinstance(states, int) else states
    if model is None:
        states = None if states is None else sorted(states)
        counts = f"{states[0]}-{states[-1]}" if states else None
        given = {"states": counts, "dose": dose, "plain": plain, "no_priors": not priors}
        plan = plan_for(given | {"subtypes": subtypes}, data)
        models, states, dose = plan.models, plan.states if states is None else states, plan.dose
    else:
        models = [model if priors else replace(model, priors=False)]
    with workers(jobs, client):
        findings = workflow.study(
            models,
            data,
            states,
            subtypes=subtypes,
            dose=dose,
            paired=None if paired is None else as_cohort(paired),
            other_outcomes=other_outcomes,
            bootstrap=bootstrap,
            steps=steps,
            future=future,
            within=within,
            seed=seed,
        )
    return Study(worded(findings if plan is None else plan.noted(findings)))
