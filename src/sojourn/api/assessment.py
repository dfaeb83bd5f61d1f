"""The diary workflow, and what it returns."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from sojourn.analysis.clinic.drugs import COLUMNS
from sojourn.analysis.clinic.freedom import Freedom
from sojourn.analysis.clinic.population import Population
from sojourn.analysis.prediction.ensemble import Ensemble
from sojourn.analysis.prediction.outlook import Outlook
from sojourn.api.change import as_dates
from sojourn.api.fit import Fit, as_cohort, load
from sojourn.data.cohort import Cohort
from sojourn.data.diary.medication import Medication, read_medication
from sojourn.data.diary.menses import read_menses
from sojourn.data.formats.sources import Source
from sojourn.files import write_whole
from sojourn.parallel import Client, workers
from sojourn.report.cautions import worded
from sojourn.version import __version__
from sojourn.workflows.clinic.care import Background
from sojourn.workflows.diary import results, workflow
from sojourn.workflows.diary.findings import Findings

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """What `assess` returns. `findings` holds every table and number of the report."""

    findings: Findings
    ensemble: Ensemble

    @cached_property
    def headline(self) -> Fit:
        """The model whose spells the report describes."""
        return Fit(self.findings.headline.estimate, self.findings.diary)

    @cached_property
    def analyses(self) -> dict[str, Fit]:
        """The paper's three, by name: "EM", "log-normal" and "Poisson-gamma"."""
        return {each.name: Fit(each.estimate, self.findings.diary) for each in self.findings.paper}

    @property
    def agree(self) -> bool | None:
        """Whether those three agree, or None where the diary is too slight for them."""
        return self.findings.agree

    @property
    def states(self) -> int:
        """The headline's number of states: 1 unless the diary has distinct spells or episodes."""
        return self.findings.states

    @property
    def drugs(self) -> pd.DataFrame:
        """By `drug` and `type` (or "all"): `rate_ratio`, `lower`, `upper`, `verdict`."""
        drugs = self.findings.care.drugs
        return drugs.table if drugs else pd.DataFrame(columns=COLUMNS)

    @property
    def cycles(self) -> pd.DataFrame:
        """Those established, the longest first: `period` in days, `probability` and `kind`."""
        return self.findings.care.cycles

    @property
    def freedom(self) -> Freedom:
        """The `days` since the last seizure of any type, and the `chances` of staying free."""
        return self.findings.care.freedom

    def forecast(
        self, diary: Cohort | None = None, steps: int = 4, future: Any = None
    ) -> pd.DataFrame:
        """The weighted forecast of the coming periods.

        `diary` may have grown since it was assessed. Its newer periods then update the state, the
        drift and the models' weights, and nothing is refitted unless earlier counts have changed.
        `future` may give coming exposure.
        """
        diary, ensemble = self._with_models(diary)
        return ensemble.forecast(diary, steps, future)

    def outlook(self, diary: Cohort | None = None, periods: int | None = None) -> Outlook:
        """The total over the next month, or `periods`, and the chance of seizure-free runs."""
        diary, ensemble = self._with_models(diary)
        return ensemble.outlook(diary, periods)

    def _with_models(self, diary: Cohort | None) -> tuple[Cohort, Ensemble]:
        diary = self.findings.diary if diary is None else as_cohort(diary)
        return diary, workflow.ensemble_for(diary, self.findings, self.ensemble)

    def results(self) -> dict[str, Any]:
        """Every number in the report, with the seed and the version, in JSON's own types."""
        from sojourn.report.tables import plain

        return dict(plain({"version": __version__} | results.results(self.findings)))

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables `estimates`, `states` and `forecast`, and `drugs` if there are doses."""
        return results.tables(self.findings)

    def report(self, path: str | PathLike[str], *, label: str = "") -> None:
        """Write the report as one offline HTML file, with any `label` in its heading."""
        from sojourn.report.diary import diary_page
        from sojourn.report.pages import Origin

        write_whole(path, diary_page(self.findings, Origin(label=label)))

    def plot(self, figure: str = "diary", *, ax: "Axes | None" = None) -> "Axes":
        """One of the report's figures, such as "survivor", "forecast" or "calibration"."""
        from sojourn.api.plots import plot_findings

        return plot_findings(self.findings, figure, ax)

    def _repr_html_(self) -> str:
        from sojourn.report.notebook import assessment_html

        return assessment_html(self.findings)

    def __repr__(self) -> str:
        from sojourn.report.answers import diary_answers

        return "\n".join([*self.findings.cautions, *map(str, diary_answers(self.findings))])


def assess(
    diary: Cohort,
    *,
    seed: int = 0,
    states: int | None = None,
    change: object = None,
    titration: int = 0,
    medication: Source | Medication | None = None,
    menses: object = None,
    population: Fit | str | PathLike[str] | None = None,
    paper: bool = True,
    jobs: int | None = None,
    client: Client = None,
) -> Assessment:
    """Look for spells and drift in one diary, and forecast it.

    Args:
        diary: From `read_diary`.
        seed: Decides every random draw.
        states: How many the headline must have. By default, the fewest that predict the diary well.
        change: A date or several, such as the start of a drug, at which to compare the rate.
        titration: The periods after each of those dates to leave out of that comparison.
        medication: A file or a frame with the columns drug, dose, start and stop. Without it, the
            diary's own columns of doses are used.
        menses: The dates on which menstrual periods began, or a file or a frame of them.
        population: A clinic's model from `population`, or its file, to borrow from.
        paper: Whether to run the paper's three analyses beside the headline.
        jobs: How many cores to use. By default all. The result is the same.
        client: A Dask client, or a scheduler's address, to run the tasks on.
    """
    diary = as_cohort(diary)
    clinic = load(population) if isinstance(population, str | PathLike) else population
    background = Background(
        medication=None if medication is None else read_medication(medication, diary),
        menses=() if menses is None else read_menses(menses, diary),
        population=None if clinic is None else Population.saved_in(clinic.estimate),
    )
    with workers(jobs, client):
        found, ensemble = workflow.assess(
            diary,
            seed=seed,
            states=states,
            dates=as_dates(change),
            titration=titration,
            paper=paper,
            background=background,
        )
    return Assessment(worded(found), ensemble)
