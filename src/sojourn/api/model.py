"""The model that users build, and the three ways to give it parameters."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

from sojourn.analysis.convergence.converge import (
    UNCONVERGED,
    sample,
    sample_until_converged,
    usual_plan,
)
from sojourn.api.fit import Fit, as_cohort
from sojourn.data.cohort import Cohort
from sojourn.errors import FitWarning, ModelError
from sojourn.inference import fit as engines
from sojourn.inference.optimise.search import Search
from sojourn.inference.partitions import Partitions, Patients
from sojourn.model.estimate import Estimate
from sojourn.model.model import Description
from sojourn.parallel import Client, workers


@dataclass(frozen=True)
class HMM(Description):
    """A hidden Markov model: a number of `states`, an `emission` and `transitions`.

    It is immutable. Each method returns a new `Fit`.

    Attributes:
        hazards: `Hazards(...)` for the data's events, or False to leave them out of the model.
        priors: False leaves out every prior that was not stated.
        fixed: Parameters held at values, named as in `Fit.summary`: `{"intensity[1,2]": 0.1}`.
        equal: Parameters that share one value, as in `"intensity[2,3] = intensity[3,4]"`.
    """

    def fit(
        self,
        data: Patients,
        *,
        seed: int = 0,
        priors: bool = True,
        bootstrap: int = 0,
        resample: str | None = None,
        intervals: str | None = None,
        start: Fit | None = None,
        starts: int | None = None,
        max_iter: int = Search.max_iter,
        tol: float = Search.tol,
        jobs: int | None = None,
        client: Client = None,
    ) -> Fit:
        """Maximise the likelihood, under weak priors on effects, with personal ones integrated out.

        Args:
            data: From `read`, `read_diary` or `read_partitions`.
            seed: Decides the starts and the bootstrap.
            priors: False leaves out every prior that was not stated, as a likelihood-ratio test or
                a comparison with other software needs. `log_likelihood` never includes them.
            bootstrap: How many refits to make for intervals.
            resample: "patients" refits to patients drawn with replacement, the default from 10
                patients up. "parametric" refits to records simulated from the fit.
            intervals: "information" for intervals from the observed information, with no refits.
                Unless "none" or `bootstrap` is given, that is the default with events, and in
                continuous time with up to 150 parameters and no personal effects.
            start: A fit to start from, alone unless `starts` asks for more.
            starts: How many starting points to try. By default several, and more while they
                disagree.
            max_iter: The most iterations from any start.
            tol: Stop at this gain in log-likelihood per observed row. 0 runs every iteration.
            jobs: How many cores to use. By default all. The result is the same.
            client: A Dask client, or a scheduler's address, to run the tasks on.
        """
        own = self if priors else replace(self, priors=False)
        if isinstance(data, Partitions):
            model, kept, client = data.bind(own, client), None, None
        else:
            kept = as_cohort(data)
            model = own.bind(kept)
        if start is not None and not isinstance(start, Fit):
            raise ModelError("`start` must be a Fit, such as model.given(...).")
        if start is not None and own.subtypes_sought and start.estimate.model.subtypes:
            paths = start.estimate.model.description.moves.subtypes
            model = own.with_subtypes(paths).bind(as_cohort(data))
        point = None if start is None else model.checked(start.estimate.point)
        search = Search(seed=seed, start=point, starts=starts, max_iter=max_iter, tol=tol)
        with workers(jobs, client):
            fit = Fit(engines.fit(model, data, search, bootstrap, resample, intervals), kept)
        return _cautioned(fit) if tol else fit

    def sample(
        self,
        data: Cohort,
        *,
        seed: int = 0,
        chains: int = 3,
        draws: int | None = None,
        thin: int | None = None,
        warmup: int | None = None,
        jobs: int | None = None,
        client: Client = None,
    ) -> Fit:
        """Draw from the posterior: by Gibbs sampling for plain counts, and otherwise with nutpie.

        Args:
            data: From `read` or `read_diary`.
            seed: Decides every draw.
            chains: How many chains to run, from scattered starts. With nutpie these are near the
                best optimum, so agreement of the chains says nothing of other optima.
            draws: How many draws each chain keeps. By default 5,000, or 1,000 with nutpie.
            thin: Sweeps to each kept draw. By default 10, or 1 with nutpie, and more if the
                chains need it.
            warmup: Sweeps that each chain discards first. By default 1,000, or 500 with nutpie.
            jobs: How many cores to use. By default all. The result is the same.
            client: A Dask client, or a scheduler's address, to run the tasks on.
        """
        data = as_cohort(data)
        if data.weights_name or self.fixed or self.equal:
            raise ModelError("sample() takes no weights, `fixed` or `equal`. Use fit().")
        model, stated = self.bind(data), {"draws": draws, "thin": thin, "warmup": warmup}
        own = {name: value for name, value in stated.items() if value is not None}
        plan = replace(usual_plan(model), seed=seed, chains=chains, **own)
        with workers(jobs, client):
            if self.subtypes_sought:
                model = engines.with_paths(model, data, Search(seed=seed))[0]
            estimate = (sample_until_converged if thin is None else sample)(model, data, plan)
            if model.random_drift and not model.random_drift.common:
                marginal = float(Fit(estimate, data).score().sum())
                estimate = replace(estimate, log_likelihood=marginal)
            estimate = engines.with_risks(estimate, data, Search(seed=seed))
        if not estimate.converged:
            warnings.warn(UNCONVERGED, FitWarning, stacklevel=2)
        return _cautioned(Fit(estimate, data))

    def given(self, data: Cohort | None = None, **params: Any) -> Fit:
        """The model at the stated parameters, such as `rate=`, `transition=` and `initial=`.

        Pass `data` if the terms must learn categories or knots from it.
        """
        if self.subtypes_sought:
            raise ModelError('Given parameters need the paths, as in subtypes="1-2-4, 1-3-4".')
        model = self.assume(params) if data is None else self.bind(as_cohort(data))
        return Fit(Estimate(model=model, point=model.checked(params), method="given"), data)

    def _repr_html_(self) -> str:
        from sojourn.report.notebook import model_html

        return model_html(self)


def _cautioned(fit: Fit) -> Fit:
    for caution in fit.estimate.cautions:
        warnings.warn(caution, FitWarning, stacklevel=3)
    return fit
