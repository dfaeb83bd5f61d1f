"""Randomised trials, as `sojourn trial` analyses them."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from os import PathLike
from typing import Any

import pandas as pd

from sojourn.analysis.trial.power import power_table
from sojourn.data.formats.sources import Source
from sojourn.data.limits import require_count
from sojourn.data.options import Names, several
from sojourn.files import write_whole
from sojourn.parallel import Client, workers
from sojourn.report.pages import Origin
from sojourn.report.tables import plain
from sojourn.report.trial import page
from sojourn.version import __version__
from sojourn.workflows.trial.allocation import require_arm
from sojourn.workflows.trial.cohort import cohort_trial
from sojourn.workflows.trial.diary import DiaryTrial, diary_trial
from sojourn.workflows.trial.protocol import Protocol
from sojourn.workflows.trial.reading import chosen_outcomes, read_trial, with_outcomes
from sojourn.workflows.trial.sizing import USUAL_SIZES, Sizing


@dataclass(frozen=True, eq=False, repr=False)
class Trial:
    """What `trial` returns. Each finding is worked out when it is first asked for."""

    findings: page.Findings

    @property
    def estimand(self) -> dict[str, str]:
        """What is estimated and how, by the attributes of ICH E9(R1). It needs no fitting."""
        return page.estimand(self.findings)

    @property
    def effect(self) -> pd.DataFrame:
        """Each `estimand` of each `arm` against the control, the primary ones first.

        `estimate`, `lower` and `upper` (95%) are in the terms of `measure`. `p_value` is for one
        comparison, and `p_adjusted` allows for all the arms and outcomes.
        """
        return self.findings.effect.copy()

    @property
    def arms(self) -> pd.DataFrame:
        """Each arm's patients and drop-out, and for diaries its own value of each endpoint."""
        return self.findings.arms.copy()

    @property
    def natural_responders(self) -> float | None:
        """For diaries, the share of 50% responders that natural variation alone would give."""
        return self.findings.natural_responders if isinstance(self.findings, DiaryTrial) else None

    @property
    def sensitivity(self) -> pd.DataFrame | None:
        """For diaries with drop-out, the rate ratio under other assumptions about it."""
        return self.findings.sensitivity if isinstance(self.findings, DiaryTrial) else None

    @property
    def spells(self) -> pd.DataFrame | None:
        """For diaries that show spells, exploratory ratios of their onset, end and rates."""
        return self.findings.spells if isinstance(self.findings, DiaryTrial) else None

    @property
    def verdicts(self) -> pd.DataFrame | None:
        """For visits, whether the arms `diverge`, and whether a second period shows slowing."""
        return None if isinstance(self.findings, DiaryTrial) else self.findings.verdicts

    def power(
        self,
        patients: int | Iterable[int] = USUAL_SIZES,
        effect: float = Sizing.effect,
        *,
        length: float | None = None,
        entry: float | tuple[float | None, float | None] | None = None,
        dropout: float | None = None,
        baseline_length: float | None = None,
        outcome: str | None = None,
        alpha: float = Sizing.alpha,
        trials: int = Sizing.trials,
        seed: int = 0,
        jobs: int | None = None,
        client: Client = None,
    ) -> pd.DataFrame:
        """Simulate two-arm trials with this one as the pilot. What is not stated is as in it.

        Args:
            patients: The sizes of an arm to try.
            effect: The treated arm's rate over the control's, or for visits its pace: 0.7 is 30%
                fewer seizures, or a course that is 30% slower.
            length: The time on treatment, in the units of the time column, or of the exposure.
            entry: The least baseline that admits a patient: a count over the whole baseline, or a
                score. For scores it may be a pair, the least and the greatest.
            dropout: The share that leaves early, at random times.
            baseline_length: For diaries, how long the baseline lasts.
            outcome: For visits, which outcome. By default the first.
            alpha: The two-sided level. Divide it by the number of arms to be compared.
            trials: How many trials of each size to simulate.
            seed: Decides every draw.
            jobs: How many cores to use. By default all. The result is the same.
            client: A Dask client, or a scheduler's address, to run the tasks on.

        Returns:
            `patients` (an arm), `estimand`, `power`, and its Monte Carlo `error`.
                `attrs["sizing"]` holds what was simulated.
        """
        sizes = sorted(set(patients)) if isinstance(patients, Iterable) else [patients]
        sizing = Sizing(
            patients=tuple(sizes),
            effect=effect,
            length=length,
            entry=entry,
            dropout=dropout,
            baseline_length=baseline_length,
            outcome=outcome,
            alpha=alpha,
            trials=trials,
            seed=seed,
        )
        with workers(jobs, client):
            simulator, sizing = self.findings.next_trial(sizing)
            table = power_table(simulator, sizing.patients, trials, alpha, seed)
        table.attrs["sizing"] = asdict(sizing)
        return table

    def tables(self, power: pd.DataFrame | None = None) -> dict[str, pd.DataFrame]:
        """What the CSV files hold."""
        own = self.findings
        if isinstance(own, DiaryTrial):
            more = {"sensitivity": own.sensitivity, "spells": own.spells}
        else:
            more = {"means": own.means, "verdicts": own.verdicts}
        every = {"effect": own.effect, "arms": own.arms, **more, "power": power}
        return {name: table for name, table in every.items() if table is not None}

    def results(self, power: pd.DataFrame | None = None) -> dict[str, Any]:
        """What results.json holds."""
        told = page.told(self.findings, power)
        found = {
            "version": __version__,
            "seed": self.findings.protocol.seed,
            "estimand": self.estimand,
            "cautions": told.cautions,
            "answers": [str(answer) for answer in told.answers],
            "natural_responders": self.natural_responders,
            "sizing": None if power is None else power.attrs["sizing"],
        }
        return dict(plain(found | self.tables(power)))

    def report(
        self, path: str | PathLike[str], power: pd.DataFrame | None = None, *, label: str = ""
    ) -> None:
        """Write the report as one HTML file, with any table from `power`, and any `label`."""
        write_whole(path, page.trial_page(self.findings, power, Origin(label=label)))

    def __repr__(self) -> str:
        told = page.told(self.findings)
        return "\n".join([*told.cautions, *(f"{each.topic}: {each}" for each in told.answers)])


def trial(
    data: Source,
    *,
    arm: str | None = None,
    control: object = None,
    start: object = None,
    end: object = None,
    strata: Names | None = None,
    baseline: str | None = None,
    baseline_length: float | None = None,
    min_baseline: float | None = None,
    washout: object = None,
    delayed_start: object = None,
    count: Names | None = None,
    outcomes: Names | None = None,
    spells: bool = True,
    seed: int = 0,
    **reading: Any,
) -> Trial:
    """Analyse a randomised trial of two or more arms: diaries of counts, or visits with scores.

    Args:
        data: From `read_diary` or `read`, or a file or frame with a row for each patient and time.
        arm: The column of arms.
        control: The arm with which each other is compared.
        start: The first treated period or visit: a time, or a column of each patient's own. Among
            dates, a number counts each patient's rows from 1. Earlier rows are the baseline.
        end: The last to be analysed, given in the same way. By default every row is.
        strata: The columns by which the randomisation was stratified.
        baseline: A column that holds each patient's baseline total or score, in place of rows.
        baseline_length: How long such a total took, in the units of the times, or of the exposure.
            For a log of seizures, the baseline's days.
        min_baseline: The fewest baseline seizures that admitted a patient. By default, as seen.
        washout: For visits, the first after treatment was stopped.
        delayed_start: For visits, the first at which the control arm was treated too.
        count: The column of counts, which makes this a trial of diaries. By default, found.
        outcomes: The scores, which makes it one of visits. All are primary.
        spells: False leaves out the exploratory model of spells, which takes the most time.
        seed: Decides the imputations and the simulations.
        **reading: For a file or frame, options of its reader, such as `id`, `time` and `exposure`.
    """
    require_count("seed", seed, 0, 2**63 - 1)
    protocol = Protocol(
        arm=arm,
        control=control,
        start=start,
        end=end,
        strata=tuple(several(strata)),
        baseline=baseline,
        baseline_length=baseline_length,
        min_baseline=min_baseline,
        washout=washout,
        delayed_start=delayed_start,
        date_order=reading.get("date_order"),
        spells=spells,
        seed=seed,
    )
    table = read_trial(data, protocol, count=count, outcomes=outcomes, **reading)
    require_arm(table, protocol)
    names, is_diary, notes = chosen_outcomes(table, protocol.roles, count, outcomes)
    lay_out = diary_trial if is_diary else cohort_trial
    return Trial(lay_out(with_outcomes(table, names), protocol, notes))
