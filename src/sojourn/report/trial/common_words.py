"""What is said alike of trials of diaries and of visits."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sojourn.analysis.trial.power import patients_needed, power_range
from sojourn.data.options import counted
from sojourn.report.diary_words import Answer
from sojourn.report.pages import NOT_DETERMINED, Ranged
from sojourn.report.words import estimated, joined, number, percent
from sojourn.workflows.trial.protocol import Protocol

# Robust intervals were measured down to this many patients an arm.
FEW_PATIENTS = 15
# Past this share of an arm, what is assumed of those who left can decide the answer.
MANY_LEFT = 0.2
POWERS = (0.8, 0.9)


class Told(NamedTuple):
    """A trial's `cautions`, and its `answers`, the primary ones first."""

    cautions: list[str]
    answers: list[Answer]


def rows(table: pd.DataFrame, estimand: str | None = None) -> list[Any]:
    """A table's rows, or those of one estimand."""
    return list((table if estimand is None else table[table["estimand"] == estimand]).itertuples())


def p_number(p_value: float) -> str:
    """A p-value, with a third figure where two would leave its side of 0.05 in doubt."""
    return "<0.001" if p_value < 0.001 else number(p_value, 2 + (abs(p_value - 0.05) < 0.001))


def p_text(row: Any) -> str:
    """A contrast's p-value, adjusted if it is one of several."""
    if np.isnan(row.p_adjusted):
        return "no test is possible"
    name = "adjusted p" if row.several else "p"
    return f"{name} < 0.001" if row.p_adjusted < 0.001 else f"{name} = {p_number(row.p_adjusted)}"


def ranged(row: Any, scale: float = 1.0) -> str:
    """A contrast with its interval."""
    values = scale * row.estimate, scale * row.lower, scale * row.upper
    return estimated(*values) or NOT_DETERMINED


def ratio_cell(row: Any) -> Ranged | str:
    """A ratio and its interval, with the decimals that show on which side of 1 each lies."""
    estimate, lower, upper = (
        f"{value:.{2 + (abs(value - 1) < 0.005)}f}" if 0.1 <= value < 10 else number(value)
        for value in (row.estimate, row.lower, row.upper)
    )
    return Ranged(estimate, f"{lower} to {upper}") if lower else estimate or NOT_DETERMINED


def ratio(row: Any) -> str:
    """The same in a sentence."""
    cell = ratio_cell(row)
    return f"{cell.text} ({cell.interval})" if isinstance(cell, Ranged) else cell


def lasting(length: float, unit: str | None, column: str) -> str:
    """A length of time: "12 weeks", or "4 units of 'period'"."""
    noun = f"{unit or 'unit'}{'' if length == 1 else 's'}"
    return f"{float(f'{length:.4g}'):g} {noun}" + ("" if unit else f" of '{column}'")


def by_arm(arms: pd.DataFrame, texts: Iterable[str]) -> str:
    """A figure for each arm: "12% on placebo and 30% on progabide"."""
    return joined([f"{text} on {name}" for name, text in zip(arms["arm"], texts, strict=True)])


def arm_name(protocol: Protocol, name: str) -> str:
    """An arm's name, after its column's if it is a bare number or letter."""
    return f"{protocol.arm} {name}" if len(name) < 2 or name.replace(".", "").isdigit() else name


def with_names(protocol: Protocol, table: pd.DataFrame) -> pd.DataFrame:
    """A table with its arms as sentences name them, and whether it has `several` comparisons."""
    several = len(table.filter(["arm", "outcome"]).drop_duplicates()) > 1
    return table.assign(arm=[arm_name(protocol, name) for name in table["arm"]], several=several)


def treatments(protocol: Protocol, names: tuple[str, ...]) -> str:
    """The estimand's treatments."""
    control, *active = (arm_name(protocol, name) for name in names)
    return f"{joined(active)}{', each' if active[1:] else ''} against {control}, as randomised."


def adjusted_for(protocol: Protocol, baseline: str) -> str:
    """The covariates of the primary analysis."""
    strata = f" and the strata {joined(protocol.strata)}" if protocol.strata else ""
    return f"adjusted for {baseline}{strata}"


def multiplicity(comparisons: int) -> str:
    """How false alarms are held to 5%."""
    if comparisons == 1:
        return "One primary comparison, two-sided at 5%. The other endpoints are supportive."
    return (
        f"{comparisons} primary comparisons, held together to a two-sided 5% by Holm's method. "
        "Intervals are for one comparison each. The other endpoints are supportive."
    )


def drop_out(arms: pd.DataFrame, more: str = "") -> Answer:
    """Who left, by arm."""
    if not arms["left_early"].any():
        return Answer("Drop-out", "Nobody left early.", "")
    left = by_arm(arms, (f"{row.left_early} of {row.patients}" for row in rows(arms)))
    never = f"Of those, {arms['no_outcome'].sum()} gave no outcome on treatment. "
    return Answer(
        "Drop-out", f"Left early: {left}.", (never if arms["no_outcome"].any() else "") + more
    )


def size_cautions(arms: pd.DataFrame, without_baseline: int) -> list[str]:
    """Small arms, heavy drop-out and missing baselines."""
    cautions = []
    if (fewest := (arms["patients"] - arms["no_outcome"]).min()) < FEW_PATIENTS:
        cautions.append(f"An arm has only {fewest} patients, so the intervals are approximate.")
    if (shares := arms["left_early"] / arms["patients"]).max() > MANY_LEFT:
        cautions.append(
            f"Many left early: {by_arm(arms, map(percent, shares))}. The primary analysis assumes "
            "that they would have gone on like similar patients who stayed."
        )
    if without_baseline:
        cautions.append(
            f"The baseline is missing for {counted(without_baseline, 'patient')}. They are kept "
            "in the primary analysis, at the mean baseline."
        )
    return cautions


def power_answer(power: pd.DataFrame, scenario: str) -> Answer:
    """The primary endpoint's power, and the patients that it needs."""
    curve = power[power["estimand"] == power["estimand"].iloc[0]]
    needed = [(goal, patients_needed(curve, goal)) for goal in POWERS]
    sizes = [f"about {size:.0f} an arm for {goal:.0%} power" for goal, size in needed if size > 0]
    each = joined([f"{percent(min(row.power, 0.999))} with {row.patients}" for row in rows(curve)])
    powers = f"The primary test's power is {each} an arm."
    stated = power.attrs["sizing"]
    detail = (
        f"That is for {scenario}, with {percent(stated['dropout'])} leaving early, at a two-sided "
        f"{stated['alpha'] * 100:g}%. It comes from {stated['trials']:,} simulated trials of each "
        f"size, with a Monte Carlo error of up to {curve['error'].max() * 100:.1f} points."
    )
    detail += _pilot_s_chance(curve, stated)
    if not sizes:
        return Answer("The next trial", powers, detail)
    return Answer("The next trial", f"It needs {joined(sizes)}.", f"{powers} {detail}")


def _pilot_s_chance(curve: pd.DataFrame, stated: dict[str, Any]) -> str:
    """How far the power may be off, at the size whose power is nearest the first goal."""
    if not np.isfinite(stated["pilot_error"]):
        return " That leaves out how far this trial may be from the truth."
    row = min(rows(curve), key=lambda each: abs(each.power - POWERS[0]))
    low, high = power_range(row.power, stated["alpha"], stated["pilot_error"]).clip(max=0.999)
    return (
        f" This trial has its own chance too, by which the power with {row.patients} an arm could "
        f"be from {percent(low)} to {percent(high)}."
    )
