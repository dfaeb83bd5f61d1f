"""A trial's figures. Each arm keeps its colour throughout, and the control is grey."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sojourn.analysis.trial.diaries import Diaries
from sojourn.analysis.trial.two_samples import Z, kaplan_meier
from sojourn.report.chart import Axis, Band, Chart, Dots, Line, Mark, level, strokes, upright
from sojourn.report.palette import NEUTRAL, state_colour
from sojourn.report.readings import Readings, Shares
from sojourn.report.words import joined, percent

# A few large rises would squeeze the falls, which end at -100%, into a corner.
WIDEST_RISE = 100


def _colour(arm: int) -> str:
    return state_colour(arm) if arm else NEUTRAL


def _readings(parts: list[pd.DataFrame], x: str, y: str, share: bool = False) -> Readings:
    table = pd.concat(parts)
    columns = {str(name): own.to_numpy() for name, own in table.items()}
    return Readings(columns | ({y: Shares(table[y])} if share else {}), table[x], table[y])


def rates_chart(diaries: Diaries, names: Sequence[str], pooled: int, units: str) -> Chart:
    """Each arm's rate on treatment over its own baseline's, period by period.

    Those still keeping a diary count against their own baselines, so drop-out moves it little.
    """
    after, usual = diaries.after, np.nan_to_num(diaries.before.rate())
    edges = np.arange(0, after.counts.shape[1], pooled)
    lengths = np.add.reduceat(after.exposure.max(axis=0), edges)
    marks: list[Mark] = [level(1, "Baseline")]
    parts = []
    for arm, name in enumerate(names):
        own = (diaries.arms.arm == arm) & (diaries.before.time > 0)
        seen = np.add.reduceat(after.counts[own].sum(axis=0), edges)
        expected = np.add.reduceat(usual[own] @ after.exposure[own], edges)
        ratio, time = seen / np.where(expected > 0, expected, np.nan), lengths.cumsum()
        marks += [Line(time, ratio, _colour(arm), name), Dots(time, ratio, _colour(arm))]
        parts.append(pd.DataFrame({"Arm": name, "Time": time, "Share of baseline": ratio}))
    axes = Axis(f"Time on treatment, in {units}", 0), Axis("Share of baseline", 0, percent=True)
    said = "Each arm's total count in each period, over that expected from its baselines."
    readings = _readings(parts, "Time", "Share of baseline", share=True)
    return Chart("The rate on treatment", said, *axes, marks, readings=readings)


def response_chart(diaries: Diaries, names: Sequence[str]) -> Chart:
    """The share of each arm whose percent change is at most each value."""
    marks: list[Mark] = [upright(-50, "Halved")]
    parts, grid = [], np.arange(-100, WIDEST_RISE + 1)
    for arm, name in enumerate(names):
        reached = np.searchsorted(np.sort(diaries.changes(arm)), grid, "right")
        share = reached / max(len(diaries.responders(arm)), 1)
        marks.append(Line(grid, share, _colour(arm), name))
        parts.append(pd.DataFrame({"Arm": name, "Change (%)": grid, "Patients": share})[::5])
    axes = Axis("Change from baseline (%)", -100, WIDEST_RISE), Axis("Patients", 0, 1, percent=True)
    said = "The share of each arm that did at least as well as each percent change."
    readings = _readings(parts, "Change (%)", "Patients", share=True)
    return Chart("Who did at least this well", said, *axes, marks, readings=readings)


def waiting_chart(diaries: Diaries, names: Sequence[str], target: str, units: str) -> Chart:
    """Kaplan-Meier curves of the time to the baseline count."""
    marks: list[Mark] = []
    parts = []
    for arm, name in enumerate(names):
        sample = diaries.time_to_count(arm)
        times, waiting = kaplan_meier(sample)
        x = np.concatenate([[0], times.repeat(2), [sample.time.max(initial=0)]])
        marks.append(Line(x, np.append(1, waiting).repeat(2), _colour(arm), name))
        steps = {"Time": np.append(0, times), "Not yet there": np.append(1, waiting)}
        parts.append(pd.DataFrame({"Arm": name} | steps))
    axes = Axis(f"Diary kept, in {units}", 0), Axis("Not yet there", 0, 1, percent=True)
    said = f"The share of each arm that had not yet reached {target}."
    readings = _readings(parts, "Time", "Not yet there", share=True)
    return Chart(f"Time to {target}", said, *axes, marks, readings=readings)


def course_charts(
    means: pd.DataFrame, baseline: float, units: str, second: tuple[float, str] | None
) -> tuple[Chart, Chart]:
    """One outcome's adjusted means by arm, and their differences from the control's."""
    outcome, time = str(means["outcome"].iloc[0]), Axis(f"Time since the baseline, in {units}", 0)
    change: list[Mark] = [] if second is None else [upright(*second)]
    courses, gaps = [*change], [level(0), *change]
    for arm, (name, own) in enumerate(means.groupby("arm", sort=False)):
        x, colour = own["time"].to_numpy(), _colour(arm)
        courses.append(Line(np.append(0, x), np.append(baseline, own["mean"]), colour, str(name)))
        courses.append(Dots(x, own["mean"], colour))
        if arm:
            gaps.append(Line(strokes(x, x), strokes(own["lower"], own["upper"]), colour, width=1))
            gaps.append(Line(x, own["difference"], colour, str(name)))
            gaps.append(Dots(x, own["difference"], colour))
    table = means.drop(columns=["outcome", "several"]).rename(columns=str.capitalize)
    return (
        Chart(
            f"The course of {outcome}",
            "Each arm's mean at each visit, adjusted for the baseline.",
            time,
            Axis(outcome),
            courses,
            readings=_readings([table.iloc[:, :4]], "Time", "Mean"),
        ),
        Chart(
            f"The gap in {outcome}",
            "Each arm's difference from the control at each visit, with its 95% interval.",
            time,
            Axis("Difference from the control"),
            gaps,
            readings=_readings([table.dropna(subset="Difference")], "Time", "Difference"),
        ),
    )


def power_chart(power: pd.DataFrame) -> Chart:
    """Each endpoint's power curve, within the 95% range of its Monte Carlo error."""
    marks: list[Mark] = [level(0.8, "80%")]
    for place, (name, own) in enumerate(power.groupby("estimand", sort=False), 1):
        x, y, colour = own["patients"], own["power"], state_colour(place)
        low, high = (y - Z * own["error"]).clip(0, 1), (y + Z * own["error"]).clip(0, 1)
        marks += [Band(x, low, colour, opacity=0.2, top=high), Line(x, y, colour, str(name))]
        marks.append(Dots(x, y, colour))
    first = power[power["estimand"] == power["estimand"].iloc[0]]
    said = f"The primary test's power is {joined([percent(each) for each in first['power']])}."
    axes = Axis("Patients an arm", 0, whole=True), Axis("Power", 0, 1, percent=True)
    readings = _readings([power.rename(columns=str.capitalize)], "Patients", "Power", share=True)
    return Chart("Power", said, *axes, marks, 14, readings)
