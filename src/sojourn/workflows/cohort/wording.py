"""A cohort's findings as sentences."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass

import numpy as np
import pandas as pd

from sojourn.data.cohort import Cohort
from sojourn.data.options import counted, listed, shown
from sojourn.inference.resample import ENOUGH_PATIENTS
from sojourn.model.estimate import Estimate
from sojourn.model.families.observed import Observed
from sojourn.workflows.cohort.budget import REFITS
from sojourn.workflows.cohort.result import CohortResult, HeldOut

# Below this mean overlap across refits, a cluster is usually held not to be a finding.
STABLE = 0.6
# In standard deviations: a state's outcome is named when it lies this far from the other states'.
NOTABLE = 0.3
# Times the follow-up: an upper limit on a stay beyond this is no limit at all.
FAR = 10
MOST_TERMS, MOST_MOVES, MOST_FORECASTS = 3, 4, 8


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.{2 if abs(value) < 1 else 3}g}"


def _interval(lower: float, upper: float) -> str:
    if np.isnan(lower):
        return ""
    reach = f"to {_number(upper)}" if np.isfinite(upper) else "or more"
    return f" (95% interval {_number(lower)} {reach})"


def few_new_patients(estimate: Estimate, data: Cohort) -> bool:
    """Whether averages over these data would say nothing about the cohort that was fitted."""
    return data.patients < ENOUGH_PATIENTS and estimate.observations != data.observed.sum()


def answers(result: CohortResult) -> tuple[str, ...]:
    """What the states are, how the outcomes go with dose, and who does not fit."""
    if few_new_patients(result.estimate, result.data):
        return (*_patients(result), *_next_period(result))
    return (
        *_states(result),
        *_ratios(result),
        *_associations(result.associations),
        *_patients(result),
    )


def _states(result: CohortResult) -> Iterator[str]:
    if len(result.states) == 1:
        yield "The model has one state, so it describes no stages and no moves between them."
        return
    model = result.estimate.model
    observed = isinstance(model.description.emission, Observed)
    profiles = result.profiles.pivot(index="state", columns="outcome", values="standardised")
    share = result.states["share"].to_numpy()[: model.living]
    profiles -= share @ profiles.to_numpy()[: model.living] / share.sum()
    for row in stated_stays(result).to_dict("records"):
        if row["state"] > model.living:
            yield f"State {row['state']} is death, in which {row['last']:.0%} of records end."
            continue
        stay = _stay(result, row["stay"], row["lower"], row["upper"])
        marks = "" if observed else _marks(profiles.loc[row["state"]])
        yield f"State {row['state']} holds {row['share']:.0%} of visits{marks}. {stay}."


def stated_stays(result: CohortResult) -> pd.DataFrame:
    """The states, with NaN for a stay that outlasts the follow-up, and no far-fetched limit."""
    rows, followed = result.states, result.occupancy["time"].max()
    if few_new_patients(result.estimate, result.data) or not followed > 0:
        # The fitted cohort's follow-up is not known here, so only the interval can tell.
        unseen, reach = rows["upper"] > FAR**2 * rows["lower"], np.inf
    else:
        unseen, reach = rows["stay"] > followed, FAR * followed
    return rows.assign(
        stay=rows["stay"].mask(unseen & np.isfinite(rows["stay"])),
        upper=rows["upper"].mask(rows["upper"] > reach, np.inf),
    )


def _stay(result: CohortResult, mean: float, lower: float, upper: float) -> str:
    followed, unit = result.occupancy["time"].max(), f"{result.stay_unit}s"
    if np.isinf(mean):
        return "It is never left"
    if np.isnan(mean):
        return f"These {followed:g} {unit} of follow-up are too few to show how long a stay lasts"
    return f"A stay lasts {_number(mean)} {unit} on average{_interval(lower, upper)}"


def _marks(profile: pd.Series) -> str:
    marked = profile[profile.dropna().abs().nlargest(3).index]
    sides = {"high": marked[marked > NOTABLE].index, "low": marked[marked < -NOTABLE].index}
    parts = [f"{side} {listed(names)}" for side, names in sides.items() if len(names)]
    return f", with {', and '.join(parts)}" if parts else ", with outcomes near the average"


def _ratios(result: CohortResult) -> Iterator[str]:
    if result.ratios is None:
        return
    measure = "rates" if "intensity" in result.estimate.point else "odds"
    for term, own in list(result.ratios.groupby("term", sort=False))[:MOST_TERMS]:
        parts = [
            f"{_number(row['estimate'])} from state {row['from']} to {row['to']}"
            + _interval(row["lower"], row["upper"])
            for row in own.head(MOST_MOVES).to_dict("records")
        ]
        parts += ["the report lists the other moves"] * (len(own) > MOST_MOVES)
        yield (
            f"With {own['per'].iloc[0]:g} more of {shown(term)}, the ratio of the {measure} of "
            f"moving is {'; '.join(parts)}. Outside a randomised trial, this is an association."
        )


def _associations(table: pd.DataFrame | None) -> Iterator[str]:
    if table is None:
        return
    for term, own in list(table.groupby("term", sort=False))[:MOST_TERMS]:
        top = own.iloc[0]
        step = shown(term) if str(term).endswith("]") else f"{top['per']:g} more of {shown(term)}"
        text = (
            f"Within a state, {step} goes with a change of {_number(top['estimate'])} in "
            f"{shown(top['outcome'])}{_interval(top['lower'], top['upper'])}"
        )
        if len(own) > 1:
            text += f", the strongest of {len(own)} associations"
        if np.isfinite(top["spread"]):
            text += f". Between people it varies with standard deviation {_number(top['spread'])}"
        if np.isfinite(top["paired"]):
            paired = _number(top["paired"]) + _interval(top["paired_lower"], top["paired_upper"])
            text += f". Paired on and off examinations show {paired}"
        yield text + ". An association is not a cause."


def _patients(result: CohortResult) -> Iterator[str]:
    patients = result.patients
    if len(patients) < ENOUGH_PATIENTS and len(result.states) > 1:
        for who, row in patients.iterrows():
            name = "The patient" if result.data.id_name is None else f"Patient {shown(who)}"
            chance = (
                f"{min(row['probability'], 0.99):.0%}{' or more' * (row['probability'] > 0.99)}"
            )
            yield f"{name} was last seen in state {row['state']}, with probability {chance}."
    if len(outlying := patients[patients["outlying"]].sort_values("unusual", ascending=False)):
        yield (
            f"The model accounts much less well for {counted(len(outlying), 'patient')} than for "
            f"the others: {listed(outlying.index, most=5)}."
        )


def _next_period(result: CohortResult) -> Iterator[str]:
    if result.forecast is None:
        return
    table = result.forecast
    coming = table[table["step"] == 1].dropna(subset="mean")
    for row in coming.head(MOST_FORECASTS).to_dict("records"):
        name = result.data.id_name
        who = "" if name is None else f" for patient {shown(row[name])}"
        yield (
            f"In the next {result.data.clock.period}, expect {shown(row['outcome'])} to be about "
            f"{_number(row['mean'])}{who}: from {_number(row['q05'])} to {_number(row['q95'])} at "
            "least 9 times in 10."
        )
    if len(coming) > MOST_FORECASTS:
        yield "The report has the other forecasts."


def selection(table: pd.DataFrame) -> str:
    """Why this number of states."""
    chosen, best = table.attrs["states"], table["states"].iloc[int(table["score"].argmax())]
    tried = f"Of {table['states'].min()} to {table['states'].max()} states"
    if chosen == best:
        return f"{tried}, {chosen} accounted best for held-out patients."
    return (
        f"{tried}, {best} accounted best for held-out patients. The model has {chosen}, the fewest "
        "that came within one standard error of that."
    )


def held_out(scores: HeldOut) -> str:
    """How the richer models compare with the plain one."""
    plain, *others = scores.summary.to_dict("records")
    parts = [
        f"{_number(row['mean'])} for the {row['model']} one (a gain of {_number(row['gain'])} with "
        f"standard error {_number(row['error'])}, and better for {row['better']:.0%} of patients)"
        for row in others
    ]
    opening = (
        f"A held-out patient's mean log-likelihood is {_number(plain['mean'])} for the plain model"
    )
    return "; ".join([opening, *parts]) + "."


def cautions(result: CohortResult) -> tuple[str, ...]:
    """The fit's own cautions, the checks that fired, and states that refits do not find again."""
    found = [*result.estimate.cautions, *(check.text for check in result.checks if check.fired)]
    refits = len(result.estimate.sets()[1])
    if "bootstrap" in (result.estimate.uncertainty or "") and refits < min(REFITS):
        found.append(
            f"With {counted(refits, 'refit')} the intervals are too narrow. Make {min(REFITS)} "
            "or more."
        )
    shaky = result.states["state"][result.states["stability"] < STABLE]
    if len(shaky):
        found.append(
            f"Refits to resampled patients often did not find state{'s' * (len(shaky) > 1)} "
            f"{', '.join(map(str, shaky))} again. Fewer states would be firmer."
        )
    return tuple(found)


def _spelled(options: object) -> str:
    """Options as they would be typed, without those at their defaults."""
    if not is_dataclass(options):
        if isinstance(options, tuple):
            return f"[{', '.join(map(_spelled, options))}]"
        return repr(options)
    stated = (
        f"{field.name}={_spelled(value)}"
        for field in fields(options)
        if (value := getattr(options, field.name))
        != (field.default_factory() if callable(field.default_factory) else field.default)
    )
    return f"{type(options).__name__}({', '.join(stated)})"


def methods(estimate: Estimate) -> tuple[str, ...]:
    """The model, its engine and the source of its intervals."""
    description = estimate.model.description
    engines = {
        "given": "Its parameters were given, not fitted",
        "EM": "It was fitted by EM",
        "variational": "It was fitted by variational inference over the personal effects",
        "quadrature": "It was fitted with the personal effects integrated out numerically",
        "MCMC": "It was sampled by MCMC, and estimates are posterior medians",
    }
    seed = "" if estimate.seed is None else f", with seed {estimate.seed}"
    intervals = "No intervals were computed."
    if estimate.draws is not None:
        count = len(estimate.sets()[1])
        intervals = f"Intervals come from {count:,} draws of the {estimate.uncertainty}."
    return (
        f"The model is a hidden Markov model with {counted(description.states, 'state')}, "
        f"{_spelled(description.emission)} and {_spelled(description.transitions)}.",
        f"{engines[estimate.method]}{seed}.",
        intervals,
        *estimate.model.emission.notes,
    )
